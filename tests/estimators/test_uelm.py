"""UELM against a dense solution of Eq. 13."""

import tracemalloc

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from reference import uelm as reference
from sklearn.datasets import load_iris
from sklearn.utils.estimator_checks import parametrize_with_checks

from coassoc import UELM, ConsensusWarning, Ensemble
from coassoc.backends import get_backend, row_blocks, to_host
from coassoc.backends.base import Codes
from coassoc.embedding import eigenproblem as numerics


def problem(n, d):
    rng = np.random.default_rng(d)
    X = rng.normal(size=(n, d))
    return X, np.digitize(X @ rng.normal(size=(d, 4)) / d**0.5, [-0.5, 0.6])


def assert_solves(model, X, expected):
    values, embedding = expected
    ours = model.transform(X)
    np.testing.assert_allclose(model.eigenvalues_, values, rtol=1e-4)
    assert scipy.linalg.subspace_angles(ours, embedding).max() < 1e-4
    np.testing.assert_allclose(ours.T @ ours, np.eye(len(values)), atol=1e-5)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(numerics, "row_blocks", lambda n, _: row_blocks(n, 2**22 // 37))


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(("d", "regularization"), [(12, 0.1), (80, 100.0)])
@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
def test_equals_equation_13(backend, d, regularization, layout):
    X, labels = problem(120, d)
    model = UELM(3, n_hidden=20, regularization=regularization, backend=backend, random_state=0)
    model.fit(X := layout(X), ensemble=Ensemble(labels, backend="cpu"))
    hidden = model.hidden_layer(X)
    assert_solves(
        model, X, reference.embed(hidden, reference.cooccurrence(labels), regularization, 3)
    )
    np.testing.assert_allclose(model.transform(X), hidden @ model.output_weights_, atol=1e-12)


@pytest.mark.usefixtures("small_blocks")
def test_neighbour_graph_is_the_default(backend):
    X, _ = problem(120, 8)
    model = UELM(3, n_hidden=20, n_neighbors=5, backend=backend, random_state=0).fit(X)
    W = reference.neighbour_graph(X, 5)
    assert_solves(model, X, reference.embed(model.hidden_layer(X), W, 100, 3))


@pytest.mark.usefixtures("small_blocks")
def test_points_of_degree_zero(backend):
    X, labels = problem(120, 8)
    labels[:60], labels[70:80, 1] = -1, -1
    model = UELM(2, n_hidden=20, backend=backend, random_state=0).fit(X, ensemble=labels)
    W = reference.cooccurrence(labels)
    assert_solves(model, X, reference.embed(model.hidden_layer(X), W, 100, 2))


@pytest.mark.parametrize("regularization", [0.01, 1e4])
@pytest.mark.parametrize(("n", "d"), [(150, 2), (25, 90)], ids=["low rank", "few rows"])
def test_singular_gram_matrix(backend, n, d, regularization):
    X, labels = problem(n, d)
    model = UELM(2, n_hidden=100, regularization=regularization, backend=backend, random_state=0)
    hidden = model.fit(X, ensemble=labels).hidden_layer(X)
    assert np.linalg.cond(hidden.T @ hidden) > 1e15
    W = reference.cooccurrence(labels)
    assert_solves(model, X, reference.embed_singular(hidden, W, regularization, 2))


@pytest.mark.parametrize(("scale", "shift"), [(1e-30, 0), (1e30, 0), (3, 1e7)])
def test_scale_and_position_do_not_matter(scale, shift):
    X, y = load_iris(return_X_y=True)
    model, moved = UELM(n_hidden=60, random_state=0), X * scale + shift
    expected = model.fit_transform(X, ensemble=y[:, None])
    np.testing.assert_allclose(model.fit_transform(moved, ensemble=y[:, None]), expected, atol=1e-5)
    hidden = model.hidden_layer(moved)
    assert np.mean((hidden > 0.02) & (hidden < 0.98)) > 0.97
    assert hidden.std(axis=0).mean() > 0.1


def test_an_outlier_does_not_flatten_the_layer():
    X = load_iris().data
    model = UELM(n_hidden=60, random_state=0).fit(np.vstack([X, [1e4, 0, 0, 0]]))
    assert model.hidden_layer(X).std(axis=0).mean() > 0.1


@pytest.mark.parametrize("width", [1, 31, 32, 77, 131])
def test_cluster_sums_are_the_one_hot_product(backend, width):
    engine, rng = get_backend(backend), np.random.default_rng(0)
    clusters = rng.integers(3, size=(50, 2), dtype=np.int32) + np.int32([0, 3])
    clusters[::7, 1] = -1
    scales, rows, sums = rng.random(50), rng.random((50, width)), engine.xp.ones((6, width))
    codes = Codes(engine.asarray(clusters.T), np.array([0, 3, 6]))
    engine.add_to_clusters(codes, *map(engine.asarray, (scales, rows)), sums)
    one_hot = (clusters[:, :, None] == np.arange(6)).any(axis=1)
    np.testing.assert_allclose(to_host(sums), 1 + one_hot.T @ (scales[:, None] * rows))


def test_components_beyond_the_rank_are_zero(backend):
    X = np.tile([[0.0, 1], [1, 0], [3, 3]], (4, 1))
    model = UELM(4, n_hidden=20, backend=backend, random_state=0)
    with pytest.warns(ConsensusWarning, match="last 2 of 4 components"):
        embedding = model.fit_transform(X)
    np.testing.assert_allclose(np.linalg.norm(embedding, axis=0), [1, 1, 0, 0])


@pytest.mark.parametrize("graph", ["ensemble", "neighbours"])
def test_hidden_layer_is_streamed(graph):
    X, labels = problem(400_000 if graph == "ensemble" else 200_000, 2)
    model = UELM(n_hidden=200, n_neighbors=3, backend="cpu", random_state=0)
    tracemalloc.start()
    model.fit(X, ensemble=labels if graph == "ensemble" else None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 240e6


def test_device_arrays_stay_on_the_device(cuda):
    import cupy

    X, labels = problem(40, 3)
    expected = UELM(n_hidden=16, backend="cpu", random_state=0).fit_transform(X, ensemble=labels)
    model = UELM(n_hidden=16, backend="cuda", random_state=0)
    embedding = model.fit_transform(cupy.asarray(X), ensemble=cupy.asarray(labels))
    np.testing.assert_allclose(embedding.get(), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "rows", "error", "message"),
    [
        ({"n_components": 5, "n_hidden": 5}, 30, ValueError, "n_hidden=5 .* at least 6"),
        ({"regularization": 0}, 30, ValueError, "regularization"),
        ({"regularization": 1e30, "n_hidden": 90}, 30, ValueError, "too large"),
        ({"n_neighbors": 64}, 30, ValueError, "at most 63"),
        ({"n_hidden": 10**6}, 30, MemoryError, "fewer hidden units"),
        ({}, 20, ValueError, "labels 20 points, but X has 30 rows"),
    ],
)
def test_bad_settings_are_refused(backend, settings, rows, error, message):
    X, labels = problem(30, 3)
    with pytest.raises(error, match=message):
        UELM(**settings, backend=backend, random_state=0).fit(X, ensemble=labels[:rows])


@pytest.mark.filterwarnings("ignore::coassoc.ConsensusWarning")
@parametrize_with_checks([UELM(n_hidden=40)])
def test_scikit_learn_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(estimator)
