"""Finding the nearest vertex of any row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from coassoc.backends import get_backend, row_blocks, to_host
from coassoc.backends.base import Array, Backend
from coassoc.data.frame import Frame
from coassoc.graphs.views import Views
from coassoc.numerics.neighbours import NeighbourIndex
from coassoc.storage.parts import stored
from coassoc.storage.state import Stored

_FAR = 64
_WIDTH_FROM = 1024  # vertices


@stored("vertex-finder")
@dataclass(frozen=True)
class VertexFinder(Stored):
    """Finds each row's nearest vertex, with the two views side by side.

    `vertices` are the views times `factors`. They and the rows are then scaled by `emphasis`.
    """

    frame: Frame
    views: Views
    factors: tuple[float, float]
    vertices: Array
    emphasis: tuple[float, float] = (1.0, 1.0)

    def __call__(self, backend: Backend, X: Any) -> Array:
        return self.locate(backend, X)[0]

    def locate(self, backend: Backend, X: Any) -> tuple[Array, Array]:
        """Return each row's nearest vertex, and the squared distance to it."""
        if backend.name not in self._indexes:
            vertices, rng = backend.asarray(self.vertices), np.random.default_rng(0)
            vertices = self._emphasised(backend, vertices)
            self._indexes[backend.name] = NeighbourIndex.build(backend, vertices, rng)
        xp, found, factors = backend.xp, [], np.multiply(self.factors, self.emphasis).tolist()
        # Large blocks, so that the queries of a bucket fill its tiles.
        for rows in row_blocks(X.shape[0], max(16, X.size // X.shape[0] // 4)):
            views = self.views.apply(backend, self.frame.apply(backend, X[rows]))
            queries, shrink = side_by_side(backend, views, factors), 1.0
            # From much farther, float32 distances to all vertices tie; only direction matters.
            if max(float(queries.max()), -float(queries.min())) > _FAR:
                shrink = xp.maximum(abs(queries).max(axis=1, keepdims=True) / _FAR, 1)
                queries /= shrink
            squares, nearest = self._indexes[backend.name].search(backend, queries, 1)
            found.append((nearest[:, 0], (squares * shrink * shrink)[:, 0]))
        nearest, squares = map(xp.concatenate, zip(*found, strict=True))
        return nearest, squares

    def width(self) -> float:
        """Return the usual distance between two vertices."""
        return width_of(self._emphasised(get_backend("cpu"), to_host(self.vertices[:_WIDTH_FROM])))

    def _emphasised(self, backend: Backend, vertices: Array) -> Array:
        if self.emphasis == (1, 1):
            return vertices
        split = vertices.shape[1] - self.views.scaled.matrix.shape[1]
        return side_by_side(backend, (vertices[:, :split], vertices[:, split:]), self.emphasis)

    @cached_property
    def _indexes(self) -> dict[str, NeighbourIndex]:
        return {}


@stored("row-finder")
@dataclass(frozen=True)
class RowFinder:
    """Finds the vertices of rows that come as the number of a fitted row and a distance to it."""

    vertex_of_row: np.ndarray

    def __call__(self, backend: Backend, X: Any) -> Array:
        return self.locate(backend, X)[0]

    def locate(self, backend: Backend, X: Any) -> tuple[Array, Array]:
        rows, lengths = to_host(X).T
        vertices = self.vertex_of_row[rows.astype(np.int64)]
        return backend.asarray(vertices), backend.asarray(lengths**2, np.float32)


type Finder = VertexFinder | RowFinder


def width_of(points: Array) -> float:
    """Return the usual distance between two of these shuffled points."""
    squares = np.square(np.diff(to_host(points[:_WIDTH_FROM]), axis=0)).sum(axis=1)
    return float(np.median(squares[squares > 0])) ** 0.5 if squares.any() else 1.0


def side_by_side(backend: Backend, views: Sequence[Array], factors: Sequence[float]) -> Array:
    both, split = backend.xp.concatenate(views, axis=1), views[0].shape[1]
    both *= backend.asarray(np.repeat(factors, [split, both.shape[1] - split]), np.float32)
    return both
