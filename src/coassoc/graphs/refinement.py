"""Random walks over the neighbour graphs: they mend borders, and show how sure each vertex is."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from coassoc.backends import row_blocks, to_host, to_host_together
from coassoc.backends.base import Array, Backend, SparseRows
from coassoc.backends.points import dense_rows
from coassoc.graphs.crossing import cross_counts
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


class Walk(NamedTuple):
    """A random walk over both graphs: each view's edges, and their factor for each vertex."""

    edges: list[SparseRows]
    factors: list[Array]


def random_walk(neighbourhood: Neighbourhood, labels: np.ndarray) -> Walk:
    """Weigh the views for these labels."""
    graphs, weights = neighbourhood.graphs, neighbourhood.view_weights(labels).tolist()
    degrees = sum(graph.degrees * weight for graph, weight in zip(graphs, weights, strict=True))
    return Walk([graph.edges for graph in graphs], [(w / degrees)[:, None] for w in weights])


def smoothed(neighbourhood: Neighbourhood, walk: Walk, labels: np.ndarray) -> np.ndarray:
    """Give each vertex the label that a short random walk from it most likely ends on.

    A cluster that would lose half its anchors is smaller than a neighbourhood, and is kept.
    """
    backend, bounds = neighbourhood.backend, neighbourhood.backend.xp.arange(len(labels) + 1)

    def start(first: int, count: int) -> Array:
        some = _among(labels, first, count)
        entries = backend.asarray(some >= 0, np.float32), backend.asarray(some.clip(0))
        return dense_rows(
            backend, SparseRows(*entries, bounds[:-1], bounds[1:], count), slice(None)
        )

    best = _walked(backend, walk, start, int(labels.max()) + 1, 1).clusters[:, 0]
    own, stays = (part[: neighbourhood.n_anchors] for part in (labels + 1, best == labels))
    sizes = np.bincount(own, minlength=labels.max() + 2)
    holds = 2 * np.bincount(own, stays, len(sizes)) > sizes
    return np.where(holds[labels + 1] & (labels >= 0), best, labels)


def memberships(
    neighbourhood: Neighbourhood, walk: Walk, labels: np.ndarray, table: Array, weights: np.ndarray
) -> Memberships:
    """Let each partition in `table` vote, and average the votes over a short random walk.

    A partition's vote for a cluster is that cluster's share of the base cluster that holds the
    vertex. So a partition that only splits clusters further casts no doubt on them. A vertex's own
    cluster comes first: if the votes prefer another, the two share their chances evenly.
    """
    backend, xp = neighbourhood.backend, neighbourhood.backend.xp
    table, weights, span = _heavy(backend, table, weights)
    (m, n), k = table.shape, max(int(labels.max()), 0) + 1
    sizes = cross_counts(backend, table, span, backend.asarray(labels.clip(max=0), np.int32), 1)
    shares = weights[:, None, None] / np.maximum(to_host(sizes), 1)
    by_vertex, bounds = xp.ascontiguousarray(table.T), xp.arange(n + 1) * m
    columns = xp.maximum(by_vertex, 0) + backend.asarray(np.arange(m) * span, np.int32)
    entries = (by_vertex >= 0).astype(np.float32).ravel(), columns.ravel()
    H, shares = SparseRows(*entries, bounds[:-1], bounds[1:], m * span), backend.asarray(shares)

    def start(first: int, count: int) -> Array:
        some = backend.asarray(_among(labels, first, count))
        votes = cross_counts(backend, table, span, some, count).astype(np.float64) * shares
        return backend.sparse_product(H, votes.reshape(m * span, count))

    votes = _walked(backend, walk, start, k, _KEPT)
    _put_first(np.maximum(labels, 0), *votes)
    return votes


def confidence(
    backend: Backend, labels: np.ndarray, votes: Memberships, table: Array, weights: np.ndarray
) -> np.ndarray:
    """Return how far each vertex's chance exceeds its cluster's share of all vertices, in [0, 1].

    That is multiplied by its weighted mean co-association with its cluster in `table`. The finer
    partitions that lower it have weight only if they are about as good as the others.
    """
    xp, sizes = backend.xp, np.bincount(labels + 1)
    if (k := len(sizes)) <= 2:
        return 1.0 * (labels >= 0)
    table, weights, span = _heavy(backend, table, weights)
    given, ties = backend.asarray(labels + 1, np.int32), xp.zeros(len(labels))
    for some in row_blocks(len(table), (span + 1) * k):
        partitions = table[some] + 1
        together = to_host(cross_counts(backend, partitions, span + 1, given, k)).astype(np.float64)
        together /= np.maximum(together[:, 1:].sum(axis=1, keepdims=True), 1)
        together[:, 0] = together[:, 1:].max(axis=1)  # abstaining casts no further doubt
        together *= weights[some, None, None]
        places = partitions * k + given
        places += backend.asarray(np.arange(len(places))[:, None] * together[0].size, np.int32)
        ties += backend.asarray(together.ravel())[places].sum(axis=0)
    doubt = (1 - votes.chances[:, 0]) / (1 - sizes[labels + 1] / len(labels))
    return np.clip((1 - doubt) * to_host(ties) / weights.sum(), 0, 1) * (labels >= 0)


def _heavy(backend: Backend, table: Array, weights: np.ndarray) -> tuple[Array, np.ndarray, int]:
    """Return the partitions that count, their weights, and one more than their highest label."""
    heavy = np.flatnonzero(weights > _NEGLIGIBLE * weights.max())
    table = table[backend.asarray(heavy)]
    return table, weights[heavy], max(int(table.max()), 0) + 1


def _among(labels: np.ndarray, first: int, count: int) -> np.ndarray:
    """Number `count` clusters from 0, and give all others -1."""
    return np.where((labels >= first) & (labels < first + count), labels - first, -1).astype(
        np.int32
    )


def _put_first(own: np.ndarray, clusters: np.ndarray, chances: np.ndarray) -> None:
    """Swap each vertex's `own` cluster to the front, where it must be the one likeliest."""
    moved = np.flatnonzero(clusters[:, 0] != own)
    is_own = clusters[moved] == own[moved, None]
    at = np.where(is_own.any(axis=1), is_own.argmax(axis=1), -1)
    even = (chances[moved, at] + chances[moved, 0]) / 2
    clusters[moved, at], chances[moved, at] = clusters[moved, 0], even
    clusters[moved, 0], chances[moved, 0] = own[moved], even
    np.minimum(chances[:, 1:], chances[:, :1] * np.float32(1 - 1e-5), out=chances[:, 1:])


def _walked(
    backend: Backend, walk: Walk, start: Callable[[int, int], Array], n_clusters: int, kept: int
) -> Memberships:
    """Return each vertex's `kept` likeliest clusters after the walk, and their chances.

    `start(first, count)` gives the vertices' votes for some of the clusters.
    """
    xp, n = backend.xp, len(walk.factors[0])
    clusters, chances = xp.empty((n, 0), np.int32), xp.empty((n, 0), np.float32)
    total = xp.full((n, 1), 1e-30)
    for first in range(0, n_clusters, _CLUSTERS_AT_ONCE):
        block = start(first, count := min(_CLUSTERS_AT_ONCE, n_clusters - first))
        for _ in range(_STEPS):
            block, other = (backend.sparse_product(edges, block) for edges in walk.edges)
            block *= walk.factors[0]
            other *= walk.factors[1]
            block += other
        total += block.sum(axis=1, keepdims=True)
        names = xp.broadcast_to(backend.asarray(first + np.arange(count), np.int32), block.shape)
        clusters = xp.concatenate([clusters, names], axis=1)
        chances = xp.concatenate([chances, block.astype(np.float32)], axis=1)
        if kept == 1 and xp is np:  # a GPU has its sort compiled already
            order = chances.argmax(axis=1)[:, None]
        else:
            order = xp.argsort(chances * -1.0, axis=1, kind="stable")[:, :kept]
        places = (order + (xp.arange(n) * chances.shape[1])[:, None]).ravel()
        clusters, chances = (part.ravel()[places].reshape(n, -1) for part in (clusters, chances))
    return Memberships(*to_host_together(backend, clusters, chances / total.astype(np.float32)))
