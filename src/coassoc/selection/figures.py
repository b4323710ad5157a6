"""Figures that speak for or against a number of clusters."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import squareform

from coassoc.backends import to_host
from coassoc.backends.base import Array
from coassoc.ensemble.coassociation import row_similarity
from coassoc.ensemble.hypergraph import Hypergraph
from coassoc.graphs.weights import adjusted_rand

_PAIRS_FROM = 400  # points whose pairs stand for all in PAC and the CDF


class Quality(NamedTuple):
    """How a labelling agrees with the partitions, on the pairs that each labels both of."""

    score: float  # the consensus score of Bodinier et al. (2023) over its maximum
    weakest: float  # the least mean consensus within a cluster; 0 for one without pairs
    rand: np.ndarray  # the ARI with each partition


def cut_quality(H: Hypergraph, labels: Array) -> Quality:
    """Judge a labelling of the rows."""
    inside = to_host(H.count_by(labels, int(labels.max()) + 1)).astype(np.float64)

    def by_partition(values: np.ndarray) -> np.ndarray:
        return np.array([part.sum(axis=0) for part in np.split(values, H.codes.offsets[1:-1])])

    def pairs(counts: np.ndarray) -> np.ndarray:
        return counts * (counts - 1) / 2

    labelled = by_partition(inside)
    agreed, within = by_partition(pairs(inside)), pairs(labelled)
    together = by_partition(pairs(inside.sum(axis=1, keepdims=True)))[:, 0]
    counts = (agreed.sum(axis=1), within.sum(axis=1), together, pairs(labelled.sum(axis=1)))
    both, ours, theirs, voted = (part.sum() for part in counts)
    spread = theirs * (voted - theirs) * ours * (voted - ours)
    score = (both * voted - theirs * ours) / spread**0.5 if spread > 0 else 0.0
    weakest = (agreed.sum(axis=0) / np.maximum(within.sum(axis=0), 1)).min()
    return Quality(float(score), float(weakest), adjusted_rand(*counts))


def ambiguity(H: Hypergraph, rng: np.random.Generator) -> tuple[float, float]:
    """Return PAC and the CDF area of Monti's consensus matrix, from a sample of the points."""
    backend, counts = H.backend, to_host(H.counts * (H.votes > 0))
    points = rng.choice(counts.sum(), min(counts.sum(), _PAIRS_FROM), replace=False)
    rows = backend.asarray(np.searchsorted(np.cumsum(counts), points, side="right"))
    matrix = to_host(row_similarity(H, "monti").tile(rows, rows))
    values = squareform(matrix, "tovector", checks=False) if len(rows) else matrix
    if len(values) == 0:
        return np.nan, np.nan
    return float(((values > 0.100001) & (values < 0.899999)).mean()), 1 - float(values.mean())
