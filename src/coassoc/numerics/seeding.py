"""Greedy k-means++ (Arthur and Vassilvitskii 2007) for many members at once.

Seeds need only rough distances, so wide or sparse data is first projected at random onto
MAX_SEEDING_FEATURES dimensions, which nearly keeps them (Johnson and Lindenstrauss 1984).
"""

from __future__ import annotations

import numpy as np

from coassoc.backends import row_blocks
from coassoc.backends.base import MAX_SEEDING_FEATURES, TRIALS, Array, Backend, Points
from coassoc.backends.points import dense_rows, project


def sketch_matrix(backend: Backend, n_features: int, rng: np.random.Generator) -> Array | None:
    """Return the random projection, if there are enough features to need one."""
    if n_features <= MAX_SEEDING_FEATURES:
        return None
    matrix = rng.standard_normal((n_features, MAX_SEEDING_FEATURES), np.float32)
    return backend.asarray(matrix / np.float32(MAX_SEEDING_FEATURES**0.5))


def choose_seeds(
    backend: Backend,
    points: Points,
    sketch: Array | None,
    weights: Array,
    held: Array,
    counts: np.ndarray,
    rngs: list[np.random.Generator],
) -> Array:
    """Return the rows that start each member, end to end. `held` is their `Tally`'s."""
    offsets = np.append(0, np.cumsum(counts))
    draws = np.concatenate(
        [rng.random((count, 2, TRIALS)) for count, rng in zip(counts, rngs, strict=True)]
    )
    draws[offsets[:-1]] = draws[offsets[:-1], :, :1]  # the first seed is not chosen among trials
    sketched = _sketched(backend, points, slice(None), sketch)
    return backend.seed_rows(sketched, weights, held, offsets, backend.asarray(draws))


def _sketched(backend: Backend, points: Points, rows: slice, sketch: Array | None) -> Array:
    if sketch is None:
        return dense_rows(backend, points, rows)
    return project(backend, points, rows, sketch)


def farthest_rows(
    backend: Backend, points: Points, sketch: Array | None, centres: Array, held: Array, count: int
) -> Array:
    """Return up to `count` rows that lie farthest from their centres, but none that lies on one."""
    xp = backend.xp
    sketched, gaps = (
        _sketched(backend, centres, slice(None), sketch),
        xp.empty(len(held), np.float32),
    )
    for rows in row_blocks(len(held), sketched.shape[1]):
        own = sketched[xp.maximum(held[rows], 0)]
        gap = xp.square(_sketched(backend, points, rows, sketch) - own).sum(axis=1)
        rounding = 1e-11 * xp.square(own).sum(axis=1) + 1e-22
        gaps[rows] = gap * ((gap > rounding) & (held[rows] >= 0))
    apart = xp.flatnonzero(gaps)
    return apart[xp.argsort(-gaps[apart], kind="stable")[:count]]
