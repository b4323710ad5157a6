import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import bnmi
from reference.samples import noisy_table

from coassoc import combine


@pytest.mark.parametrize("abstain", [0, 0.4])
def test_confidence_and_runner_up_equal_their_definitions(backend, abstain):
    table = noisy_table(45, abstain=abstain)
    result, points = combine(table, 3, backend=backend), np.arange(45)
    labels = result.labels
    support = np.array(
        [[bnmi.support(table, i, (labels == c) & (points != i)) for c in range(3)] for i in points]
    )
    own, support[points, labels] = support[points, labels], 0
    alone = np.bincount(labels)[labels] == 1
    assert_allclose(result.confidence, np.where(alone, 1 - support.max(axis=1), own))
    means = [np.where(alone, np.nan, own)[labels == c].mean() for c in range(3)]
    assert_allclose(result.cluster_stability, means)
    assert_array_equal(result.runner_up, np.where(support.any(axis=1), support.argmax(axis=1), -1))


def test_a_cluster_of_one_point(backend):
    result = combine([[0, 0], [0, 0], [1, 0]], 2, backend=backend)
    assert_allclose(result.confidence, [1, 1, 0.5])
    assert_allclose(result.cluster_stability, [1, np.nan])


def test_a_result_pickles_with_everything_that_can_be_read_off_it(backend):
    result = combine(noisy_table(30), 3, "cesbnmi", backend=backend)
    names = ("labels", "confidence", "runner_up", "cluster_stability", "tree", "selected")
    before = [getattr(result, name) for name in names]
    restored = pickle.loads(pickle.dumps(result))
    for name, expected in zip(names, before, strict=True):
        assert_array_equal(getattr(restored, name), expected)
