"""Nearest neighbours among dense points: exact, or within the nearest buckets of a k-means."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from coassoc.backends import occurrences, to_host
from coassoc.backends.base import QUERY_TILE, Array, Backend, SearchPlan
from coassoc.numerics.kmeans import KMeansSettings, kmeans

EXACT_UP_TO = 16_384
"""The most points that a `NeighbourIndex` searches in full."""
_BUCKET = 100  # mean points in a bucket, so that most buckets fit one tile
_PROBES = 48
_PROBES_FOR_ONE = 12  # a single neighbour only has to be near, not part of a faithful graph


def nearest_neighbours(
    backend: Backend, points: Array, n_neighbours: int, queries: Array | None = None
) -> tuple[Array, Array]:
    """Return each query's squared distances to its nearest points, ascending, and their rows.

    Exact, in O(n·d) a query. Without `queries`, each point is one, and its own candidate.
    """
    queries = points if queries is None else queries
    everything = np.array([[[0, len(points)]]])
    plan = _plan(np.array([len(queries)]), everything)
    return backend.nearest_rows(points, queries, plan, min(n_neighbours, len(points)))


class NeighbourIndex(NamedTuple):
    """Points sorted into buckets. A query searches a fixed list of buckets around its own.

    So it costs about the same however many points there are, and its answer depends on no other
    query. Small sets are one bucket, and searched exactly.
    """

    points: Array
    rows: Array  # each sorted point's original row
    centres: Array
    ranges: np.ndarray  # (buckets, probes, 2): the points that each bucket's queries search

    @staticmethod
    def build(backend: Backend, points: Array, rng: np.random.Generator) -> NeighbourIndex:
        xp, (n, d) = backend.xp, points.shape
        if n <= EXACT_UP_TO:
            return NeighbourIndex(points, xp.arange(n), points[:1], np.array([[[0, n]]]))
        # Random rows start buckets of about equal counts, and k-means++ would cost more than all.
        sample = points[backend.asarray(rng.choice(n, n // 4, replace=False))]
        count, settings = n // _BUCKET, KMeansSettings(max_iter=4)
        runs = kmeans(backend, sample, np.array([count]), rng, None, settings, sample[:count])
        centres = runs.centres
        buckets = nearest_neighbours(backend, centres, 1, points)[1][:, 0]
        sizes = to_host(occurrences(backend, buckets, count))
        centres, sizes = centres[backend.asarray(np.flatnonzero(sizes))], sizes[sizes > 0]
        # In few dimensions a bucket has few others around it.
        probes = to_host(nearest_neighbours(backend, centres, min(_PROBES, 8 + 4 * d))[1])
        stops, rows = np.cumsum(sizes), _order(backend, buckets, count)
        ranges = np.stack([(stops - sizes)[probes], stops[probes]], axis=2)
        return NeighbourIndex(points[rows], rows, centres, ranges)

    def search(
        self, backend: Backend, queries: Array | None, n_neighbours: int
    ) -> tuple[Array, Array]:
        """Return squared distances and rows, as `nearest_neighbours` does."""
        xp, (points, rows, centres) = backend.xp, map(backend.asarray, self[:3])
        if len(centres) == 1:  # so the points are in their own order
            return nearest_neighbours(backend, points, n_neighbours, queries)
        if queries is None:
            queries, order, sizes = points, rows, np.diff(self.ranges[:, 0]).ravel()
        else:
            buckets = nearest_neighbours(backend, centres, 1, queries)[1][:, 0]
            order = _order(backend, buckets, len(centres))
            sizes = to_host(occurrences(backend, buckets, len(centres)))
            queries = xp.take(queries, order, axis=0)
        ranges = self.ranges[:, :_PROBES_FOR_ONE].copy() if n_neighbours == 1 else self.ranges
        count = min(n_neighbours, int(np.diff(ranges).sum(axis=1).min()))
        found = backend.nearest_rows(points, queries, _plan(sizes, ranges), count)
        distances, indices = xp.empty_like(found[0]), xp.empty_like(found[1])
        distances[order], indices[order] = found[0], rows.astype(np.int32)[found[1]]
        return distances, indices


def _order(backend: Backend, buckets: Array, n_buckets: int) -> Array:
    """Sort by bucket; NumPy sorts narrow integers by radix."""
    if backend.xp is np:
        buckets = buckets.astype(np.min_scalar_type(n_buckets))
    return backend.xp.argsort(buckets, kind="stable")


def _plan(sizes: np.ndarray, ranges: np.ndarray) -> SearchPlan:
    """Cut queries, sorted into lists of these sizes, into tiles."""
    n_tiles = -(-sizes // QUERY_TILE)
    lists = np.repeat(np.arange(len(sizes)), n_tiles)
    within = np.arange(len(lists)) - (np.cumsum(n_tiles) - n_tiles)[lists]
    firsts = (np.cumsum(sizes) - sizes)[lists] + within * QUERY_TILE
    return SearchPlan(np.append(firsts, sizes.sum()), lists, ranges)
