"""Random walks over the neighbour graphs: they mend borders, and show how sure each vertex is."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy.sparse

from coassoc.backends import to_host
from coassoc.backends.base import Backend, SparseRows
from coassoc.backends.points import sparse_rows
from coassoc.graphs.neighbourhood import Neighbourhood
from coassoc.storage.parts import stored

_STEPS = 2
_KEPT = 8  # clusters for each vertex
_CLUSTERS_AT_ONCE = 32
_NEGLIGIBLE = 1e-3  # of the heaviest partition's weight


@stored("memberships")
class Memberships(NamedTuple):
    """Each vertex's likeliest clusters and their chances, descending, on the host."""

    clusters: np.ndarray  # int32 (vertices, at most 8)
    chances: np.ndarray  # float32; what a row lacks of 1 belongs to the other clusters


def random_walk(neighbourhood: Neighbourhood, labels: np.ndarray) -> SparseRows:
    """Return each vertex's chances to step to each neighbour, on the backend."""
    edges = neighbourhood.edges_for(labels)
    edges.data /= np.repeat(edges.sum(axis=1), np.diff(edges.indptr))
    return sparse_rows(neighbourhood.backend, edges)


def smoothed(neighbourhood: Neighbourhood, walk: SparseRows, labels: np.ndarray) -> np.ndarray:
    """Give each vertex the label that a short random walk from it most likely ends on.

    A cluster that would lose half its anchors is smaller than a neighbourhood, and is kept.
    """
    itself = scipy.sparse.eye_array(int(labels.max()) + 1)
    best = _walked(neighbourhood.backend, walk, labels[None], [itself], 1).clusters[:, 0]
    own, stays = (part[: neighbourhood.n_anchors] for part in (labels + 1, best == labels))
    sizes = np.bincount(own, minlength=labels.max() + 2)
    holds = 2 * np.bincount(own, stays, len(sizes)) > sizes
    return np.where(holds[labels + 1] & (labels >= 0), best, labels)


def memberships(
    neighbourhood: Neighbourhood,
    walk: SparseRows,
    labels: np.ndarray,
    table: np.ndarray,
    weights: np.ndarray,
) -> Memberships:
    """Let each partition in `table` vote, and average the votes over a short random walk.

    A partition's vote for a cluster is that cluster's share of the base cluster that holds the
    vertex. So a partition that only splits clusters further casts no doubt on them. A vertex's own
    cluster comes first: if the votes prefer another, the two share their chances evenly.
    """
    heavy, votes = np.flatnonzero(weights > _NEGLIGIBLE * weights.max()), []
    for partition, weight in zip(table[heavy], weights[heavy], strict=True):
        counts = cross_table(partition, labels)
        votes.append(counts * (weight / np.maximum(counts.sum(axis=1), 1))[:, None])
    clusters, chances = _walked(neighbourhood.backend, walk, table[heavy], votes, _KEPT)

    own, every = np.maximum(labels, 0), np.arange(len(labels))
    is_own = clusters == own[:, None]
    at = np.where(is_own.any(axis=1), is_own.argmax(axis=1), -1)
    even = (chances[every, at] + chances[:, 0]) / 2
    clusters[every, at], chances[every, at] = clusters[:, 0], even
    chances = np.minimum(chances, even[:, None] * np.float32(1 - 1e-5))
    clusters[:, 0], chances[:, 0] = own, even
    return Memberships(clusters, chances)


def confidence(
    labels: np.ndarray, votes: Memberships, table: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return how far each vertex's chance exceeds its cluster's share of all vertices, in [0, 1].

    That is multiplied by its weighted mean co-association with its cluster in `table`. The finer
    partitions that lower it have weight only if they are about as good as the others.
    """
    sizes, ties = np.bincount(labels + 1), np.zeros(len(labels))
    if len(sizes) <= 2:
        return 1.0 * (labels >= 0)
    heavy = np.flatnonzero(weights > _NEGLIGIBLE * weights.max())
    for partition, weight in zip(table[heavy] + 1, weights[heavy], strict=True):
        together = cross_table(partition, labels + 1).toarray()
        together /= np.maximum(together[1:].sum(axis=0), 1)
        together[0] = together[1:].max(axis=0, initial=0)  # abstaining casts no further doubt
        ties += (weight * together)[partition, labels + 1]
    doubt = (1 - votes.chances[:, 0]) / (1 - sizes[labels + 1] / len(labels))
    return np.clip((1 - doubt) * ties / weights[heavy].sum(), 0, 1) * (labels >= 0)


def cross_table(left: np.ndarray, right: np.ndarray) -> scipy.sparse.csr_array:
    """Count the vertices with each pair of labels, leaving out -1."""
    both = (left >= 0) & (right >= 0)
    shape = (max(left.max() + 1, 1), max(right.max() + 1, 1))
    return scipy.sparse.csr_array((np.ones(both.sum()), (left[both], right[both])), shape)


def _walked(
    backend: Backend,
    walk: SparseRows,
    table: np.ndarray,
    votes: list[scipy.sparse.sparray],
    kept: int,
) -> Memberships:
    """Start from what each base cluster of each partition `votes` for the clusters, and walk."""
    xp, n = backend.xp, table.shape[1]
    firsts = np.cumsum([0, *(part.shape[0] for part in votes)], dtype=np.int32)
    labelled = table.T >= 0
    columns, bounds = (table.T + firsts[:-1])[labelled], np.cumsum(labelled.sum(axis=1))
    parts = (np.ones(len(columns), np.float32), columns, np.append(0, bounds))
    H = sparse_rows(backend, scipy.sparse.csr_array(parts, (n, firsts[-1])))
    stacked = scipy.sparse.vstack(votes, format="csc")
    clusters, chances, total = xp.empty((n, 0), np.int32), xp.empty((n, 0), np.float32), 1e-30
    for first in range(0, stacked.shape[1], _CLUSTERS_AT_ONCE):
        some = stacked[:, first : first + _CLUSTERS_AT_ONCE].toarray()
        block = backend.sparse_product(H, backend.asarray(some))
        for _ in range(_STEPS):
            block = backend.sparse_product(walk, block)
        total = total + block.sum(axis=1, keepdims=True)
        names = xp.zeros((n, 1), np.int32) + xp.arange(first, first + some.shape[1], dtype=np.int32)
        clusters = xp.concatenate([clusters, names], axis=1)
        chances = xp.concatenate([chances, block.astype(np.float32)], axis=1)
        if kept == 1:
            order = chances.argmax(axis=1)[:, None]
        else:
            order = xp.argsort(-chances, axis=1, kind="stable")[:, :kept]
        clusters, chances = (
            xp.take_along_axis(part, order, axis=1) for part in (clusters, chances)
        )
    return Memberships(to_host(clusters).copy(), to_host(chances / total).astype(np.float32))
