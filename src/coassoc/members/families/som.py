"""Batch self-organising maps as members (Kohonen 2001). Each unit is a cluster."""

from __future__ import annotations

import math

import numpy as np

from coassoc.backends import to_host
from coassoc.backends.base import Array, Backend
from coassoc.data.workspace import Workspace
from coassoc.members.families.prototypes import PrototypeLabeller
from coassoc.members.family import Members
from coassoc.numerics.kmeans import KMeansSettings, empty_tally, kmeans

_SAMPLE = 10_000
EPOCHS = 20
LAST_RADIUS = 0.5  # in grid steps: a unit still feels its neighbours, which k-means would not


def som_members(workspace: Workspace, counts: np.ndarray, rng: np.random.Generator) -> Members:
    """Train maps of `counts` units on a sample, from k-means++ seeds; label rows by their unit."""
    backend, (points, reduction) = workspace.backend, workspace.reduced(rng)
    sample = points[workspace.sample(max(_SAMPLE, 4 * int(counts.max())), rng)]
    seeds = kmeans(backend, sample, counts, rng, settings=KMeansSettings(max_iter=1)).centres
    units = train_maps(backend, sample, to_host(seeds), counts)
    labeller = PrototypeLabeller(
        reduction, units, counts, np.concatenate([*map(np.arange, counts)])
    )
    return labeller.label(backend, points), labeller


def train_maps(
    backend: Backend, points: Array, starts: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Advance all maps together from their stacked `starts`, and return their units.

    Units fill a square grid row by row. The Gaussian neighbourhood shrinks geometrically, from a
    quarter of the grid's side or one step, to LAST_RADIUS.
    """
    xp, n, units = backend.xp, len(points), starts.copy()
    offsets, members = np.append(0, np.cumsum(counts)), np.arange(len(counts))
    find, weights = backend.centre_finder(points, offsets), xp.ones(n, np.float32)
    tally = empty_tally(backend, points, offsets, n)
    for epoch in range(EPOCHS):
        labels = find(backend.asarray(units.copy()), members)
        backend.move_rows(points, weights, labels, offsets, members, tally)
        both = to_host(xp.concatenate([tally.sums.ravel(), tally.masses]))
        sums, masses = both[: -len(units)].reshape(units.shape), both[-len(units) :]
        for member, count in enumerate(counts.tolist()):
            own, pull = slice(*offsets[member : member + 2]), _neighbourhood(count, epoch)
            mass = (pull @ masses[own])[:, None]
            units[own] = np.divide(pull @ sums[own], mass, out=units[own] * 1.0, where=mass > 0)
    return units


def _neighbourhood(count: int, epoch: int) -> np.ndarray:
    side = math.ceil(math.sqrt(count))
    first = max(1, side / 4)
    radius = first * (LAST_RADIUS / first) ** (epoch / (EPOCHS - 1))
    steps = sum(np.subtract.outer(axis, axis) ** 2 for axis in np.divmod(np.arange(count), side))
    return np.exp(-steps / (2 * radius**2))
