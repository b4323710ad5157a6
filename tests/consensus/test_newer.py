"""The methods that need only labels, against their dense definitions."""

import numpy as np
import pytest
from literal import combine
from numpy.testing import assert_allclose, assert_array_equal
from reference import methods, newer, pcpa
from reference.linkage import assert_exact, cut, scipy_tree
from reference.samples import canonical, noisy_table

from coassoc import Ensemble
from coassoc.backends import to_host
from coassoc.consensus import enhanced, links, robust, trajectories
from coassoc.scores import eci

TABLE = noisy_table(40, 5, noise=0.4)
ROWS, FIRSTS, COUNTS = np.unique(TABLE, axis=0, return_index=True, return_counts=True)


def spy(monkeypatch, module, name):
    """Record the arguments of a function's calls."""
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args: calls.append(args) or function(*args))
    return calls


def assert_same_shape(found, expected, atol=1e-4):
    """Embeddings may differ by a rotation."""
    assert_allclose(found @ found.T, expected @ expected.T, atol=atol)


def test_the_table_has_equal_rows():
    assert COUNTS.max() > 1


def test_nwca(backend):
    tree = combine(TABLE, 3, "nwca", theta=0.3, backend=backend).tree
    assert_exact(tree, newer.nwca(TABLE, 0.3), TABLE, "average")


@pytest.mark.parametrize(("n_neighbors", "n_steps"), [(None, None), (6, 5)])
def test_pta_links_the_trajectories_of_distinct_rows(backend, n_neighbors, n_steps):
    default = int(len(ROWS) ** 0.5 / 2)
    expected = newer.trajectories(ROWS, COUNTS, n_neighbors or default, n_steps or default)
    found = trajectories.trajectory_similarity(
        Ensemble(TABLE, backend=backend).H, n_neighbors, n_steps
    )
    assert_allclose(to_host(found), expected, atol=1e-5)
    result = combine(TABLE, 3, "pta", n_neighbors=n_neighbors, n_steps=n_steps, backend=backend)
    assert canonical(result.labels[FIRSTS]) == canonical(cut(scipy_tree(expected, "average"), 3))


def test_ptgp_cuts_the_mean_cosines_with_the_clusters(backend, monkeypatch):
    calls, h = spy(monkeypatch, trajectories, "best_kmeans"), pcpa.one_hot(ROWS)
    combine(TABLE, 3, "ptgp", n_neighbors=6, n_steps=3, backend=backend, random_state=0)
    edges = newer.trajectories(ROWS, COUNTS, 6, 3) @ h / h.sum(axis=0)
    assert_same_shape(to_host(calls[0][1]), methods.transfer_cut(edges, 3), 1e-3)


@pytest.mark.parametrize("share", [0, 1], ids=["dense", "sparse"])
def test_eccms_on_rows_that_occur_once(backend, share, monkeypatch):
    monkeypatch.setattr(enhanced, "_SPARSE", share)
    H = Ensemble(ROWS, backend=backend).H
    found = enhanced.enhanced(H, H.backend.asarray(eci(ROWS)), 0.8, 0.4)
    assert_allclose(to_host(found), newer.eccms(ROWS), atol=1e-4)


def test_eccms_on_distinct_rows_gives_the_labels_of_the_points():
    table = noisy_table(90, 5, noise=0.3)
    expected = cut(scipy_tree(newer.eccms(table), "average"), 3)
    assert canonical(combine(table, 3, "eccms").labels) == canonical(expected)


def test_rsec_on_distinct_rows_gives_the_embedding_of_the_points(backend):
    found = to_host(robust.robust_embedding(Ensemble(TABLE, backend=backend).H, 3, 1, 0.05))
    assert_same_shape(found, newer.rsec(TABLE, 3, 1, 0.05)[FIRSTS], 1e-7)


def test_wct_kmeans_ends_at_a_fixed_point_on_the_refined_memberships(backend):
    labels = combine(TABLE, 4, "wct-kmeans", n_init=2, backend=backend, random_state=0).labels
    points = newer.refined_memberships(TABLE)
    assert_array_equal(methods.distances_to_means(points, np.eye(4)[labels]).argmin(axis=1), labels)


def test_lce_is_the_transfer_cut_of_the_refined_memberships(backend, monkeypatch):
    calls = spy(monkeypatch, links, "cut_embedding")
    combine(TABLE, 3, "lce", decay=0.7, backend=backend, random_state=0)
    expected = methods.transfer_cut(newer.refined_memberships(TABLE, 0.7), 3)
    assert_same_shape(to_host(calls[0][1]), expected[FIRSTS])


@pytest.mark.parametrize(
    ("method", "module"),
    [("pta", trajectories), ("ptgp", trajectories), ("eccms", enhanced), ("rsec", robust)],
)
def test_cubic_methods_take_anchors_unless_told_to_be_exact(method, module, monkeypatch):
    monkeypatch.setattr(module, "MOST_ROWS", 30)
    table = noisy_table(60, 20, noise=0.15)
    for exact in (False, True):
        result = combine(table, 3, method, exact=exact, random_state=0)
        assert result.compressed != exact
        assert canonical(result.labels) == [0, 1, 2] * 20


@pytest.mark.parametrize("method", ["pta", "ptgp", "eccms", "rsec"])
def test_cubic_methods_refuse_rows_that_cannot_fit(method):
    table = np.arange(2**18)[:, None] >> np.array([0, 6, 12]) & 63
    with pytest.raises(MemoryError, match="262,144 label rows"):
        combine(table, 2, method, exact=True, backend="cpu")
