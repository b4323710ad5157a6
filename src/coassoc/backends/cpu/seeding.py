"""Greedy k-means++. All members take each step together, so a block of rows is read once."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from coassoc.backends.base import LANES, LEFT_OUT, POTENTIAL_BLOCK, TRIALS
from coassoc.backends.compiler import helper, kernel
from coassoc.backends.cpu import simd
from coassoc.backends.cpu.distances import dense_distances
from coassoc.backends.threads import spread

_PANELS = POTENTIAL_BLOCK // LANES
_UNSEEDED_COST = 1e20  # above any squared distance, and still finite when summed in float32


def seed_rows(
    points: np.ndarray,
    weights: np.ndarray,
    held: np.ndarray,
    offsets: np.ndarray,
    draws: np.ndarray,
) -> np.ndarray:
    (n, d), counts, panels = points.shape, np.diff(offsets), _panels(points)
    n_blocks = len(panels) // _PANELS
    weights = np.pad(weights, (0, len(panels) * LANES - n))
    costs = np.zeros((len(counts), len(weights)), np.float32)
    costs[:, :n] = held != LEFT_OUT
    costs *= weights * np.float32(_UNSEEDED_COST)
    potentials = costs.reshape(len(counts), n_blocks, -1).sum(axis=2)
    rows, seeds = np.empty((len(counts), TRIALS), np.int64), np.empty(offsets[-1], np.int64)
    trials = np.empty((len(counts), TRIALS, d), np.float32)
    outcomes = np.empty((len(counts), TRIALS, n_blocks), np.float32)
    for step in range(counts.max()):
        members = np.flatnonzero(counts > step)
        places, cost = offsets[members] + step, panels.size * len(members)
        _draw(members, draws[places], potentials, costs, points, rows, trials)
        spread(_potentials, n_blocks, cost, members, panels, trials, costs, weights, outcomes)
        _choose(members, places, outcomes, rows, seeds, potentials)
        spread(_lower, n_blocks, cost / 4, members, panels, points[seeds[places]], costs, weights)
    for start, stop in pairwise(offsets):
        if stop - start > 2 * LANES:
            own = seeds[start:stop]
            own[:] = own[_near_together(points[own].astype(np.float64))]
    return seeds


def _panels(points: np.ndarray) -> np.ndarray:
    """Lay runs of LANES rows feature by feature, in whole blocks."""
    n, d = points.shape
    panels = np.zeros((-(-n // POTENTIAL_BLOCK) * _PANELS, d, LANES), np.float32)
    whole = n // LANES
    panels[:whole] = points[: whole * LANES].reshape(whole, LANES, d).transpose(0, 2, 1)
    if n % LANES:
        panels[whole, :, : n % LANES] = points[whole * LANES :].T
    return panels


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


@helper
def _pick(masses: np.ndarray, draw: float) -> int:
    """Draw an index in proportion to its mass, and 0 if there is none."""
    total = running = 0.0
    for mass in masses:
        total += mass
    for at in range(len(masses)):
        running += masses[at]
        if running > draw * total:
            return at
    return 0


@kernel
def _draw(
    members: np.ndarray,
    draws: np.ndarray,
    potentials: np.ndarray,
    costs: np.ndarray,
    points: np.ndarray,
    rows: np.ndarray,
    trials: np.ndarray,
) -> None:
    for at, member in enumerate(members):
        for trial in range(TRIALS):
            first = POTENTIAL_BLOCK * _pick(potentials[member], draws[at, 0, trial])
            row = first + _pick(costs[member, first : first + POTENTIAL_BLOCK], draws[at, 1, trial])
            rows[member, trial] = row
            for j in range(points.shape[1]):
                trials[member, trial, j] = points[row, j]


@kernel
def _choose(
    members: np.ndarray,
    places: np.ndarray,
    outcomes: np.ndarray,
    rows: np.ndarray,
    seeds: np.ndarray,
    potentials: np.ndarray,
) -> None:
    for at, member in enumerate(members):
        best, lowest = 0, np.inf
        for trial in range(TRIALS):
            total = 0.0
            for outcome in outcomes[member, trial]:
                total += outcome
            if total < lowest:
                best, lowest = trial, total
        seeds[places[at]] = rows[member, best]
        for block in range(potentials.shape[1]):
            potentials[member, block] = outcomes[member, best, block]


@kernel
def _potentials(
    start: int,
    stop: int,
    members: np.ndarray,
    panels: np.ndarray,
    trials: np.ndarray,
    costs: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    rows = np.empty(TRIALS, np.int64)
    distances = np.empty((TRIALS, LANES), np.float32)
    sums = np.empty((TRIALS, LANES), np.float32)
    for block in range(start, stop):
        for member in members:
            for trial in range(TRIALS):
                rows[trial] = member * TRIALS + trial
                simd.store(sums, trial * LANES, simd.splat(np.float32(0), LANES))
            for panel in range(block * _PANELS, (block + 1) * _PANELS):
                dense_distances(panels, panel, trials, rows, TRIALS, distances)
                cost = simd.load(costs, member * costs.shape[1] + panel * LANES, LANES)
                weight = simd.load(weights, panel * LANES, LANES)
                for at in range(0, TRIALS * LANES, LANES):
                    capped = simd.minimum(
                        simd.multiply(simd.load(distances, at, LANES), weight), cost
                    )
                    simd.store(sums, at, simd.add(simd.load(sums, at, LANES), capped))
            for trial in range(TRIALS):
                out[member, trial, block] = simd.total(simd.load(sums, trial * LANES, LANES))


@kernel
def _lower(
    start: int,
    stop: int,
    members: np.ndarray,
    panels: np.ndarray,
    seeds: np.ndarray,
    costs: np.ndarray,
    weights: np.ndarray,
) -> None:
    d = panels.shape[1]
    for block in range(start, stop):
        for slot, member in enumerate(members):
            for panel in range(block * _PANELS, (block + 1) * _PANELS):
                total = simd.splat(np.float32(0), LANES)
                for j in range(d):
                    feature = simd.load(panels, (panel * d + j) * LANES, LANES)
                    total = simd.add_square(total, feature, simd.element(seeds, slot * d + j))
                total = simd.multiply(total, simd.load(weights, panel * LANES, LANES))
                at = member * costs.shape[1] + panel * LANES
                simd.store(costs, at, simd.minimum(total, simd.load(costs, at, LANES)))
