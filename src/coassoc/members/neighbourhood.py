"""The two neighbour graphs of a data set, which graph members and their judges share.

No one distance suits all data. The plain view keeps the features' own scales. The scaled view
divides each by its range, evens out the principal components halfway, and compares directions.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from coassoc.backends import export, is_on_device, row_blocks, to_host
from coassoc.backends.base import Array, Backend, Points, SparseRows
from coassoc.members.workspace import REDUCED_FEATURES, Workspace
from coassoc.numerics.neighbour_graph import Cells, NeighbourGraph
from coassoc.numerics.neighbours import NeighbourIndex
from coassoc.numerics.points import Frame, dense_rows, take_points
from coassoc.numerics.projection import Projection, principal_components
from coassoc.numerics.ranges import column_extremes
from coassoc.numerics.valleys import has_valley

MAX_VERTICES = 2**17
"""Beyond this many rows, the graphs hold a sample, and other rows follow their nearest vertex."""
PLAIN, SCALED = 0, 1
_FAR = 64
_DROWNS = 10  # times the deviation of all narrower features together
_WIDTHS_FROM = 1024  # rows
_LEADING = 5  # components
_DIRECTIONS_FROM = 8  # features; with fewer, lengths are too large a part of the information


class Views(NamedTuple):
    """Maps framed points to the two views. Holds host arrays only."""

    plain: Projection | None
    scaled: Projection
    by_direction: bool

    @staticmethod
    def fit(backend: Backend, points: Points, rng: np.random.Generator) -> Views:
        d, scales = points.shape[1], None
        plain = None if isinstance(points, SparseRows) else _without_noise(backend, points, rng)
        if plain is None and d > REDUCED_FEATURES:
            plain = principal_components(backend, points, REDUCED_FEATURES, rng)
        if isinstance(points, SparseRows):
            scaled = plain or principal_components(backend, points, d, rng)
        else:
            low, high = column_extremes(points)
            ranges = (high - low).astype(np.float64)
            scales = np.where(ranges > 0, 1 / np.maximum(ranges, 1e-30), 0)
            scaled = principal_components(backend, points, REDUCED_FEATURES, rng, scales)
        if d < _DIRECTIONS_FROM:
            return Views(plain, scaled, False)
        floor = max(1e-4 * scaled.deviations[0], 1e-30)
        return Views(plain, scaled.times(np.maximum(scaled.deviations, floor) ** -0.5), True)

    def apply(self, backend: Backend, points: Points) -> tuple[Array, Array]:
        xp, scaled = backend.xp, self.scaled.apply(backend, points)
        if self.by_direction:
            scaled /= xp.maximum(xp.linalg.norm(scaled, axis=1, keepdims=True), 1e-30)
        if self.plain is None:
            return dense_rows(backend, points, slice(None)), scaled
        return self.plain.apply(backend, points), scaled


@dataclass(frozen=True)
class VertexFinder:
    """Finds each row's nearest vertex, with both views counting alike. Pickles to the host."""

    frame: Frame
    views: Views
    factors: tuple[float, float]
    vertices: Array

    def __call__(self, backend: Backend, X: Any) -> Array:
        return self.find(backend, self.frame.apply(backend, X))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"vertices": to_host(self.vertices), "_indexes": {}}

    def find(self, backend: Backend, points: Points) -> Array:
        if backend.name not in self._indexes:
            vertices, rng = backend.asarray(self.vertices), np.random.default_rng(0)
            self._indexes[backend.name] = NeighbourIndex.build(backend, vertices, rng)
        found = []
        # Large blocks, so that the queries of a cell fill its tiles.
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


_BUILT: WeakKeyDictionary[Workspace, Neighbourhood] = WeakKeyDictionary()


def neighbourhood_of(workspace: Workspace, rng: np.random.Generator) -> Neighbourhood:
    """Build the graphs once for each workspace."""
    if workspace not in _BUILT:
        _BUILT[workspace] = Neighbourhood(workspace, rng)
    return _BUILT[workspace]


def take_rows(X: Any, rows: Array) -> Any:
    """Pick rows of checked data, wherever it lies."""
    return X[export(rows, is_on_device(X))]


def _without_noise(backend: Backend, points: Array, rng: np.random.Generator) -> Projection | None:
    """Leave out a feature that drowns all others, if they show a valley and it shows none.

    With it, the plain view is a line whose chance gaps pass for clusters.
    """
    some = to_host(points[:: -(-len(points) // _WIDTHS_FROM)])
    variances = some.var(axis=0, dtype=np.float64)
    order, scales = np.argsort(-variances), np.ones(len(variances))
    rests = np.cumsum(variances[order[::-1]])[::-1] ** 0.5
    for feature, rest in zip(order.tolist(), rests[1:], strict=False):
        width = np.ptp(np.quantile(some[:, feature], [0.16, 0.84])) / 2  # whatever the outliers
        if not 0 < _DROWNS * rest < width or has_valley(to_host(points[:, feature])):
            break
        scales[feature] = 0
    if scales.all():
        return None
    others = principal_components(backend, points, REDUCED_FEATURES, rng, scales)
    leading = others.apply(backend, points)[:, : min(_LEADING, int(scales.sum()))]
    return others if any(map(has_valley, to_host(leading).T)) else None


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
