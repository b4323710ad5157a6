import numpy as np
import pytest
from numpy.testing import assert_array_equal

from coassoc.backends import get_backend
from coassoc.data.ranges import column_extremes


@pytest.mark.parametrize("n", [1, 4097, 12_288, 12_290])
@pytest.mark.parametrize("step", [1, 2])
def test_column_extremes_see_every_row(backend, n, step):
    X = np.random.default_rng(0).random((n, 6))
    X[-1, 0], X[0, 2] = 2, -1
    low, high = column_extremes(get_backend(backend).asarray(X)[:, ::step])
    assert_array_equal(low, X[:, ::step].min(axis=0))
    assert_array_equal(high, X[:, ::step].max(axis=0))
