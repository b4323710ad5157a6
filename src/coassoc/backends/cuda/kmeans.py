"""Launching the k-means kernels."""

from __future__ import annotations

import cupy
import numpy as np

from coassoc.backends.base import LANES, POTENTIAL_BLOCK, TRIALS, Array, Points, SparseRows, Tally
from coassoc.backends.cuda.launch import BLOCK, WARP, device_ints, launch
from coassoc.backends.points import squared_lengths

_TILE = 128


class TensorCentreFinder:
    """Measures every distance on each call: on tensor cores that costs less than keeping bounds."""

    def __init__(self, points: Points, offsets: np.ndarray) -> None:
        self.points, self.offsets = points, offsets
        self.labels = cupy.zeros((len(offsets) - 1, points.shape[0]), np.int32)
        self.members = np.empty(0, np.int64)
        if not isinstance(points, SparseRows):
            self.norms = squared_lengths(cupy, points)

    def __call__(self, centres: Array, members: np.ndarray) -> Array:
        if not np.array_equal(members, self.members):
            self._stack(members)
        points, centres = self.points, centres[self.stacked]
        n, d = points.shape
        tail = (self.cuts, self.rows, len(members), self.labels)
        if isinstance(points, SparseRows):
            norms = cupy.square(centres.astype(np.float64)).sum(axis=1)
            by_feature = (cupy.ascontiguousarray(centres.T), norms, len(centres))
            launch(
                "nearest.nearest_sparse",
                n * len(members) * WARP,
                *points[:4],
                n,
                *by_feature,
                *tail,
            )
        else:
            stack = (centres, squared_lengths(cupy, centres), self.endings, len(centres))
            threads = -(-n // _TILE) * BLOCK
            launch("nearest.nearest_dense", threads, points, self.norms, n, d, *stack, self.labels)
            launch(
                "nearest.settle_close_calls",
                _lane_a_label(n, members),
                points,
                n,
                d,
                centres,
                *tail,
            )
        return self.labels

    def _stack(self, members: np.ndarray) -> None:
        """Lay the given members' centres end to end."""
        sizes = np.diff(self.offsets)[members]
        cuts = np.append(0, np.cumsum(sizes))
        endings = np.full(cuts[-1], -1)
        endings[cuts[1:] - 1] = members
        stacked = np.arange(cuts[-1]) + np.repeat(self.offsets[members] - cuts[:-1], sizes)
        self.members = members.copy()
        self.stacked, self.cuts, self.endings, self.rows = map(
            device_ints, (stacked, cuts, endings, members)
        )


def _lane_a_label(n: int, members: np.ndarray) -> int:
    return -(-n // WARP) * WARP * len(members)


def move_rows(
    points: Points,
    weights: Array,
    labels: Array,
    offsets: np.ndarray,
    members: np.ndarray,
    tally: Tally,
) -> Array:
    n, d = points.shape
    moves = cupy.zeros((2, int(offsets[-1])), np.int32)
    rows = (*points[:4], 1) if isinstance(points, SparseRows) else (points, None, None, None, 0)
    layout = (device_ints(offsets), device_ints(members), len(members))
    arguments = (*rows, n, d, weights, labels, *layout, *tally, moves[0], moves[1])
    launch("tally.move_rows", _lane_a_label(n, members), *arguments)
    return moves


def write_means(tally: Tally, clusters: Array, centres: Array) -> None:
    centres[clusters] = (tally.sums[clusters] / tally.masses[clusters][:, None]).astype(np.float32)


def trial_potentials(panels: Array, trials: Array, costs: Array, weights: Array) -> Array:
    n = len(panels) * LANES
    out = cupy.empty((len(trials), TRIALS, n // POTENTIAL_BLOCK), np.float32)
    arguments = (panels, panels.shape[1], trials, costs, weights, out)
    launch("seeding.trial_potentials", n, *arguments, grid_y=len(trials))
    return out


def lower_costs(panels: Array, seeds: Array, costs: Array, weights: Array) -> None:
    arguments = (panels, panels.shape[1], seeds, costs, weights)
    launch("seeding.lower_costs", len(panels) * LANES, *arguments, grid_y=len(seeds))
