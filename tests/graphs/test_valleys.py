import numpy as np
import pytest

from coassoc.graphs.valleys import has_valley, parted_by_valleys


@pytest.mark.parametrize("n", [1, 50, 5000])
@pytest.mark.parametrize("draw", ["normal", "uniform", "lognormal"])
def test_one_crowd_has_no_valley(draw, n):
    assert not has_valley(getattr(np.random.default_rng(0), draw)(size=n))


def test_equal_values_have_none():
    assert not has_valley(np.ones(100, np.float32))


@pytest.mark.parametrize("outlier", [0, 1e6])
@pytest.mark.parametrize("sizes", [[100, 100], [1000, 60]])
def test_two_crowds_have_one(sizes, outlier):
    line = np.repeat([0, 9], sizes) + np.random.default_rng(0).normal(size=sum(sizes))
    assert has_valley(np.append(line, outlier))


def test_every_border_must_lie_in_a_valley():
    line = np.repeat([0, 9], 100) + np.random.default_rng(0).normal(size=200)
    assert parted_by_valleys(line, np.digitize(line, [4.5]))
    assert not parted_by_valleys(line, np.digitize(line, [0, 4.5]))
    assert not parted_by_valleys(line, np.digitize(line, [4.5, 10.5]))
