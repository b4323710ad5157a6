"""Lloyd's k-means for many members at once."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coassoc.backends import out_of_memory, require_memory, row_blocks, to_host
from coassoc.backends.base import LANES, LEFT_OUT, Array, Backend, Points, Tally, owners_of
from coassoc.backends.points import column_reach, dense_rows, masked, take_points
from coassoc.numerics.seeding import SEEDING_BYTES, choose_seeds, farthest_rows, sketch_matrix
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
    gains: np.ndarray  # each member's Σ weight·|x|², less its inertia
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
) -> KMeansResult:
    """Run one k-means for each of `counts`, from k-means++ seeds or the stacked `starts`.

    Members advance together in batches that fit the memory; the result does not depend on the
    batches. A cluster stays empty only if there are too few distinct rows to fill it.
    """
    xp, (n, d) = backend.xp, points.shape
    needed = 4 * n * len(counts) + 4 * d * int(counts.sum()) + _member_bytes(n, d, counts).max()
    require_memory(backend, needed, "The k-means ensemble", "Use fewer or smaller partitions.")
    if weights is None:
        weights = xp.ones(n, np.float32)
    weights = xp.maximum(weights / weights.max(), _LIGHTEST).astype(np.float32)
    sketch = backend.asarray(sketch_matrix(d, rng))
    rngs = [np.random.default_rng(seed) for seed in rng.integers(2**63, size=len(counts))]
    offsets, features = np.append(0, np.cumsum(counts)), None
    if settings.feature_fraction < 1:
        kept = max(1, round(settings.feature_fraction * d))
        features = np.array([own.permutation(d) < kept for own in rngs])
    states = [own.bit_generator.state for own in rngs]
    result = KMeansResult(
        xp.empty((len(counts), n), np.int32),
        xp.empty((int(offsets[-1]), d), np.float32),
        np.empty(len(counts)),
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
        if starts is None:
            batch.seed(own)
        else:
            centres[...] = starts[clusters]
        result.labels[members], result.converged[members] = batch.iterate(bar.update)
        result.gains[members] = batch.gains()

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
    best = int(runs.gains.argmax())
    return runs.labels[best].copy(), runs.centres[
        best * n_clusters : (best + 1) * n_clusters
    ].copy()


def nearest_centres(backend: Backend, points: Points, centres: Array, counts: np.ndarray) -> Array:
    """Label the points by each member's stacked centres, as an int32 (members, n) table."""
    offsets = np.append(0, np.cumsum(counts))
    needed = 4 * len(counts) * points.shape[0]
    require_memory(backend, needed, "The members' labels", "Use fewer partitions, or a Dask array.")
    labels = backend.xp.empty((len(counts), points.shape[0]), np.int32)
    features = np.logical_or.reduceat(to_host(centres != 0), offsets[:-1])

    blocks = row_blocks(points.shape[0], 64)  # a finder's bounds grow with rows and centres

    def run(members: slice, clusters: slice, seen: Points) -> None:
        own, everyone = np.append(0, np.cumsum(counts[members])), np.arange(len(counts[members]))
        for rows in blocks:
            find = backend.centre_finder(take_points(seen, rows), own)
            labels[members, rows] = find(centres[clusters], everyone)

    _in_batches(backend, points, blocks[0].stop, offsets, features, run)
    return labels


def _member_bytes(n: int, d: int, counts: np.ndarray) -> np.ndarray:
    panels = -(-counts // LANES)
    return n * (20 + 4 * panels) + d * (28 * counts + 4 * LANES * panels) + SEEDING_BYTES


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
    taken = np.append(0, np.cumsum(_member_bytes(rows_at_once, points.shape[1], np.diff(offsets))))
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
        sketch: Array,
        counts: np.ndarray,
        centres: Array,
        settings: KMeansSettings,
    ) -> None:
        self.backend, self.points, self.weights, self.sketch = backend, points, weights, sketch
        self.counts, self.centres, self.settings = counts, centres, settings
        self.offsets = np.append(0, np.cumsum(counts))
        self.owners = owners_of(self.offsets)
        self.features: Array | None = None
        self.n_rows = points.shape[0]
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
            allowed = self.tally.held[members] != LEFT_OUT
            arguments = (self.weights, allowed, self.counts[members], rngs[members])
            rows = choose_seeds(self.backend, self.points, self._sketch(first), *arguments)
            clusters = np.arange(self.offsets[first], self.offsets[first + step])
            self._place(clusters, dense_rows(self.backend, self.points, rows))

    def iterate(self, report: Callable[[int], object]) -> tuple[Array, np.ndarray]:
        """Return the labels, which are those of the final centres, and who converged."""
        backend, points, tally = self.backend, self.points, self.tally
        find = backend.centre_finder(points, self.offsets)
        running = np.ones(len(self.counts), bool)
        sizes = np.zeros(len(self.centres), np.int64)
        few = self.settings.tol * self.settings.row_fraction * self.n_rows
        for rounds_left in reversed(range(self.settings.max_iter)):
            members = np.flatnonzero(running)
            labels = find(self.centres, members)
            arrivals, departures = self.move(labels, members)
            sizes += arrivals - departures
            has_empty = running & (np.minimum.reduceat(sizes, self.offsets[:-1]) == 0)
            running = np.add.reduceat(arrivals, self.offsets[:-1]) > few
            if rounds_left == 0:
                report(len(members))
                break
            for member in np.flatnonzero(has_empty).tolist():
                running[member] |= self._refill(member, sizes)
            report(len(members) - int(running.sum()))
            if not running.any():
                break
            changed = np.flatnonzero(
                (arrivals + departures > 0) & (sizes > 0) & running[self.owners]
            )
            backend.write_means(tally, backend.asarray(changed), self.centres)
            if self.features is not None:
                self._place(changed, self.centres[backend.asarray(changed)])
        if self.settings.left_out_abstain:
            labels = backend.xp.where(tally.held == LEFT_OUT, -1, labels)
        return labels, ~running

    def move(self, labels: Array, members: np.ndarray) -> np.ndarray:
        """Bring the members' tally up to date; count each cluster's arrivals and departures."""
        arguments = (self.points, self.weights, labels, self.offsets, members, self.tally)
        return to_host(self.backend.move_rows(*arguments))

    def gains(self) -> np.ndarray:
        xp, (_, sums, masses, unit) = self.backend.xp, self.tally
        squares = [xp.square(sums[rows] / unit).sum(axis=1) for rows in row_blocks(*sums.shape)]
        gains = xp.concatenate(squares) * unit / xp.maximum(masses, 1)
        return np.add.reduceat(to_host(gains), self.offsets[:-1])

    def _sketch(self, member: int) -> Array:
        return (
            self.sketch if self.features is None else self.sketch * self.features[member][:, None]
        )

    def _place(self, clusters: np.ndarray, positions: Array) -> None:
        # A centre that is zero outside its member's features adds the same to every distance.
        if self.features is not None:
            positions = positions * self.features[self.backend.asarray(self.owners[clusters])]
        self.centres[self.backend.asarray(clusters)] = positions.astype(np.float32)

    def _refill(self, member: int, sizes: np.ndarray) -> bool:
        """Move a member's empty clusters onto its worst-served rows; say whether any moved."""
        own = slice(int(self.offsets[member]), int(self.offsets[member + 1]))
        empty = own.start + np.flatnonzero(sizes[own] == 0)
        state = (self._sketch(member), self.centres[own], self.tally.held[member])
        rows = farthest_rows(self.backend, self.points, *state, len(empty))
        if len(rows):
            self._place(empty[: len(rows)], dense_rows(self.backend, self.points, rows))
        return len(rows) > 0
