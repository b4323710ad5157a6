"""Fused distances and top-k: a tile of queries lies in the lanes while the points pass by."""

from __future__ import annotations

import numpy as np

from coassoc.backends.base import LANES, QUERY_TILE, SearchPlan
from coassoc.backends.compiler import aligned_zeros, helper, kernel
from coassoc.backends.cpu import simd
from coassoc.backends.cpu.distances import ROWS_AT_ONCE, dense_distances
from coassoc.backends.threads import spread

_RUN = 2 * ROWS_AT_ONCE  # points that one comparison rules out


def nearest_rows(
    points: np.ndarray, queries: np.ndarray, plan: SearchPlan, count: int
) -> tuple[np.ndarray, np.ndarray]:
    distances = np.full((len(queries), count), np.inf, np.float32)
    indices = np.full(distances.shape, -1, np.int32)

    def search(start: int, stop: int) -> None:
        panels = aligned_zeros(QUERY_TILE // LANES, points.shape[1], LANES)
        scratch = (panels, aligned_zeros(_RUN, LANES), aligned_zeros(QUERY_TILE))
        _search(start, stop, points, queries, *plan, *scratch, distances, indices)

    cost = queries.size * float(np.diff(plan.ranges).sum()) / len(plan.ranges) / 4
    spread(search, len(plan.lists), cost)
    return distances, indices


@kernel
def _search(
    start: int,
    stop: int,
    points: np.ndarray,
    queries: np.ndarray,
    tiles: np.ndarray,
    lists: np.ndarray,
    ranges: np.ndarray,
    panels: np.ndarray,
    found: np.ndarray,
    worst: np.ndarray,
    distances: np.ndarray,
    indices: np.ndarray,
) -> None:
    rows = np.empty(_RUN, np.int64)
    for tile in range(start, stop):
        first, size = tiles[tile], tiles[tile + 1] - tiles[tile]
        for i in range(QUERY_TILE):
            worst[i] = np.inf if i < size else -1
        for i in range(size):
            for j in range(queries.shape[1]):
                panels[i // LANES, j, i % LANES] = queries[first + i, j]
        for r in range(ranges.shape[1]):
            high = ranges[lists[tile], r, 1]
            for low in range(ranges[lists[tile], r, 0], high, _RUN):
                run = min(_RUN, high - low)
                for at in range(_RUN):
                    rows[at] = low + min(at, run - 1)
                for panel in range(-(-size // LANES)):
                    dense_distances(panels, panel, points, rows, run, found)
                    least = simd.load(found, 0, LANES)
                    for at in range(1, run):
                        least = simd.minimum(least, simd.load(found, at * LANES, LANES))
                    if simd.lanes_above(simd.load(worst, panel * LANES, LANES), least):
                        _admit(found, low, run, panel * LANES, first, worst, distances, indices)


@helper
def _admit(
    found: np.ndarray,
    low: int,
    run: int,
    slot: int,
    first: int,
    worst: np.ndarray,
    distances: np.ndarray,
    indices: np.ndarray,
) -> None:
    """Sort a run of points into the lists of the queries from `slot` on, in the tile at `first`."""
    last, limits = distances.shape[1] - 1, simd.load(worst, slot, LANES)
    for part in range(0, run, 4):
        # Four points' lanes in one word, since a loop that rarely runs is mispredicted.
        hits = 0
        for at in range(min(4, run - part)):
            lanes = simd.lanes_above(limits, simd.load(found, (part + at) * LANES, LANES))
            hits |= lanes << (at * LANES)
        while hits:
            hit = part * LANES + simd.lowest_bit(hits)
            hits &= hits - 1
            query, distance = slot + hit % LANES, simd.element(found, hit)
            if distance < worst[query]:
                row, at = first + query, last
                while at > 0 and distances[row, at - 1] > distance:
                    distances[row, at] = distances[row, at - 1]
                    indices[row, at] = indices[row, at - 1]
                    at -= 1
                distances[row, at], indices[row, at] = distance, low + hit // LANES
                worst[query] = distances[row, last]
