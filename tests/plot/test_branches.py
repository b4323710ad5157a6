"""The dendrogram of the clusters and their main parts."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import make_blobs

from coassoc import ConsensusClustering, combine, plot
from coassoc.backends import get_backend
from coassoc.plot.branches import main_branches

# Three clusters. The first has parts of 60 and 40 rows, and every cluster has stray rows.
PARTS = np.repeat([0, 1, 2, 3], [60, 40, 50, 30])
CLUSTERS = np.array([0, 0, 1, 2])[PARTS]
TABLE = np.column_stack([*[CLUSTERS] * 5, *[PARTS] * 3, CLUSTERS > 0, CLUSTERS > 0])
TABLE[np.arange(0, 180, 9), 0] = np.arange(10, 30)
TABLE[::7, -1] = -1


def shared(left, right):
    left, right = TABLE[left][:, None], TABLE[right][None]
    cast = (left >= 0) & (right >= 0)
    return (cast & (left == right)).sum() / cast.sum()


def test_leaves_are_main_parts_that_join_at_their_mean_coassociation(backend):
    result = combine(get_backend(backend).asarray(TABLE), 3, "eac", backend=backend)
    tree = main_branches(result)
    assert sorted(tree.sizes) == [30, 40, 50, 60]
    assert tree.sizes[tree.children[:2]].sum(axis=1).tolist() == [100, 80]
    expected = [shared(PARTS == 0, PARTS == 1), shared(PARTS == 2, PARTS == 3), 0]
    np.testing.assert_allclose(tree.levels, expected, atol=1e-12)


def test_the_figure_names_each_cluster_under_its_parts():
    result = combine(TABLE, 3, "eac", backend="cpu")
    ax = plot.dendrogram(result, ax=Figure().subplots())
    sizes = np.array([int(tick.get_text()) for tick in ax.get_xticklabels()])
    for text in ax.texts:
        above = abs(np.arange(4) - text.get_position()[0]) <= 0.5
        assert sizes[above].sum() == (result.labels == int(text.get_text())).sum()
    assert len(ax.texts) == 3


def test_a_method_without_a_tree_has_its_clusters_linked():
    tree = main_branches(combine(TABLE, 3, "hbgf", backend="cpu", random_state=0))
    assert sorted(tree.sizes) == [30, 50, 100]
    np.testing.assert_allclose(tree.levels, [shared(PARTS == 2, PARTS == 3), 0], atol=1e-12)


@pytest.mark.parametrize("k", [4, 50])
def test_moved_rows_and_outliers_make_no_tiny_leaves(k):
    X = make_blobs(600, centers=k, cluster_std=8 / k, random_state=0)[0]
    X[:3] += [[99, 0], [0, 99], [-99, 0]]
    model = ConsensusClustering(k, noise=True, backend="cpu", random_state=0).fit(X)
    tree, sizes = main_branches(model.consensus_), np.bincount(model.labels_ + 1)[1:]
    assert sizes.sum() < 600
    assert np.bincount(tree.clusters, tree.sizes).tolist() == sizes.tolist()
    assert (tree.sizes >= sizes[tree.clusters] / 10).all()
    assert len(tree.sizes) <= max(min(4 * k, 45), k)
    levels = np.append(np.ones(len(tree.sizes)), tree.levels)
    assert (tree.levels[:, None] <= levels[tree.children]).all()


def test_more_clusters_than_can_be_linked_give_the_last_merges(monkeypatch):
    monkeypatch.setattr("coassoc.plot.tree.MOST_CLUSTERS", 2)
    ax = plot.dendrogram(combine(TABLE, 3, "eac", backend="cpu"), ax=Figure().subplots())
    assert ax.get_xlabel() == "180 groups of points"
