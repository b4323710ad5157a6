"""The graph primitives against dense algebra, and the GPU's moves against the CPU's."""

import numpy as np
import pytest
import scipy.sparse

from coassoc.backends import get_backend, to_host
from coassoc.backends.base import Moves
from coassoc.backends.points import dense_rows, sparse_rows


def links(n, seed, density=0.06):
    """Some vertices have no edges, and the first has more than a warp takes at once."""
    rng = np.random.default_rng(seed)
    matrix = rng.random((n, n)) * (rng.random((n, n)) < density)
    matrix[0] = rng.random(n)
    lone = rng.choice(np.arange(1, n), n // 10)
    matrix[lone], matrix[:, lone] = 0, 0
    return matrix.astype(np.float32)


def graph(n, seed):
    return (matrix := links(n, seed)) + matrix.T


def on(engine, matrix):
    return sparse_rows(engine, scipy.sparse.csr_array(matrix))


def dense(engine, rows):
    return to_host(dense_rows(engine, rows, slice(None)))


@pytest.mark.parametrize("n", [2, 33, 90])
def test_symmetrised_adds_the_transpose(backend, n):
    engine, matrix = get_backend(backend), links(n, n)
    found, expected = engine.symmetrised(on(engine, matrix)), matrix + matrix.T
    np.testing.assert_array_equal(dense(engine, found), expected)
    np.testing.assert_array_equal(to_host(found.indices), np.nonzero(expected)[1])


@pytest.mark.parametrize("n_groups", [1, 3, 70])
def test_contract_sums_the_edges_between_groups(backend, n_groups):
    engine, matrix = get_backend(backend), graph(90, n_groups)
    groups = np.random.default_rng(0).integers(n_groups, size=90, dtype=np.int32)
    found = engine.contract(on(engine, matrix), engine.asarray(groups), n_groups + 2)
    members = np.eye(n_groups + 2)[groups]
    expected = members.T @ matrix @ members
    np.testing.assert_allclose(dense(engine, found), expected, rtol=1e-6)
    assert len(found.data) == np.count_nonzero(expected)


def test_cut_weights_count_edges_with_two_labelled_ends(backend):
    engine, matrix = get_backend(backend), graph(70, 0)
    table = np.random.default_rng(1).integers(-1, 4, (70, 5), dtype=np.int32)
    found = engine.cut_weights(on(engine, matrix).take(slice(50)), engine.asarray(table), 4)
    for at, labels in enumerate(table.T):
        members = labels[:, None] == np.arange(4)
        between = members[:50].T @ matrix[:50].astype(float) @ members
        expected = [between.sum(axis=1) - between.diagonal(), between.sum(axis=1)]
        np.testing.assert_allclose(to_host(found)[:, at], expected, rtol=1e-5)


def literal_moves(matrix, order, moves):
    degrees, groups = matrix.sum(axis=1, dtype=float), np.arange(len(matrix))
    others = matrix.astype(float) - np.diag(matrix.diagonal())
    for _ in range(moves.sweeps):
        start = groups.copy()
        for first in range(0, len(order), moves.batch):
            before = groups.copy()
            for vertex in order[first : first + moves.batch]:
                pulls = np.bincount(before, others[vertex], len(matrix))
                volumes = np.bincount(before, degrees, len(matrix))
                volumes[before[vertex]] -= degrees[vertex]
                gains = pulls - moves.penalty * degrees[vertex] * volumes
                options = [before[vertex], *before[np.flatnonzero(others[vertex])]]
                groups[vertex] = max(options, key=gains.__getitem__)
        if (groups != start).sum() <= moves.few:
            break
    return groups


@pytest.mark.parametrize(("batch", "sweeps", "few"), [(13, 3, 0), (12, 4, 30), (90, 1, 0)])
def test_vertices_move_to_their_best_group_batch_by_batch(backend, batch, sweeps, few):
    engine, matrix = get_backend(backend), graph(90, batch)
    order = np.random.default_rng(0).permutation(90)
    moves = Moves(3 / matrix.sum(dtype=float), 2.0**-40, batch, sweeps, float(few))
    found = to_host(engine.move_vertices(on(engine, matrix), engine.asarray(order), moves))
    np.testing.assert_array_equal(found, literal_moves(matrix, order, moves))
    assert len(set(found)) < 80
