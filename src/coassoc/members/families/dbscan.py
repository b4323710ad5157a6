"""DBSCAN members (Ester et al. 1996), over a range of radii. Noise abstains."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from coassoc.backends import row_blocks, to_host
from coassoc.backends.base import Array, Backend
from coassoc.backends.compiler import helper, kernel
from coassoc.backends.threads import each
from coassoc.data.workspace import Reduction, Workspace
from coassoc.members.families.gaps import TILE, least_gaps, tiled
from coassoc.members.family import Members
from coassoc.numerics.linkage.tree import Merges
from coassoc.numerics.neighbours import nearest_neighbours
from coassoc.storage.parts import stored

_SAMPLE = 5000
_SHARES = 8  # of the pairs, each of which one thread joins
_SLACK = 1 + 2**-14  # a radius is the distance of some pair, which rounding must not split


@stored("density")
@dataclass(frozen=True)
class DensityLabeller:
    """Gives a row the cluster of its nearest core point within each member's radius.

    Only its `min_samples` nearest points need a look: a point with more in reach is core itself.
    """

    reduction: Reduction
    sample: np.ndarray
    clusters: np.ndarray  # (members, sample), -1 unless core
    radii: np.ndarray  # squared
    min_samples: int

    def __call__(self, backend: Backend, X: Any) -> Array:
        return self.label(backend, self.reduction.apply(backend, X))

    def label(self, backend: Backend, points: Array) -> Array:
        xp, n_members = backend.xp, len(self.radii)
        sample, clusters, radii = map(backend.asarray, (self.sample, self.clusters, self.radii))
        distances, nearest = nearest_neighbours(backend, sample, self.min_samples, points)
        labels = xp.empty((n_members, len(points)), np.int32)
        for rows in row_blocks(len(points), n_members * self.min_samples):
            in_reach = distances[rows] <= radii[:, None, None]
            offers = xp.where(in_reach, clusters[:, nearest[rows]], -1)
            first = (offers >= 0).argmax(axis=2)
            labels[:, rows] = xp.take_along_axis(offers, first[:, :, None], axis=2)[:, :, 0]
        return labels


def dbscan_members(workspace: Workspace, counts: np.ndarray, rng: np.random.Generator) -> Members:
    """Run DBSCAN on a sample, at radii that make between half and all of it core points.

    DBSCAN finds its own number of clusters, so only the length of `counts` matters.
    """
    backend, (points, reduction) = workspace.backend, workspace.reduced(rng)
    sample = points[workspace.sample(_SAMPLE, rng)]
    min_samples = min(len(sample), max(4, round(math.log(len(sample)))))
    reaches = to_host(nearest_neighbours(backend, sample, min_samples)[0][:, -1]).copy()
    core_shares = 0.5 + 0.5 * (np.arange(len(counts)) + 0.5) / len(counts)
    radii = np.quantile(reaches, core_shares, method="higher") * _SLACK
    sample = to_host(sample)
    clusters = core_clusters(sample, reaches, radii)
    labeller = DensityLabeller(reduction, sample, clusters, radii, min_samples)
    return labeller.label(backend, points), labeller


def core_clusters(points: np.ndarray, reaches: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Label the core points at each radius, and the others -1: int32 (radii, n).

    A point is core from its entry of `reaches` on. All distances are squared. Takes O(n²d) time,
    and O(n) memory for each radius.
    """
    n, points, ascending = len(points), np.ascontiguousarray(points), np.unique(radii)
    tiles, cost = tiled(points), n * points.size
    forests = each(lambda at: _joined_cores(points, tiles, reaches, ascending, at), _SHARES, cost)

    def pieces(level: int) -> np.ndarray:
        parents = np.concatenate([forest[level] for forest in forests])
        return Merges.at_level(np.tile(np.arange(n), _SHARES), parents, 0).pieces(n)

    found = np.array(each(pieces, len(ascending), 20 * _SHARES * n * len(ascending)))
    found = found[np.searchsorted(ascending, radii)]
    return np.where(reaches <= radii[:, None], found, -1).astype(np.int32)


@kernel
def _joined_cores(
    points: np.ndarray, tiles: np.ndarray, reaches: np.ndarray, radii: np.ndarray, share: int
) -> np.ndarray:
    """Return a forest for each of the ascending radii, from one share of the pairs of points."""
    n = len(points)
    parents, gaps = np.empty((len(radii), n), np.int32), np.empty(n + TILE, np.float32)
    for level in range(len(radii)):
        for row in range(n):
            parents[level, row] = row
    for row in range(share, n, _SHARES):
        least_gaps(tiles[: -(-row // TILE)], points[row : row + 1], gaps)
        for other in range(row):
            if gaps[other] > radii[-1]:
                continue
            touching = max(gaps[other], reaches[other], reaches[row])
            for level in range(len(radii)):
                # What one radius has joined, the larger ones have too.
                if touching <= radii[level] and not _join(parents, level, row, other):
                    break
    return parents


@helper
def _join(parents: np.ndarray, level: int, a: int, b: int) -> bool:
    """Join two trees by splicing their paths (Rem's method), and tell whether they were two."""
    while parents[level, a] != parents[level, b]:
        if parents[level, a] < parents[level, b]:
            a, b = b, a
        above, parents[level, a] = parents[level, a], parents[level, b]
        if above == a:
            return True
        a = above
    return False
