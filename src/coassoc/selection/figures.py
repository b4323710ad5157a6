"""Figures that speak for or against a number of clusters."""

from __future__ import annotations

import numpy as np

from coassoc.backends import to_host
from coassoc.backends.base import Array
from coassoc.ensemble.coassociation import row_similarity
from coassoc.ensemble.hypergraph import Hypergraph

_PAIRS_FROM = 400  # points whose pairs stand for all in PAC and the CDF


def cut_quality(H: Hypergraph, labels: Array) -> tuple[float, float]:
    """Return the score and the weakest cluster's consensus for a labelling of the rows.

    Only pairs that a partition labels both of count for it. A cluster without pairs scores 0.
    """
    inside = H.count_by(labels, int(labels.max()) + 1)
    labelled = H.partition_sums(inside)

    def pairs(counts: Array) -> np.ndarray:
        counts = to_host(counts).astype(np.float64)
        return (counts * (counts - 1) / 2).sum(axis=0)

    agreed, within = pairs(inside), pairs(labelled)
    together, voted = pairs(inside.sum(axis=1)), pairs(labelled.sum(axis=1))
    spread = together * (voted - together) * within.sum() * (voted - within.sum())
    score = (agreed.sum() * voted - together * within.sum()) / spread**0.5 if spread > 0 else 0.0
    return float(score), float((agreed / np.maximum(within, 1)).min())


def ambiguity(H: Hypergraph, rng: np.random.Generator) -> tuple[float, float]:
    """Return PAC and the CDF area of Monti's consensus matrix, from a sample of the points."""
    backend, counts = H.backend, to_host(H.counts * (H.votes > 0))
    points = rng.choice(counts.sum(), min(counts.sum(), _PAIRS_FROM), replace=False)
    rows = backend.asarray(np.searchsorted(np.cumsum(counts), points, side="right"))
    values = to_host(row_similarity(H, "monti").tile(rows, rows))[np.triu_indices(len(rows), 1)]
    if len(values) == 0:
        return np.nan, np.nan
    return float(((values > 0.100001) & (values < 0.899999)).mean()), 1 - float(values.mean())
