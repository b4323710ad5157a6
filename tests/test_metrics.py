from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from coassoc import metrics

RNG = np.random.default_rng(0)
PAIRS = [
    (RNG.integers(4, size=50), RNG.integers(-1, 4, size=50) * 10),
    (np.arange(30) % 3, np.arange(30) % 3 + 5),
    (np.zeros(5), np.zeros(5)),
    (np.zeros(5), np.arange(5)),
    (np.arange(5), np.arange(5)),
    ([0], [1]),
    (list("aabbc"), pd.Categorical(list("xyyzz"))),
]
ALL = [metrics.nmi, metrics.ari, metrics.accuracy, metrics.f_measure]


@pytest.mark.parametrize(("truth", "labels"), PAIRS)
def test_nmi_and_ari_equal_scikit_learn(backend, truth, labels):
    for average in ("arithmetic", "geometric", "min", "max"):
        expected = normalized_mutual_info_score(truth, labels, average_method=average)
        assert metrics.nmi(truth, labels, average, backend=backend) == pytest.approx(expected)
    expected = adjusted_rand_score(truth, labels)
    assert metrics.ari(truth, labels, backend=backend) == pytest.approx(expected)


@pytest.mark.parametrize(("truth", "labels"), PAIRS)
def test_matched_scores_equal_brute_force(backend, truth, labels):
    classes, clusters = (
        [set(np.flatnonzero(np.asarray(side) == name)) for name in set(side)]
        for side in (truth, labels)
    )
    clusters += [set()] * (len(classes) - len(clusters))
    matchings = [list(zip(classes, order, strict=False)) for order in permutations(clusters)]
    right = max(sum(len(a & b) for a, b in pairs) for pairs in matchings)
    f = max(sum(len(a) * 2 * len(a & b) / (len(a) + len(b)) for a, b in p) for p in matchings)
    assert metrics.accuracy(truth, labels, backend=backend) == pytest.approx(right / len(truth))
    assert metrics.f_measure(truth, labels, backend=backend) == pytest.approx(f / len(truth))


def test_ari_does_not_overflow():
    truth, labels = np.arange(300_000) % 2, np.arange(300_000) % 4
    assert metrics.ari(truth, labels) == pytest.approx(adjusted_rand_score(truth, labels))


@pytest.mark.parametrize("metric", ALL)
def test_device_arrays_score_the_same(cuda, metric):
    import cupy

    truth, labels = PAIRS[0]
    assert metric(cupy.asarray(truth), labels) == metric(truth, labels, backend="cpu")


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, 1], "3 and 2 points"),
        ([], "not empty"),
        ([[0, 1, 1]], "1-D"),
        ([0, np.nan, 1], "missing"),
        (["a", None, "b"], "missing"),
        (["a", np.nan, "b"], "missing"),
        (pd.array([0, pd.NA, 1]), "missing"),
    ],
)
def test_bad_labelings(labels, message):
    with pytest.raises(ValueError, match=message):
        metrics.nmi([0, 1, 1], labels)


def test_pair_f_measure_counts_pairs(backend):
    truth, labels = np.random.default_rng(0).integers(4, size=(2, 50))
    left, right = (np.triu(x[:, None] == x, 1) for x in (truth, labels))
    expected = 2 * (left & right).sum() / (left.sum() + right.sum())
    assert metrics.pair_f_measure(truth, labels, backend=backend) == pytest.approx(expected)
    assert metrics.pair_f_measure([0, 1], [1, 0], backend=backend) == 1
