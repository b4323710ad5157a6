"""Monti's consensus matrix and the figures read off it, pair by pair."""

from itertools import combinations, pairwise

import numpy as np


def pair_counts(table):
    """For each pair of points: the runs that put them together, and the runs that hold both."""
    first, second = (table[side] for side in np.triu_indices(len(table), 1))
    both = (first >= 0) & (second >= 0)
    return (both & (first == second)).sum(axis=1), both.sum(axis=1)


def consensus(table):
    together, held = pair_counts(table)
    return together / np.maximum(held, 1)


def pac(table):
    values = consensus(table)
    return np.mean((values > 0.1) & (values < 0.9))


def cdf_area(table):
    """The integral of the distribution function from 0 to 1."""
    values = consensus(table)
    steps = np.unique(np.append(values, 1))
    return sum((b - a) * np.mean(values <= a) for a, b in pairwise(steps))


def score(table, labels):
    """Bodinier et al.'s z over its maximum, the root of the number of votes."""
    (together, held), within = pair_counts(table), pair_counts(labels[:, None])[0] == 1
    n_w, n_b = held[within].sum(), held[~within].sum()
    p_w, p_b = together[within].sum() / n_w, together[~within].sum() / n_b
    p_0 = together.sum() / held.sum()
    return (p_w - p_b) / np.sqrt(p_0 * (1 - p_0) * (1 / n_w + 1 / n_b)) / np.sqrt(n_w + n_b)


def weakest(table, labels):
    counts = (pair_counts(table[labels == cluster]) for cluster in set(labels))
    return min(together.sum() / held.sum() for together, held in counts)


def matrix(table):
    n = len(table)
    values = np.eye(n)
    values[np.triu_indices(n, 1)] = consensus(table)
    return np.maximum(values, values.T)


def item_consensus(values, labels):
    """A point's mean consensus with the other points of each cluster."""
    out = np.full((len(labels), labels.max() + 1), np.nan)
    for point, cluster in np.ndindex(out.shape):
        if others := [other for other in np.flatnonzero(labels == cluster) if other != point]:
            out[point, cluster] = values[point, others].mean()
    return out


def cluster_consensus(values, labels):
    """The mean consensus of the pairs within each cluster."""
    pairs = (list(combinations(np.flatnonzero(labels == c), 2)) for c in range(labels.max() + 1))
    return [np.mean([values[pair] for pair in own]) if own else np.nan for own in pairs]


def pam(distances, k):
    """Add the medoid that lowers the cost most, k times. Then make best swaps while they help."""
    rows, medoids = range(len(distances)), []

    def cost(chosen):
        return distances[chosen].min(axis=0).sum()

    for _ in range(k):
        medoids = min(([*medoids, row] for row in rows), key=cost)
    while True:
        swaps = ([*medoids[:at], row, *medoids[at + 1 :]] for at in range(k) for row in rows)
        if cost(best := min(swaps, key=cost)) >= cost(medoids):
            return distances[medoids].argmin(axis=0)
        medoids = best
