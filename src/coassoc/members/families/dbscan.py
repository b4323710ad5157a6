"""DBSCAN members (Ester et al. 1996), over a range of radii. Noise abstains."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from coassoc.backends import row_blocks, to_host
from coassoc.backends.base import Array, Backend
from coassoc.backends.compiler import kernel, squared_distances
from coassoc.data.workspace import Reduction, Workspace
from coassoc.members.family import Members
from coassoc.numerics.linkage.tree import Merges
from coassoc.numerics.neighbours import nearest_neighbours
from coassoc.storage.parts import stored

_SAMPLE = 5000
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

    A point is core from its entry of `reaches` on. All distances are squared. Takes O(n²d) time
    and O(n) memory for the tree, and O(n) for each radius (Campello et al. 2013).
    """
    parents, lengths = _reachability_tree(points, reaches)
    tree = Merges(np.arange(len(points)), parents, lengths)
    pieces = [tree.take(lengths <= radius).pieces(len(points)) for radius in radii]
    return np.where(reaches <= radii[:, None], pieces, -1).astype(np.int32)


@kernel
def _reachability_tree(points: np.ndarray, reaches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Prim's tree on max(distance, both reaches): the radius at which two cores touch."""
    n, columns = len(points), points.T.copy()
    parents, lengths = np.zeros(n, np.int64), np.full(n, np.inf, np.float32)
    waiting, gaps, latest = np.ones(n, np.bool_), np.empty(n, np.float32), 0
    for _ in range(n - 1):
        waiting[latest] = False
        squared_distances(columns, points[latest], gaps)
        best, shortest = -1, np.float32(np.inf)
        for other in range(n):
            if waiting[other]:
                length = max(gaps[other], reaches[other], reaches[latest])
                if length < lengths[other]:
                    parents[other], lengths[other] = latest, length
                if lengths[other] < shortest:
                    best, shortest = other, lengths[other]
        latest = best
    return parents, lengths
