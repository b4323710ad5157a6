from coassoc.cli import main


def test_demo_prints_backend_time_and_nmi_beside_kmeans(capsys):
    assert main(["demo", "--backend", "cpu"]) == 0
    *head, ours, kmeans = capsys.readouterr().out.splitlines()
    assert any(line.startswith("backend: cpu") for line in head)
    assert kmeans.startswith("plain k-means")
    for line in (ours, kmeans):
        *_, seconds, unit, nmi = line.split()
        assert (float(seconds) >= 0, unit) == (True, "s")
        assert 0.6 < float(nmi) <= 1
