import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from coassoc.backends import get_backend, to_host
from coassoc.backends.base import DOT_PRODUCT, Measure, Pooling, Side
from coassoc.backends.points import dense_rows, sparse_rows
from coassoc.numerics.linkage.similarity import Similarity

MEASURES = [DOT_PRODUCT, Measure(total=1, product=-1), Measure(total=1)]


def random_rows(engine, rng, n, d):
    """Return rows of halves, which tie often, with an empty one and a full one among them."""
    dense = rng.integers(1, 3, (n, d)) / 2 * (rng.random((n, d)) < 0.2)
    dense[n // 2], dense[-1] = 0, 0.5
    return sparse_rows(engine, scipy.sparse.csr_array(dense)), dense


@pytest.mark.parametrize("width", [1, 2, 3, 8, 9, 17, 37])
def test_sparse_product(backend, width):
    rng, engine = np.random.default_rng(0), get_backend(backend)
    rows, dense = random_rows(engine, rng, 19, 70)
    picked, matrix = np.array([18, 9, 3, 3, 0]), rng.normal(size=(70, width))
    product = engine.sparse_product(rows.take(engine.asarray(picked)), engine.asarray(matrix))
    assert_allclose(to_host(product), dense[picked] @ matrix, rtol=1e-12)


def test_sum_rows(backend):
    rng, engine = np.random.default_rng(1), get_backend(backend)
    rows, dense = random_rows(engine, rng, 40, 131)
    scales, bounds = rng.random(40, np.float32), [2, 3, 3, 40]
    sums = engine.sum_rows(rows, engine.asarray(scales), engine.asarray(bounds))
    expected = [scales[a:b] @ dense[a:b] for a, b in [(2, 3), (3, 3), (3, 40)]]
    assert_allclose(to_host(sums), expected, rtol=1e-6)


def test_transpose(backend):
    engine = get_backend(backend)
    rows, dense = random_rows(engine, np.random.default_rng(2), 21, 9)
    assert_array_equal(to_host(dense_rows(engine, engine.transpose(rows), slice(None))), dense.T)


def random_tile(engine, n_rows, n_queries, measure):
    """Return both sides, with their groups in order, and the (queries, rows) similarities."""
    rng, sides, vectors = np.random.default_rng(3), [], []
    for count in (n_rows, n_queries):
        rows, dense = random_rows(engine, rng, count, 11)
        groups = np.unique(np.sort(rng.integers(7, size=count)), return_inverse=True)[1]
        shares = engine.asarray(1 / np.bincount(groups)[groups], np.float32)
        totals = engine.asarray(dense.sum(axis=1) + 1, np.float32)
        sides.append(Side(rows, totals, engine.asarray(groups, np.int32), shares))
        vectors.append(dense)
    queries = sides[1]._replace(vectors=engine.asarray(vectors[1] / 16, np.float32))
    p = vectors[1] / 16 @ vectors[0].T
    a, b = to_host(queries.totals)[:, None], to_host(sides[0].totals)
    divisor = measure.total * (a + b) + measure.product * p
    return sides[0], queries, p / divisor if measure.is_ratio else p


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize(("n_rows", "n_queries"), [(1, 1), (257, 65), (33, 129)])
def test_best_neighbours_are_the_first_of_equals(backend, n_rows, n_queries, measure):
    engine = get_backend(backend)
    rows, queries, tile = random_tile(engine, n_rows, n_queries, measure)
    tile[to_host(queries.groups)[:, None] == to_host(rows.groups)] = 0
    best, nearest = map(to_host, engine.best_neighbours(rows, queries, measure))
    assert_allclose(best, tile.max(axis=1), rtol=1e-6)
    assert_array_equal(nearest, np.where(tile.any(axis=1), tile.argmax(axis=1), -1))


@pytest.mark.parametrize("seed", range(3))
def test_pruned_searches_of_clustered_rows_miss_nothing(seed):
    engine, rng = get_backend("cpu"), np.random.default_rng(seed)
    classes = np.sort(rng.integers(6, size=1500))[:, None]
    dense = (np.arange(48) // 8 == classes) * (rng.random((1500, 48)) < 0.7) / 8
    dense *= 2.0 ** -rng.integers(50, size=(1500, 1))
    dense[700] = 0
    similarity = Similarity(engine, sparse_rows(engine, scipy.sparse.csr_array(dense)))
    everyone, tile = similarity.side(np.arange(1500)), dense @ dense.T
    assert_array_equal(similarity.tile(np.arange(1500), np.arange(1500)), tile)
    np.fill_diagonal(tile, 0)
    best, nearest = similarity.best_neighbours(everyone, everyone)
    assert_array_equal(best, tile.max(axis=1))
    assert_array_equal(nearest, np.where(tile.any(axis=1), tile.argmax(axis=1), -1))


@pytest.mark.parametrize("measure", MEASURES[:2])
@pytest.mark.parametrize("pooling", Pooling)
@pytest.mark.parametrize(("n_rows", "n_queries"), [(9, 8), (257, 9), (33, 129)])
def test_pooled_similarities_build_on_what_is_there(backend, n_rows, n_queries, pooling, measure):
    engine = get_backend(backend)
    rows, queries, tile = random_tile(engine, n_rows, n_queries, measure)
    left, right = to_host(queries.groups), to_host(rows.groups)
    pool, update = [(np.mean, np.add), (np.max, np.maximum), (np.min, np.minimum)][pooling]
    pooled = [
        [pool(tile[left == a][:, right == b]) for b in np.unique(right)] for a in np.unique(left)
    ]
    out = engine.xp.full(np.shape(pooled), 2.0**-8, np.float32)
    engine.pool_similarities(rows, queries, measure, pooling, out)
    assert_allclose(to_host(out), update(pooled, 2.0**-8), rtol=1e-5)
