"""The neighbourhood of a graph that the user brings."""

from __future__ import annotations

import numpy as np

from coassoc.backends.compiler import kernel
from coassoc.backends.threads import spread
from coassoc.data.coordinates import OUTLINE
from coassoc.data.links import Links
from coassoc.data.workspace import Workspace
from coassoc.graphs.finder import RowFinder
from coassoc.graphs.neighbour_graph import NeighbourGraph
from coassoc.graphs.neighbourhood import LINKINGS, PLAIN, Neighbourhood

_FLAT = 0.4  # neighbourhoods overlap more on a plane, and less in three dimensions


class GivenNeighbourhood(Neighbourhood):
    """Every row is a vertex, and the edges of both views are the user's.

    The second view also weighs an edge by the neighbours that its ends share. The workspace holds
    rough positions, for the few steps that need them.
    """

    is_given = True

    def __init__(self, workspace: Workspace, rng: np.random.Generator, links: Links) -> None:
        backend, order = workspace.backend, links.order
        self._rows = RowFinder(vertex_of_row := np.argsort(order).astype(np.int32))
        self.backend, self.n_vertices, self.n_anchors = backend, len(order), len(order)
        self.row_of_vertex, self.vertex_of_row = map(backend.asarray, (order, vertex_of_row))
        self.squares_of_row, self.finder = backend.xp.zeros(len(order), np.float32), None
        self._owners, self._seed = order[:0], int(rng.integers(2**63))
        self._cells, self._spectra = {}, {}

        points = workspace.X[order] / (abs(workspace.X).max() or 1)
        targets, overlaps = vertex_of_row[links.targets[order]], np.empty(links.targets.shape)
        spread(_overlaps, len(order), targets.size * targets.shape[1], targets, overlaps)
        lists = backend.asarray(links.lengths[order] ** 2), backend.asarray(targets)
        is_edge = links.is_edge[order]
        self.seeks_modularity = bool(overlaps[is_edge].mean() < _FLAT)
        self.graphs = [
            NeighbourGraph.of(
                backend,
                backend.asarray(np.ascontiguousarray(positions, np.float32)),
                *lists,
                linking.by_distance,
                backend.asarray(factors + 1e-6, np.float32),
            )
            for positions, linking, factors in zip(
                (points[:, :OUTLINE], points), LINKINGS, (is_edge, is_edge * overlaps), strict=True
            )
        ]

    def finder_for(self, labels: np.ndarray) -> tuple[RowFinder, np.ndarray]:
        return self._rows, self.graphs[PLAIN].cores


@kernel
def _overlaps(start: int, stop: int, targets: np.ndarray, out: np.ndarray) -> None:
    """Write the Jaccard index of the neighbourhoods at both ends of each edge, ends included."""
    is_near, count = np.zeros(len(targets), np.uint8), targets.shape[1]
    for vertex in range(start, stop):
        is_near[vertex] = 1
        for at in range(count):
            is_near[targets[vertex, at]] = 1
        for at in range(count):
            other, shared = targets[vertex, at], 1
            for far in range(count):
                shared += is_near[targets[other, far]] * (targets[other, far] != other)
            out[vertex, at] = shared / (2 * (count + 1) - shared)
        is_near[vertex] = 0
        for at in range(count):
            is_near[targets[vertex, at]] = 0
