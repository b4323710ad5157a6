import pytest
from reference.samples import blobs, noisy_table

from coassoc import PCPA, combine, members

X = blobs()[0]


def finished_bars(capsys):
    printed = capsys.readouterr()
    assert printed.out == ""
    last_states = [line.split("\r")[-1] for line in printed.err.split("\n") if line]
    assert all("100%" in state for state in last_states)
    return [state.split(":")[0] for state in last_states]


def test_verbose_shows_each_stage_to_its_end_and_does_not_stay_on(capsys):
    PCPA(3, n_partitions=5, random_state=0, verbose=True).fit(X)
    assert finished_bars(capsys)[:2] == ["k-means", "linkage"]
    PCPA(3, n_partitions=5, random_state=0).fit(X)
    assert finished_bars(capsys) == []


def test_members_have_a_bar(capsys):
    members.kmeans_ensemble(X, [2, 9], random_state=0, verbose=True)
    assert finished_bars(capsys) == ["k-means"]


@pytest.mark.parametrize("linkage", ["average", "single", "complete"])
def test_linkage_has_a_bar(capsys, linkage):
    combine(noisy_table(), 3, linkage=linkage, verbose=True)
    assert set(finished_bars(capsys)) == {"linkage"}


def test_an_error_switches_the_bars_off(capsys):
    with pytest.raises(ValueError, match="theta"):
        combine(noisy_table(), 3, theta=0, verbose=True)
    combine(noisy_table(), 3)
    assert finished_bars(capsys) == []
