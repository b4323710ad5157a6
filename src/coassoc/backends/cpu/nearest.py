"""Nearest centres for many k-means members, skipping what the triangle inequality rules out.

Each member's centres lie in panels of LANES. A point keeps an upper bound on the distance to its
centre and, for each panel, a lower bound on the distance to every other centre there (Yinyang
k-means; Ding et al. 2015). Only panels whose bound has been crossed are measured again.
"""

from __future__ import annotations

import numpy as np

from coassoc.backends.base import LANES, MOST_BOUND_BYTES, WIDE, Points, SparseRows, owners_of
from coassoc.backends.compiler import aligned_zeros, kernel
from coassoc.backends.cpu import simd
from coassoc.backends.cpu.centre_bounds import assign_by_centre, loosen, start_bounds
from coassoc.backends.cpu.distances import ROWS_AT_ONCE, dense_distances, sparse_distances
from coassoc.backends.threads import spread

_BLOCK = 512  # rows that stay in cache while every member looks at them
_SPARSE_BLOCK = 4096  # here it is the panel that should stay
_WIDE_BLOCK = 256
_FAR = 1e18  # fills spare lanes; its square is still finite


def dense_or_sparse(points: Points) -> tuple[np.ndarray | None, SparseRows | None]:
    """Split points into two arguments; Numba compiles only the branch that is not None."""
    return (None, points) if isinstance(points, SparseRows) else (points, None)


class BoundedCentreFinder:
    def __init__(self, points: Points, offsets: np.ndarray) -> None:
        n, d = points.shape
        self.points, self.offsets = points, offsets
        self.panel_offsets = np.append(0, np.cumsum(-(-np.diff(offsets) // LANES)))
        n_members, n_panels = len(offsets) - 1, self.panel_offsets[-1]
        self.panels = aligned_zeros(n_panels, d, LANES)
        self.panels[:, 0] = _FAR
        self.norms = np.full((n_panels, LANES), _FAR**2)
        self.shifts = np.zeros((n_panels, LANES), np.float32)
        self.labels = np.zeros((n_members, n), np.int32)
        self.upper = np.full((n_members, n), np.inf, np.float32)
        self.lower = np.zeros((n_panels, n), np.float32)
        self.calls = 0
        self.by_centre: tuple[np.ndarray, np.ndarray] | None = None

    def __call__(self, centres: np.ndarray, members: np.ndarray) -> np.ndarray:
        n, d = self.points.shape
        size = int(np.diff(self.offsets)[members].sum())
        layout = (members, self.panel_offsets, self.panels, self.norms, self.shifts)
        self._count_call()
        spread(_pack, len(members), size * d, centres, self.offsets, *layout)
        dense, sparse = dense_or_sparse(self.points)
        cost = size * (n * d if sparse is None else len(sparse.data)) / 4
        bounds = (self.labels, self.upper, self.lower)
        if self.by_centre is not None:
            drift, is_asked = self.by_centre[0], np.isin(owners_of(self.panel_offsets), members)
            drift[is_asked] += self.shifts[is_asked]
            stack = (np.ascontiguousarray(centres), self.offsets, members, self.panel_offsets)
            arguments = (_WIDE_BLOCK, dense, *stack, self.shifts, *self.by_centre, *bounds)
            spread(assign_by_centre, -(-n // _WIDE_BLOCK), cost / 4, *arguments)
            return self.labels
        height = _BLOCK if sparse is None else min(_SPARSE_BLOCK, max(_BLOCK, n // 16))
        spread(_assign, -(-n // height), cost, height, dense, sparse, *layout, *bounds)
        return self.labels

    def _count_call(self) -> None:
        """Turn to a bound for every centre if there is room. A single search needs none."""
        self.calls += 1
        is_wide = not isinstance(self.points, SparseRows) and self.points.shape[1] >= WIDE
        if self.calls == 2 and is_wide and self.lower.nbytes * LANES <= MOST_BOUND_BYTES:
            bounds = aligned_zeros(*self.lower.shape, LANES)
            start_bounds(self.offsets, self.panel_offsets, self.labels, self.lower, bounds)
            self.by_centre = np.zeros_like(self.shifts), bounds


@kernel
def _pack(
    start: int,
    stop: int,
    centres: np.ndarray,
    offsets: np.ndarray,
    members: np.ndarray,
    panel_offsets: np.ndarray,
    panels: np.ndarray,
    norms: np.ndarray,
    shifts: np.ndarray,
) -> None:
    """Copy centres into their panels, and note how far each has moved."""
    for at in range(start, stop):
        member = members[at]
        for label in range(offsets[member + 1] - offsets[member]):
            panel, lane = panel_offsets[member] + label // LANES, label % LANES
            centre = offsets[member] + label
            shift = norm = 0.0
            for j in range(centres.shape[1]):
                value = np.float64(centres[centre, j])
                gap = value - panels[panel, j, lane]
                shift += gap * gap
                norm += value * value
                panels[panel, j, lane] = value
            shifts[panel, lane] = np.sqrt(shift)
            norms[panel, lane] = norm


@kernel
def _assign(
    start: int,
    stop: int,
    height: int,
    dense: np.ndarray | None,
    sparse: SparseRows | None,
    members: np.ndarray,
    panel_offsets: np.ndarray,
    panels: np.ndarray,
    norms: np.ndarray,
    shifts: np.ndarray,
    all_labels: np.ndarray,
    all_upper: np.ndarray,
    lower: np.ndarray,
) -> None:
    rows = np.zeros(height + ROWS_AT_ONCE, np.int64)
    distances = np.empty((height + ROWS_AT_ONCE, LANES), np.float32)
    rival = np.empty(height, np.float32)
    home = np.empty(height, np.int32)
    for block in range(start, stop):
        first = block * height
        size = min(height, lower.shape[1] - first)
        for member in members:
            labels, upper = all_labels[member, first:], all_upper[member, first:]
            base, end = panel_offsets[member], panel_offsets[member + 1]
            n_panels = end - base

            loosen(
                shifts, base, end, first, size, all_labels[member], all_upper[member], lower, rival
            )
            for i in range(size):
                home[i] = labels[i] // LANES if rival[i] <= upper[i] else -1

            # A point's own panel goes first: that tightens the bound which the others must cross.
            for step in range(2 * n_panels if n_panels > 1 else 1):
                own, group = step < n_panels, step % n_panels
                bounds = lower[base + group, first:]
                count = 0
                for i in range(size):
                    rows[np.uint64(count)] = first + i
                    at_home = home[i] == group
                    count += at_home if own else (bounds[i] <= upper[i]) & (not at_home)
                if dense is not None:
                    dense_distances(panels, base + group, dense, rows, count, distances)
                if sparse is not None:
                    sparse_distances(panels, norms, base + group, sparse, rows, count, distances)
                for at in range(count):
                    i = rows[at] - first
                    lane, best, second = simd.two_smallest(simd.load(distances, at * LANES, LANES))
                    label, best = group * LANES + lane, np.sqrt(best)
                    if own or best < upper[i] or (best == upper[i] and label < labels[i]):
                        lower[base + labels[i] // LANES, first + i] = upper[i]
                        labels[i], upper[i], bounds[i] = label, best, np.sqrt(second)
                    else:
                        bounds[i] = best
