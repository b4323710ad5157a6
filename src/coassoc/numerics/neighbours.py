"""Nearest neighbours among dense points: exact, or within the nearest cells of a k-means."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from coassoc.backends import to_host
from coassoc.backends.base import QUERY_TILE, Array, Backend, SearchPlan
from coassoc.numerics.kmeans import KMeansSettings, kmeans, nearest_centres

EXACT_UP_TO = 16_384
"""The most points that a `NeighbourIndex` searches in full."""
_CELL = 100  # mean points in a cell, so that most cells fit one tile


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
    """Points sorted into cells. A query searches a fixed list of cells around its own.

    So it costs about the same however many points there are, and its answer depends on no other
    query. Small sets are one cell, and searched exactly.
    """

    points: Array
    rows: Array  # each sorted point's original row
    centres: Array
    ranges: np.ndarray  # (cells, probes, 2): the points that each cell's queries search

    @staticmethod
    def build(backend: Backend, points: Array, rng: np.random.Generator) -> NeighbourIndex:
        xp, (n, d) = backend.xp, points.shape
        if n <= EXACT_UP_TO:
            return NeighbourIndex(points, xp.arange(n), points[:1], np.array([[[0, n]]]))
        # Random rows start cells of about equal counts, and k-means++ would cost more than all.
        starts = points[backend.asarray(rng.choice(n, n // _CELL, replace=False))]
        settings = KMeansSettings(max_iter=4)
        cells = kmeans(backend, points, np.array([len(starts)]), rng, None, settings, starts)
        sizes = np.bincount(to_host(cells.labels[0]), minlength=len(starts))
        centres, sizes = cells.centres[backend.asarray(np.flatnonzero(sizes))], sizes[sizes > 0]
        # In few dimensions a cell has few others around it.
        probes = to_host(nearest_neighbours(backend, centres, min(64, 8 + 4 * d))[1])
        stops, rows = np.cumsum(sizes), xp.argsort(cells.labels[0], kind="stable")
        ranges = np.stack([(stops - sizes)[probes], stops[probes]], axis=2)
        return NeighbourIndex(points[rows], rows, centres, ranges)

    def search(self, backend: Backend, queries: Array, n_neighbours: int) -> tuple[Array, Array]:
        """Return squared distances and rows, as `nearest_neighbours` does."""
        xp, counts = backend.xp, np.array([len(self.centres)])
        points, rows, centres = map(backend.asarray, self[:3])
        cells = nearest_centres(backend, queries, centres, counts)[0]
        order = xp.argsort(cells, kind="stable")
        plan = _plan(to_host(xp.bincount(cells)), self.ranges)
        count = min(n_neighbours, int(np.diff(self.ranges).sum(axis=1).min()))
        found = backend.nearest_rows(points, queries[order], plan, count)
        distances, indices = xp.empty_like(found[0]), xp.empty_like(found[1])
        distances[order], indices[order] = found[0], rows[found[1]].astype(np.int32)
        return distances, indices

    def on_host(self) -> NeighbourIndex:
        return NeighbourIndex(*map(to_host, self))


def _plan(sizes: np.ndarray, ranges: np.ndarray) -> SearchPlan:
    """Cut queries, sorted into lists of these sizes, into tiles."""
    n_tiles = -(-sizes // QUERY_TILE)
    lists = np.repeat(np.arange(len(sizes)), n_tiles)
    within = np.arange(len(lists)) - (np.cumsum(n_tiles) - n_tiles)[lists]
    firsts = (np.cumsum(sizes) - sizes)[lists] + within * QUERY_TILE
    return SearchPlan(np.append(firsts, sizes.sum()), lists, ranges)
