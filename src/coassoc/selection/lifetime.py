"""Choosing the number of clusters from a label table alone."""

from __future__ import annotations

from typing import Any

import numpy as np

from coassoc.backends import to_host
from coassoc.consensus import compression
from coassoc.consensus.evidence import Evidence
from coassoc.consensus.linkage import lwea
from coassoc.consensus.problem import Problem
from coassoc.ensemble.hypergraph import Hypergraph
from coassoc.scores.weights import cluster_weights
from coassoc.selection.candidates import check_candidates, warn_at_edge
from coassoc.selection.figures import ambiguity, cut_quality

_MOST_SHOWN = 64  # candidates, the longest lived, that get their figures
_MOST_COUNTS = 2**25  # of base clusters by consensus clusters, over those candidates
_MOST_STRAYS = 0.15  # of the points
_COARSE = 512


def choose_by_lifetime(
    whole: Hypergraph, n_clusters: Any, exact_rows: float, rng: np.random.Generator
) -> Evidence:
    """Pick a cut of LWEA's tree that lasts long and agrees with the partitions.

    Lifetime (Fred and Jain 2005) alone favours the top of the tree, and agreement alone the
    partitions' own sizes.

    PAC and the CDF area describe the partitions with exactly that many clusters, and are NaN
    where there are fewer than two. Labels alone cannot show that the data has no clusters.
    """
    H = whole.select(np.ones(whole.n_clusters, bool))[0]
    sizes, backend, n = np.diff(H.codes.offsets), H.backend, H.n_rows
    if (candidates := check_candidates(n_clusters, whole.n_points)) is None:
        # No more clusters than the finest partition has, however many that is.
        candidates = np.arange(min(2, n), min(n, max(2, sizes.max())) + 1)
    finest = int(np.median(sizes) if isinstance(n_clusters, str) else candidates[-1])
    if finest > _COARSE:  # anchors would hide the lower part of the tree
        exact_rows = max(exact_rows, compression.MAX_EXACT_ROWS)
    rows, partitions = backend.xp.arange(n), backend.xp.arange(H.n_partitions)
    problem = Problem(H, min(finest, n), rng, H, rows, partitions, exact_rows)
    _, merges, compressed, _ = lwea(problem)
    assert merges is not None
    if compressed:  # the anchors themselves would look like long-lived clusters
        candidates = candidates[candidates <= compression.anchor_count(finest) // 2]
    # k clusters last from merge n - k to the next. Roots, since late merges crowd near zero.
    levels = np.sqrt(np.concatenate([[_own_similarity(H)], merges.levels, [0]]))
    made = np.maximum(n - candidates, 0)
    lifetimes = np.where(candidates <= n, levels[made] - levels[made + 1], -1)

    longest = candidates[np.argsort(-lifetimes, kind="stable")[:_MOST_SHOWN]]
    affordable = np.count_nonzero(np.cumsum(longest) * H.n_clusters <= _MOST_COUNTS)
    shown = np.sort(longest[: max(1, affordable)])
    figures = np.full((len(shown), 5), np.nan)
    for row, k in zip(figures, shown, strict=True):
        quality = cut_quality(H, backend.asarray(merges.take(slice(max(n - k, 0))).pieces(n)))
        # A fine partition says little about the number, so each counts by the inverse of its size.
        row[[0, 3, 4]] = quality.score, quality.weakest, quality.rand @ (1 / sizes)
        if (sizes == k).sum() > 1:
            row[1:3] = ambiguity(H.select((sizes == k)[to_host(H.owners)])[0], rng)
    agreement = figures[:, 4]
    merits = lifetimes[np.searchsorted(candidates, shown)] * np.maximum(agreement, 1e-6) ** 2
    best = int(shown[merits.argmax()])
    if isinstance(n_clusters, str):  # a point on its own is no cluster
        points = np.bincount(merges.take(slice(n - best)).pieces(n), to_host(H.counts))
        strays = int((points == 1).sum())
        if best - strays > 1 and strays < _MOST_STRAYS * H.n_points:
            best -= strays
    warn_at_edge(candidates, best, is_limit=isinstance(n_clusters, str) or best >= n)
    if best not in shown:  # it has the figures of the cut with its strays
        shown[merits.argmax()] = best
    order = np.argsort(shown)
    score, pac, area, weakest = figures[order, :4].T
    return Evidence(shown[order], score, pac, area, weakest, best, compressed=compressed)


def _own_similarity(H: Hypergraph) -> float:
    """Return the highest similarity of a row to itself in LWEA's tree, where that tree starts."""
    weights = cluster_weights(H, 0.4)[:, None]
    return float(H.backend.sparse_product(H.rows, weights / weights.max()).max()) / H.n_partitions
