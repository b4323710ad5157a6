"""The two neighbour graphs of a data set, which members, weights and refinement share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from coassoc.backends import get_backend, row_blocks, to_host, to_host_together
from coassoc.backends.base import Array, Backend
from coassoc.backends.cpu.sparse import to_scipy
from coassoc.backends.points import dense_rows, rows_on
from coassoc.backends.threads import each
from coassoc.data.frame import Frame, normalise
from coassoc.data.workspace import Workspace
from coassoc.graphs.cells import Cells
from coassoc.graphs.communities import LARGE
from coassoc.graphs.finder import Finder, VertexFinder, side_by_side, width_of
from coassoc.graphs.neighbour_graph import Linking, NeighbourGraph, conductances, nearest_others
from coassoc.graphs.vertices import Vertices, choose_vertices, take_rows
from coassoc.graphs.views import Views
from coassoc.numerics.eigen import leading_eigenpairs
from coassoc.numerics.transfer_cut import by_degrees

PLAIN, SCALED = 0, 1
VIEW_WEIGHTS = (0.27, 0.73)
"""What the views count for in scores and distances. No single feature can dominate the scaled."""
LONG_RANGE = (1e-5, 2e-3)
"""Each view's share of long-range edges. With much, close but separate shapes run together."""
FEWEST_CELLS = 600
LINKINGS = (Linking(15, 0.0), Linking(12, 0.5))
_CELLS_A_CLUSTER = 4.5
_FINER = 8  # times as many cells as the next coarser contraction has
_IGNORED = 0.1  # a view of less weight fades from the search for a row's anchor
_CLEAN_CUT = 0.01  # views whose conductance is this low count about alike
_VIEWS_FROM = 16_384  # vertices


class Neighbourhood:
    """The graphs of a workspace, and their contractions.

    Attributes
    ----------
    graphs : list of NeighbourGraph
        One for each view, over the same vertices.
    row_of_vertex, vertex_of_row : arrays
        A row's vertex is its own anchor, or else the nearest one.
    squares_of_row : array
        Each row's squared distance from that anchor.
    """

    is_given = False
    """Whether the edges are a user's own graph."""
    seeks_modularity = False
    """Whether modularity counts in the partitions' scores."""
    finder: VertexFinder | None

    def __init__(
        self, workspace: Workspace, rng: np.random.Generator, weights: np.ndarray | None = None
    ) -> None:
        backend, X = workspace.backend, workspace.X
        if isinstance(X, np.ndarray) and X.nbytes < backend.batch_bytes() and backend.xp is not np:
            X = backend.asarray(X)  # one transfer, and the card hashes and picks the rows
        vertices = choose_vertices(X, weights)
        self.backend, self.n_vertices = backend, len(vertices.rows)
        self.row_of_vertex, self.n_anchors = backend.asarray(vertices.rows), vertices.n_anchors

        # The graphs describe the data, so they take nothing from the seed. Their contractions do.
        fixed, self._seed = np.random.default_rng(0), int(rng.integers(2**63))
        points, frame = normalise(backend, take_rows(X, vertices.rows[:_VIEWS_FROM]))
        views = Views.fit(backend, points, fixed)
        del points
        anchors, spread = _coordinates(backend, X, vertices, frame, views, fixed)
        extents = to_host_together(backend, *(abs(view).max()[None] for view in spread))
        reaches = [float(extent[0]) or 1.0 for extent in extents]
        within_one = [view / np.float32(reach) for view, reach in zip(spread, reaches, strict=True)]
        nearest = [
            (points, *nearest_others(backend, points, linking.n_neighbours, fixed))
            for points, linking in zip(within_one, LINKINGS, strict=True)
        ]
        self.graphs = _by_view(
            backend,
            lambda view: NeighbourGraph.of(backend, *nearest[view], LINKINGS[view].by_distance),
            1500 * self.n_vertices,
        )
        self._cells: dict[int, list[Cells]] = {}
        self._spectra: dict[tuple[int, int], tuple[np.ndarray, Array]] = {}

        # Side by side, the views count by their weights, whatever their units and outliers.
        widths = np.array([width_of(graph.points) for graph in self.graphs])
        shares = widths.min() / widths * np.sqrt(VIEW_WEIGHTS)
        plain, scaled = (shares / reaches).tolist()
        both = side_by_side(backend, anchors, (plain, scaled))
        self.finder = VertexFinder(frame, views, (plain, scaled), both)
        self._owners = vertices.owners
        self._shares, self._holds_all = shares, vertices.anchor_of_row.min() >= 0
        self.vertex_of_row = backend.asarray(vertices.anchor_of_row)
        self.squares_of_row = backend.xp.zeros(workspace.n_rows, np.float32)
        if not self._holds_all:
            nearest, squares = self.finder.locate(backend, X)
            self.squares_of_row = squares * (self.vertex_of_row < 0)
            self.vertex_of_row = backend.xp.where(
                self.vertex_of_row < 0, nearest, self.vertex_of_row
            )

    def by_majority(self, labels: Array) -> Array:
        """Give an anchor with many vertices their commonest label, in each row of a table."""
        if not len(self._owners):
            return labels
        table, (anchors, owners) = (
            to_host(labels).copy(),
            np.unique(self._owners, return_inverse=True),
        )
        for row in table:
            span = int(row.max()) + 1
            keys = np.append(
                owners * span + row[self.n_anchors :], np.arange(len(anchors)) * span + row[anchors]
            )
            keys, counts = np.unique(keys, return_counts=True)
            ranked = keys[np.argsort(counts, kind="stable")]
            row[anchors[ranked // span]] = ranked % span  # the last, and commonest, counts
        return self.backend.asarray(table)

    def view_weights(self, labels: np.ndarray) -> np.ndarray:
        """Weigh the views for given labels of the vertices: the one they cut less counts more."""
        table, span = self.backend.asarray(labels[:, None], np.int32), max(int(labels.max()), 0) + 1
        weights = (conductances(self.graphs, table, span)[:, 0] + _CLEAN_CUT) ** -2
        return weights / weights.sum()

    def edges_between(self, groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return the dense edges between groups of vertices, the views weighed for `labels`."""
        backend, count = self.backend, int(groups.max()) + 1
        numbers = backend.asarray(groups, np.int32)
        parts = [backend.contract(graph.edges, numbers, count) for graph in self.graphs]
        dense = backend.xp.stack([dense_rows(backend, part, slice(None)) for part in parts])
        return np.einsum("v,vab->ab", self.view_weights(labels), to_host(dense))

    def edges_from(self, vertices: np.ndarray, labels: np.ndarray) -> scipy.sparse.csr_array:
        """Return the edges of some vertices on the host, the views weighed for `labels`."""
        plain, scaled = self.view_weights(labels)
        return (
            plain * self._host_edges[PLAIN][vertices] + scaled * self._host_edges[SCALED][vertices]
        )

    @cached_property
    def _host_edges(self) -> list[scipy.sparse.csr_array]:
        return [to_scipy(rows_on(get_backend("cpu"), graph.edges)) for graph in self.graphs]

    @cached_property
    def vertex_cells(self) -> list[Cells]:
        """Each view's graph before any contraction, which has the points on the host."""
        return [Cells.of(graph) for graph in self.graphs]

    def finder_for(self, labels: np.ndarray) -> tuple[Finder, np.ndarray]:
        """Return a finder that fades a view in which these labels are noise, and the cores.

        A core is an anchor's mean squared distance to its nearer neighbours, by that finder. Rows
        that are not anchors were placed by `finder`, so with any such rows it stays as it is.
        """
        assert self.finder is not None
        fading = (
            np.minimum(self.view_weights(labels) / _IGNORED, 1) if self._holds_all else np.ones(2)
        )
        cores = self._shares**2 * fading @ [graph.cores[: self.n_anchors] for graph in self.graphs]
        if fading.min() == 1:
            return self.finder, cores
        plain, scaled = np.sqrt(fading).tolist()
        return replace(self.finder, emphasis=(plain, scaled)), cores

    def cells(self, view: int, n_clusters: int) -> Cells:
        """Return the coarsest contraction of a graph that is fine enough for `n_clusters`."""
        limit = FEWEST_CELLS
        while limit < _CELLS_A_CLUSTER * n_clusters:
            limit *= _FINER
        return self._contracted(view, limit)

    def spectrum(self, view: int, n_clusters: int) -> tuple[Cells, np.ndarray, Array]:
        """Return cells, and enough leading eigenpairs of their graph for twice `n_clusters`.

        The eigenvectors cost the number of cells cubed, so these are fewer for each cluster.
        """
        limit = max(FEWEST_CELLS, min(4 * n_clusters, 2048), 2 * n_clusters)
        cells = self._contracted(view, limit)
        count = min(2 * n_clusters, len(cells.sizes))
        if len(self._spectra.get((view, limit), [()])[0]) < count:
            matrix = self.backend.asarray(
                by_degrees(np, cells.with_long_range(LONG_RANGE[view]))[0]
            )
            rng = self._rng(view, limit)
            values, vectors = leading_eigenpairs(
                self.backend, len(matrix), count, rng, lambda block: matrix @ block, lambda: matrix
            )
            self._spectra[view, limit] = values, vectors.astype(np.float32)
        return cells, *self._spectra[view, limit]

    def _contracted(self, view: int, limit: int) -> Cells:
        """Each contraction has its own random numbers, so the order of calls decides nothing."""
        if limit not in self._cells:
            finer = FEWEST_CELLS * _FINER
            starts = self.vertex_cells
            if limit < finer:
                starts = [self._contracted(at, finer) for at in (PLAIN, SCALED)]
            n_edges = max(len(cells.edges.data) for cells in starts)
            backend = self.backend if n_edges >= LARGE else get_backend("cpu")
            self._cells[limit] = _by_view(
                backend,
                lambda at: starts[at].coarsened(backend, limit, self._rng(at, limit)),
                10 * n_edges,
            )
        return self._cells[limit][view]

    def _rng(self, view: int, limit: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, view, limit])


def _by_view[Result](
    backend: Backend, function: Callable[[int], Result], cost: float
) -> list[Result]:
    """On the CPU, the views go side by side. Other threads would not know a GPU's stream."""
    return each(function, len(VIEW_WEIGHTS), cost * (backend.xp is np))


def _coordinates(
    backend: Backend,
    X: Any,
    vertices: Vertices,
    frame: Frame,
    views: Views,
    rng: np.random.Generator,
) -> tuple[list[Array], list[Array]]:
    """Return the anchors in both views, and then all vertices, spread over their grid's steps."""
    steps, exact, spread = (vertices.steps * frame.scale).astype(np.float32), [], []
    for block in row_blocks(len(vertices.rows), -(-X.size // X.shape[0])):
        points = frame.apply(backend, take_rows(X, vertices.rows[block]))
        exact.append(views.apply(backend, points))
        if steps.any():
            shifts = (rng.random(points.shape, np.float32) - np.float32(0.5)) * steps
            shifts *= vertices.is_spread[block, None]
            spread.append(views.apply(backend, points + backend.asarray(shifts)))

    def joined(blocks: list[tuple[Array, Array]]) -> list[Array]:
        return [backend.xp.concatenate(view) for view in zip(*blocks, strict=True)]

    views_of_all = joined(exact)
    anchors = [view[: vertices.n_anchors] for view in views_of_all]
    return anchors, joined(spread) if spread else views_of_all
