"""Scoring partitions of the graphs' vertices without labels, at any number of clusters.

A partition is good if others of about its size agree with it, and if it is *distinct*: cutting
the graphs any finer costs much more. Neither is enough alone, since coarse cuts agree too easily
and a lone cut may pass through a chance gap. Two things count against a partition: *uneven*
sizes, since a few vertices split off are distinct and say little, and *looseness*, the information
that one step of a random walk loses, since the finest cuts only follow the neighbourhoods.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from coassoc.backends.compiler import kernel
from coassoc.graphs.neighbourhood import VIEW_WEIGHTS, Neighbourhood

_FINER = (1.6, 4)  # times as many clusters
_ALIKE = 2.2  # the ratio of counts within which partitions are compared
_AGREEMENT, _EVENNESS, _LOOSENESS = 1.25, 2.0, 0.25  # beside distinctness, in the total
_FREE_CUT = 0.03  # of one vertex's edges: cuts through less are all alike
_VOTING = 4  # the sharpness of the weights behind a confidence
_COMPARED_ON = 8192  # vertices


class Scores(NamedTuple):
    """One value for each partition."""

    counts: np.ndarray  # of clusters
    agreement: np.ndarray  # the mean ARI with the partitions of its view and about that count
    distinctness: np.ndarray  # the log of the least conductance of finer ones over its own
    finer: np.ndarray  # the least conductance of far finer partitions
    total: np.ndarray

    def weights(self, sharpness: float, among: np.ndarray | bool = True) -> np.ndarray:
        """Return a softmax of the totals, which is 0 outside the mask `among`."""
        return softmax(sharpness * np.where(among, self.total, -np.inf))

    def votes(self) -> np.ndarray:
        """Return flatter weights, so that dissent shows, and with no regard for cluster sizes."""
        return softmax(_VOTING * (np.arcsinh(self.distinctness) + _AGREEMENT * self.agreement))


def score_partitions(
    neighbourhood: Neighbourhood, table: np.ndarray, kinds: Sequence[str]
) -> Scores:
    """Score the rows of a (partitions, vertices) table, in which -1 abstains.

    `kinds` names each partition's family. Agreement is sought within a view, so that a view that
    sees nothing does not drag down one that does.
    """
    sizes = [np.bincount(labels + 1)[1:] for labels in table]
    counts = np.array([max(1, np.count_nonzero(size)) for size in sizes])
    n, narrow = neighbourhood.n_vertices, np.int16 if table.max() < 2**15 else np.int32
    by_vertex = np.ascontiguousarray(table.T, narrow)
    costs = np.log(
        [graph.conductances(by_vertex) + _FREE_CUT / n for graph in neighbourhood.graphs]
    )
    finer, far_finer = (
        np.dot(VIEW_WEIGHTS, [_at_finer(counts, cost, factor) for cost in costs])
        for factor in _FINER
    )
    distinctness = (finer - np.dot(VIEW_WEIGHTS, costs)) * (counts > 1)
    evenness = np.array(list(map(_entropy, sizes))) / np.log(np.maximum(counts, 2))
    views = np.array([kind.endswith("-scaled") for kind in kinds])
    agreement = mean_agreement(table[:, :: -(-n // _COMPARED_ON)], counts, views)
    looseness = np.dot(VIEW_WEIGHTS, np.exp(costs)) * np.log(counts)
    total = np.arcsinh(distinctness) + _AGREEMENT * agreement
    total += _EVENNESS * evenness - _LOOSENESS * looseness
    return Scores(counts, agreement, distinctness, np.exp(far_finer), total)


def are_alike(counts: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Tell, for all pairs, whether two numbers of clusters are of about one size."""
    return abs(np.log(counts[:, None] / others)) < np.log(_ALIKE)


def mean_agreement(table: np.ndarray, counts: np.ndarray, views: np.ndarray) -> np.ndarray:
    """Return each partition's mean ARI with the others of its view and about its count."""
    pairs = are_alike(counts, counts) & ~np.eye(len(counts), dtype=bool)
    pairs &= views[:, None] == views
    table = np.ascontiguousarray(table)
    orders = np.argsort(table.astype(np.min_scalar_type(-table.max() - 1)), axis=1, kind="stable")
    rand = adjusted_rand(*_pair_counts(table, orders, pairs, table.max() + 1))
    return ((rand + rand.T) * pairs).sum(axis=1) / np.maximum(pairs.sum(axis=1), 1)


def adjusted_rand(
    both: np.ndarray, left: np.ndarray, right: np.ndarray, every: np.ndarray
) -> np.ndarray:
    """From the pairs that both partitions join, that each joins, and that there are."""
    by_chance = left * right / np.maximum(every, 1)
    return (both - by_chance) / np.maximum((left + right) / 2 - by_chance, 1e-9)


def _at_finer(counts: np.ndarray, costs: np.ndarray, factor: float) -> np.ndarray:
    """Return the least cost of the partitions that have `factor` times as many clusters."""
    order = np.argsort(counts, kind="stable")
    known, firsts = np.unique(counts[order], return_index=True)
    least = np.minimum.accumulate(costs[order][::-1])[::-1][firsts]
    return np.interp(np.log(np.maximum(factor * counts, counts + 1)), np.log(known), least)


def _entropy(sizes: np.ndarray) -> float:
    shares = sizes[sizes > 0] / max(sizes.sum(), 1)
    return float(-(shares * np.log(shares)).sum())


@kernel
def _pair_counts(
    table: np.ndarray, orders: np.ndarray, wanted: np.ndarray, most: int
) -> np.ndarray:
    """Count the pairs for `adjusted_rand` below the diagonal, on the points that both label."""
    m = len(table)
    counts = np.zeros((4, m, m))
    overlaps, sizes, owners = np.zeros(most), np.zeros(most), np.zeros(most, np.int64)
    for a in range(m):
        for b in range(a):
            if wanted[a, b]:
                sizes[:], owners[:] = 0, -1
                both = left = right = every = size = seen = 0.0
                last = -1
                for point in orders[a]:  # one cluster of `a` after another
                    own, other = table[a, point], table[b, point]
                    if own >= 0 and other >= 0:
                        size, last = size * (own == last), own
                        overlap = overlaps[other] * (owners[other] == own)
                        both, left = both + overlap, left + size
                        right, every = right + sizes[other], every + seen
                        overlaps[other], owners[other] = overlap + 1, own
                        sizes[other], size, seen = sizes[other] + 1, size + 1, seen + 1
                counts[0, a, b], counts[1, a, b] = both, left
                counts[2, a, b], counts[3, a, b] = right, every
    return counts
