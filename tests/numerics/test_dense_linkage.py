"""Distance matrices and their linkage, against SciPy."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import pdist, squareform

from coassoc.backends import get_backend
from coassoc.data.frame import normalise
from coassoc.numerics import distances
from coassoc.numerics.linkage.dense import LINKAGES, cut, link_rows


@pytest.mark.parametrize("method", LINKAGES)
@pytest.mark.parametrize(("n", "d"), [(2, 1), (3, 2), (128, 1), (129, 3), (300, 80)])
def test_the_tree_of_some_rows_is_scipys(method, n, d):
    rng = np.random.default_rng(n)
    whole = squareform(pdist(rng.normal(size=(n + 20, d)))).astype(np.float32)
    rows, before = rng.permutation(n + 20)[:n], whole.copy()
    among = squareform(whole[np.ix_(rows, rows)]).astype(np.float64)
    if method == "ward.D":  # Ward's update on the distances themselves
        expected = cophenet(linkage(np.sqrt(among), "ward")) ** 2
    else:
        expected = cophenet(linkage(among, method))
    assert_allclose(cophenet(link_rows(whole, rows, method).to_scipy()), expected, rtol=2e-5)
    assert_array_equal(whole, before)


@pytest.mark.parametrize("method", LINKAGES)
def test_ties_give_a_whole_tree_that_keeps_equal_rows_together(method):
    for seed in range(20):
        points = np.random.default_rng(seed).integers(3, size=(60, 2))
        matrix = squareform(pdist(points, "cityblock")).astype(np.float32) / 7
        tree, kinds = link_rows(matrix, np.arange(60), method), points @ [3, 1]
        assert not cut(tree, 1).any()
        assert cut(tree, 4).max() == 3
        assert_array_equal(cut(tree, 30) == cut(tree, 30)[:, None], kinds == kinds[:, None])


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("squared", [False, True])
def test_distances_over_several_tiles(backend, form, squared, monkeypatch):
    monkeypatch.setattr(distances, "_TILE", 16)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 30)) * (rng.random((40, 30)) < 0.4)
    X[35] = X[2]
    points, frame = normalise(get_backend(backend), form(X))
    found = distances.distance_matrix(get_backend(backend), points, squared)
    assert_allclose(found, squareform(pdist(X * frame.scale)) ** (1 + squared), rtol=1e-5)
    assert_array_equal(found, found.T)


def test_principal_coordinates_have_the_distances():
    X = np.random.default_rng(0).normal(size=(12, 40))
    points = distances.principal_coordinates(squareform(pdist(X)))
    assert points.shape == (12, 11)
    assert_allclose(pdist(points), pdist(X))
