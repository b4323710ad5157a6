import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import bnmi, pcpa
from reference.samples import noisy_table
from scipy.sparse.linalg import aslinearoperator, eigsh

from coassoc import Ensemble, scores


@pytest.mark.parametrize("matrix", ["mean", "eac", "eeac", "itou", "monti"])
@pytest.mark.parametrize("abstain", [0, 0.5])
def test_every_matrix_equals_its_definition(backend, matrix, abstain):
    table = noisy_table(37, abstain=abstain)
    if abstain:
        table[5] = -1
    operator = Ensemble(table, backend=backend).coassociation(matrix=matrix)
    dense, vectors = bnmi.coassociation(table, matrix), np.random.default_rng(0).random((37, 3))
    assert_allclose(operator.to_dense(), dense, rtol=1e-6)
    assert_allclose(operator @ vectors, dense @ vectors, rtol=1e-6)


def test_pcpa_weights_give_eq_21(backend):
    table = noisy_table(40, abstain=0.1)
    ensemble, dense = Ensemble(table, backend=backend), pcpa.coassociation(table)
    eci, partitions = scores.eci(ensemble), scores.partition_weights(ensemble)
    clusters = eci / eci.sum() * partitions[ensemble.cluster_partitions]
    operator, vector = ensemble.coassociation(scores.point_weights(ensemble), clusters), dense[3]
    assert_allclose(operator.to_dense(), dense, rtol=1e-5)
    assert_allclose(operator @ vector, dense @ vector, rtol=1e-9)
    assert_allclose(dense[:2] @ operator, dense[:2] @ dense, rtol=1e-9)


@pytest.mark.parametrize("scale", [0, 1e-40, 1e40])
def test_weights_of_any_scale(backend, scale):
    table = noisy_table(20)
    h, rng = pcpa.one_hot(table), np.random.default_rng(0)
    points, clusters = rng.random(20), rng.random(h.shape[1]) * scale
    f = points[:, None] * h * clusters
    operator = Ensemble(table, backend=backend).coassociation(points, clusters)
    assert_allclose(operator.to_dense(), f @ f.T / 6, rtol=1e-5)


def test_tiles_by_slices_indices_and_masks(backend):
    table = noisy_table(23)
    operator, dense = Ensemble(table, backend=backend).coassociation(), np.zeros((23, 23))
    for rows, columns, entries in operator.tiles(size=16):
        dense[rows, columns] += entries
    assert_allclose(dense, bnmi.coassociation(table, "mean"), rtol=1e-6)
    for rows in ([5, -1, 5], np.arange(23) % 4 == 0, slice(None, None, -3), slice(0), []):
        assert_allclose(operator.tile(rows, [2, 0]), dense[rows][:, [2, 0]], rtol=1e-6)
    with pytest.raises(IndexError):
        operator.tile([23])


def test_scipy_solvers_take_the_operator():
    table = noisy_table()
    operator = aslinearoperator(Ensemble(table, backend="cpu").coassociation())
    found = eigsh(operator, 3, v0=np.arange(60.0), return_eigenvectors=False)
    assert_allclose(np.sort(found), np.linalg.eigvalsh(bnmi.coassociation(table, "mean"))[-3:])


@pytest.mark.parametrize("matrix", ["mean", "monti"])
def test_the_operator_pickles(backend, matrix):
    table = noisy_table(20, abstain=0.2)
    operator = Ensemble(table, backend=backend).coassociation(matrix=matrix)
    restored = pickle.loads(pickle.dumps(operator))
    assert_allclose(restored.to_dense(), bnmi.coassociation(table, matrix), rtol=1e-6)


def test_a_million_points_multiply_but_are_refused_as_a_dense_matrix():
    operator = Ensemble(np.arange(10**6)[:, None] % 4, backend="cpu").coassociation()
    assert (operator @ np.ones(10**6) == 250_000).all()
    with pytest.raises(MemoryError, match=r"1,000,000 x 1,000,000.*GiB.*tiles"):
        operator.to_dense()
    with pytest.raises(MemoryError, match="fewer rows"):
        operator.tile(slice(None))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda e: e.coassociation(np.ones(3)), r"point_weights must have shape \(60,\)"),
        (lambda e: e.coassociation(-np.ones(60)), "not negative"),
        (lambda e: e.coassociation(np.full(60, np.nan)), "finite"),
        (lambda e: e.coassociation(np.ones(60), matrix="itou"), "takes no weights"),
        (lambda e: e.coassociation(matrix="jaccard"), "matrix='jaccard' is unknown"),
        (lambda e: e.coassociation() @ np.ones(3), "Cannot multiply"),
        (lambda e: list(e.coassociation().tiles(-1)), "size=-1"),
        (lambda e: e.coassociation().tile([[0, 1]]), "must be 1-D"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call(Ensemble(noisy_table()))
