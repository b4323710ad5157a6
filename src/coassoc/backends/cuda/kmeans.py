"""Launching the kernels that seed and update k-means."""

from __future__ import annotations

import cupy
import numpy as np

from coassoc.backends.base import POTENTIAL_BLOCK, TRIALS, Array, Points, Rounds, SparseRows, Tally
from coassoc.backends.cuda.launch import BLOCK, WARP, device_ints, launch
from coassoc.backends.cuda.nearest import lane_a_label

_MOST_BLOCKS_IN_TURN = 8  # one thread block weighs this many in the time of two more launches


def seed_rows(
    points: Array, weights: Array, held: Array, offsets: np.ndarray, draws: Array
) -> Array:
    (n, d), n_members, last = points.shape, len(held), int(np.diff(offsets).max())
    n_blocks, seeds = -(-n // POTENTIAL_BLOCK), cupy.empty(len(draws), np.int64)
    arguments = (
        *(cupy.ascontiguousarray(points.T), n, d, weights, held, device_ints(offsets), draws),
        cupy.empty(held.shape, np.float32),
        cupy.empty((n_members, TRIALS, n_blocks), np.float32),
        cupy.empty((n_members, TRIALS + 1), np.int32),
        seeds,
    )

    def run(blocks: int, steps: tuple[int, int], *, weighs: bool, chooses: bool) -> None:
        options = (*steps, weighs, chooses)
        launch("seeding.seed_steps", blocks * BLOCK, *arguments, *options, grid_y=n_members)

    if n_blocks <= _MOST_BLOCKS_IN_TURN:
        run(1, (0, last), weighs=True, chooses=True)
    else:
        for step in range(last + 1):
            run(n_blocks, (step, step), weighs=True, chooses=False)
            run(1, (step, step), weighs=False, chooses=True)
    return seeds


def move_rows(
    points: Points, weights: Array, labels: Array, offsets: Array, members: Array, tally: Tally
) -> Array:
    n, d = points.shape
    moves = cupy.zeros((2, len(tally.masses)), np.int32)
    rows = (*points[:4], 1) if isinstance(points, SparseRows) else (points, None, None, None, 0)
    layout = (cupy.asarray(offsets), cupy.asarray(members), len(members))
    arguments = (*rows, n, d, weights, labels, *layout, *tally, moves[0], moves[1])
    launch("tally.move_rows", lane_a_label(n, len(members)), *arguments)
    return moves


def end_round(
    tally: Tally, moves: Array, rounds: Rounds, status: Array, centres: Array, gains: Array
) -> Array:
    (offsets, owners, features, few, most), after = rounds, cupy.empty_like(status)
    launch(
        "tally.end_round",
        len(owners) * WARP,
        *(*tally[1:], centres.shape[1], moves[0], moves[1], offsets, owners, len(owners)),
        *(features, features is not None, few, most, status, after, centres, gains),
    )
    return after
