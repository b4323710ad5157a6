import numpy as np
import scipy.sparse
from numpy.testing import assert_array_equal

from coassoc.data.ranges import column_extremes
from coassoc.data.wild_values import tame_extremes


def tamed(X):
    return tame_extremes(X, np.stack(column_extremes(X)))


def test_rows_beyond_a_wide_gap_are_left_out():
    X = np.tile(np.arange(1.0, 101)[:, None], 4)
    X[-2:, 1] = 1e4, 1e300
    X[0, 2] = -1e3
    X[:, 3] = np.append(np.arange(99) % 8 == 0, 255)  # mostly one value
    expected = [[2, 2, 2, 0], [98, 98, 98, 255]]
    assert_array_equal(tamed(X), expected)
    assert_array_equal(tamed(scipy.sparse.csr_matrix(X)), expected)


def test_a_wild_value_outside_the_sample_is_left_out():
    X = np.random.default_rng(0).random((10_000, 2))
    X[1, 0] = 50
    assert 0.99 < tamed(X)[1, 0] < 1
    assert_array_equal(tamed(X)[:, 1], [X[:, 1].min(), X[:, 1].max()])


def test_few_rows_keep_their_range():
    assert_array_equal(tamed(np.array([[0.0], [1], [2], [900]])), [[0], [900]])
