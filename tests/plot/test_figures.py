"""What each figure draws, against values worked out from the label table."""

import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from matplotlib import pyplot
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError

from coassoc import MREC, PCPA, ConsensusWarning, choose_n_clusters, combine, plot
from coassoc.backends import get_backend, to_host
from coassoc.consensus.evidence import Evidence
from coassoc.plot.common import colours
from coassoc.plot.matrix import point_order

FIGURES = [plot.heatmap, plot.dendrogram, plot.stability, plot.embedding]


def noisy_table(n, noise=0.2):
    rng = np.random.default_rng(0)
    truth = rng.choice(3, n, p=[0.5, 0.3, 0.2])
    return np.where(rng.random((n, 6)) < noise, rng.integers(-1, 3, (n, 6)), truth[:, None])


TABLE = noisy_table(60)


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture
def result(backend):
    """On the GPU, a result whose arrays lie there too."""
    return combine(get_backend(backend).asarray(TABLE), 3, "eac", backend=backend)


@pytest.mark.parametrize("bins", [60, 12])
def test_heatmap_is_the_mean_coassociation_in_cluster_order(result, ax, bins):
    order = point_order(result)
    assert sorted(order) == list(range(60))
    assert (np.diff(to_host(result.labels)[order]) >= 0).all()
    left, right = TABLE[order][:, None], TABLE[order][None]
    cast, blocks = (left >= 0) & (right >= 0), (bins, 60 // bins, bins, -1)
    together, cast = (
        votes.reshape(blocks).sum(axis=(1, 3)) for votes in (cast & (left == right), cast)
    )
    drawn = plot.heatmap(result, ax=ax, bins=bins).images[0].get_array()
    np.testing.assert_allclose(drawn, together / np.maximum(cast, 1))


def test_dendrogram_has_the_last_merges_and_every_point(result, ax):
    plot.dendrogram(result, ax=ax, leaves=3)
    sizes = np.bincount(to_host(result.labels))
    assert sorted(int(tick.get_text()) for tick in ax.get_xticklabels()) == sorted(sizes)
    (lines,) = ax.collections
    levels = [segment[-1, 1] for segment in lines.get_segments()]
    np.testing.assert_allclose(levels, np.repeat(1 - result.tree[-2:, 2], 2))
    assert set(map(tuple, colours(np.arange(3)))) <= set(map(tuple, lines.get_colors()[:, :3]))


def test_stability_bars_and_ranges(result, ax):
    plot.stability(result, ax=ax)
    labels, confidence = to_host(result.labels), to_host(result.confidence)
    for cluster, (bar, line) in enumerate(
        zip(ax.patches, ax.collections[0].get_segments(), strict=True)
    ):
        own = confidence[labels == cluster]
        assert bar.get_width() == pytest.approx(own.mean())
        assert max((own < line[0, 0]).mean(), (own > line[1, 0]).mean()) <= 0.1
        assert min((own <= line[0, 0]).mean(), (own >= line[1, 0]).mean()) >= 0.1


def test_embedding_keeps_two_columns_and_pales_doubtful_points(result, ax):
    plot.embedding(result, pd.DataFrame({"row": np.arange(60), "UMAP 2": np.arange(60) % 7}), ax=ax)
    (points,) = ax.collections
    tints = points.get_facecolors()[np.argsort(points.get_offsets()[:, 0]), :3].sum(axis=1)
    own = to_host(result.labels) == 0
    assert ax.get_ylabel() == "UMAP 2"
    assert np.corrcoef(tints[own], to_host(result.confidence)[own])[0, 1] == pytest.approx(-1)


@pytest.mark.parametrize("kind", [np.asarray, scipy.sparse.csr_array])
def test_embedding_projects_on_principal_components(ax, kind):
    X = 50 + np.random.default_rng(0).normal(size=(60, 5)) * [1, 9, 1, 4, 1]
    plot.embedding(combine(TABLE, 3, backend="cpu"), kind(X), ax=ax)
    drawn, expected = ax.collections[0].get_offsets().data, PCA(2).fit_transform(X)
    np.testing.assert_allclose(np.sort(abs(drawn), 0), np.sort(abs(expected), 0), atol=1e-6)


def test_k_selection_draws_the_evidence(ax):
    result = combine(TABLE, 3, backend="cpu")
    with pytest.raises(ValueError, match="n_clusters='auto'"):
        plot.k_selection(result, ax=ax)
    curves = {"score": [5, 9, 7], "pac": [0.3, 0.1, 0.2], "cdf_area": [0.4, 0.6, 0.7]}
    result.evidence = Evidence(
        candidates=[2, 3, 5], best=3, p_value=0.4, has_structure=False, weakest=[1, 1, 0], **curves
    )
    plot.k_selection(result, ax=ax)
    lines = [ax.lines[0], *ax.figure.axes[1].lines]
    assert [list(line.get_ydata()) for line in lines] == list(curves.values())
    assert ax.get_title() == "Best k = 3, but no cluster structure (p = 0.4)"


def test_k_selection_takes_the_evidence_itself(ax):
    X = np.random.default_rng(0).normal(size=(90, 2)) + 20 * (np.arange(90) % 3)[:, None]
    evidence = choose_n_clusters(X, backend="cpu", random_state=0)
    assert plot.k_selection(evidence, ax=ax).get_title().startswith("Best k = 3")
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), evidence.score)


def test_dollar_signs_in_a_columns_name_stay_text(ax):
    X = pd.DataFrame({r"from $\oops to $9": np.arange(60), "y": 0})
    plot.embedding(combine(TABLE, 3, backend="cpu"), X, ax=ax).figure.draw_without_rendering()
    assert ax.get_xlabel() == X.columns[0]


def test_many_clusters_are_ranked_by_stability(ax):
    table = np.arange(400)[:, None] // 10 + (np.random.default_rng(0).random((400, 9)) < 0.1)
    result = combine(table, 40, backend="cpu")
    bars = sorted(plot.stability(result, ax=ax).patches, key=lambda bar: bar.get_y())
    assert [bar.get_width() for bar in bars] == sorted(result.cluster_stability, reverse=True)


def test_drawing_does_not_grow_with_the_points():
    table = noisy_table(100_000, noise=0.05)
    result, figure = combine(table, 3, "eac", backend="cpu"), Figure()
    *axes, last = figure.subplots(1, 5)
    for draw, ax in zip(FIGURES, axes, strict=True):
        assert draw(result, ax=ax) is ax
    xy = np.random.default_rng(0).normal(size=(100_000, 2)) + 20 * result.labels[:, None] * [1, 0]
    grid = plot.embedding(result, xy, ax=last).images[0].get_array()
    for third, colour in zip(np.array_split(grid, 3, axis=1), colours(np.arange(3)), strict=True):
        ink = 1 - third[third[..., 3] > 0][:, :3]
        assert len(ink) > 500
        np.testing.assert_allclose(np.cross(ink, 1 - colour), 0, atol=1e-9)
    assert sum(len(part.get_offsets()) for ax in figure.axes for part in ax.collections) < 2500
    assert axes[0].images[0].get_array().shape == (300, 300)


@pytest.mark.parametrize(
    ("table", "k"), [([[0, 0]] * 4, 1), ([[0], [1]], 2), ([[0, 0], [0, 0], [1, 1], [-1, -1]], 2)]
)
def test_one_cluster_singletons_and_unlabelled_points(table, k):
    with pytest.warns(ConsensusWarning) if table[-1][0] < 0 else np.errstate(all="raise"):
        result = combine(table, k, "eac", backend="cpu")
    figure = Figure(dpi=20)
    for draw, ax in zip(FIGURES, figure.subplots(1, 4), strict=True):
        assert draw(result, ax=ax).has_data()
    figure.savefig(io.BytesIO())


def test_a_fitted_estimator_on_a_new_figure():
    matplotlib.use("agg")
    model = PCPA(3, n_partitions=5, backend="cpu", random_state=0)
    with pytest.raises(NotFittedError):
        plot.stability(model)
    ax = plot.stability(model.fit(TABLE))
    assert [bar.get_width() for bar in ax.patches] == list(model.consensus_.cluster_stability)
    pyplot.close(ax.figure)


def test_an_estimator_whose_labels_are_not_a_consensus():
    X = np.random.default_rng(0).normal(size=(60, 4))
    model = MREC(3, members="kmeans", n_partitions=3, n_hidden=30, backend="cpu", random_state=0)
    axes = Figure().subplots(1, 3)
    plot.stability(model.fit(X), ax=axes[0])
    means = [model.confidence_[model.labels_ == cluster].mean() for cluster in range(3)]
    np.testing.assert_allclose([bar.get_width() for bar in axes[0].patches], means)
    assert plot.heatmap(model, ax=axes[1]).images[0].get_array().shape == (60, 60)
    assert plot.embedding(model, ax=axes[2]).has_data()


def test_bad_input(ax):
    result = combine(TABLE, 3, backend="cpu")
    with pytest.raises(TypeError, match="not ndarray"):
        plot.heatmap(TABLE, ax=ax)
    with pytest.raises(ValueError, match="X has 5 rows"):
        plot.embedding(result, np.ones((5, 2)), ax=ax)
    treeless = combine(TABLE, 3, "kmeans", backend="cpu", random_state=0)
    with pytest.raises(ValueError, match="has no tree"):
        plot.dendrogram(treeless, ax=ax)
    assert (np.diff(treeless.labels[point_order(treeless)]) >= 0).all()
