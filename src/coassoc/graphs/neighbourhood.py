"""The two neighbour graphs of a data set, which members, weights and refinement share."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from coassoc.backends import export, is_on_device, row_blocks
from coassoc.backends.base import Array, Backend, Points
from coassoc.backends.points import take_points
from coassoc.data.frame import Frame
from coassoc.data.workspace import Workspace
from coassoc.graphs.neighbour_graph import Cells, NeighbourGraph
from coassoc.graphs.views import Views
from coassoc.numerics.neighbours import NeighbourIndex
from coassoc.storage.parts import stored
from coassoc.storage.state import Stored

MAX_VERTICES = 2**17
"""Beyond this many rows, the graphs hold a sample, and other rows follow their nearest vertex."""
PLAIN, SCALED = 0, 1
_FAR = 64


@stored("vertex-finder")
@dataclass(frozen=True)
class VertexFinder(Stored):
    """Finds each row's nearest vertex, with both views counting alike."""

    frame: Frame
    views: Views
    factors: tuple[float, float]
    vertices: Array

    def __call__(self, backend: Backend, X: Any) -> Array:
        return self.find(backend, self.frame.apply(backend, X))

    def find(self, backend: Backend, points: Points) -> Array:
        if backend.name not in self._indexes:
            vertices, rng = backend.asarray(self.vertices), np.random.default_rng(0)
            self._indexes[backend.name] = NeighbourIndex.build(backend, vertices, rng)
        found = []
        # Large blocks, so that the queries of a bucket fill its tiles.
        for rows in row_blocks(points.shape[0], max(4, self.vertices.shape[1] // 8)):
            block = take_points(points, rows)
            queries = _side_by_side(backend, self.views.apply(backend, block), self.factors)
            # From much farther, float32 distances to all vertices tie; only direction matters.
            if max(float(queries.max()), -float(queries.min())) > _FAR:
                queries /= backend.xp.maximum(abs(queries).max(axis=1, keepdims=True) / _FAR, 1)
            found.append(self._indexes[backend.name].search(backend, queries, 1)[1][:, 0])
        return backend.xp.concatenate(found)

    @cached_property
    def _indexes(self) -> dict[str, NeighbourIndex]:
        return {}


class Neighbourhood:
    """The graphs of a workspace. Their vertices are its distinct rows, or a sample of them."""

    def __init__(
        self, workspace: Workspace, rng: np.random.Generator, row_fraction: float = 1.0
    ) -> None:
        """The graphs keep spare neighbours for resamples of `row_fraction` of the rows."""
        backend, points = workspace.backend, workspace.points
        self.backend, rows = backend, workspace.sample(MAX_VERTICES, rng)
        sample = points
        if len(rows) < workspace.n_rows:
            sample = workspace.frame.apply(backend, take_rows(workspace.X, rows))
        views = Views.fit(backend, sample, rng)
        coordinates = views.apply(backend, sample)
        firsts, self.vertex_of_row = _distinct(backend, coordinates)
        self.row_of_vertex = rows[firsts]
        reaches = [float(abs(view).max()) or 1.0 for view in coordinates]
        distinct = [view[firsts] for view in coordinates]
        self.graphs = [
            NeighbourGraph.build(backend, view / np.float32(reach), rng, row_fraction)
            for view, reach in zip(distinct, reaches, strict=True)
        ]
        self._cells: dict[tuple[int, int], Cells] = {}

        plain, scaled = (max(graph.spacing, 1e-6) for graph in self.graphs)
        shares = (min(1, scaled / plain), min(1, plain / scaled))
        factors = (shares[0] / reaches[0], shares[1] / reaches[1])
        vertices = _side_by_side(backend, distinct, factors)
        self.finder = VertexFinder(workspace.frame, views, factors, vertices)
        if len(rows) < workspace.n_rows:
            self.vertex_of_row = self.finder.find(backend, points)

    def cells(self, view: int, n_clusters: int, rng: np.random.Generator) -> Cells:
        """Return cells fine enough for `n_clusters`. Their eigenvectors cost their number cubed."""
        limit = max(800, min(4 * n_clusters, 2048), 2 * n_clusters)
        if (view, limit) not in self._cells:
            self._cells[view, limit] = Cells.build(self.backend, self.graphs[view], limit, rng)
        return self._cells[view, limit]


def take_rows(X: Any, rows: Array) -> Any:
    """Pick rows of checked data, wherever it lies."""
    return X[export(rows, is_on_device(X))]


def _side_by_side(backend: Backend, views: Any, factors: tuple[float, float]) -> Array:
    both, split = backend.xp.concatenate(views, axis=1), views[0].shape[1]
    both *= backend.asarray(np.repeat(factors, [split, both.shape[1] - split]), np.float32)
    return both


def _distinct(backend: Backend, views: tuple[Array, Array]) -> tuple[Array, Array]:
    """Find equal rows by a hash of their bits, lest copies be a point's only neighbours."""
    xp, rng = backend.xp, np.random.default_rng(0)
    prints = xp.zeros(len(views[0]), np.uint64)
    for view in views:
        keys = backend.asarray(rng.integers(2**64, size=view.shape[1], dtype=np.uint64))
        prints += ((view + np.float32(0)).view(np.uint32) * keys).sum(axis=1)  # adding 0 clears -0
    return xp.unique(prints, return_index=True, return_inverse=True)[1:]
