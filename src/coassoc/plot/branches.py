"""Small trees that stand for a consensus, with groups of points as their leaves."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.cluster import hierarchy
from scipy.sparse.csgraph import connected_components

from coassoc.backends import to_host
from coassoc.consensus.results import Consensus

MOST_CLUSTERS = 2000
"""`main_branches` holds all their pairs at once."""
MOST_PARTED = 45
"""Clusters are parted only up to so many leaves."""
_MOST_PARTS = 4  # of one cluster
_LEAST_SHARE = 0.1  # of its cluster, for a main part
_ALIKE = 0.8  # parts that the partitions join more often than this are one


class Branches(NamedTuple):
    children: np.ndarray  # (leaves - 1, 2), numbered as in SciPy
    levels: np.ndarray  # the similarity at each merge
    sizes: np.ndarray  # of the leaves
    clusters: np.ndarray  # of the leaves


def main_branches(result: Consensus) -> Branches:
    """Link the main parts of each cluster, and then the clusters, by their mean co-association.

    A method's own similarities would do less well: weights can spread them over ten decades.
    """
    labels = to_host(result.row_labels)
    counts = np.bincount(to_host(result.ensemble.row_of_point), minlength=len(labels))
    parts = labels if result.linked is None else _main_parts(result, labels, counts)
    rows = np.flatnonzero(parts >= 0)
    members = scipy.sparse.csr_array(
        (counts[rows].astype(np.float64), (parts[rows], rows)), (parts.max() + 1, len(parts))
    )
    clusters = labels[members.indices[members.indptr[:-1]]]
    votes = _votes(result, members)
    are_alike = (_shares(votes) > _ALIKE) & (clusters[:, None] == clusters)
    leaves = connected_components(scipy.sparse.csr_array(are_alike), directed=False)[1]
    sizes = np.bincount(leaves, members.sum(axis=1)).astype(np.int64)
    within, between = _shares(votes, leaves), _shares(votes, clusters)
    clusters = clusters[np.unique(leaves, return_index=True)[1]]
    if len(sizes) == 1:
        return Branches(np.zeros((0, 2), np.int64), np.zeros(0), sizes, clusters)
    # Clusters are farther apart than any parts, and equally so from each of their parts.
    gaps = np.where(clusters[:, None] == clusters, 1 - within, 3 - between[clusters][:, clusters])
    tree = hierarchy.average(gaps[np.triu_indices(len(sizes), 1)])
    children, levels = tree[:, :2].astype(np.int64), np.ones(2 * len(sizes) - 1)
    for node, (pair, gap) in enumerate(zip(children, tree[:, 2], strict=True), len(sizes)):
        levels[node] = min((1 if gap < 1.5 else 3) - gap, *levels[pair])
    return Branches(children, levels[len(sizes) :].clip(0), sizes, clusters)


def _main_parts(result: Consensus, labels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Cut the method's tree at its highest forks between large branches. Return each row's part."""
    assert result.linked is not None
    (merges, places), k = result.linked, result.n_clusters
    linked = np.flatnonzero(places >= 0)
    used, firsts, leaf_of_row = np.unique(places[linked], return_index=True, return_inverse=True)
    merges, owners = merges.among(used), labels[linked[firsts]]
    least = np.maximum(_LEAST_SHARE * np.bincount(labels + 1, counts)[1:], 2)
    sizes = np.bincount(leaf_of_row, counts[linked])
    forks = merges.forks(sizes, least[np.append(owners, owners[merges.first])])[::-1]
    is_cut = owners[merges.first] != owners[merges.second]
    n_parts = np.ones(k, np.int64)
    for fork in forks[~is_cut[forks] & (merges.levels[forks] < 1)]:
        cluster = owners[merges.first[fork]]
        if n_parts[cluster] < _MOST_PARTS and n_parts.sum() < MOST_PARTED:
            is_cut[fork] = True
            n_parts[cluster] += 1
    pieces = merges.take(~is_cut).pieces(len(used))
    # Rows that came to a cluster after the linkage go to its largest part.
    clusters = owners[np.unique(pieces, return_index=True)[1]]
    ranked = np.lexsort([np.bincount(pieces, sizes), clusters])
    parts = np.append(ranked[np.cumsum(np.bincount(clusters)) - 1], -1)[labels]
    parts[linked] = pieces[leaf_of_row]
    return parts


def _votes(result: Consensus, members: scipy.sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Count, for two groups, the votes for and the votes cast on the pairs between them."""
    H = result.ensemble.H
    data, indices, starts, stops = map(to_host, H.rows[:4])
    inside = members @ scipy.sparse.csr_array(
        (data, indices, np.append(starts, stops[-1])), H.rows.shape
    )
    owners = to_host(H.owners)
    partitions = scipy.sparse.csr_array((np.ones(len(owners)), (np.arange(len(owners)), owners)))
    labelled = (inside @ partitions).toarray()
    return (inside @ inside.T).toarray(), labelled @ labelled.T


def _shares(votes: tuple[np.ndarray, np.ndarray], groups: np.ndarray | None = None) -> np.ndarray:
    """Return the mean co-association between the parts, or between groups of them."""
    if groups is None:
        return votes[0] / np.maximum(votes[1], 1)
    summed = scipy.sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    return _shares((summed @ votes[0] @ summed.T, summed @ votes[1] @ summed.T))


def last_merges(result: Consensus, leaves: int) -> Branches:
    """Return the top of the method's own tree."""
    tree, labels = result.tree, to_host(result.labels)
    assert tree is not None
    n = len(labels)
    top = tree[max(n - leaves, 0) :]
    nodes, children = np.unique(top[:, :2].astype(np.int64), return_inverse=True)
    groups = nodes[: len(top) + 1]
    sizes = np.where(groups < n, 1, tree[np.maximum(groups - n, 0), 3]).astype(np.int64)
    clusters = labels[_one_point_each(tree, groups)]
    return Branches(children.reshape(-1, 2), 1 - top[:, 2], sizes, clusters)


def _one_point_each(tree: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    n, points = len(tree) + 1, nodes.copy()
    while (inner := points >= n).any():
        # The earlier child is the shorter way down a chain of equal rows.
        points[inner] = tree[points[inner] - n, :2].min(axis=1)
    return points
