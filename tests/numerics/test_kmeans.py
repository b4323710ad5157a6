import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference.samples import blobs
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits

from coassoc.backends import get_backend, to_host
from coassoc.numerics.kmeans import KMeansSettings, best_kmeans, kmeans

EXACT = KMeansSettings(tol=0)


def run(backend, X, counts, weights=None, starts=None, settings=EXACT):
    engine = get_backend(backend)
    X, weights, starts = (
        None if array is None else engine.asarray(array, np.float32)
        for array in (X, weights, starts)
    )
    result = kmeans(
        engine, X, np.array(counts), np.random.default_rng(0), weights, settings, starts
    )
    return result._replace(labels=to_host(result.labels), centres=to_host(result.centres))


def inertia(X, labels):
    return sum(len(X[labels == c]) * X[labels == c].var(axis=0).sum() for c in set(labels))


@pytest.mark.parametrize("d", [3, 70])
def test_each_member_ends_at_a_fixed_point_of_weighted_lloyd(backend, d):
    rng, counts = np.random.default_rng(0), [4, 1, 18]
    X, weights = rng.uniform(-1, 1, (50, d)), rng.uniform(0.1, 1, 50)
    result = run(backend, X, counts, weights)
    assert result.converged.all()
    all_centres = np.split(result.centres, np.cumsum(counts)[:-1])
    gains = np.add.reduceat(to_host(result.gains), np.cumsum([0, *counts[:-1]]))
    for labels, centres, gain in zip(result.labels, all_centres, gains, strict=True):
        assert_array_equal(labels, cdist(X, centres).argmin(axis=1))
        means = [np.average(X, 0, weights * (labels == c)) for c in range(len(centres))]
        assert_allclose(centres, means, atol=1e-6)
        explained = weights @ (X**2 - (X - centres[labels]) ** 2).sum(axis=1)
        assert gain == pytest.approx(explained / weights.max(), rel=1e-4)


def test_many_rounds_with_bounds_follow_scikit_learn_from_the_same_starts():
    X = np.random.default_rng(1).uniform(-1, 1, (1500, 4)).astype(np.float32).astype(float)
    expected = KMeans(50, init=X[:50], tol=0).fit(X)
    assert expected.n_iter_ > 15
    assert_array_equal(run("cpu", X, [50], starts=X[:50]).labels[0], expected.labels_)


def test_inertia_is_level_with_scikit_learn():
    X, counts = np.tile(load_digits().data[:900] / 16, 2), list(range(4, 36, 2))
    ours = [inertia(X, labels) for labels in run("cpu", X, counts).labels]
    theirs = [KMeans(k, random_state=k).fit(X).inertia_ for k in counts]
    assert np.mean(np.divide(ours, theirs)) < 1.005


def test_empty_clusters_are_refilled(backend):
    X = blobs(30)[0] / 20
    result = run(backend, X, [4], starts=np.ones((4, 5)))
    means = [X[result.labels[0] == c].mean(axis=0) for c in range(4)]
    assert_allclose(result.centres, means, atol=1e-6)


def test_a_member_stopped_early_keeps_the_labels_of_its_centres(backend):
    X = np.random.default_rng(2).uniform(-1, 1, (100, 2))
    result = run(backend, X, [5], starts=X[:5], settings=KMeansSettings(max_iter=2))
    assert not result.converged[0]
    assert_array_equal(result.labels[0], cdist(X, result.centres).argmin(axis=1))


def test_best_kmeans_takes_the_lowest_inertia():
    X = np.random.default_rng(3).uniform(-1, 1, (200, 3)).astype(np.float32)
    labels, centres = best_kmeans(get_backend("cpu"), X, 7, np.random.default_rng(0), n_init=8)
    assert inertia(X, labels) == min(inertia(X, other) for other in run("cpu", X, [7] * 8).labels)
    assert_array_equal(labels, cdist(X, centres).argmin(axis=1))


@pytest.mark.parametrize("max_iter", [1, 3, 300])
def test_rounds_queued_ahead_change_nothing(monkeypatch, max_iter):
    """Equal starts empty some clusters, and members stop at different rounds."""
    X = np.random.default_rng(4).uniform(-1, 1, (400, 3))
    starts, results = X[np.r_[:12, 0, 0, 0, 5:25]], []
    for ahead in (1, 16):
        monkeypatch.setattr(type(get_backend("cpu")), "rounds_ahead", ahead)
        settings = KMeansSettings(max_iter, tol=0.01)
        results.append(tuple(run("cpu", X, [3, 9, 23], starts=starts, settings=settings)))
    np.testing.assert_equal(*results)


@pytest.mark.parametrize("settings", [EXACT, KMeansSettings(tol=0, row_fraction=0.7)])
def test_a_start_on_rough_points_ends_at_a_fixed_point_of_the_whole_ones(backend, settings):
    """The rough points have too few distinct rows for the second member."""
    engine, rng = get_backend(backend), np.random.default_rng(5)
    X = rng.uniform(-1, 1, (60, 5)).astype(np.float32)
    arguments = (engine.asarray(X), np.array([2, 7]), rng, None, settings)
    result = kmeans(engine, *arguments, rough=engine.asarray(np.sign(X[:, :2])))
    assert result.converged.all()
    for labels, centres, gain in zip(
        to_host(result.labels),
        np.split(to_host(result.centres), [2]),
        np.add.reduceat(to_host(result.gains), [0, 2]),
        strict=True,
    ):
        assert_array_equal(labels, cdist(X, centres).argmin(axis=1))
        assert len(set(labels)) == len(centres)
        if settings.row_fraction == 1:
            assert gain == pytest.approx(np.square(X).sum() - inertia(X, labels), rel=1e-4)
