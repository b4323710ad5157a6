import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import pcpa
from reference.samples import noisy_table

from coassoc import Ensemble, scores

TABLES = {
    "whole": noisy_table(),
    "abstentions": noisy_table(abstain=0.4),
    "silent row": np.vstack([noisy_table(30), np.full(6, -1)]),
    "odd partitions": np.c_[noisy_table(20, 2), np.zeros(20, int), np.full(20, -1), np.arange(20)],
}


@pytest.mark.parametrize("name", TABLES)
def test_weights_equal_the_equations(backend, name):
    table = TABLES[name]
    ensemble = Ensemble(table, backend=backend)
    assert_allclose(scores.point_weights(ensemble), pcpa.point_weights(table), rtol=1e-9)
    assert_allclose(scores.eci(ensemble, 0.7), pcpa.eci(table, 0.7), rtol=1e-9)
    assert_allclose(scores.partition_weights(ensemble), pcpa.partition_weights(table), rtol=1e-9)


@pytest.mark.parametrize("average", ["arithmetic", "geometric", "min", "max"])
def test_pairwise_nmi_equals_scikit_learn(backend, average):
    table = noisy_table(m=3, abstain=0.3)
    found = scores.pairwise_nmi(table, average, backend=backend)
    assert_allclose(found, pcpa.pairwise_nmi(table, average), rtol=1e-9)


def test_unanimous_partitions_weigh_the_same():
    table = np.tile(np.arange(12)[:, None] % 3, 4)
    assert_allclose(scores.point_weights(table), 1 / 12)
    assert_allclose(scores.eci(table), 1)
    assert_allclose(scores.partition_weights(table), 1 / 4)


def test_partitions_that_agree_on_nothing_still_get_weights():
    assert_allclose(scores.partition_weights([[0, 0], [0, 1], [1, 0], [1, 1]]), 0.5)
    assert_allclose(scores.partition_weights([[0], [1], [1]]), 1)


def test_independent_partitions_are_not_weighed_by_rounding_errors():
    table = np.indices((3, 5, 7)).reshape(3, -1).T
    assert not np.triu(scores.pairwise_nmi(table), 1).any()


def test_a_tiny_theta_does_not_underflow():
    assert scores.partition_weights(noisy_table(), theta=1e-6).sum() == pytest.approx(1)
