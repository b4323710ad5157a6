"""Greedy k-means++ (Arthur and Vassilvitskii 2007) for many members at once.

Seeds need only rough distances, so wide or sparse data is first projected at random onto
MAX_PANEL_FEATURES dimensions, which nearly keeps them (Johnson and Lindenstrauss 1984).
"""

from __future__ import annotations

import numpy as np

from coassoc.backends import row_blocks, to_host
from coassoc.backends.base import (
    LANES,
    MAX_PANEL_FEATURES,
    POTENTIAL_BLOCK,
    TRIALS,
    Array,
    Backend,
    Points,
)
from coassoc.backends.points import project

SEEDING_BYTES = 16 * TRIALS * POTENTIAL_BLOCK
"""The scratch memory that drawing trial seeds takes for each member."""
_UNSEEDED_COST = 1e20  # above any squared distance, and still finite when summed in float32


def sketch_matrix(n_features: int, rng: np.random.Generator) -> np.ndarray:
    if n_features <= MAX_PANEL_FEATURES:
        return np.eye(n_features, dtype=np.float32)
    shape = (n_features, MAX_PANEL_FEATURES)
    return rng.standard_normal(shape, np.float32) / np.float32(MAX_PANEL_FEATURES**0.5)


def choose_seeds(
    backend: Backend,
    points: Points,
    sketch: Array,
    weights: Array,
    allowed: Array,
    counts: np.ndarray,
    rngs: list[np.random.Generator],
) -> Array:
    """Return the rows that start each member, end to end.

    `allowed` is a boolean (members, n) table of the rows that each member may see.
    """
    xp, n = backend.xp, points.shape[0]
    panels = _sketch_panels(backend, points, sketch)
    # With the largest member first, those that still need seeds are always a prefix.
    order = np.argsort(-counts, kind="stable")
    draws = np.zeros((counts.max(), 2, len(counts), TRIALS))
    for slot, member in enumerate(order):
        draws[: counts[member], :, slot] = rngs[member].random((counts[member], 2, TRIALS))
    draws[0] = draws[0, :, :, :1]  # the first seed is drawn, not chosen among trials
    draws = backend.asarray(draws)

    padded_weights = xp.zeros(len(panels) * LANES, np.float32)
    padded_weights[:n] = weights
    costs = xp.zeros((len(counts), len(padded_weights)), np.float32)
    costs[:, :n] = allowed[backend.asarray(order)]
    costs *= padded_weights * np.float32(_UNSEEDED_COST)
    by_block = costs.reshape(len(counts), -1, POTENTIAL_BLOCK)
    potentials = by_block.sum(axis=2)
    seeds = xp.zeros((len(counts), len(draws)), np.int64)
    all_slots = xp.arange(len(counts))
    for step in range(len(draws)):
        active = int((counts > step).sum())
        slots = all_slots[:active]
        blocks = _pick(potentials[:active, None], draws[step, 0, :active])
        rows = blocks * POTENTIAL_BLOCK + _pick(
            by_block[slots[:, None], blocks], draws[step, 1, :active]
        )
        trials = xp.ascontiguousarray(panels[rows // LANES, :, rows % LANES])
        outcomes = backend.trial_potentials(panels, trials, costs[:active], padded_weights)
        best = outcomes.sum(axis=2, dtype=np.float64).argmin(axis=1)
        seeds[:active, step], potentials = rows[slots, best], outcomes[slots, best]
        backend.lower_costs(panels, trials[slots, best], costs[:active], padded_weights)
    slots = np.argsort(order)
    chosen = to_host(seeds)[slots]
    if len(draws) > 2 * LANES:
        places = to_host(panels[seeds // LANES, :, seeds % LANES])[slots]
        for own, place, count in zip(chosen, places, counts, strict=True):
            if count > 2 * LANES:
                own[:count] = own[_near_together(place[:count].astype(np.float64))]
    return backend.asarray(chosen[np.arange(len(draws)) < counts[:, None]])


def _near_together(places: np.ndarray) -> np.ndarray:
    """Order seeds so that each run of LANES lies close, which lets bounds skip whole runs."""
    if len(places) <= LANES:
        return np.arange(len(places))
    places = places - places.mean(axis=0)
    along = places @ places[np.square(places).sum(axis=1).argmax()]
    for _ in range(2):  # towards the principal axis
        along = places @ (along @ places) / (abs(along).max() or 1)
    halves = np.split(np.argsort(along, kind="stable"), [-(-len(places) // (2 * LANES)) * LANES])
    return np.concatenate([half[_near_together(places[half])] for half in halves])


def _pick(masses: Array, draws: Array) -> Array:
    """Draw along the last axis in proportion to mass; index 0 where there is none."""
    running = masses.cumsum(axis=-1, dtype=np.float64)
    return (running > draws[..., None] * running[..., -1:]).argmax(axis=-1)


def _sketch_panels(backend: Backend, points: Points, sketch: Array) -> Array:
    n, width = points.shape[0], sketch.shape[1]
    n_panels = -(-n // POTENTIAL_BLOCK) * POTENTIAL_BLOCK // LANES
    panels = backend.xp.zeros((n_panels, width, LANES), np.float32)
    for rows in row_blocks(n, width, multiple=LANES):
        block = project(backend, points, rows, sketch)
        first, whole = rows.start // LANES, len(block) // LANES
        by_panel = block[: whole * LANES].reshape(whole, LANES, width)
        panels[first : first + whole] = by_panel.transpose(0, 2, 1)
        if len(block) % LANES:
            panels[first + whole, :, : len(block) % LANES] = block[whole * LANES :].T
    return panels


def farthest_rows(
    backend: Backend, points: Points, sketch: Array, centres: Array, held: Array, count: int
) -> Array:
    """Return up to `count` rows that lie farthest from their centres, but none that lies on one."""
    xp = backend.xp
    sketched, gaps = backend.matmul(centres, sketch), xp.empty(len(held), np.float32)
    for rows in row_blocks(len(held), sketch.shape[1]):
        own = sketched[xp.maximum(held[rows], 0)]
        gap = xp.square(project(backend, points, rows, sketch) - own).sum(axis=1)
        rounding = 1e-11 * xp.square(own).sum(axis=1) + 1e-22
        gaps[rows] = gap * ((gap > rounding) & (held[rows] >= 0))
    apart = xp.flatnonzero(gaps)
    return apart[xp.argsort(-gaps[apart], kind="stable")[:count]]
