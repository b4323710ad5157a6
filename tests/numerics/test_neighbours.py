import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from coassoc.backends import get_backend, to_host
from coassoc.numerics import neighbours
from coassoc.numerics.neighbours import NeighbourIndex, nearest_neighbours


def search(backend, points, count, queries):
    engine = get_backend(backend)
    points, queries = (engine.asarray(side, np.float32) for side in (points, queries))
    return map(to_host, nearest_neighbours(engine, points, count, queries))


@pytest.mark.parametrize(
    ("n", "n_queries", "d", "count"),
    [(1, 1, 1, 3), (15, 129, 2, 15), (17, 127, 33, 4), (128, 128, 16, 1), (129, 3, 65, 11)],
)
def test_ties_go_to_the_earlier_point_at_every_tile_edge(backend, n, n_queries, d, count):
    rng = np.random.default_rng(0)
    points, queries = (rng.integers(-2, 3, (rows, d)) / 4 for rows in (n, n_queries))
    squares, rows = search(backend, points, count, queries)
    expected = cdist(queries, points, "sqeuclidean")
    assert_array_equal(rows, np.argsort(expected, kind="stable")[:, :count])
    assert_array_equal(squares, np.sort(expected)[:, :count])


def test_a_tight_group_away_from_the_origin_keeps_its_order(backend):
    points = (0.9 + 1e-4 * np.random.default_rng(0).normal(size=(60, 20))).astype(np.float32)
    squares, rows = search(backend, points, 5, points)
    expected = cdist(points, points, "sqeuclidean")
    assert_array_equal(rows, np.argsort(expected)[:, :5])
    assert_allclose(squares, np.sort(expected)[:, :5], rtol=1e-5)


@pytest.mark.parametrize(("d", "recall"), [(2, 0.99), (8, 0.9)])
def test_the_index_finds_most_neighbours_and_answers_each_query_alone(monkeypatch, d, recall):
    monkeypatch.setattr(neighbours, "EXACT_UP_TO", 100)
    cpu, rng = get_backend("cpu"), np.random.default_rng(0)
    points = (rng.normal(size=(15_000, d)) / 8).astype(np.float32)
    index = NeighbourIndex.build(cpu, points, rng)
    assert len(index.centres) > 1
    squares, rows = index.search(cpu, points[:200], 10)
    expected = cdist(points[:200], points, "sqeuclidean")
    assert_allclose(squares, np.take_along_axis(expected, rows, axis=1), rtol=1e-5)
    assert (rows[:, :, None] == np.argsort(expected)[:, None, :10]).any(axis=2).mean() >= recall
    assert_array_equal(index.search(cpu, points[7:8], 10)[1], rows[7:8])


def test_the_index_of_many_copies_returns_real_rows(backend, monkeypatch):
    monkeypatch.setattr(neighbours, "EXACT_UP_TO", 100)
    engine, rng = get_backend(backend), np.random.default_rng(0)
    points = (rng.integers(2, size=(400, 2)) / 2).astype(np.float32)
    index = NeighbourIndex.build(engine, engine.asarray(points), rng)
    squares, rows = map(to_host, index.search(engine, engine.asarray(points[:20]), 6))
    assert not squares.any()
    assert (points[rows] == points[:20, None]).all()
    assert all(len(set(found)) == 6 for found in rows.tolist())
