"""Scoring partitions of the graphs' vertices without labels, at any number of clusters.

A partition is good if others of about its size agree with it, and if it is *distinct*: cutting
the graphs any finer costs much more. Neither is enough alone, since coarse cuts agree too easily
and a lone cut may pass through a chance gap. Two things count against a partition: *uneven*
sizes, since a few vertices split off are distinct and say little, and *looseness*, the information
that one step of a random walk loses, since the finest cuts only follow the neighbourhoods.

Whoever brings a graph asks for its communities. So there a third thing counts against a partition:
the modularity that a finer and still distinct one would add. Not so if the graph is of lines or
sheets, where cuts through chance gaps look as distinct.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from coassoc.backends import to_host
from coassoc.backends.base import Array
from coassoc.backends.compiler import kernel
from coassoc.backends.threads import spread
from coassoc.graphs.crossing import cross_counts
from coassoc.graphs.neighbour_graph import conductances, modularities
from coassoc.graphs.neighbourhood import PLAIN, VIEW_WEIGHTS, Neighbourhood
from coassoc.numerics.information import entropy, xlogx

_FINER = (1.6, 4)  # times as many clusters
_ALIKE = 2.2  # the ratio of counts within which partitions are compared
_AGREEMENT, _EVENNESS, _LOOSENESS = 1.25, 2.0, 0.25  # beside distinctness, in the total
_MODULARITY = 6.0  # in the total
_CLEAR = (0.6, 1.0)  # the distinctness that chance gaps in a cloud reach, and one well beyond it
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


def score_partitions(neighbourhood: Neighbourhood, table: Array, kinds: Sequence[str]) -> Scores:
    """Score the rows of a (partitions, vertices) table, in which -1 abstains.

    `kinds` names each partition's family. Agreement is sought within a view, so that a view that
    sees nothing does not drag down one that does.
    """
    backend, n, span = neighbourhood.backend, table.shape[1], max(int(table.max()), 0) + 1
    sizes = to_host(cross_counts(backend, table, span, backend.xp.zeros(n, np.int32), 1))[:, :, 0]
    counts = np.maximum(np.count_nonzero(sizes, axis=1), 1)
    by_vertex = backend.xp.ascontiguousarray(table.T)
    costs = np.log(conductances(neighbourhood.graphs, by_vertex, span) + _FREE_CUT / n)
    finer, far_finer = (
        np.dot(VIEW_WEIGHTS, [_at_finer(counts, cost, factor) for cost in costs])
        for factor in _FINER
    )
    distinctness = (finer - np.dot(VIEW_WEIGHTS, costs)) * (counts > 1)
    evenness = entropy(np, sizes.sum(axis=1), xlogx(np, sizes).sum(axis=1))
    evenness /= np.log(np.maximum(counts, 2))
    views = np.array([kind.endswith("-scaled") for kind in kinds])
    agreement = mean_agreement(to_host(table[:, :: -(-n // _COMPARED_ON)].copy()), counts, views)
    looseness = np.dot(VIEW_WEIGHTS, np.exp(costs)) * np.log(counts)
    total = np.arcsinh(distinctness) + _AGREEMENT * agreement
    total += _EVENNESS * evenness - _LOOSENESS * looseness
    if neighbourhood.seeks_modularity:
        modularity = modularities(neighbourhood.graphs[PLAIN], by_vertex, span)
        total -= _MODULARITY * _left_to_gain(counts, modularity, distinctness)
    return Scores(counts, agreement, distinctness, np.exp(far_finer), total)


def are_alike(counts: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Tell, for all pairs, whether two numbers of clusters are of about one size."""
    return abs(np.log(counts[:, None] / others)) < np.log(_ALIKE)


def mean_agreement(table: np.ndarray, counts: np.ndarray, views: np.ndarray) -> np.ndarray:
    """Return each partition's mean ARI with the others of its view and about its count."""
    pairs = are_alike(counts, counts) & ~np.eye(len(counts), dtype=bool)
    pairs &= views[:, None] == views
    pair_counts = np.zeros((4, *pairs.shape))
    arguments = (table, pairs, max(table.max(), 0) + 1, pair_counts)
    spread(_count_pairs, len(table), 4 * pairs.sum() * table.shape[1], *arguments)
    rand = adjusted_rand(*pair_counts)
    return ((rand + rand.T) * pairs).sum(axis=1) / np.maximum(pairs.sum(axis=1), 1)


def adjusted_rand(
    both: np.ndarray, left: np.ndarray, right: np.ndarray, every: np.ndarray
) -> np.ndarray:
    """From the pairs that both partitions join, that each joins, and that there are."""
    by_chance = left * right / np.maximum(every, 1)
    return (both - by_chance) / np.maximum((left + right) / 2 - by_chance, 1e-9)


def _left_to_gain(
    counts: np.ndarray, modularity: np.ndarray, distinctness: np.ndarray
) -> np.ndarray:
    gains = (modularity - modularity[:, None]) * np.interp(distinctness, _CLEAR, (0, 1))
    return np.max(gains, axis=1, initial=0, where=counts > counts[:, None])


def _at_finer(counts: np.ndarray, costs: np.ndarray, factor: float) -> np.ndarray:
    """Return the least cost of the partitions that have `factor` times as many clusters."""
    order = np.argsort(counts, kind="stable")
    known, firsts = np.unique(counts[order], return_index=True)
    least = np.minimum.accumulate(costs[order][::-1])[::-1][firsts]
    return np.interp(np.log(np.maximum(factor * counts, counts + 1)), np.log(known), least)


@kernel
def _count_pairs(
    start: int, stop: int, table: np.ndarray, wanted: np.ndarray, most: int, counts: np.ndarray
) -> None:
    """Count the pairs for `adjusted_rand` below the diagonal, on the points that both label."""
    overlaps, sizes, owners = np.zeros(most), np.zeros(most), np.zeros(most, np.int64)
    order = np.empty(table.shape[1], np.int64)
    for a in range(start, stop):
        places = np.zeros(most + 2, np.int64)
        for own in table[a]:
            places[own + 2] += 1
        for own in range(most):
            places[own + 1] += places[own]
        for at, own in enumerate(table[a]):
            order[places[own + 1]] = at
            places[own + 1] += 1
        for b in range(a):
            if wanted[a, b]:
                sizes[:], owners[:] = 0, -1
                both = left = right = every = size = seen = 0.0
                last = -1
                for point in order:  # one cluster of `a` after another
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
