"""Small, tightly knit groups of vertices. Clustering them is far cheaper, and as good."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy.sparse

from coassoc.backends import get_backend, to_host_together
from coassoc.backends.base import Backend, SparseRows
from coassoc.backends.compiler import kernel
from coassoc.backends.points import rows_on
from coassoc.backends.threads import one_blas_thread
from coassoc.graphs.communities import communities
from coassoc.graphs.neighbour_graph import NeighbourGraph
from coassoc.numerics.kmeans import KMeansSettings, kmeans

ROUGH = KMeansSettings(max_iter=30, tol=2e-3)
"""For k-means runs whose exact optimum does not matter."""


class Cells(NamedTuple):
    """A contracted neighbour graph, on the host. Only the edges may still lie on a GPU."""

    of_vertex: np.ndarray
    edges: SparseRows
    total: float  # the weight of all edges
    sizes: np.ndarray
    centres: np.ndarray

    @staticmethod
    def of(graph: NeighbourGraph) -> Cells:
        """Make each vertex a cell."""
        degrees, points = to_host_together(graph.backend, graph.degrees, graph.points)
        n = len(points)
        return Cells(np.arange(n), graph.edges, float(degrees.sum()), np.ones(n), points)

    def merged(self, groups: np.ndarray, edges: SparseRows) -> Cells:
        """Merge the cells of each group, given the edges between the groups."""
        return Cells(groups[self.of_vertex], edges, self.total, *self.pooled(groups))

    def communities(
        self, backend: Backend, resolution: float, rng: np.random.Generator, at_least: int = 1
    ) -> Cells:
        return self.merged(*communities(backend, self.edges, self.total, resolution, rng, at_least))

    def pooled(self, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the size and the centre of each group of cells."""
        sizes = np.bincount(groups, self.sizes)
        shares = (self.sizes / sizes[groups]).astype(np.float32)
        means = scipy.sparse.csc_array((shares, groups, np.arange(len(groups) + 1)))
        return sizes, means @ self.centres

    def coarsened(self, backend: Backend, limit: int, rng: np.random.Generator) -> Cells:
        """Merge communities at ever lower resolutions, until at most `limit` cells are left."""
        cells, resolution, cpu = self, limit / 2, get_backend("cpu")
        while len(cells.sizes) > limit and resolution > 1:
            cells, resolution = cells.communities(backend, resolution, rng), resolution / 2
        cells = cells._replace(edges=rows_on(cpu, cells.edges))
        if len(cells.sizes) <= limit:
            return cells
        # What is left are islands, which only their positions can join.
        near = kmeans(cpu, cells.centres, np.array([limit]), rng, cells.sizes, ROUGH).labels[0]
        names, groups = np.unique(near, return_inverse=True)
        return cells.merged(groups, cpu.contract(cells.edges, groups.astype(np.int32), len(names)))

    def with_long_range(self, share: float) -> np.ndarray:
        """Return dense edges, with `share` of each cell's weight added to all others by nearness.

        Without those, islands are all equally far apart, and every small one is a cluster.
        """
        centres = self.centres.astype(np.float64)
        with one_blas_thread():
            products = centres @ centres.T
        return _add_long_range(self.edges, products, share / 2)


@kernel
def _add_long_range(edges: SparseRows, products: np.ndarray, share: float) -> np.ndarray:
    """Overwrite the centres' products with the dense edges.

    Nearness is 1 / (d² + s²), where s is the distance to the second nearest cell.
    """
    n = len(products)
    volumes, lengths, seconds, factors = np.zeros(n), np.empty(n), np.empty(n), np.empty(n)
    for a in range(n):
        lengths[a] = products[a, a]
        for edge in range(edges.starts[a], edges.stops[a]):
            volumes[a] += edges.data[edge]
    pulls = np.empty(n)
    for a in range(n):
        squares = products[a]
        for b in range(n):
            squares[b] = max(lengths[a] + lengths[b] - 2 * squares[b], 0.0) + 1e-20
        nearest = second = 1e3  # beyond any two `Points`
        for b in range(n):
            if squares[b] < second and b != a:
                nearest, second = min(nearest, squares[b]), max(nearest, squares[b])
        for b in range(n):
            pulls[b] = volumes[b] / (squares[b] + second)
        seconds[a], factors[a] = second, share * volumes[a] / pulls.sum()
    for a in range(n):  # each row on its own, since reading a column misses the cache
        row = products[a]
        for b in range(n):
            ours = factors[a] * volumes[b] / (row[b] + seconds[a])
            row[b] = ours + factors[b] * volumes[a] / (row[b] + seconds[b])
        for edge in range(edges.starts[a], edges.stops[a]):
            row[edges.indices[edge]] += edges.data[edge]
    return products
