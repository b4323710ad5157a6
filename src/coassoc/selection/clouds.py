"""Mending a level that cuts single clouds into pieces."""

from __future__ import annotations

import numpy as np

from coassoc.graphs.weights import Scores
from coassoc.selection.levels import APART, Level
from coassoc.selection.null import is_cloud, ranges_of

_ISLANDS = 3.5  # in distinctness
_WHOLE = 0.9  # of a cluster, if one piece holds as much


def has_islands(points: np.ndarray, levels: list[Level], scores: Scores) -> bool:
    """Tell whether some level cuts next to nothing, which the tests miss for a few far rows.

    On a line, a chance gap between distinct values can be as free to cut.
    """
    varying = points[:, ranges_of(points) > 0]
    is_line = varying.shape[1] == 1 and 2 * len(np.unique(varying)) > len(points)
    return not is_line and max(scores.distinctness[level.leader] for level in levels) > _ISLANDS


def with_whole_clouds(
    points: np.ndarray, levels: list[Level], scores: Scores, allowed: np.ndarray | None
) -> list[Level]:
    """Prefer the most distinct level, if the best only cuts some of its clouds into pieces.

    A large cluster beside rare ones makes an uneven level, which the score alone would pass over.
    """
    best, clearest = levels[0], max(levels, key=lambda level: scores.distinctness[level.leader])
    # Unless its clusters lie apart, that the test misses structure says too little.
    is_apart = (
        clearest.n_clusters < best.n_clusters and scores.distinctness[clearest.leader] > APART
    )
    if is_apart and cuts_only_clouds(points, best, clearest):
        best = clearest
    if len(varying := np.flatnonzero(ranges_of(points))) == 1:
        joined = _joined_on_a_line(points[:, varying], best)
        if joined.n_clusters > 1 and (allowed is None or joined.n_clusters in allowed):
            best = joined
    if best is levels[0]:
        return levels
    return [best, *(level for level in levels if level.n_clusters < best.n_clusters)]


def cuts_only_clouds(points: np.ndarray, fine: Level, coarse: Level) -> bool:
    """Tell whether every coarse cluster that the fine level splits is one cloud."""
    for cluster in np.argsort(-np.bincount(coarse.labels)).tolist():
        inside = coarse.labels == cluster
        is_cut = np.bincount(fine.labels[inside]).max() < _WHOLE * inside.sum()
        if is_cut and not is_cloud(points[inside]):
            return False
    return True


def _joined_on_a_line(line: np.ndarray, level: Level) -> Level:
    """Join neighbours that are one cloud. On a line, every chance gap is a cheap cut."""
    labels, sizes = level.labels.copy(), np.bincount(level.labels)
    current, *others = np.argsort(np.bincount(labels, line[:, 0]) / sizes).tolist()
    for cluster in others:
        if is_cloud(line[(labels == current) | (labels == cluster)]):
            labels[labels == cluster] = current
        else:
            current = cluster
    names, labels = np.unique(labels, return_inverse=True)
    return level if len(names) >= level.n_clusters else Level(len(names), labels, level.leader)
