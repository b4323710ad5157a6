from itertools import product

import numpy as np
import pytest
from literal import combine
from numpy.testing import assert_array_equal
from reference import pcpa
from reference.linkage import assert_exact, cut, scipy_tree
from reference.samples import canonical, noisy_table
from scipy.cluster.hierarchy import fcluster
from scipy.spatial.distance import cdist

from coassoc import metrics

LAYERS = ("weigh_points", "weigh_clusters", "weigh_partitions")


@pytest.mark.parametrize("layers", list(product([False, True], repeat=3)))
def test_the_eight_cases_link_eq_21_exactly(backend, layers):
    table = noisy_table(40, 4, noise=0.4)
    result = combine(
        table, 3, "pcpa", theta=0.6, backend=backend, **dict(zip(LAYERS, layers, strict=True))
    )
    assert_exact(result.tree, pcpa.coassociation(table, 0.6, *layers), table, "average")
    assert canonical(cut(result.tree, 3)) == canonical(result.labels)


@pytest.mark.parametrize("linkage", ["single", "complete"])
def test_the_other_linkages(backend, linkage):
    table = noisy_table(30, 4, abstain=0.1)
    tree = combine(table, 3, "pcpa", consensus=linkage, backend=backend).tree
    assert_exact(tree, pcpa.coassociation(table), table, linkage)


def test_labels_equal_scipys_on_the_dense_matrix():
    table = noisy_table(700, 12, classes=6, noise=0.5)
    result = combine(table, 6, "pcpa")
    expected = cut(scipy_tree(pcpa.coassociation(table), "average"), 6)
    assert canonical(result.labels) == canonical(expected)
    assert canonical(fcluster(result.tree, 6, "maxclust")) == canonical(expected)


def test_scipy_cuts_the_tree_even_where_one_minus_similarity_rounds_to_one():
    table = noisy_table(300, 20, classes=5, noise=0.5)
    table[:20] = 9
    result = combine(table, 6, "pcpa", theta=0.05)
    assert canonical(fcluster(result.tree, 6, "maxclust")) == canonical(result.labels)


def test_the_kmeans_route_ends_at_a_fixed_point_on_the_weighted_h(backend):
    table = noisy_table(30, 4)
    h = pcpa.weighted_hypergraph(table)
    result = combine(table, 3, "pcpa", consensus="kmeans", random_state=0, backend=backend)
    means = [h[result.labels == c].mean(axis=0) for c in range(3)]
    assert_array_equal(result.labels, cdist(h, means).argmin(axis=1))
    assert result.tree is None


@pytest.mark.parametrize("theta", [1e-6, 0.01, 1e6])
def test_any_theta_gives_k_clusters_and_no_underflow(backend, theta):
    result = combine(noisy_table(30, noise=0.1), 3, "pcpa", theta=theta, backend=backend)
    assert result.n_clusters == 3
    assert metrics.accuracy(np.arange(30) % 3, result.labels) > 0.8
