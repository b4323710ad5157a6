"""Centroid methods end where their dense definitions would move no point."""

import numpy as np
import pytest
from literal import combine
from reference import methods, pcpa
from reference.samples import canonical, noisy_table

from coassoc import Ensemble
from coassoc.consensus.centroids import UTILITIES


def repeated_table(abstain=0.0):
    """Return hard rows, some of which occur often enough to drag a centroid."""
    table = noisy_table(n=50, noise=0.6, abstain=abstain)
    return np.repeat(table, np.where(np.arange(50) % 7 == 0, 9, 1), axis=0)


def assert_all_nearest(distances, labels):
    own = distances[np.arange(len(labels)), labels]
    np.testing.assert_allclose(own, distances.min(axis=1), rtol=1e-5, atol=1e-12)


@pytest.mark.parametrize("utility", UTILITIES)
@pytest.mark.parametrize("abstain", [0, 0.2])
def test_kcc(utility, abstain, backend):
    table = repeated_table(abstain)
    result = combine(table, 3, "kcc", utility=utility, n_init=2, backend=backend, random_state=0)
    assert_all_nearest(methods.kcc_distances(table, result.labels, utility), result.labels)


@pytest.mark.parametrize("utility", ["category", "cosine"])
def test_kcc_finds_the_best_of_all_splits(utility):
    """Not with "entropy", under which most splits of so few rows are local minima."""
    table = noisy_table(n=8, m=4, noise=0.5)

    def cost(labels):
        return methods.kcc_distances(table, labels, utility)[np.arange(8), labels].sum()

    found = combine(table, 2, "kcc", utility=utility, n_init=30, random_state=0).labels
    splits = np.arange(1, 2**7)[:, None] >> np.arange(8) & 1
    assert cost(found) == pytest.approx(min(map(cost, splits)))


@pytest.mark.parametrize("abstain", [0, 0.2])
def test_sec(abstain, backend):
    table = repeated_table(abstain)
    labels = combine(table, 3, "sec", n_init=2, backend=backend, random_state=0).labels
    h = pcpa.one_hot(table)
    degrees = (h @ h.T).sum(axis=1, keepdims=True)
    assert_all_nearest(methods.distances_to_means(h / degrees, np.eye(3)[labels] * degrees), labels)


def test_kmeans():
    table = repeated_table()
    labels = combine(table, 3, "kmeans", random_state=0).labels
    assert_all_nearest(methods.distances_to_means(pcpa.one_hot(table), np.eye(3)[labels]), labels)


@pytest.mark.parametrize("fuzziness", [1.2, 1.4])
def test_fuzzy_cmeans(fuzziness, backend):
    ensemble = Ensemble(table := repeated_table(), backend=backend)
    start = combine(ensemble, 3, "kmeans", random_state=0).labels
    found = combine(ensemble, 3, "fcm", fuzziness=fuzziness, random_state=0).labels
    expected = methods.fuzzy_memberships(pcpa.one_hot(table), start, fuzziness).argmax(axis=1)
    assert canonical(found) == canonical(expected)


def test_fuzzy_cmeans_does_not_return_a_collapse():
    table, truth = noisy_table(n=200, m=40, classes=10, noise=0.5), np.arange(200) % 10
    literal = methods.fuzzy_memberships(pcpa.one_hot(table), truth, 2, rounds=30)
    np.testing.assert_allclose(literal, 0.1, atol=0.01)
    with pytest.raises(ValueError, match="collapses at fuzziness=2"):
        combine(table, 10, "fcm", fuzziness=2, random_state=0)
    assert canonical(combine(table, 10, "fcm", random_state=0).labels) == canonical(truth)
