"""What the report says, read back from its HTML."""

from argparse import Namespace
from base64 import b64decode
from html.parser import HTMLParser
from io import BytesIO
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.image import imread

from coassoc import MREC, ConsensusClustering, MontiConsensus, combine, describe
from coassoc.cli.report import render_report
from coassoc.cli.report.markup import number, percent
from coassoc.plot.common import colours
from coassoc.plot.matrix import point_order

ARGUMENTS = Namespace(input=Path("data.csv"), method="consensus", seed=0)
TRUTH = np.repeat([0, 1, 2], [60, 40, 20])
X = np.random.default_rng(0).normal(size=(120, 3)) + 20 * np.eye(3)[TRUTH]
X[7] = -40
IDS = [f"sample-{at}" for at in range(120)]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.root = Element("root")
        self.open = [self.root]
        self.feed(text)
        assert self.open == [self.root]

    def handle_starttag(self, tag, attributes):
        element = SubElement(self.open[-1], tag, dict(attributes))
        self.open += [] if tag in ("img", "meta") else [element]

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        SubElement(self.open[-1], "text").text = data


def text_of(element):
    return "".join(element.itertext())


def cells(table):
    return [[text_of(cell) for cell in row] for row in table.iter("tr")]


def report(model, X=None, **options):
    root = Page(render_report(model, X, ARGUMENTS, **options)).root
    return {text_of(section[0]): section for section in root.iter("section")}


@pytest.fixture(scope="module")
def model():
    return ConsensusClustering(3, noise=True, backend="cpu", random_state=0).fit(X)


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes nearly all of a report's time."""
    monkeypatch.setattr("coassoc.cli.report.figures._png", lambda draw, size: b"")


def test_it_leads_with_the_description_in_the_users_units(model, no_figures):
    named = pd.DataFrame(1000 * X, IDS, ["a", "b", "c"])
    title, section = next(iter(report(model, X, features=named, ids=pa.array(IDS)).items()))
    expected = describe(named, model.labels_).sort_values("size", ascending=False)
    assert title == "What the clusters are"
    for card, (cluster, row) in zip(section.iter("article"), expected.iterrows(), strict=True):
        assert text_of(card[0]).startswith(f"{cluster} {row['size']} rows")
        names, means, _, effects = zip(*cells(card)[1:], strict=True)
        assert list(names) == row.features
        assert float(means[0].replace(",", "")) == pytest.approx(row.means[0], rel=0.01)
        assert list(map(float, effects)) == pytest.approx(row.effect_sizes, abs=0.05)
        assert text_of(card).endswith(", ".join(row.typical_rows))


def test_a_cluster_that_lacks_features_also_shows_what_it_has(model, no_figures):
    noise = np.random.default_rng(0).normal(size=(120, 7))
    features = noise + (TRUTH == 0)[:, None] * [-9, -9, -9, -9, -9, -9, 3]
    section = report(model, features=scipy.sparse.csr_array(features))["What the clusters are"]
    lines = cells(next(section.iter("article")))[1:]
    assert [line[-1][0] for line in lines] == list("-----+")
    assert lines[-1][0] == "column 7"


def test_cross_tables_count_the_rows_by_each_of_the_users_columns(model, no_figures):
    kind = pd.Series(["x", "y", "z"])[TRUTH].reset_index(drop=True).mask(np.arange(120) == 119)
    others = {"age": np.arange(120) * 7 % 120, "kind": kind, "batch": np.arange(120) // 4 % 30}
    others |= {"site": [f"site {at // 4}" for at in range(120)], "empty": [None] * 120}
    section = report(model, X, others=pa.table(others))["Against your own columns"]
    assert text_of(section.find("h3")) == "kind: NMI 1.00, ARI 1.00"
    tables = list(map(cells, section.iter("table")))
    by_cluster = pd.crosstab(model.labels_, kind.fillna("~")).loc[[0, 1, 2, -1]]
    assert tables[0][0] == ["Cluster", "Rows", "x", "y", "z", "(missing)"]
    assert [
        [int(cell or 0) for cell in row[2:]] for row in tables[0][1:]
    ] == by_cluster.values.tolist()
    assert tables[-1][0][2:] == ["0 to 29", "30 to 59", "60 to 89", "90 to 119"]
    sites = pd.Series(others["site"])[model.labels_ == 2].value_counts(normalize=True)
    assert tables[2][3][2].count(f"({sites.max():.0%})") == 4
    assert len(tables) == 4


def test_outliers_are_listed_by_name_and_text(model, no_figures):
    others = {"remark": [f"the remark of sample {at}" for at in range(120)]}
    sections = report(model, X, ids=IDS, others=others)
    section = sections["Outliers and doubtful rows"]
    score = f"{model.outlier_score_[7]:.2f}"
    assert cells(section)[1] == ["sample-7", "none", score, "the remark of sample 7"]
    assert text_of(next(section.iter("h3"))).startswith(f"{(model.labels_ < 0).sum()} outlier")
    assert "Against your own columns" not in sections


def test_repeated_sentences_are_quoted_and_ids_that_group_are_crossed(model, no_figures):
    remarks = [f"one of the many rows that say {at % 4} and no more" for at in range(120)]
    others = {"remark": remarks, "donor_id": np.array(list("abc"))[TRUTH], "study": ["x"] * 120}
    sections = report(model, X, others=others)
    titles = map(text_of, sections["Against your own columns"].iter("h3"))
    assert [title.partition(":")[0] for title in titles] == ["donor_id"]
    assert remarks[7] in text_of(sections["Outliers and doubtful rows"])


def test_free_text_gives_each_cluster_its_key_words(model, no_figures):
    topics, days = np.array(["Refund", "délai", "login"]), ["monday", "friday", "sunday"]
    texts = [f"about my {topics[own]} on {days[at % 3]} {at}" for at, own in enumerate(TRUTH)]
    texts[3] = None
    cards = report(model, X, others={"text": texts})["What the clusters are"].iter("article")
    assert [text_of(card[1]) for card in cards] == [f"Key words: {t.lower()}" for t in topics]
    numerals = {"text": [f"1 2 3 {at}" for at in range(120)]}
    assert "Key words" not in text_of(report(model, X, others=numerals)["What the clusters are"])


def test_many_classes_lie_along_the_diagonal(model, no_figures):
    kinds = np.array(list("fdbeca"))[2 * TRUTH + (np.arange(120) % 4 == 0)]
    rows = cells(report(model, X, others={"kind": kinds})["Against your own columns"])
    pairs = [["fd", "be", "ca"][TRUTH[model.labels_ == cluster][0]] for cluster in range(3)]
    assert "".join(rows[0][2:]) == "".join(pairs)


def test_levels_are_counted_and_drawn():
    centres = np.array([[0, 0], [7, 0], [90, 0], [97, 0], [0, 90], [7, 90]])
    X = np.random.default_rng(0).normal(size=(360, 2)) + centres[np.arange(360) % 6]
    model = ConsensusClustering(backend="cpu", random_state=0).fit(X)
    section = report(model, X)["Levels"]
    sizes = [np.bincount(level) for level in model.levels_.T]
    assert len(sizes) > 1
    for row, own in zip(cells(section)[1:], sizes, strict=True):
        assert [int(row[at].split()[0]) for at in (0, 1, 3)] == [len(own), own.max(), own.min()]
        assert row[0].endswith("this report") == (len(own) == model.n_clusters_)
    assert len(list(section.iter("img"))) == 1


def test_combined_labelings_describe_their_consensus(backend, no_figures):
    table = pd.DataFrame({"first": np.array(["T", "B", "NK"])[TRUTH], "second": TRUTH // 2 * 1.0})
    table["third"] = table["second"].mask(np.arange(120) == 1)
    table.iloc[0, 1:] = 7
    sections = report(combine(table, 3, backend=backend), feature_names=["leiden", "b", "c"])
    lines = cells(next(sections["What the clusters are"].iter("article")))
    assert lines[1] == ["leiden = T", "100%", "0%", "+∞"]
    assert lines[2][0] in ("b = 0", "c = 0")
    assert cells(sections["Doubtful rows"])[1][0] == "row 1"


def test_the_users_text_stays_text(no_figures):
    bad = "<script>alert('\"&amp;')</script>"
    model = MREC(3, members="kmeans", n_partitions=3, n_hidden=30, backend="cpu", random_state=0)
    features = pd.DataFrame({bad: X[:, 0], f"{bad}2": np.where(TRUTH == 0, bad, "<td>")})
    others = {bad: features.iloc[:, 1], "text": [f"{bad} is said by row {at}" for at in range(120)]}
    options = {"features": features, "ids": [f"{bad}{at}" for at in range(120)], "others": others}
    root = Page(render_report(model.fit(X), X, ARGUMENTS, **options)).root
    assert not list(root.iter("script"))
    for expected in (f"{bad}2 = {bad}", f"{bad}: NMI", f"{bad} is said", "How the clusters relate"):
        assert expected in text_of(root)


def test_montis_method_has_its_figures_for_each_k(monkeypatch):
    drawn = []

    def draw_only(draw, frame):
        draw(ax=(ax := Figure(frame.size).subplots()))
        drawn.append(ax)
        return b""

    monkeypatch.setattr("coassoc.cli.report.figures._png", draw_only)
    model = MontiConsensus([2, 3, 4], n_resamples=9, backend="cpu", random_state=0).fit(X[::4])
    ids = [f"${name}$" for name in IDS[::4]]
    section = report(model, X[::4], ids=ids, others={"kind": TRUTH[::4]})["Each number of clusters"]
    titles = [ax.get_title() for ax in drawn]
    assert {"Consensus CDF", "Delta area", "Clusters at each k"} < set(titles)
    for k, image in zip((2, 3, 4), section.iter("img"), strict=False):
        pixels = imread(BytesIO(b64decode(image.get("src").partition(",")[2])))
        order = point_order(model.consensus_for(k))
        expected = colormaps["Blues"](model.consensus_matrix(k)[np.ix_(order, order)])
        assert image.get("alt").startswith(f"k = {k}")
        np.testing.assert_allclose(pixels[1:], expected, atol=0.02)
        np.testing.assert_allclose(pixels[0, :, :3], colours(model.labels_for(k)[order]), atol=0.01)
    assert r"\$sample-8\$" in [name.get_text() for name in drawn[0].get_yticklabels()]
    assert drawn[0].get_legend().get_texts()[0].get_text() == "kind"


def test_one_cluster():
    result = combine(np.zeros((5, 2), int), 1, backend="cpu")
    assert "0 5 rows" in text_of(report(result)["What the clusters are"])


def test_numbers_keep_the_digits_that_tell_them_apart():
    pairs = [(2001.3, 2001.7), (1234567.0, 3.0), (0.0123, 0.0), (-1e-9, 2.0), (1e-7, 0.0)]
    assert [number(*pair) for pair in pairs] == ["2,001.30", "1,234,567", "0.0123", "0.00", "1e-07"]
    assert list(map(percent, (0, 0.004, 0.996, 1 - 1e-16))) == ["0%", "<1%", ">99%", "100%"]
