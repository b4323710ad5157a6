"""Gathering rows around anchors, so that linkage stays linear in the rows beyond a set size."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from coassoc.backends import to_host
from coassoc.ensemble.hypergraph import Hypergraph
from coassoc.numerics.linkage.similarity import Similarity, mean_rows

MAX_EXACT_ROWS = 2**16
"""The most distinct rows that a linkage takes as they are, unless it is told to be exact."""
MAX_AVERAGED_ROWS = 2**13
"""The same for a reviewed average linkage, which is about as good on anchors, and quicker."""
_ANCHORS = 4096
_ROUNDS = 8
_VOTES = 128  # that nearly every row is compared on; they show a share of agreement to about 0.04


def anchor_count(n_clusters: int) -> int:
    """Return how many anchors are drawn first; the rows that they serve worst add more."""
    return max(_ANCHORS, 4 * n_clusters)


def gather_rows(H: Hypergraph, n_anchors: int, rng: np.random.Generator) -> np.ndarray:
    """Return for each row the anchor row with which it shares the most clusters.

    The first `n_anchors` are drawn by their counts. Further ones come from the rows that are worst
    served, which is where rare clusters are, and only the worst served quarter looks again.
    """
    H = _thinned(H, rng)
    backend, n = H.backend, H.n_rows
    overlap, counts = Similarity(backend, H.rows), to_host(H.counts)
    votes = np.maximum(to_host(H.votes), 1)
    anchor_of, asking, shared = np.arange(n), np.arange(n), np.zeros(n, np.float32)
    anchors = rng.choice(n, min(n, n_anchors), replace=False, p=counts / counts.sum())
    for round_ in range(_ROUNDS):
        shared[anchors], anchor_of[anchors] = np.inf, anchors
        asking = asking[shared[asking] < np.inf]
        if len(asking):
            outsiders = backend.xp.full(len(asking), -1, np.int32)
            queries = overlap.side(backend.asarray(asking), outsiders)
            values, nearest = map(
                to_host, overlap.best_neighbours(queries, overlap.side(backend.asarray(anchors)))
            )
            better = values > shared[asking]
            shared[asking[better]], anchor_of[asking[better]] = (
                values[better],
                anchors[nearest[better]],
            )
        if not len(asking) or (round_ > 0 and shared.all()):
            break
        served = shared[asking] / votes[asking] + 1e-6 * rng.random(len(asking))
        worst_first = asking[np.argsort(served)]
        anchors = worst_first[: min(n_anchors, _ANCHORS) // 2]
        asking = np.sort(worst_first[: max(n // 4, np.count_nonzero(shared == 0), len(anchors))])
    if (alone := int((shared == 0).sum())) > MAX_EXACT_ROWS:
        raise ValueError(
            f"{alone:,} label rows share no cluster with any of the anchors that stand for a table "
            "this large, so its clusters are too fine to compress. Use coarser partitions, or "
            "pass exact=True, which takes time quadratic in the rows."
        )
    return anchor_of


def _thinned(H: Hypergraph, rng: np.random.Generator) -> Hypergraph:
    """Return the same rows in a sample of the partitions, if there are more than it takes."""
    count = int(H.n_partitions * _VOTES / np.quantile(to_host(H.votes), 0.01))
    if count >= H.n_partitions:
        return H
    return H.within(np.sort(rng.choice(H.n_partitions, count, replace=False)))


def gathered(
    similarity: Similarity,
    anchors: np.ndarray,
    groups: np.ndarray,
    sizes: np.ndarray,
    average: bool,
) -> Similarity:
    """Return the groups' similarity: their mean rows' where that is exact, else their anchors'."""
    backend = similarity.backend
    if average and not similarity.measure.is_ratio:
        return replace(similarity, rows=mean_rows(backend, similarity.rows, groups, sizes))
    side = similarity.side(backend.asarray(anchors))
    return replace(similarity, rows=side.vectors, totals=side.totals)
