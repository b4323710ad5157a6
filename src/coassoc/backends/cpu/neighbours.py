"""Fused distances and top-k: a tile of queries stays in cache while panels of points pass by."""

from __future__ import annotations

import numpy as np

from coassoc.backends.base import LANES, QUERY_TILE, SearchPlan
from coassoc.backends.cpu import simd
from coassoc.backends.cpu.distances import dense_distances
from coassoc.backends.cpu.runtime import aligned_zeros, kernel, spread


def nearest_rows(
    points: np.ndarray, queries: np.ndarray, plan: SearchPlan, count: int
) -> tuple[np.ndarray, np.ndarray]:
    n, d = points.shape
    panels = aligned_zeros(-(-n // LANES), d, LANES)
    for lane in range(LANES):
        panels[: len(points[lane::LANES]), :, lane] = points[lane::LANES]
    distances = np.full((len(queries), count), np.inf, np.float32)
    indices = np.full(distances.shape, -1, np.int32)
    cost = queries.size * float(np.diff(plan.ranges).sum()) / len(plan.ranges) / 4
    spread(_search, len(plan.lists), cost, panels, queries, *plan, distances, indices)
    return distances, indices


@kernel
def _search(
    start: int,
    stop: int,
    panels: np.ndarray,
    queries: np.ndarray,
    tiles: np.ndarray,
    lists: np.ndarray,
    ranges: np.ndarray,
    distances: np.ndarray,
    indices: np.ndarray,
) -> None:
    rows = np.empty(QUERY_TILE, np.int64)
    found = np.empty((QUERY_TILE, LANES), np.float32)
    worst = np.empty(QUERY_TILE, np.float32)
    last = distances.shape[1] - 1
    for tile in range(start, stop):
        size = tiles[tile + 1] - tiles[tile]
        for i in range(QUERY_TILE):
            rows[i], worst[i] = tiles[tile] + min(i, size - 1), np.inf
        for r in range(ranges.shape[1]):
            low, high = ranges[lists[tile], r, 0], ranges[lists[tile], r, 1]
            for panel in range(low // LANES, -(-high // LANES) if high > low else 0):
                dense_distances(panels, panel, queries, rows, size, found)
                for i in range(size):
                    limit = simd.splat(simd.element(worst, i), LANES)
                    lanes = simd.lanes_above(limit, simd.load(found, i * LANES, LANES))
                    while lanes:
                        lane = simd.lowest_bit(lanes)
                        lanes &= lanes - 1
                        point, distance = panel * LANES + lane, found[i, lane]
                        if low <= point < high and distance < worst[i]:
                            row, at = rows[i], last
                            while at > 0 and distances[row, at - 1] > distance:
                                distances[row, at] = distances[row, at - 1]
                                indices[row, at] = indices[row, at - 1]
                                at -= 1
                            distances[row, at], indices[row, at] = distance, point
                            worst[i] = distances[row, last]
