"""Members that cut a neighbour graph, and k-means members in the same two views.

They label the graphs' vertices only. `assemble` gives each row the labels of its vertex.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from coassoc.backends import to_host
from coassoc.backends.base import Array, Backend
from coassoc.members.neighbourhood import SCALED, Neighbourhood, VertexFinder, neighbourhood_of
from coassoc.members.workspace import Members, Workspace
from coassoc.numerics.communities import communities, merge_groups
from coassoc.numerics.eigen import leading_eigenpairs
from coassoc.numerics.kmeans import kmeans
from coassoc.numerics.neighbour_graph import ROUGH, Cells

# The share of each cell's edges that goes to cells nearby in space, neighbours or not. Without
# them, every small island is a cluster; with many, close but separate shapes run together.
_LONG_RANGE = (1e-5, 0.03)
_LONG_RANGE_RUNS = 8


@dataclass(frozen=True)
class VertexLabeller:
    """Gives each row the labels of its nearest vertex."""

    finder: VertexFinder
    labels: np.ndarray

    def __call__(self, backend: Backend, X: Any) -> Array:
        return self.at(backend, self.finder(backend, X))

    def at(self, backend: Backend, vertices: Array) -> Array:
        return backend.xp.take(backend.asarray(self.labels), vertices, axis=1)


def spectral_members(
    view: int, workspace: Workspace, counts: np.ndarray, rng: np.random.Generator
) -> Members:
    """k-means on the directions of the cells after diffusion over the graph."""
    backend, xp = workspace.backend, workspace.backend.xp
    neighbourhood, cells, edges = _cell_graph(view, workspace, counts, rng)
    roots = edges.sum(axis=1) ** -0.5
    matrix = backend.asarray(edges * roots * roots[:, None])
    values, vectors = leading_eigenpairs(
        backend,
        len(edges),
        3 * int(counts.max()) // 2,
        rng,
        lambda block: matrix @ block,
        lambda: matrix,
    )
    gaps = np.maximum(1 - values, 0)
    points = vectors * backend.asarray(np.exp(-2 * gaps / (gaps[-1] + 1e-9)))
    points /= xp.maximum(xp.linalg.norm(points, axis=1, keepdims=True), 1e-30)
    points = backend.asarray(points, np.float32)
    labels = kmeans(backend, points, np.minimum(counts, len(edges)), rng, cells.sizes, ROUGH).labels
    return _members(neighbourhood, xp.take(labels, cells.of_point, axis=1))


def community_members(
    view: int, workspace: Workspace, counts: np.ndarray, rng: np.random.Generator
) -> Members:
    """More communities than asked for, merged by the density of the edges between them."""
    neighbourhood, cells, edges = _cell_graph(view, workspace, counts, rng)
    graph, labels = scipy.sparse.csr_array(cells.edges), []
    for count in np.minimum(counts, len(edges)):
        groups = communities(graph, count / 10 * rng.uniform(1, 2), rng, at_least=count)[0]
        labels.append(merge_groups(edges, groups, [count])[0])
    backend = workspace.backend
    return _members(
        neighbourhood, backend.xp.take(backend.asarray(labels, np.int32), cells.of_point, axis=1)
    )


def scaled_kmeans_members(
    workspace: Workspace, counts: np.ndarray, rng: np.random.Generator
) -> Members:
    """k-means in the scaled view."""
    neighbourhood = neighbourhood_of(workspace, rng)
    points = neighbourhood.graphs[SCALED].points
    runs = kmeans(workspace.backend, points, np.minimum(counts, len(points)), rng, None, ROUGH)
    return _members(neighbourhood, runs.labels)


def _cell_graph(
    view: int, workspace: Workspace, counts: np.ndarray, rng: np.random.Generator
) -> tuple[Neighbourhood, Cells, np.ndarray]:
    """Return the cells, and their edges with weak ones added between cells that k-means joins."""
    neighbourhood = neighbourhood_of(workspace, rng)
    cells = neighbourhood.cells(view, int(counts.max()), rng)
    sizes = to_host(cells.sizes)
    coarse = rng.integers(counts.min(), 3 * counts.max() // 2 + 1, _LONG_RANGE_RUNS).clip(
        max=len(sizes)
    )
    nearby = np.full(cells.edges.shape, 1e-6 / sizes.sum())  # leaves no two cells wholly apart
    for labels in to_host(
        kmeans(workspace.backend, cells.centres, coarse, rng, cells.sizes, ROUGH).labels
    ):
        nearby += (labels[:, None] == labels) / np.bincount(labels, sizes)[labels]
    nearby *= np.outer(sizes, sizes)
    return (
        neighbourhood,
        cells,
        cells.edges + nearby * (_LONG_RANGE[view] * cells.edges.sum() / nearby.sum()),
    )


def _members(neighbourhood: Neighbourhood, of_vertices: Array) -> Members:
    return of_vertices, VertexLabeller(neighbourhood.finder, to_host(of_vertices))
