"""A graph of nearest neighbours, and the small graph of cells that stands for it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy.sparse

from coassoc.backends import to_host
from coassoc.backends.base import Array, Backend
from coassoc.numerics.communities import communities, contract
from coassoc.numerics.kmeans import KMeansSettings, kmeans
from coassoc.numerics.neighbours import NeighbourIndex
from coassoc.numerics.points import sparse_rows

N_NEIGHBOURS = 10
NEGLIGIBLE_LEAK = 0.002
"""Cuts that sever less than this share of the edges are about equally good."""
_SHARPNESS = 4.0
ROUGH = KMeansSettings(max_iter=30, tol=2e-3)
"""For k-means runs whose exact optimum does not matter."""


class NeighbourGraph(NamedTuple):
    points: Array
    edges: scipy.sparse.csr_array  # symmetric, on the host
    spacing: float  # the median distance to the farthest neighbour

    @staticmethod
    def build(backend: Backend, points: Array, rng: np.random.Generator) -> NeighbourGraph:
        """Weigh each point's edges on its own scale, so that density and outliers do not matter."""
        xp, n = backend.xp, len(points)
        count = min(N_NEIGHBOURS, max(2, n // 4))
        index = NeighbourIndex.build(backend, points, rng)
        squares, targets = index.search(backend, None, count + 1)
        first = min(1, n - 1)  # skips the point itself, unless it is alone
        squares, targets = squares[:, first:], targets[:, first:]
        weights = xp.exp(-_SHARPNESS * squares / xp.maximum(squares[:, -1:], 1e-30))
        parts = (
            to_host(weights).ravel(),
            to_host(targets).ravel(),
            np.arange(n + 1) * weights.shape[1],
        )
        edges = scipy.sparse.csr_array(parts, (n, n))
        spacing = float(np.median(to_host(squares[:, -1]))) ** 0.5
        return NeighbourGraph(points, (edges + edges.T).astype(np.float64), spacing)


class Cells(NamedTuple):
    """Small, tightly knit groups of points. Clustering them is far cheaper, and as good."""

    of_point: Array
    edges: np.ndarray  # dense, on the host
    sizes: Array
    centres: Array

    @staticmethod
    def build(
        backend: Backend, graph: NeighbourGraph, limit: int, rng: np.random.Generator
    ) -> Cells:
        """Merge communities at ever lower resolutions, until at most `limit` are left."""
        cells, edges, resolution = np.arange(len(graph.points)), graph.edges, limit / 2
        while edges.shape[0] > limit and resolution > 1:
            groups, edges = communities(edges, resolution, rng)
            cells, resolution = groups[cells], resolution / 2
        sizes, centres = _centres(backend, graph.points, cells)
        if len(centres) > limit:
            # What is left are islands, which only their positions can join.
            near = kmeans(backend, centres, np.array([limit]), rng, sizes, ROUGH).labels[0]
            groups = np.unique(to_host(near), return_inverse=True)[1]
            cells, edges = groups[cells], contract(edges, groups)
            sizes, centres = _centres(backend, graph.points, cells)
        return Cells(backend.asarray(cells), edges.toarray(), sizes, centres)


def _centres(backend: Backend, points: Array, cells: np.ndarray) -> tuple[Array, Array]:
    sizes = np.bincount(cells)
    means = scipy.sparse.csr_array((1 / sizes[cells], (cells, np.arange(len(cells)))))
    centres = backend.sparse_product(sparse_rows(backend, means), points)
    return backend.asarray(sizes), centres.astype(np.float32)
