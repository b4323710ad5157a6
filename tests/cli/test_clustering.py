"""`coassoc cluster` and `coassoc combine`, from arguments to files."""

import base64
import os
import re
import signal
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, pairwise_distances
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import scale

import coassoc
from coassoc import combine
from coassoc.cli import clustering
from coassoc.cli.arguments import build_parser
from coassoc.cli.choices import CLUSTER_METHODS

X, TRUTH = make_blobs(60, 3, centers=3, random_state=3)
IDS = [f"{row:03}" for row in range(60)]
RNG = np.random.default_rng(0)
LABELS = np.where(RNG.random((60, 6)) < 0.15, RNG.integers(-1, 3, (60, 6)), TRUTH[:, None])


@pytest.fixture(autouse=True)
def inputs(run):
    for name, values in (("data.csv", X), ("labels.csv", LABELS)):
        pd.DataFrame(values, pd.Index(IDS, name="id")).add_prefix("c").to_csv(name)


def assert_wrote(outcome, expected_labels, expected_confidence):
    assert outcome.status == 0, outcome.messages
    assert outcome.rows[0] == ["id", "cluster", "confidence"]
    ids, labels, confidence = zip(*outcome.rows[1:], strict=True)
    assert (list(ids), list(map(int, labels))) == (IDS, expected_labels.tolist())
    np.testing.assert_allclose(np.array(confidence, float), expected_confidence, atol=1e-6)


@pytest.mark.parametrize("method", CLUSTER_METHODS)
def test_cluster_equals_the_estimator(run, method):
    model = getattr(coassoc, CLUSTER_METHODS[method])(3, backend="cpu", random_state=5).fit(
        scale(X)
    )
    outcome = run("cluster", "data.csv", "--method", method, "--seed=5", "--standardize")
    assert_wrote(outcome, model.labels_, model.confidence_)


def test_combine_equals_the_function(run, backend):
    outcome = run("combine", "labels.csv", "--method=LWEA", "--backend", backend, "--progress")
    result = combine(LABELS, 3, backend=backend)
    assert_wrote(outcome, result.labels, result.confidence)
    assert any("100%" in line for line in outcome.messages)
    assert outcome.messages[-1].endswith(f"{backend} backend")


@pytest.mark.parametrize(
    ("options", "expected"),
    [([], "auto"), (["-k", "AUTO"], "auto"), (["-k4"], 4), (["-k", "2-4,8"], [2, 3, 4, 8])],
)
def test_k_is_auto_a_number_or_a_list(options, expected):
    assert build_parser().parse_args(["cluster", "x", "-o", "y", *options]).n_clusters == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "absent.csv: No such file"),
        (["."], "folder"),
        (["data.csv", "-k", "0"], "'0' is not auto"),
        (["data.csv", "-k", "2.5"], "'2.5' is not auto"),
        (["data.csv", "-k", "61"], "more than the number of rows"),
        (["data.csv", "--method=best"], "invalid choice"),
        (["data.csv", "--method=pcpa", "--metric=cosine"], "needs --method consensus or monti"),
        (["data.csv", "--method=monti", "--noise"], "--noise needs --method consensus."),
        (["data.csv", "--metric=precomputed", "--standardize"], "takes none"),
        (["data.csv", "--id=name"], "no column 'name'"),
        (["data.csv", "-o", "absent/out.csv"], "Cannot write absent/out.csv"),
        (["data.csv", "-o", "out.parquet"], ".csv or .tsv"),
        (["data.csv", "--report=."], "folder"),
        (["data.csv", "--report=out.csv"], "would overwrite -o"),
    ],
)
def test_failures_are_one_line(refusal, arguments, message):
    assert message in refusal("cluster", *arguments)


def test_a_failed_allocation_is_explained(refusal, monkeypatch):
    monkeypatch.setattr(coassoc, "combine", lambda *_, **__: np.empty(2**60, np.uint8))
    assert "Out of memory. Allow" in refusal("combine", "labels.csv")


def test_the_input_is_never_overwritten(refusal):
    before = Path("data.csv").read_bytes()
    os.symlink("data.csv", "soft.csv")
    os.link("data.csv", "hard.csv")
    for option in ("-o./data.csv", "-osoft.csv", "-ohard.csv", "--report=data.csv"):
        assert "would overwrite the input" in refusal("cluster", "data.csv", option)
    assert Path("data.csv").read_bytes() == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_while_writing_keeps_the_old_output(run, monkeypatch, stop):
    def write_half(file, *_):
        file.write(b"id,cluster")
        signal.raise_signal(stop)

    monkeypatch.setattr(clustering, "write_rows", write_half)
    Path("old.csv").write_text("kept")
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job has none
    status, messages, _ = run("combine", "labels.csv", "-o", "old.csv", "--report=page.html")
    signal.signal(signal.SIGINT, previous)
    assert (status, messages[-1]) == (130, "coassoc: interrupted")
    assert Path("old.csv").read_text() == "kept"
    assert not Path("page.html").exists()


def test_ids_stay_text(run):
    ids = ["=1+1", "@home", "+1 day", " -x", "-5", 'a,"b"\nc', "x;=1", "né", *IDS[8:]]
    frame = pd.DataFrame(LABELS).add_prefix("c").assign(**{"=id": ids, "cluster": IDS})
    frame.to_csv("odd.csv", index=False)
    header, *rows = run("combine", "odd.csv", "--id", "=id,cluster").rows
    assert header == ["'=id", "input_cluster", "cluster", "confidence"]
    assert [row[0] for row in rows] == [f"'{name}" for name in ids[:4]] + ids[4:]
    assert '"x;=1"' in Path("out.csv").read_text(encoding="utf-8")


def test_warnings_are_single_lines_and_no_id_gives_two_columns(run):
    np.save("same.npy", np.column_stack([TRUTH, TRUTH]))
    status, messages, rows = run("combine", "same.npy", "-k", "5")
    assert (status, rows[0]) == (0, ["cluster", "confidence"])
    assert adjusted_rand_score(TRUTH, [row[0] for row in rows[1:]]) == 1
    assert any(line.startswith("coassoc: warning: Found 3 clusters") for line in messages)


def test_report_is_self_contained_and_escaped(run):
    name = Path("labels.csv").rename("<b>&.csv").name
    assert run("combine", name, "--report=page.html").status == 0
    page = Path("page.html").read_text(encoding="utf-8")
    assert "3 clusters in &lt;b&gt;&amp;.csv" in page
    assert "<b>" not in page
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    images = [base64.b64decode(url.removeprefix("data:image/png;base64,")) for url in sources]
    assert [image[:4] for image in images] == [b"\x89PNG"] * 4


def test_report_without_matplotlib_says_what_to_install(refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "coassoc[plot]" in refusal("cluster", "data.csv", "--report=page.html")


@pytest.mark.parametrize("k", ["auto", "2-6"])
def test_k_is_chosen_and_its_evidence_reported(run, k):
    outcome = run("combine", "labels.csv", "-k", k, "--report=page.html")
    result = combine(LABELS, 3, backend="cpu")
    assert_wrote(outcome, result.labels, result.confidence)
    assert "evidence for the number of clusters" in Path("page.html").read_text(encoding="utf-8")


def test_levels_and_noise_add_their_columns(run):
    model = coassoc.ConsensusClustering(noise=True, backend="cpu", random_state=0).fit(X)
    header, *rows = run("cluster", "data.csv", "-k", "auto", "--levels", "--noise").rows
    levels = [f"level_{count}" for count in model.evidence_.levels]
    assert header == ["id", "cluster", "confidence", "outlier_score", *levels]
    assert [list(map(int, row[4:])) for row in rows] == model.levels_.tolist()
    assert run("cluster", "data.csv", "--levels", "--method", "pcpa").status != 0


def test_noise_marks_the_far_rows(run):
    np.save("far.npy", np.vstack([X, [[90, 0, 0], [0, -70, 0]]]))
    _, messages, (_, *rows) = run("cluster", "far.npy", "--noise")
    labels, _, scores = np.array(rows, float).T
    assert labels[-2:].tolist() == [-1, -1]
    assert adjusted_rand_score(TRUTH[labels[:-2] >= 0], labels[labels >= 0]) == 1
    assert scores[-2:].min() > scores[:-2].max()
    assert messages[-2].endswith(f"-1: {(labels < 0).sum()} rows")


@pytest.mark.parametrize("method", ["consensus", "monti"])
def test_metric_reaches_the_estimator(run, method):
    rng = np.random.default_rng(0)
    shapes = rng.normal(size=(3, 40))[TRUTH] + 0.2 * rng.normal(size=(60, 40))
    np.save("shifted.npy", (shapes + rng.normal(0, 50, (60, 1))).T)
    for metric, finds_the_shapes in (("Spearman", True), ("euclidean", False)):
        options = "--transpose", "--method", method, "--metric", metric
        labels = [row[0] for row in run("cluster", "shifted.npy", *options).rows[1:]]
        assert (adjusted_rand_score(TRUTH, labels) == 1) == finds_the_shapes


def test_distances_and_graphs_need_the_metric(run, refusal):
    distances = pairwise_distances(X)
    pd.DataFrame(distances, IDS, IDS).rename_axis("id").to_csv("distances.csv")
    scipy.io.mmwrite("graph.mtx", kneighbors_graph(X, 10, mode="distance"))
    assert "use --metric precomputed." in refusal("cluster", "graph.mtx")
    for name, *more in (["graph.mtx"], ["distances.csv"], ["distances.csv", "--method=monti"]):
        rows = run("cluster", name, "--metric=precomputed", *more).rows[1:]
        assert adjusted_rand_score(TRUTH, [row[-2] for row in rows]) == 1


def test_monti_writes_every_k(run):
    options = "-k2-4", "--levels", "--members=kmeans", "--resamples=10", "--metric=euclidean"
    header, *rows = run("cluster", "data.csv", "--method=monti", *options).rows
    settings = {"members": "kmeans", "metric": "euclidean", "backend": "cpu", "random_state": 0}
    model = coassoc.MontiConsensus([2, 3, 4], n_resamples=10, **settings).fit(X)
    assert header[3:] == ["level_2", "level_3", "level_4"]
    expected = [model.labels_for(k) for k in (2, 3, 4)]
    np.testing.assert_array_equal(np.array(rows)[:, 3:].astype(int).T, expected)


def test_no_draft_exists_while_the_work_runs(run, monkeypatch):
    def listing(*arguments, **options):
        seen.extend(path.name for path in Path().iterdir())
        return combine(*arguments, **options)

    seen = []
    monkeypatch.setattr(coassoc, "combine", listing)
    assert run("combine", "labels.csv").status == 0
    assert sorted(seen) == ["data.csv", "labels.csv"]


def customers():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "spend": np.where(np.arange(60) % 9 == 4, np.nan, X[:, 0] * 1000),
            "visits": X[:, 1],
            "plan": np.array(["basic", "plus", "family"])[TRUTH],
            "active": np.where(TRUTH == 0, "yes", "no"),
            "remark": [f"called us about bill {number}" for number in rng.permutation(60)],
            "segment": np.array(["north", "south", "west"])[TRUTH],
        },
        pd.Index(IDS, name="id"),
    )


def test_a_table_with_text_and_gaps_equals_the_estimator(run):
    table = customers()
    with pytest.warns(coassoc.ConsensusWarning, match="Prepared X"):
        model = coassoc.ConsensusClustering(3, backend="cpu", random_state=0).fit(table.iloc[:, :4])
    table.iloc[::7, 2] = table["plan"][::7].str.upper()
    table.to_csv("customers.csv", sep=";", decimal=",", encoding="utf-16")
    outcome = run("cluster", "customers.csv", "--ignore=segment", "--report=page.html")
    assert_wrote(outcome, model.labels_, model.confidence_)
    assert adjusted_rand_score(TRUTH, model.labels_) == 1
    (prepared,) = (line for line in outcome.messages if "Prepared" in line)
    assert "'plan' and 'active' as categories" in prepared
    assert "coassoc: leaving out column 'remark', which holds free text" in outcome.messages
    page = Path("page.html").read_text(encoding="utf-8")
    assert all(word in page for word in ("visits", "family", "segment", "north", "called us"))


@pytest.mark.parametrize("method", ["pcpa", "monti"])
def test_the_other_methods_take_text_and_gaps_too(run, method):
    customers().to_csv("customers.csv")
    labels = [row[1] for row in run("cluster", "customers.csv", "--method", method).rows[1:]]
    assert adjusted_rand_score(TRUTH, labels) == 1


def test_a_column_in_large_units_is_named(run):
    table = pd.DataFrame(X, pd.Index(IDS, name="id"), list("abc"))
    table.assign(income=np.random.default_rng(0).normal(0, 1e4, 60)).to_csv("units.csv")
    (warning,) = (line for line in run("cluster", "units.csv").messages if "warning" in line)
    assert re.search("Column 'income' spreads .* --standardize", warning)
