"""Choosing the number of clusters from a label table alone."""

from __future__ import annotations

from typing import Any

import numpy as np

from coassoc.backends import to_host
from coassoc.consensus import compression
from coassoc.consensus.evidence import Evidence
from coassoc.consensus.linkage import eac
from coassoc.consensus.problem import Problem
from coassoc.ensemble.hypergraph import Hypergraph
from coassoc.selection.candidates import check_candidates, warn_at_edge
from coassoc.selection.figures import ambiguity, cut_quality
from coassoc.validation import check_choice

_MOST_SHOWN = 64  # candidates, the longest lived, that get their figures
_MOST_COUNTS = 2**25  # of base clusters by consensus clusters, over those candidates
_COARSE = 512


def choose_by_lifetime(
    whole: Hypergraph, n_clusters: Any, exact_rows: float, rng: np.random.Generator
) -> Evidence:
    """Pick the cut that lasts longest in the average-linkage tree (Fred and Jain 2005).

    PAC and the CDF area describe the partitions with exactly that many clusters, and are NaN
    where there are fewer than two. Labels alone cannot show that the data has no clusters.
    """
    H = whole.select(np.ones(whole.n_clusters, bool))[0]
    sizes, backend, n = np.diff(H.codes.offsets), H.backend, H.n_rows
    if isinstance(n_clusters, str):
        check_choice(n_clusters, "n_clusters", ("auto",))
        # No more clusters than the finest partition has, however many that is.
        candidates = np.arange(min(2, n), min(n, max(2, sizes.max())) + 1)
    else:
        candidates = check_candidates(n_clusters, whole.n_points, 2)
    finest = int(np.median(sizes) if isinstance(n_clusters, str) else candidates[-1])
    # Where only the top of the tree counts, it should cost little beside the method's own.
    exact_rows /= 8 if finest <= _COARSE else 1
    rows, partitions = backend.xp.arange(n), backend.xp.arange(H.n_partitions)
    problem = Problem(H, min(finest, n), rng, H, rows, partitions, exact_rows)
    _, merges, compressed, _ = eac(problem)
    assert merges is not None
    if compressed:  # the anchors themselves would look like long-lived clusters
        candidates = candidates[candidates <= compression.anchor_count(finest) // 2]
    levels = np.concatenate([[1], merges.levels, [0]])  # k clusters last from n - k to n - k + 1
    made = np.maximum(n - candidates, 0)
    lifetimes = np.where(candidates <= n, levels[made] - levels[made + 1], -1)
    best = int(candidates[lifetimes.argmax()])

    longest = candidates[np.argsort(-lifetimes, kind="stable")[:_MOST_SHOWN]]
    affordable = np.count_nonzero(np.cumsum(longest) * H.n_clusters <= _MOST_COUNTS)
    shown = np.sort(longest[: max(1, affordable)])
    figures = np.full((len(shown), 4), np.nan)
    for row, k in zip(figures, shown, strict=True):
        labels = merges.take(slice(max(n - k, 0))).pieces(n)
        row[[0, 3]] = cut_quality(H, backend.asarray(labels))
        if (sizes == k).sum() > 1:
            row[1:3] = ambiguity(H.select((sizes == k)[to_host(H.owners)])[0], rng)
    score, pac, area, weakest = figures.T
    evidence = Evidence(candidates, score, pac, area, weakest, best, compressed=compressed)
    warn_at_edge(evidence, is_limit=isinstance(n_clusters, str) or best >= n)
    return evidence._replace(candidates=shown)
