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
    merges = merges.among(np.flatnonzero(point_of >= 0)).renamed(firsts)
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


def regrafted(merges: Merges, places: np.ndarray, labels: np.ndarray) -> tuple[Merges, np.ndarray]:
    """Return a tree whose cut gives `labels`, and the rows' places in it.

    Each cluster keeps the order in which `merges` joined its rows. Clusters then join in the order
    in which their cores did, and what joined a cluster later than that is moved ahead of it.
    """
    rows = np.flatnonzero(labels >= 0)
    order = np.argsort(labels[rows], kind="stable")
    inner, cores = [], []
    for members in np.split(order, np.cumsum(np.bincount(labels[rows]))[:-1]):
        linked = places[rows[members]] >= 0
        members, loose = members[linked], members[~linked]
        if len(members) == 0:
            members, loose, own = loose[:1], loose[1:], Merges.none()
        else:
            own = merges.among(places[rows[members]]).renamed(members)
        cores.append(own.first[len(own.first) // 2] if len(own.first) else members[0])
        inner += [own, Merges.at_level(np.full(len(loose), cores[-1]), loose, 0)]
    ends = np.array(cores)
    linked, loose = ends[places[rows[ends]] >= 0], ends[places[rows[ends]] < 0]
    top = merges.among(places[rows[linked]]).renamed(linked)
    top = Merges.joined([top, Merges.at_level(np.full(len(loose), linked[0]), loose, 0)])
    below = Merges.joined(inner).strongest_first()
    below = below._replace(levels=np.maximum(below.levels, top.levels.max()))
    return Merges.joined([below, top]), np.where(labels >= 0, np.cumsum(labels >= 0) - 1, -1)
