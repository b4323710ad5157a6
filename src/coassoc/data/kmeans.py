"""Lloyd rounds on fewer features than the data has, and over the rows beyond a sample."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from coassoc.backends import to_host
from coassoc.backends.base import Array, Backend, Points, SparseRows
from coassoc.data.projection import REDUCED_FEATURES, principal_components
from coassoc.data.rows import Rows
from coassoc.data.workspace import Workspace
from coassoc.numerics.kmeans import Batch, KMeansSettings, empty_tally, kmeans

_ROUGH_FROM = 2**14, 256  # rows and features
_DEFAULTS = KMeansSettings()
_LEAST_CLUSTERS = 16  # in all members; for fewer, finding the components costs more than it saves
_LEAST_ROUNDS = 100  # a caller who allows fewer wants rough members


def rough_points(
    backend: Backend,
    points: Points,
    counts: np.ndarray,
    rng: np.random.Generator,
    settings: KMeansSettings = _DEFAULTS,
) -> Array | None:
    """Return the points' leading components, if k-means should begin on those.

    Centres lie almost within them, so few rounds on all features are left. A GPU gains nothing,
    since its rounds cost little more than their launches.
    """
    if (
        backend.name != "cpu"
        or isinstance(points, SparseRows)
        or np.less(points.shape, _ROUGH_FROM).any()
        or counts.sum() < _LEAST_CLUSTERS
        or settings.max_iter < _LEAST_ROUNDS
        or settings.feature_fraction < 1
    ):
        return None
    rough = principal_components(backend, points, REDUCED_FEATURES, rng).apply(backend, points)
    rough *= np.float32(2.0 ** -int(np.frexp(abs(rough).max())[1]))
    return rough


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
