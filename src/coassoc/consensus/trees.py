"""The tree over all points, from a tree over the rows that a method linked."""

from __future__ import annotations

import numpy as np

from coassoc.numerics.linkage.tree import Merges


def point_tree(merges: Merges, places: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return a SciPy linkage matrix whose cut gives `labels`.

    `places` holds each point's row in `merges`, or -1 if it was labelled some other way. Such
    points form one side branch of their cluster just below the cut, or of the root if unlabelled.
    """
    linked = np.flatnonzero(places >= 0)
    point_of = np.full(len(merges.levels) + 1, -1)
    point_of[places[linked[::-1]]] = linked[::-1]
    repeats, firsts = linked[point_of[places[linked]] != linked], point_of[point_of >= 0]
    merges = (
        merges.renamed(point_of)
        if len(firsts) == len(point_of)
        else _without_gaps(merges, point_of)
    )
    anchors = firsts[np.unique(labels[firsts], return_index=True)[1]]
    loose = np.flatnonzero(places < 0)
    names, leaders, branch = np.unique(labels[loose], return_index=True, return_inverse=True)
    leaders, followers = loose[leaders], np.flatnonzero(loose != loose[leaders][branch])
    placed, silent = leaders[names >= 0], leaders[names < 0]
    below_cut = len(firsts) - len(anchors)
    level = merges.levels[below_cut - 1] if below_cut else 1
    steps = [
        Merges.at_level(point_of[places[repeats]], repeats, 1),
        Merges.at_level(leaders[branch[followers]], loose[followers], 1),
        merges.take(slice(below_cut)),
        Merges.at_level(anchors[labels[placed]], placed, level),
        merges.take(slice(below_cut, None)),
        Merges.at_level(anchors[labels[silent]], silent, 0),
    ]
    return Merges.joined(steps).to_scipy()


def _without_gaps(merges: Merges, point_of: np.ndarray) -> Merges:
    """Rename rows to points, and drop the merges with a side that has no point left."""
    children, points = merges.to_scipy()[:, :2].astype(np.int64), point_of.tolist()
    for left, right in children.tolist():
        points.append(max(points[left], points[right]))
    first, second = np.array(points)[children].T
    return Merges(first, second, merges.levels).take((first >= 0) & (second >= 0))
