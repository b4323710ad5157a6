"""Batch self-organising maps as members (Kohonen 2001). Each unit is a cluster."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from coassoc.backends import to_host
from coassoc.backends.base import Array, Backend, SparseRows, owners_of
from coassoc.data.workspace import Workspace
from coassoc.members.families.prototypes import PrototypeLabeller
from coassoc.members.family import Members
from coassoc.numerics.kmeans import KMeansSettings, empty_tally, kmeans

_SAMPLE = 10_000
EPOCHS = 20
LAST_RADIUS = 0.5  # in grid steps: a unit still feels its neighbours, which k-means would not
_FAINT = 1e-30  # a weaker pull is none, as a GPU would round it


def som_members(workspace: Workspace, counts: np.ndarray, rng: np.random.Generator) -> Members:
    """Train maps of `counts` units on a sample, from k-means++ seeds; label rows by their unit."""
    backend, (points, reduction) = workspace.backend, workspace.reduced(rng)
    sample = points[workspace.sample(max(_SAMPLE, 4 * int(counts.max())), rng)]
    seeds = kmeans(backend, sample, counts, rng, settings=KMeansSettings(max_iter=1)).centres
    units = train_maps(backend, sample, seeds, counts)
    labeller = PrototypeLabeller(
        reduction, units, counts, np.concatenate([*map(np.arange, counts)])
    )
    return labeller.label(backend, points), labeller


def train_maps(backend: Backend, points: Array, starts: Array, counts: np.ndarray) -> np.ndarray:
    """Advance all maps together from their stacked `starts`, and return their units.

    Units fill a square grid row by row. The Gaussian neighbourhood shrinks geometrically, from a
    quarter of the grid's side or one step, to LAST_RADIUS.
    """
    xp, n, units = backend.xp, len(points), backend.asarray(starts)
    offsets, members = np.append(0, np.cumsum(counts)), np.arange(len(counts))
    find, weights = backend.centre_finder(points, offsets), xp.ones(n, np.float32)
    tally = empty_tally(backend, points, offsets, n)
    for pull in _neighbourhoods(backend, offsets):
        backend.move_rows(points, weights, find(units, members), offsets, members, tally)
        sums = backend.sparse_product(pull, tally.sums)
        masses = backend.sparse_product(pull, tally.masses[:, None])
        units = xp.where(masses > 0, sums / xp.maximum(masses, _FAINT), units).astype(np.float32)
    return to_host(units)


def _neighbourhoods(backend: Backend, offsets: np.ndarray) -> Iterator[SparseRows]:
    """Yield for each epoch how the units pull each other, with one block for each map."""
    counts, owners = np.diff(offsets), owners_of(offsets)
    sides = [math.ceil(math.sqrt(count)) for count in counts]
    squares = np.arange(2 * max(sides) ** 2)  # every squared distance on a grid
    places, neighbours = [], []
    for member, (count, side) in enumerate(zip(counts.tolist(), sides, strict=True)):
        units = np.arange(count, dtype=np.int32)
        steps = sum(np.subtract.outer(axis, axis) ** 2 for axis in np.divmod(units, side))
        places.append(np.ravel(member * len(squares) + steps))
        neighbours.append(np.tile(int(offsets[member]) + units, count))
    entries, indices = (backend.asarray(np.concatenate(parts)) for parts in (places, neighbours))
    bounds = backend.asarray(np.append(0, np.cumsum(counts[owners])), np.int64)
    firsts = np.maximum(1, np.array(sides)[:, None] / 4)
    for epoch in range(EPOCHS):
        radii = firsts * (LAST_RADIUS / firsts) ** (epoch / (EPOCHS - 1))
        pulls = np.exp(-squares / (2 * radii**2)).ravel()
        data = backend.asarray(pulls * (pulls > _FAINT), np.float32)[entries]
        yield SparseRows(data, indices, bounds[:-1], bounds[1:], len(owners))
