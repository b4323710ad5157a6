"""Launching the search for each point's nearest centres."""

from __future__ import annotations

import cupy
import numpy as np

from coassoc.backends.base import Array, Points, SparseRows
from coassoc.backends.cuda.launch import BLOCK, FULL_GRID, WARP, device_ints, launch

_TILE = 128
_PIECE = 8


def split_rows(matrix: Array, picked: Array | None = None) -> tuple[Array, Array]:
    """Return rows as the tensor cores take them, in two halves each, and their squared lengths."""
    n, d = len(matrix if picked is None else picked), matrix.shape[1]
    halves = cupy.empty((n, 2, -(-d // _PIECE) * _PIECE), np.float16)
    norms = cupy.empty(n, np.float32)
    launch("nearest.split_rows", n * WARP, matrix, n, d, picked, picked is not None, halves, norms)
    return halves, norms


def lane_a_label(n_rows: int, n_members: int) -> int:
    """Return the threads of a kernel in which a warp takes 32 labels of one member."""
    return -(-n_rows // WARP) * WARP * n_members


class TensorCentreFinder:
    """Measures every distance on each call: on tensor cores that costs less than keeping bounds."""

    def __init__(self, points: Points, offsets: np.ndarray) -> None:
        self.points, self.offsets = points, offsets
        self.labels = cupy.zeros((len(offsets) - 1, points.shape[0]), np.int32)
        self.members = np.empty(0, np.int64)
        self.n_tiles = -(-points.shape[0] // _TILE)
        if not isinstance(points, SparseRows):
            self.split = split_rows(points)

    def __call__(self, centres: Array, members: np.ndarray) -> Array:
        if not np.array_equal(members, self.members):
            self._stack(members)
        points, (n, d) = self.points, self.points.shape
        stacked, cuts, endings, spans, offsets, rows = self.layout
        tail = (rows, len(members), self.labels)
        if isinstance(points, SparseRows):
            centres = centres[stacked]
            norms = cupy.square(centres.astype(np.float64)).sum(axis=1)
            by_feature = (cupy.ascontiguousarray(centres.T), norms, len(centres))
            threads = n * len(members) * WARP
            launch("nearest.nearest_sparse", threads, *points[:4], n, *by_feature, cuts, *tail)
        else:
            centres = cupy.ascontiguousarray(centres)
            sides = (*self.split, n, d, *split_rows(centres, stacked), endings, spans, self.labels)
            launch("nearest.nearest_dense", self.n_tiles * BLOCK, *sides, grid_y=len(spans) - 1)
            threads = lane_a_label(n, len(members))
            launch("nearest.settle_close_calls", threads, points, n, d, centres, offsets, *tail)
        return self.labels

    def _stack(self, members: np.ndarray) -> None:
        """Lay the given members' centres end to end, in enough spans to fill the card."""
        sizes = np.diff(self.offsets)[members]
        cuts = np.append(0, np.cumsum(sizes))
        endings = np.full(cuts[-1], -1)
        endings[cuts[1:] - 1] = members
        stacked = np.arange(cuts[-1]) + np.repeat(self.offsets[members] - cuts[:-1], sizes)
        n_spans = max(1, min(FULL_GRID // max(self.n_tiles, 1), cuts[-1] // _TILE))
        spans = np.unique(cuts[np.searchsorted(cuts, np.arange(n_spans + 1) * cuts[-1] // n_spans)])
        parts = (stacked, cuts, endings, spans, self.offsets, members)
        joined, stops = device_ints(np.concatenate(parts)), np.cumsum([*map(len, parts)]).tolist()
        self.layout = [
            joined[stop - len(part) : stop] for part, stop in zip(parts, stops, strict=True)
        ]
        self.members = members.copy()
