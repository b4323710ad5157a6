"""U-SPEC members, from which U-SENC is made (Huang et al. 2020)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from coassoc.backends import to_host
from coassoc.backends.base import Array, Backend, SparseRows
from coassoc.data.workspace import Reduction, Workspace
from coassoc.members.family import Members
from coassoc.numerics.kmeans import KMeansSettings, kmeans, nearest_centres
from coassoc.numerics.neighbours import nearest_neighbours
from coassoc.numerics.transfer_cut import embed, transfer_cut
from coassoc.progress import progress_bar
from coassoc.storage.parts import stored

_REPRESENTATIVES = 1000
_NEIGHBOURS = 5


@stored("uspec-member")
class _Member(NamedTuple):
    representatives: np.ndarray
    width: float
    projection: np.ndarray
    centres: np.ndarray


@stored("uspec")
@dataclass(frozen=True)
class UspecLabeller:
    reduction: Reduction
    members: list[_Member]

    def __call__(self, backend: Backend, X: Any) -> Array:
        points, labels = self.reduction.apply(backend, X), []
        for representatives, width, projection, centres in self.members:
            found = nearest_neighbours(
                backend, backend.asarray(representatives), _NEIGHBOURS, points
            )
            edges = _edges(backend, *found, width, len(representatives))
            embedding = embed(backend, edges, backend.asarray(projection))
            labels.append(
                nearest_centres(
                    backend, embedding, backend.asarray(centres), np.array([len(centres)])
                )
            )
        return backend.xp.concatenate(labels)


def uspec_members(workspace: Workspace, counts: np.ndarray, rng: np.random.Generator) -> Members:
    """Each member cuts a bipartite graph of the points and its own 1,000 representatives.

    Unlike the paper, it finds the nearest representatives exactly, and among the leading
    principal components if there are many features.
    """
    backend, (points, reduction) = workspace.backend, workspace.reduced(rng)
    labels, members = [], []
    with progress_bar("U-SPEC", len(counts), "member") as bar:
        for count in counts.tolist():
            size = min(max(_REPRESENTATIVES, count), len(points))
            sample = points[workspace.sample(10 * size, rng)]
            starts = sample[backend.asarray(rng.choice(len(sample), size, replace=False))]
            representatives = kmeans(
                backend, sample, np.array([size]), rng, None, KMeansSettings(10), starts
            ).centres
            squares, nearest = nearest_neighbours(backend, representatives, _NEIGHBOURS, points)
            width = max(float(backend.xp.sqrt(squares).mean(dtype=np.float64)), 1e-15)
            cut = transfer_cut(
                backend, _edges(backend, squares, nearest, width, size), None, count, rng
            )
            run = kmeans(backend, cut.embedding, np.array([count]), rng, None, KMeansSettings(5))
            labels.append(run.labels)
            members.append(
                _Member(
                    to_host(representatives), width, to_host(cut.projection), to_host(run.centres)
                )
            )
            bar.update()
    return backend.xp.concatenate(labels), UspecLabeller(reduction, members)


def _edges(backend: Backend, squares: Array, nearest: Array, width: float, size: int) -> SparseRows:
    xp, (n, count) = backend.xp, squares.shape
    # The floor keeps an outlier attached to its nearest representatives.
    weights = xp.exp(-xp.minimum(squares / np.float32(2 * width**2), 30))
    bounds = xp.arange(n + 1) * count
    return SparseRows(weights.ravel(), nearest.ravel(), bounds[:-1], bounds[1:], size)
