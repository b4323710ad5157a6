from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import xlogy

from coassoc.backends import get_backend, to_host
from coassoc.backends.base import Codes, Crossing
from coassoc.backends.cpu import bitsets


def random_codes(engine, rng, n, sizes):
    """Return codes with abstentions, and their one-hot matrix."""
    offsets = np.cumsum([0, *sizes])
    labels = rng.integers(-1, np.array(sizes)[:, None], (len(sizes), n))
    table = np.where(labels < 0, -1, labels + offsets[:-1, None])
    one_hot = (table[:, :, None] == np.arange(offsets[-1])).sum(axis=0)
    return Codes(engine.asarray(table, np.int32), offsets), one_hot


def xlogx(counts):
    return xlogy(counts, counts).sum()


@pytest.mark.parametrize("n", [1, 257, 2049])
def test_contingency_and_pair_sums(backend, n):
    rng, engine = np.random.default_rng(n), get_backend(backend)
    (left, a), (right, b) = (random_codes(engine, rng, n, s) for s in ([3, 0, 1, 33], [2, 130]))
    weights = rng.integers(1, 2**33, n)
    for other, h in ((left, a), (right, b)):
        table = engine.contingency(left, other, engine.asarray(weights))
        assert_array_equal(to_host(table), a.T * weights @ h)
    matrix = rng.random((37, 37))
    matrix += matrix.T
    sums = engine.pair_sums(left, engine.asarray(matrix), 0)
    assert_allclose(to_host(sums), (a @ matrix * a).sum(axis=1), rtol=1e-12)
    sums = engine.pair_sums(left, engine.asarray(matrix[4:]), 3)
    matrix[:4, :4] = 0
    assert_allclose(to_host(sums), (a @ matrix * a).sum(axis=1), rtol=1e-12)


@pytest.mark.parametrize(("n", "heavy"), [(1025, 0), (33_333, 0.2)])
def test_contingency_of_many_coarse_partitions(n, heavy):
    rng, engine = np.random.default_rng(n), get_backend("cpu")
    (left, a), (right, b) = (random_codes(engine, rng, n, s * 4) for s in ([3, 0, 2], [1, 4, 2]))
    weights = 7 + rng.integers(2**33, size=n) * (rng.random(n) < heavy)
    for other, h in ((left, a), (right, b)):
        assert bitsets.is_quicker(left, other, weights)
        assert_array_equal(engine.contingency(left, other, weights), a.T * weights @ h)


@pytest.mark.parametrize("largest", [3, 5000])
def test_summaries_of_a_contingency_table(backend, largest):
    rng, engine = np.random.default_rng(0), get_backend(backend)
    rows, columns = np.array([0, 2, 2, 37]), np.array([0, 34, 34, 35, 38])
    table = rng.integers(largest, size=(37, 38)) * (rng.random((37, 38)) < 0.3)
    sizes = np.array([table[top:bottom].sum(axis=0) for top, bottom in pairwise(rows)])
    overlaps, unions = np.zeros((6, 37, 4)), np.zeros((4, 37, 4))
    for top, bottom in pairwise(rows):
        for q, (left, right) in enumerate(pairwise(columns)):
            block = table[top:bottom, left:right]
            size = block.sum(axis=0)
            for row, x in enumerate(block, top):
                if x.any():
                    most, met = x > size / 2, block[:, x > 0]
                    largest_overlap = x.max(), size[x.argmax()]
                    majority = x[most].sum(), size[most].sum()
                    overlaps[:, row, q] = x.sum(), xlogx(x), *largest_overlap, *majority
                    unions[:, row, q] = met.sum(), xlogx(met.sum(1)), xlogx(met.sum(0)), xlogx(met)

    crossing = Crossing(engine.asarray(table), rows, columns, engine.asarray(sizes))
    assert_allclose([to_host(field) for field in engine.overlaps(crossing)], overlaps, rtol=1e-12)
    assert_allclose(to_host(engine.union_xlogx(crossing)), unions, rtol=1e-12)
