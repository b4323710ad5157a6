"""A graph of nearest neighbours, and the small graph of cells that stands for it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import scipy.sparse

from coassoc.backends import to_host
from coassoc.backends.base import Array, Backend
from coassoc.backends.compiler import kernel
from coassoc.backends.points import sparse_rows
from coassoc.graphs.communities import communities, contract
from coassoc.numerics.kmeans import KMeansSettings, kmeans
from coassoc.numerics.neighbours import NeighbourIndex

N_NEIGHBOURS = 10
NEGLIGIBLE_CUT = 0.002
"""Cuts that sever less than this share of the edges are about equally good."""
_SHARPNESS = 4.0
ROUGH = KMeansSettings(max_iter=30, tol=2e-3)
"""For k-means runs whose exact optimum does not matter."""


class NeighbourGraph(NamedTuple):
    points: Array
    edges: scipy.sparse.csr_array  # symmetric, on the host like what follows
    spacing: float  # the median distance to the farthest neighbour
    squares: np.ndarray  # of the distances to the neighbours, and to any spare ones
    targets: np.ndarray

    @staticmethod
    def build(
        backend: Backend, points: Array, rng: np.random.Generator, row_fraction: float = 1.0
    ) -> NeighbourGraph:
        """Link the points, and keep spare neighbours for resamples of `row_fraction` of them."""
        n, count = len(points), _neighbour_count(len(points))
        depth = math.ceil((count + 4 * (count * (1 - row_fraction)) ** 0.5) / row_fraction)
        found = NeighbourIndex.build(backend, points, rng).search(backend, None, depth + 1)
        first = min(1, n - 1)  # skips the point itself, unless it is alone
        squares, targets = (to_host(part)[:, first:] for part in found)
        links = _links(squares[:, :count], targets[:, :count])
        spacing = float(np.median(squares[:, :count][:, -1])) ** 0.5
        return NeighbourGraph(points, links + links.T, spacing, squares, targets)

    def links_among(self, kept: np.ndarray) -> scipy.sparse.csr_array:
        """Link each of the `kept` points one way to its nearest among them, without a search."""
        numbers = np.full(len(self.targets), -1, np.int32)
        numbers[kept] = np.arange(len(kept))
        count = _neighbour_count(len(kept))
        return _links(*_first_kept(self.squares, self.targets, kept, numbers, count))


def normalised_cut(severed: Array, total: Array, together: Array) -> np.ndarray:
    """Return the share of edge weight that a partition severs, over the share that chance would.

    `together` is the chance that two points share a cluster. A single cluster severs nothing and
    says nothing, so it scores 1, as chance does.
    """
    expected = np.asarray(total * (1 - together))
    return np.divide(severed, expected, out=np.ones(expected.shape), where=expected > 0)


def _neighbour_count(n_points: int) -> int:
    return min(N_NEIGHBOURS, max(2, n_points // 4))


def _links(squares: np.ndarray, targets: np.ndarray) -> scipy.sparse.csr_array:
    """Weigh each point's edges on its own scale, so that density and outliers do not matter."""
    n, count = squares.shape
    weights = np.exp(-_SHARPNESS * squares / np.maximum(squares[:, -1:], 1e-30))
    bounds = np.arange(n + 1, dtype=np.int32) * count  # int64 would widen the indices too
    parts = (weights.ravel().astype(np.float64), targets.ravel(), bounds)
    return scipy.sparse.csr_array(parts, (n, n))


@kernel
def _first_kept(
    squares: np.ndarray, targets: np.ndarray, kept: np.ndarray, numbers: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """A point whose spare neighbours run out, about one in a thousand, links to itself."""
    near, rows = np.empty((len(kept), count), np.float32), np.empty((len(kept), count), np.int32)
    for row in range(len(kept)):
        point, filled = kept[row], 0
        for at in range(targets.shape[1]):
            if filled < count:
                near[row, filled], rows[row, filled] = (
                    squares[point, at],
                    numbers[targets[point, at]],
                )
                filled += rows[row, filled] >= 0
        for at in range(filled, count):
            near[row, at], rows[row, at] = squares[point, -1], row
    return near, rows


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
