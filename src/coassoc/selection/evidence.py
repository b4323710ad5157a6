"""The figures that a user sees behind a choice from data."""

from __future__ import annotations

import numpy as np

from coassoc.backends import get_backend, to_host
from coassoc.backends.base import Array
from coassoc.consensus.evidence import Evidence
from coassoc.ensemble import Ensemble
from coassoc.graphs.weights import Scores
from coassoc.selection.figures import ambiguity, cut_quality
from coassoc.selection.levels import Level

_NEARLY = 0.1  # in the total score
_FIGURES_FROM = 1024  # vertices
_NEAR = 1.3  # the ratio of counts within which partitions speak for a candidate


def evidence_for(
    table: Array,
    scores: Scores,
    levels: list[Level],
    allowed: np.ndarray | None,
    rng: np.random.Generator,
) -> Evidence:
    """The first level is the best. The candidates are those `allowed`, or the members' counts."""
    best, leaders = levels[0].n_clusters, {level.n_clusters: level.leader for level in levels}
    if allowed is None:  # a level stands in for its leader's count
        others = np.setdiff1d(scores.counts, [1, *scores.counts[list(leaders.values())]])
        allowed = np.union1d(others, list(leaders))
    candidates, top = np.union1d(allowed, [best]), scores.total[leaders[best]]
    H = Ensemble.from_members(get_backend("cpu"), to_host(table[:, :_FIGURES_FROM].copy())).H
    figures = []
    for k in candidates.tolist():
        gaps = abs(np.log(scores.counts / k))
        leader = leaders.get(k, np.where(gaps == gaps.min(), scores.total, -np.inf).argmax())
        near = H.within(np.flatnonzero(gaps <= max(gaps.min(), np.log(_NEAR))))
        labels = np.unique(H.codes.table[leader], return_inverse=True)[1]
        # The best level may share its leader with the candidates beside it, but scores higher.
        shortfall = max(top - scores.total[leader], 0)
        shortfall = max(shortfall, min(abs(np.log(k / best)), _NEARLY / 2))
        figures.append(
            (np.exp(-shortfall), *ambiguity(near, rng), cut_quality(near, labels).weakest)
        )
    score, pac, area, weakest = np.array(figures).T
    rivals = [k for k in sorted(leaders) if k != best and scores.total[leaders[k]] > top - _NEARLY]
    evidence = Evidence(candidates, score, pac, area, weakest, best)
    return evidence._replace(levels=tuple(sorted(leaders)), rivals=tuple(rivals))


def with_levels(evidence: Evidence | None, levels: np.ndarray) -> Evidence | None:
    """Name the final (rows, levels) by their own counts, which nesting may have changed."""
    if evidence is None:
        return None
    counts = levels.max(axis=0) + 1
    rivals = {int(counts[abs(np.log(counts / k)).argmin()]) for k in evidence.rivals}
    rivals.discard(int(counts[abs(counts - evidence.best).argmin()]))
    return evidence._replace(levels=tuple(counts.tolist()), rivals=tuple(sorted(rivals)))
