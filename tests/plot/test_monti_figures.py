"""The figures of a MontiConsensus, sample names and annotation tracks."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from reference import monti as literal

from coassoc import MontiConsensus, combine, plot
from coassoc.plot.common import colours
from coassoc.plot.matrix import point_order

RNG = np.random.default_rng(0)
SUBTYPES = RNG.permutation(np.arange(24) % 3)
NAMES = pd.Index([rf"_s{row} $\oops$" for row in range(24)])
X = pd.DataFrame(RNG.normal(size=(3, 60))[SUBTYPES] * 2 + RNG.normal(size=(24, 60)), NAMES)
KS = (2, 3, 5)


@pytest.fixture(scope="module")
def model():
    return MontiConsensus(KS, n_resamples=20, random_state=0).fit(X)


@pytest.fixture
def ax():
    return Figure().subplots()


def texts(labels):
    return [label.get_text().replace(r"\$", "$") for label in labels]


def test_the_heatmap_is_the_matrix_at_k_with_its_names(backend, ax):
    model = MontiConsensus(KS, n_resamples=8, backend=backend, random_state=0).fit(X)
    names = texts(plot.heatmap(model, 5, ax=ax).get_yticklabels())
    assert sorted(names) == sorted(NAMES)
    assert_allclose(ax.images[0].get_array(), model.consensus_matrix(5).loc[names, names], 1e-6)
    assert ax.get_title() == "Consensus matrix, k = 5"


def test_names_give_way_where_they_do_not_fit(model):
    small = plot.heatmap(model, ax=Figure(figsize=(1.5, 1.5)).subplots())
    assert texts(small.get_yticklabels()) == ["0", "1", "2"]


def test_tracks_follow_the_samples_by_name(model):
    table = pd.DataFrame({"kind": np.array(["_a", "$b^$", "c"])[SUBTYPES]}, NAMES)
    table["age"] = np.arange(24.0)
    ax = plot.heatmap(model, annotations=table[:0:-1])  # reversed, and without the first sample
    ax.figure.savefig(io.BytesIO())
    pyplot.close(ax.figure)
    back = np.argsort(point_order(model.consensus_))
    age, kind = (image.get_array()[0][back] for image in ax.images[1:])
    key = ax.get_legend()
    meant = dict(zip(texts(key.get_texts()), key.get_patches(), strict=True))
    assert_allclose(kind[1:], [meant[name].get_facecolor()[:3] for name in table["kind"][1:]])
    assert (np.diff(age[1:].sum(axis=1)) < 0).all()
    assert_array_equal([age[0], kind[0]], np.ones((2, 3)))
    assert {"kind", "age", "missing", "1", "23"} < set(meant)


def test_any_result_takes_tracks_and_rare_classes_share_grey(ax):
    classes = np.append([0] * 5000, np.arange(1, 30)).astype(str)
    result = combine(np.column_stack([classes == "0"] * 2).astype(int), 2)
    plot.heatmap(result, annotations={"site": classes}, ax=ax)
    assert texts(ax.get_legend().get_texts())[-1] == "other"
    assert ax.images[1].get_array().shape == (1, 4096, 3)


def test_the_cdfs_and_the_growth_of_their_areas(model, ax):
    tables = [model.consensus_for(k).ensemble.labels for k in KS]
    for line, table in zip(plot.consensus_cdf(model, ax=ax).lines, tables, strict=True):
        steps, shares = line.get_data()
        assert_allclose(shares, (literal.consensus(table)[:, None] <= steps + 1e-9).mean(axis=0))
    a, b, c = map(literal.cdf_area, tables)
    drawn = plot.delta_area(model, ax=Figure().subplots()).lines[0].get_xydata()
    assert_allclose(drawn, [(2, a), (3, b / a - 1), (5, c / b - 1)], rtol=1e-5)


def test_tracking_has_each_samples_cluster_at_each_k(model, ax):
    names = texts(plot.tracking(model, ax=ax).get_xticklabels())
    expected = [colours(model.labels_for(k)[names].to_numpy()) for k in KS]
    assert_allclose(ax.images[0].get_array(), expected)


def test_the_other_figures_take_any_k(model):
    for draw in (plot.dendrogram, plot.stability, plot.embedding):
        assert draw(model.consensus_for(5), ax=Figure().subplots()).has_data()
    assert plot.k_selection(model, ax=Figure().subplots()).get_title().startswith("Best k = 3")


def test_mistakes_are_named(model, ax):
    with pytest.raises(ValueError, match="indexed by the rows' names"):
        plot.heatmap(model, annotations=pd.Series(SUBTYPES), ax=ax)
    with pytest.raises(ValueError, match=r"'stage' has shape \(3,\), not \(24,\)"):
        plot.heatmap(model, annotations={"stage": [1, 2, 3]}, ax=ax)
    with pytest.raises(TypeError, match="Only a MontiConsensus"):
        plot.heatmap(model.consensus_, 3, ax=ax)
    with pytest.raises(TypeError, match="takes a fitted MontiConsensus"):
        plot.tracking(model.consensus_, ax=ax)
