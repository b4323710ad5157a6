"""Nearest centres for wide rows, with a lower bound for every centre (Elkan 2003).

One distance between wide rows fills the vector lanes by itself. So only the centres whose own
bound has been crossed are measured, and not their whole panel. The panels' bounds still come
first, and spare most rows any look at these. A bound is stored plus its centre's `drift`, the
whole way that it has moved, so it needs no update while nothing crosses it.
"""

from __future__ import annotations

import numpy as np

from coassoc.backends.base import LANES
from coassoc.backends.compiler import helper, kernel
from coassoc.backends.cpu import simd

_RUN = 4 * LANES  # independent sums, so that none waits for an addition
_CLOSE = np.float32(1e-4)  # of a distance: more than the order of its sum can change
_SAFE = np.float32(1 - 1e-4)


@helper
def _distance(X: np.ndarray, row: int, centres: np.ndarray, centre: int) -> np.float32:
    d, j = X.shape[1], 0
    x, c = row * d, centre * d
    run, rest = simd.splat(np.float32(0), _RUN), simd.splat(np.float32(0), LANES)
    while j + _RUN <= d:
        gap = simd.subtract(simd.load(X, x + j, _RUN), simd.load(centres, c + j, _RUN))
        run, j = simd.add(run, simd.multiply(gap, gap)), j + _RUN
    while j + LANES <= d:
        part = simd.subtract(simd.load(X, x + j, LANES), simd.load(centres, c + j, LANES))
        rest, j = simd.add(rest, simd.multiply(part, part)), j + LANES
    total = simd.total(run) + simd.total(rest)
    for last in range(j, d):
        one = simd.element(X, x + last) - simd.element(centres, c + last)
        total += one * one
    return np.sqrt(total)


@helper
def _panel_distance(X: np.ndarray, row: int, centres: np.ndarray, centre: int) -> np.float32:
    """Sum in the order that a panel does, so that a close call ends as it does for a new row."""
    d, total = X.shape[1], simd.splat(np.float32(0), 1)
    for j in range(d):
        total = simd.add_square(total, simd.load(centres, centre * d + j, 1), X[row, j])
    return simd.total(total)


@helper
def _wins_close_call(X: np.ndarray, row: int, centres: np.ndarray, new: int, old: int) -> bool:
    """Decide between two of one member's `centres` as the panels would."""
    challenger = _panel_distance(X, row, centres, new)
    holder = _panel_distance(X, row, centres, old)
    if new // LANES != old // LANES:
        challenger, holder = np.sqrt(challenger), np.sqrt(holder)
    return challenger < holder or (challenger == holder and new < old)


@helper
def loosen(
    shifts: np.ndarray,
    base: int,
    end: int,
    first: int,
    size: int,
    labels: np.ndarray,
    uppers: np.ndarray,
    lower: np.ndarray,
    rival: np.ndarray,
) -> None:
    """Widen a block's bounds by a member's shifts, and put each row's lowest one in `rival`."""
    own, upper = labels[first:], uppers[first:]
    for i in range(size):
        upper[i] += simd.element(shifts, base * LANES + own[i])
        rival[i] = np.inf
    for panel in range(base, end):
        shift, bounds = simd.largest(simd.load(shifts, panel * LANES, LANES)), lower[panel, first:]
        for i in range(size):
            bounds[i] -= shift
            rival[i] = bounds[i] if bounds[i] < rival[i] else rival[i]


@kernel
def start_bounds(
    offsets: np.ndarray,
    panel_offsets: np.ndarray,
    labels: np.ndarray,
    lower: np.ndarray,
    bounds: np.ndarray,
) -> None:
    """Give each centre its panel's bound. A row's own centre and spare lanes get infinity."""
    n, spare = labels.shape[1], np.empty(LANES, np.float32)
    for member in range(len(labels)):
        base, count = panel_offsets[member], offsets[member + 1] - offsets[member]
        for panel in range(base, panel_offsets[member + 1]):
            for lane in range(LANES):
                spare[lane] = 0 if (panel - base) * LANES + lane < count else np.inf
            for row in range(n):
                bound = simd.splat(lower[panel, row] * _SAFE, LANES)
                simd.store(
                    bounds, (panel * n + row) * LANES, simd.add(bound, simd.load(spare, 0, LANES))
                )
        for row, label in enumerate(labels[member]):
            bounds[base + label // LANES, row, label % LANES] = np.inf


@kernel
def assign_by_centre(
    start: int,
    stop: int,
    height: int,
    X: np.ndarray,
    centres: np.ndarray,
    offsets: np.ndarray,
    members: np.ndarray,
    panel_offsets: np.ndarray,
    shifts: np.ndarray,
    drift: np.ndarray,
    bounds: np.ndarray,
    labels: np.ndarray,
    uppers: np.ndarray,
    lower: np.ndarray,
) -> None:
    n, rival = len(X), np.empty(height, np.float32)
    for block in range(start, stop):
        first = block * height
        size = min(height, n - first)
        for member in members:
            base, end, own = panel_offsets[member], panel_offsets[member + 1], offsets[member]
            loosen(shifts, base, end, first, size, labels[member], uppers[member], lower, rival)
            for row in range(first, first + size):
                upper = uppers[member, row]
                if rival[row - first] > upper:
                    continue
                label, is_tight = labels[member, row], False
                for panel in range(base, end):
                    if lower[panel, row] > upper:
                        continue
                    at, moved = (panel * n + row) * LANES, simd.load(drift, panel * LANES, LANES)
                    known = simd.subtract(simd.load(bounds, at, LANES), moved)
                    crossed = ~simd.lanes_above(known, simd.splat(upper, LANES)) & (2**LANES - 1)
                    if crossed and not is_tight:
                        upper, is_tight = _distance(X, row, centres, own + label), True
                    while crossed:
                        lane = simd.lowest_bit(crossed)
                        crossed &= crossed - 1
                        if bounds[panel, row, lane] - drift[panel, lane] > upper:
                            continue
                        other = (panel - base) * LANES + lane
                        distance = _distance(X, row, centres, own + other)
                        if distance < upper * (1 - _CLOSE) or (
                            distance <= upper * (1 + _CLOSE)
                            and _wins_close_call(X, row, centres[own:], other, label)
                        ):
                            bounds[panel, row, lane] = np.inf
                            label, other, upper, distance = other, label, distance, upper
                        home, lane = base + other // LANES, other % LANES
                        bounds[home, row, lane] = (distance + drift[home, lane]) * _SAFE
                        lower[home, row] = min(lower[home, row], distance * _SAFE)
                    known = simd.subtract(simd.load(bounds, at, LANES), moved)
                    lower[panel, row] = simd.smallest(known)
                labels[member, row], uppers[member, row] = label, upper
