"""Lloyd rounds over the rows beyond a sample."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from coassoc.backends import to_host
from coassoc.backends.base import Array, Backend, Points
from coassoc.data.rows import Rows
from coassoc.data.workspace import Workspace
from coassoc.numerics.kmeans import Batch, KMeansSettings, empty_tally, kmeans


def finish_kmeans(
    workspace: Workspace,
    labels: Array,
    centres: Array,
    counts: np.ndarray,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Carry on runs that have converged on the workspace's X, if it is a sample, over all rows."""
    if not workspace.is_sample or workspace.rows.kmeans_passes == 1:
        return labels, centres
    backend, points = workspace.backend, workspace.points
    batch = partial(_SummedBatch, workspace.then(workspace.frame.apply, points))
    settings = KMeansSettings(max_iter=workspace.rows.kmeans_passes)
    return kmeans(backend, points, counts, rng, None, settings, centres, batch)[:2]


class _SummedBatch(Batch):
    """Tallies the points of all rows. Its own points, a sample, only refill empty clusters."""

    def __init__(self, rows: Rows, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.rows, self.n_rows, self.rounds_ahead = rows, rows.shape[0], 1
        self.tally = empty_tally(self.backend, self.points, self.offsets, self.n_rows)
        self.history: list[np.ndarray] = []

    def move(self, labels: Array, members: Array) -> Array:
        backend, tally, members = self.backend, self.tally, to_host(members)
        self.history = [*self.history[-1:], to_host(self.centres).copy()]
        step = partial(_tally_piece, self.history, self.offsets, members, self.n_rows)
        sums, masses, arrivals = self.rows.sum(step)
        live = np.isin(self.owners, members)
        growth = live * (masses - to_host(tally.masses)) // int(tally.unit)
        rows = backend.asarray(np.flatnonzero(live))
        tally.sums[rows] = backend.asarray(sums[live])
        tally.masses[rows] = backend.asarray(masses[live])
        tally.held[...] = labels
        # Only whether a count is zero or more than a few matters, so one may stop at int32's end.
        moves = np.minimum([arrivals, arrivals - growth], 2**31 - 1)
        return backend.asarray(moves, np.int32)


def _tally_piece(
    history: list[np.ndarray],
    offsets: np.ndarray,
    members: np.ndarray,
    n_rows: int,
    backend: Backend,
    points: Points,
) -> tuple[np.ndarray, ...]:
    """Workers keep no labels, so the round before is replayed to see which rows moved."""
    tally = empty_tally(backend, points, offsets, n_rows)
    find = backend.centre_finder(points, offsets)
    ones = backend.xp.ones(points.shape[0], np.float32)
    for centres in history:
        labels = find(backend.asarray(centres), members)
        moves = backend.move_rows(points, ones, labels, offsets, members, tally)
    return to_host(tally.sums), to_host(tally.masses), to_host(moves[0]).astype(np.int64)
