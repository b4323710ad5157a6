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
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

import coassoc
from coassoc import combine
from coassoc.cli import clustering
from coassoc.cli.arguments import build_parser
from coassoc.cli.choices import ESTIMATORS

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


@pytest.mark.parametrize("method", ESTIMATORS)
def test_cluster_equals_the_estimator(run, method):
    model = getattr(coassoc, ESTIMATORS[method])(3, backend="cpu", random_state=5).fit(scale(X))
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
        (["data.csv", "--id=name"], "no column 'name'"),
        (["data.csv", "-o", "absent/out.csv"], "Cannot write absent/out.csv"),
        (["data.csv", "-o", "out.parquet"], ".csv or .tsv"),
        (["data.csv", "--report=."], "folder"),
        (["data.csv", "--report=out.csv"], "would overwrite -o"),
    ],
)
def test_failures_are_one_line(refusal, arguments, message):
    assert message in refusal("cluster", *arguments)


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
