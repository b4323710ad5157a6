"""Small, tightly knit groups of vertices. Clustering them is far cheaper, and as good."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy.sparse

from coassoc.backends import to_host
from coassoc.backends.base import Backend
from coassoc.backends.compiler import kernel
from coassoc.backends.threads import one_blas_thread
from coassoc.graphs.communities import communities, contract
from coassoc.graphs.neighbour_graph import NeighbourGraph
from coassoc.numerics.kmeans import KMeansSettings, kmeans

ROUGH = KMeansSettings(max_iter=30, tol=2e-3)
"""For k-means runs whose exact optimum does not matter."""


class Cells(NamedTuple):
    """A contracted neighbour graph, on the host."""

    of_vertex: np.ndarray
    edges: scipy.sparse.csr_array
    sizes: np.ndarray
    centres: np.ndarray

    @staticmethod
    def of(graph: NeighbourGraph) -> Cells:
        """Make each vertex a cell."""
        n = len(graph.points)
        return Cells(np.arange(n), graph.edges, np.ones(n), to_host(graph.points))

    def merged(self, groups: np.ndarray, edges: scipy.sparse.csr_array | None = None) -> Cells:
        """Merge the cells of each group. `edges` are those between the groups, if known."""
        edges = contract(self.edges, groups) if edges is None else edges
        return Cells(groups[self.of_vertex], edges, *self.pooled(groups))

    def pooled(self, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the size and the centre of each group of cells."""
        sizes = np.bincount(groups, self.sizes)
        shares = (self.sizes / sizes[groups]).astype(np.float32)
        means = scipy.sparse.csc_array((shares, groups, np.arange(len(groups) + 1)))
        return sizes, means @ self.centres

    def coarsened(self, backend: Backend, limit: int, rng: np.random.Generator) -> Cells:
        """Merge communities at ever lower resolutions, until at most `limit` cells are left."""
        cells, resolution = self, limit / 2
        while len(cells.sizes) > limit and resolution > 1:
            cells, resolution = (
                cells.merged(*communities(cells.edges, resolution, rng)),
                resolution / 2,
            )
        if len(cells.sizes) <= limit:
            return cells
        # What is left are islands, which only their positions can join.
        centres, sizes = backend.asarray(cells.centres), backend.asarray(cells.sizes)
        near = kmeans(backend, centres, np.array([limit]), rng, sizes, ROUGH).labels[0]
        return cells.merged(np.unique(to_host(near), return_inverse=True)[1])

    def with_long_range(self, share: float) -> np.ndarray:
        """Return dense edges, with `share` of each cell's weight added to all others by nearness.

        Without those, islands are all equally far apart, and every small one is a cluster.
        """
        centres = self.centres.astype(np.float64)
        with one_blas_thread():
            products = centres @ centres.T
        return _add_long_range(self.edges.toarray(), products, share / 2)


@kernel
def _add_long_range(edges: np.ndarray, products: np.ndarray, share: float) -> np.ndarray:
    """Nearness is 1 / (d² + s²), where s is the distance to the second nearest cell."""
    n = len(edges)
    volumes, lengths, squares = np.zeros(n), np.empty(n), np.empty(n)
    for a in range(n):
        lengths[a] = products[a, a]
        for b in range(n):
            volumes[a] += edges[a, b]
    for a in range(n):
        nearest = second = 1e3  # beyond any two `Points`
        for b in range(n):
            squares[b] = max(lengths[a] + lengths[b] - 2 * products[a, b], 0.0) + 1e-20
            if squares[b] < second and b != a:
                nearest, second = min(nearest, squares[b]), max(nearest, squares[b])
        total = 0.0
        for b in range(n):
            products[a, b] = volumes[b] / (squares[b] + second)
            total += products[a, b]
        for b in range(n):
            products[a, b] *= share * volumes[a] / total
    for a in range(n):
        for b in range(n):
            edges[a, b] += products[a, b] + products[b, a]
    return edges
