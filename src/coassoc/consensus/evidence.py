"""Figures that speak for or against a number of clusters."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from coassoc.backends import to_host
from coassoc.backends.base import Array
from coassoc.coassociation import row_similarity
from coassoc.hypergraph import Hypergraph
from coassoc.validation import ConsensusWarning, check_choice, check_n_clusters

LARGEST_AUTO = 32
_PAIRS_FROM = 400  # points whose pairs stand for all in PAC and the CDF


class Evidence(NamedTuple):
    """Why a number of clusters was chosen. The arrays run over `candidates`, on the host.

    Attributes
    ----------
    candidates : ndarray
    score : ndarray
        The consensus score of Bodinier et al. (2023) over its maximum, so at most 1: the
        correlation between being in one consensus cluster and being in one base cluster.
    pac : ndarray
        The share of pairs whose consensus lies between 0.1 and 0.9 (Şenbabaoğlu et al. 2014).
    cdf_area : ndarray
        The area under the distribution function of the pairs' consensus (Monti et al. 2003).
    weakest : ndarray
        The mean consensus within the least stable cluster.
    best : int
    p_value : float or None
        For the hypothesis that the data is one Gaussian cloud. None if that was not tested.
    has_structure : bool or None
    compressed : bool
        Whether the tree that `combine` chose from was built on anchor rows.
    """

    candidates: np.ndarray
    score: np.ndarray
    pac: np.ndarray
    cdf_area: np.ndarray
    weakest: np.ndarray
    best: int
    p_value: float | None = None
    has_structure: bool | None = None
    compressed: bool = False


def is_choice(n_clusters: Any) -> bool:
    """Tell "auto" and lists of candidates from a plain number."""
    return isinstance(n_clusters, Iterable) and getattr(n_clusters, "ndim", 1) > 0


def check_candidates(n_clusters: Any, n_rows: int, largest: int) -> np.ndarray:
    """Return the candidates in ascending order; "auto" runs from 2 up to `largest` at most."""
    if isinstance(n_clusters, str):
        check_choice(n_clusters, "n_clusters", ("auto",))
        return np.arange(min(2, n_rows), min(max(2, min(largest, LARGEST_AUTO)), n_rows) + 1)
    candidates = np.unique([check_n_clusters(k, n_rows) for k in n_clusters])
    if len(candidates) == 0:
        raise ValueError("n_clusters lists no candidates. Pass a number, a list or 'auto'.")
    return candidates


def warn_at_edge(evidence: Evidence, is_limit: bool = False) -> None:
    """Warn if a better number may lie outside the candidates; `is_limit` rules larger ones out."""
    candidates, best = evidence.candidates, evidence.best
    if len(candidates) > 1 and (
        (best == candidates[-1] and not is_limit) or best == candidates[0] > 2
    ):
        warnings.warn(
            f"The best number of clusters, {best}, is at the edge of the candidates "
            f"({candidates[0]} to {candidates[-1]}). Pass a wider list as n_clusters.",
            ConsensusWarning,
            stacklevel=4,
        )


def cut_quality(graph: Hypergraph, labels: Array) -> tuple[float, float]:
    """Return the score and the weakest cluster's consensus for a labelling of the rows.

    Only pairs that a partition labels both of count for it. A cluster without pairs scores 0.
    """
    inside = graph.count_by(labels, int(labels.max()) + 1)
    labelled = graph.partition_sums(inside)

    def pairs(counts: Array) -> np.ndarray:
        counts = to_host(counts).astype(np.float64)
        return (counts * (counts - 1) / 2).sum(axis=0)

    agreed, within = pairs(inside), pairs(labelled)
    together, voted = pairs(inside.sum(axis=1)), pairs(labelled.sum(axis=1))
    spread = together * (voted - together) * within.sum() * (voted - within.sum())
    score = (agreed.sum() * voted - together * within.sum()) / spread**0.5 if spread > 0 else 0.0
    return float(score), float((agreed / np.maximum(within, 1)).min())


def ambiguity(graph: Hypergraph, rng: np.random.Generator) -> tuple[float, float]:
    """Return PAC and the CDF area of Monti's consensus matrix, from a sample of the points."""
    backend, counts = graph.backend, to_host(graph.counts * (graph.votes > 0))
    points = rng.choice(counts.sum(), min(counts.sum(), _PAIRS_FROM), replace=False)
    rows = backend.asarray(np.searchsorted(np.cumsum(counts), points, side="right"))
    values = to_host(row_similarity(graph, "monti").tile(rows, rows))[np.triu_indices(len(rows), 1)]
    if len(values) == 0:
        return np.nan, np.nan
    return float(((values > 0.100001) & (values < 0.899999)).mean()), 1 - float(values.mean())
