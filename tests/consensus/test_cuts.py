"""Spectral and balanced cuts against their dense definitions."""

import sys

import numpy as np
import pytest
from literal import combine
from reference import methods, pcpa
from reference.samples import canonical, noisy_table

from coassoc import Ensemble
from coassoc.backends import to_host
from coassoc.consensus import balanced, cuts

BALANCED = [("hgpa", {})] + [(m, {"balanced": True}) for m in ("cspa", "mcla", "womc", "hbgf")]


@pytest.fixture
def clustered(monkeypatch):
    """Record the points, weights and labels of the k-means that ends a spectral cut."""
    record, real = {}, cuts.best_kmeans

    def spy(backend, points, k, rng, weights=None, *rest):
        found = real(backend, points, k, rng, weights, *rest)
        record.update(points=to_host(points), weights=weights, labels=to_host(found[0]))
        return found

    monkeypatch.setattr(cuts, "best_kmeans", spy)
    return record


def assert_same_up_to_rotation(found, expected):
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=2e-4)


def dense_embedding(method, table, k, theta=0.4):
    h = pcpa.one_hot(table)
    if method == "cspa":
        return methods.spectral_embedding(h @ h.T / table.shape[1], k)
    return methods.transfer_cut(h * (pcpa.eci(table, theta) if method == "lwgp" else 1), k)


@pytest.mark.parametrize("method", ["cspa", "hbgf", "lwgp"])
@pytest.mark.parametrize("abstain", [0, 0.2])
def test_points_are_embedded_as_in_the_dense_graph(method, abstain, backend, clustered):
    table = noisy_table(abstain=abstain)
    ensemble = Ensemble(table, backend=backend)
    combine(ensemble, 4, method, random_state=0)
    rows = to_host(ensemble.row_of_point)
    assert_same_up_to_rotation(clustered["points"][rows], dense_embedding(method, table, 4))
    assert to_host(clustered["weights"]).tolist() == np.bincount(rows).tolist()


def test_weights_beyond_fixed_point_keep_their_digits(clustered):
    table = noisy_table()
    ensemble = Ensemble(table, backend="cpu")
    weights = pcpa.eci(table, 0.03)
    assert weights.min() < 1e-11 * weights.max()
    combine(ensemble, 3, "lwgp", theta=0.03, random_state=0)
    expected = dense_embedding("lwgp", table, 3, theta=0.03)
    assert_same_up_to_rotation(clustered["points"][ensemble.row_of_point], expected)


@pytest.mark.parametrize("method", ["mcla", "womc", "ecpcs"])
def test_clusters_are_embedded_and_vote_as_defined(method, backend, clustered):
    table = noisy_table(abstain=0.1)
    options = {"consensus": "mc"} if method == "ecpcs" else {}
    labels = combine(table, 3, method, backend=backend, random_state=0, **options).labels
    affinity = {
        "mcla": methods.jaccard(table),
        "womc": methods.jaccard(table, pcpa.point_weights(table)),
        "ecpcs": methods.trajectory_cosines(table),
    }[method]
    assert_same_up_to_rotation(clustered["points"], methods.spectral_embedding(affinity, 3))
    assert canonical(labels) == canonical(methods.vote(table, clustered["labels"]).argmax(axis=1))


@pytest.mark.parametrize("method", ["cspa", "hbgf"])
@pytest.mark.filterwarnings("ignore:.*looks like an id")
def test_a_hundred_thousand_base_clusters_need_no_square_matrix(method):
    points = np.arange(60_000)
    truth = points % 2
    table = np.column_stack([truth, points // 4 * 2 + truth, points, (points + 2) // 4 * 2 + truth])
    labels = combine(table, 2, method, backend="cpu", random_state=0).labels
    assert canonical(labels) == canonical(truth)


@pytest.mark.parametrize(("method", "options"), BALANCED)
def test_balanced_cuts_find_equal_classes(method, options, backend):
    table = noisy_table(n=60, m=9, noise=0.03)
    labels = combine(table, 3, method, backend=backend, random_state=0, **options).labels
    assert canonical(labels) == canonical(np.arange(60) % 3)


@pytest.mark.parametrize(("method", "options"), [BALANCED[0], BALANCED[1], BALANCED[4]])
def test_balanced_cuts_even_out_unequal_classes_and_repeat(method, options):
    rng, truth = np.random.default_rng(0), np.repeat([0, 1, 2], [180, 40, 20])
    table = 3 * truth[:, None] + rng.integers(3, size=(240, 5))
    first, second = (combine(table, 3, method, random_state=1, **options).labels for _ in range(2))
    assert first.tolist() == second.tolist()
    vertices = 240 + (45 if method == "hbgf" else 0)
    assert np.bincount(first).max() <= 1.05 * vertices / 3


@pytest.mark.parametrize(("method", "options"), BALANCED)
def test_a_row_heavier_than_a_part_is_no_obstacle(method, options):
    strays = np.random.default_rng(0).random((300, 6)) < 0.1
    table = np.vstack([np.full((900, 6), 50), 2 * (np.arange(300)[:, None] % 2) + strays])
    labels = combine(table, 3, method, random_state=0, **options).labels
    assert canonical(labels) == canonical(np.append([2] * 900, np.arange(300) % 2))


@pytest.mark.parametrize(("method", "options"), BALANCED)
def test_balanced_cuts_of_graphs_without_edges(method, options):
    labels = combine(np.arange(6)[:, None], 3, method, random_state=0, **options).labels
    assert np.bincount(labels).tolist() == [2, 2, 2]


def test_a_missing_partitioner_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "mtkahypar", None)
    monkeypatch.setattr(balanced, "_library", balanced._library.__wrapped__)
    with pytest.raises(ImportError, match=r"coassoc\[balanced\]"):
        combine(noisy_table(), 3, "hgpa")


def test_a_balanced_cut_that_cannot_fit_is_refused(monkeypatch):
    ensemble = Ensemble(noisy_table(n=1500, m=10, noise=0.8), backend="cpu")
    monkeypatch.setattr(ensemble.backend, "free_bytes", lambda: 2**26)
    with pytest.raises(MemoryError, match="without balanced=True"):
        combine(ensemble, 3, "cspa", balanced=True)
