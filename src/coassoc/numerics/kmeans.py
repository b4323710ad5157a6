"""Lloyd's k-means for many members at once."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from coassoc.backends import out_of_memory, require_memory, row_blocks, to_host
from coassoc.backends.base import (
    HAS_EMPTY,
    LANES,
    LEFT_OUT,
    MOST_BOUND_BYTES,
    MOVING,
    WIDE,
    Array,
    Backend,
    Points,
    Rounds,
    Tally,
    owners_of,
)
from coassoc.backends.points import column_reach, dense_rows, masked, take_points
from coassoc.numerics.seeding import choose_seeds, farthest_rows, sketch_matrix
from coassoc.progress import progress_bar

_LIGHTEST = 2.0**-24  # of the heaviest row; keeps every row visible in the fixed-point sums
_MAX_BATCH = 4096
_DROWNED = 256  # unused features this much larger, squared, take a third of float32's digits


@dataclass(frozen=True)
class KMeansSettings:
    """A member stops once at most `tol` of its rows change cluster, or after `max_iter` rounds.

    It learns from `row_fraction` of the rows and `feature_fraction` of the features. The other
    rows go to their nearest centre, or abstain.
    """

    max_iter: int = 300
    tol: float = 1e-4
    row_fraction: float = 1.0
    feature_fraction: float = 1.0
    left_out_abstain: bool = False


class KMeansResult(NamedTuple):
    labels: Array  # int32 (members, n)
    centres: Array  # float32, stacked
    gains: Array  # each stacked cluster's Σ weight·|x|², less its inertia
    converged: np.ndarray


def kmeans(
    backend: Backend,
    points: Points,
    counts: np.ndarray,
    rng: np.random.Generator,
    weights: Array | None = None,
    settings: KMeansSettings = KMeansSettings(),
    starts: Array | None = None,
    make_batch: Callable[..., Batch] | None = None,
    rough: Array | None = None,
) -> KMeansResult:
    """Run one k-means for each of `counts`, from k-means++ seeds or the stacked `starts`.

    Members advance together in batches that fit the memory; the result does not depend on the
    batches. A cluster stays empty only if there are too few distinct rows to fill it.

    `rough` is the same rows in at most MAX_SEEDING_FEATURES features. Members then run on those
    first, and go on from the clusters that they found.
    """
    xp, (n, d) = backend.xp, points.shape
    needed = (
        4 * n * len(counts) + 4 * d * int(counts.sum()) + _member_bytes(backend, n, d, counts).max()
    )
    require_memory(backend, needed, "The k-means ensemble", "Use fewer or smaller partitions.")
    if weights is None:
        weights = xp.ones(n, np.float32)
    else:
        weights = xp.maximum(weights / weights.max(), _LIGHTEST).astype(np.float32)
    sketch = sketch_matrix(backend, d, rng)
    rngs = [np.random.default_rng(seed) for seed in rng.integers(2**63, size=len(counts))]
    offsets, features = np.append(0, np.cumsum(counts)), None
    if settings.feature_fraction < 1:
        kept = max(1, round(settings.feature_fraction * d))
        features = np.array([own.permutation(d) < kept for own in rngs])
    states = [own.bit_generator.state for own in rngs]
    result = KMeansResult(
        xp.empty((len(counts), n), np.int32),
        xp.empty((int(offsets[-1]), d), np.float32),
        xp.empty(int(offsets[-1])),
        np.empty(len(counts), bool),
    )

    def run(members: slice, clusters: slice, seen: Points) -> None:
        # A batch that runs out of memory starts again, from the same random numbers and centres.
        centres, own = result.centres[clusters], rngs[members]
        for generator, state in zip(own, states[members], strict=True):
            generator.bit_generator.state = state
        arguments = (backend, seen, weights, sketch, counts[members], centres, settings)
        batch = (make_batch or Batch)(*arguments)
        batch.subsample(own, None if features is None else features[members])
        if starts is not None:
            centres[...] = starts[clusters]
        elif rough is not None:
            batch.start_on(rough, own)
        else:
            batch.seed(own)
        result.labels[members], result.converged[members] = batch.iterate(bar.update)
        result.gains[clusters] = batch.cluster_gains

    with progress_bar("k-means", len(counts), "member") as bar:
        _in_batches(backend, points, n, offsets, features, run)
    return result


def best_kmeans(
    backend: Backend,
    points: Points,
    n_clusters: int,
    rng: np.random.Generator,
    weights: Array | None = None,
    n_init: int = 10,
) -> tuple[Array, Array]:
    """Return the labels and centres of the run with the lowest inertia."""
    runs = kmeans(backend, points, np.full(n_init, n_clusters), rng, weights)
    best = int(to_host(runs.gains).reshape(n_init, -1).sum(axis=1).argmax())
    return runs.labels[best].copy(), runs.centres[
        best * n_clusters : (best + 1) * n_clusters
    ].copy()


def nearest_centres(backend: Backend, points: Points, centres: Array, counts: np.ndarray) -> Array:
    """Label the points by each member's stacked centres, as an int32 (members, n) table."""
    offsets = np.append(0, np.cumsum(counts))
    needed = 4 * len(counts) * points.shape[0]
    require_memory(backend, needed, "The members' labels", "Use fewer partitions, or a Dask array.")
    labels = backend.xp.empty((len(counts), points.shape[0]), np.int32)
    features = np.logical_or.reduceat(to_host(centres) != 0, offsets[:-1])

    blocks = row_blocks(points.shape[0], 64)  # a finder's bounds grow with rows and centres

    def run(members: slice, clusters: slice, seen: Points) -> None:
        own, everyone = np.append(0, np.cumsum(counts[members])), np.arange(len(counts[members]))
        for rows in blocks:
            find = backend.centre_finder(take_points(seen, rows), own)
            labels[members, rows] = find(centres[clusters], everyone)

    _in_batches(backend, points, blocks[0].stop, offsets, features, run)
    return labels


def _member_bytes(backend: Backend, n: int, d: int, counts: np.ndarray) -> np.ndarray:
    panels = -(-counts // LANES)
    bounds = 4 * LANES * n * panels * (backend.name == "cpu" and d >= WIDE)
    by_row = n * (20 + 4 * panels) + bounds * (bounds <= MOST_BOUND_BYTES)
    return by_row + d * (28 * counts + 4 * LANES * panels) + 256 * counts


def _in_batches(
    backend: Backend,
    points: Points,
    rows_at_once: int,
    offsets: np.ndarray,
    features: np.ndarray | None,
    run: Callable[[slice, slice, Points], None],
) -> None:
    """Run batches of members, each with their stacked clusters and the points that they see.

    Another process may take memory meanwhile, so a batch that runs out is tried at half its size.

    A feature that a member does not use adds the same to all its distances. Where that would
    drown their differences in rounding, the member goes alone, on a copy without the feature.
    """
    alone = np.zeros(len(offsets) - 1, bool)
    if features is not None and not features.all():
        squares = to_host(column_reach(backend, points)).astype(np.float64) ** 2
        alone = np.array([squares[~own].sum() > _DROWNED * squares[own].sum() for own in features])
    taken = np.append(
        0, np.cumsum(_member_bytes(backend, rows_at_once, points.shape[1], np.diff(offsets)))
    )
    budget, start = backend.batch_bytes(), 0
    while start < len(alone):
        fitting = int(np.searchsorted(taken, taken[start] + budget, side="right")) - 1
        together = int(np.append(alone[start : start + _MAX_BATCH], True).argmax())
        stop = max(min(fitting, start + together), start + 1)
        members, clusters = slice(start, stop), slice(int(offsets[start]), int(offsets[stop]))
        keep = features[start] if features is not None and alone[start] else None
        try:
            run(members, clusters, points if keep is None else masked(backend, points, keep))
        except MemoryError as error:
            traceback.clear_frames(error.__traceback__)  # they hold the batch's arrays
            budget = int(taken[stop] - taken[start]) // 2
            if stop == start + 1:
                raise out_of_memory(backend, "k-means", "one member", error) from error
        else:
            start = stop


def empty_tally(backend: Backend, points: Points, offsets: np.ndarray, n_rows: int) -> Tally:
    """Return a tally for these points, with room in its sums for `n_rows` rows."""
    xp, (n, d), n_clusters = backend.xp, points.shape, int(offsets[-1])
    return Tally(
        held=xp.full((len(offsets) - 1, n), -1, np.int32),
        sums=xp.zeros((n_clusters, d), np.int64),
        masses=xp.zeros(n_clusters, np.int64),
        unit=2.0 ** (62 - n_rows.bit_length()),
    )


class Batch:
    """Members that advance together. Their `centres` are updated in place."""

    def __init__(
        self,
        backend: Backend,
        points: Points,
        weights: Array,
        sketch: Array | None,
        counts: np.ndarray,
        centres: Array,
        settings: KMeansSettings,
    ) -> None:
        self.backend, self.points, self.weights, self.sketch = backend, points, weights, sketch
        self.counts, self.centres, self.settings = counts, centres, settings
        self.offsets = np.append(0, np.cumsum(counts))
        self.owners = owners_of(self.offsets)
        self.features: Array | None = None
        self.n_rows, self.rounds_ahead = points.shape[0], backend.rounds_ahead
        self.cluster_gains = backend.xp.zeros(len(centres))
        self.tally = empty_tally(backend, points, self.offsets, self.n_rows)

    def subsample(self, rngs: list[np.random.Generator], features: np.ndarray | None) -> None:
        n = self.points.shape[0]
        if self.settings.row_fraction < 1:
            for held, count, rng in zip(self.tally.held, self.counts, rngs, strict=True):
                kept = max(count, round(self.settings.row_fraction * n))
                held[self.backend.asarray(rng.permutation(n)[kept:])] = LEFT_OUT
        if features is not None:
            self.features = self.backend.asarray(features, np.float32)

    def seed(self, rngs: list[np.random.Generator]) -> None:
        # Members with features of their own cannot share a sketch.
        step = len(self.counts) if self.features is None else 1
        for first in range(0, len(self.counts), step):
            members = slice(first, first + step)
            arguments = (
                self.weights,
                self.tally.held[members],
                self.counts[members],
                rngs[members],
            )
            rows = choose_seeds(self.backend, self.points, self._sketch(first), *arguments)
            clusters = slice(int(self.offsets[first]), int(self.offsets[first + step]))
            self.centres[clusters] = self._masked(
                first, dense_rows(self.backend, self.points, rows)
            )

    def start_on(self, rough: Array, rngs: list[np.random.Generator]) -> None:
        """Start from the means of the clusters that k-means finds in the rough points."""
        backend, tally, xp = self.backend, self.tally, self.backend.xp
        centres = xp.empty((len(self.centres), rough.shape[1]), np.float32)
        settings = replace(self.settings, left_out_abstain=False)
        early = Batch(backend, rough, self.weights, None, self.counts, centres, settings)
        early.tally.held[...] = tally.held
        early.seed(rngs)
        labels, everyone = early.iterate(lambda _: None)[0], np.arange(len(self.counts))
        backend.move_rows(self.points, self.weights, labels, self.offsets, everyone, tally)
        self.centres[...] = self._means(slice(None), dense_rows(backend, self.points, slice(1)))
        squares = xp.square(self.centres.astype(np.float64)).sum(axis=1)
        self.cluster_gains[...] = squares * tally.masses / tally.unit

    def iterate(self, report: Callable[[int], object]) -> tuple[Array, np.ndarray]:
        """Return the labels, which are those of the final centres, and who converged.

        The backend stops each member by itself. So a GPU can be given several rounds at a time
        and asked only then, with the same result.
        """
        backend, tally, most = self.backend, self.tally, self.settings.max_iter
        find = backend.centre_finder(self.points, self.offsets)
        few = self.settings.tol * self.settings.row_fraction * self.n_rows
        offsets, owners = map(backend.asarray, (self.offsets, self.owners))
        self.rounds = Rounds(offsets, owners, self.features, few, min(most, 2**31 - 1))
        done, flags = np.zeros(len(self.counts), np.int32), np.full(len(self.counts), MOVING)
        members, status = np.arange(len(self.counts)), None
        while len(members):
            if status is None:
                status = backend.asarray(np.column_stack([done, flags]), np.int32)
            running, least = backend.asarray(members), int(done[members].min())
            # A share of the rounds so far, so that few are queued in vain.
            for _ in range(min(self.rounds_ahead, 4 + least // 3, most - least)):
                labels = find(self.centres, members)
                moves = self.move(labels, running)
                state = (self.rounds, status, self.centres, self.cluster_gains)
                status = backend.end_round(tally, moves, *state)
            done, flags = to_host(status).T
            for member in np.flatnonzero((flags & HAS_EMPTY > 0) & (done < most)).tolist():
                goes_on = self._refill(member, bool(flags[member] & MOVING))
                flags[member], status = MOVING * goes_on, None
            before, members = members, np.flatnonzero((flags == MOVING) & (done < most))
            report(len(before) - len(members))
        if self.settings.left_out_abstain:
            labels = backend.xp.where(tally.held == LEFT_OUT, -1, labels)
        return labels, flags & MOVING == 0

    def move(self, labels: Array, members: Array) -> Array:
        """Bring the members' tally up to date; count each cluster's arrivals and departures."""
        arguments = (self.points, self.weights, labels, self.rounds.offsets, members, self.tally)
        return self.backend.move_rows(*arguments)

    def _sketch(self, member: int) -> Array | None:
        if self.features is None:
            return self.sketch
        d, xp = self.points.shape[1], self.backend.xp
        sketch = xp.eye(d, dtype=np.float32) if self.sketch is None else self.sketch
        return sketch * self.features[member][:, None]

    def _means(self, clusters: slice, if_empty: Array) -> Array:
        xp, masses = self.backend.xp, self.tally.masses[clusters, None]
        means = self.tally.sums[clusters] / xp.maximum(masses, 1)
        return xp.where(masses > 0, means.astype(np.float32), if_empty)

    def _masked(self, member: int, centres: Array) -> Array:
        # A centre that is zero outside its member's features adds the same to every distance.
        return centres if self.features is None else centres * self.features[member]

    def _refill(self, member: int, is_moving: bool) -> bool:
        """End a round by moving empty clusters onto the worst-served rows; say whether to go on."""
        backend, tally = self.backend, self.tally
        own = slice(int(self.offsets[member]), int(self.offsets[member + 1]))
        centres, masses = self.centres[own], tally.masses[own]
        empty = np.flatnonzero(to_host(masses) == 0)
        state = (self._sketch(member), centres, tally.held[member])
        rows = farthest_rows(backend, self.points, *state, len(empty))
        if not (is_moving or len(rows)):
            return False
        means = self._means(own, centres)
        if len(rows):
            means[backend.asarray(empty[: len(rows)])] = dense_rows(backend, self.points, rows)
        centres[...] = self._masked(member, means)
        return True
