"""The passes over the data that greedy k-means++ makes."""

from __future__ import annotations

import numpy as np

from coassoc.backends.base import LANES, POTENTIAL_BLOCK, TRIALS
from coassoc.backends.compiler import kernel
from coassoc.backends.cpu import simd
from coassoc.backends.cpu.distances import dense_distances
from coassoc.backends.threads import spread

_PANELS = POTENTIAL_BLOCK // LANES


def trial_potentials(
    panels: np.ndarray, trials: np.ndarray, costs: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    n_blocks = len(panels) // _PANELS
    out = np.empty((len(trials), TRIALS, n_blocks), np.float32)
    spread(_potentials, n_blocks, panels.size * len(trials), panels, trials, costs, weights, out)
    return out


def lower_costs(
    panels: np.ndarray, seeds: np.ndarray, costs: np.ndarray, weights: np.ndarray
) -> None:
    cost = panels.size * len(seeds) / 4
    spread(_lower, len(panels) // _PANELS, cost, panels, seeds, costs, weights)


@kernel
def _potentials(
    start: int,
    stop: int,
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
        for member in range(len(trials)):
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
    panels: np.ndarray,
    seeds: np.ndarray,
    costs: np.ndarray,
    weights: np.ndarray,
) -> None:
    d = panels.shape[1]
    for block in range(start, stop):
        for member in range(len(seeds)):
            for panel in range(block * _PANELS, (block + 1) * _PANELS):
                total = simd.splat(np.float32(0), LANES)
                for j in range(d):
                    feature = simd.load(panels, (panel * d + j) * LANES, LANES)
                    total = simd.add_square(total, feature, simd.element(seeds, member * d + j))
                total = simd.multiply(total, simd.load(weights, panel * LANES, LANES))
                at = member * costs.shape[1] + panel * LANES
                simd.store(costs, at, simd.minimum(total, simd.load(costs, at, LANES)))
