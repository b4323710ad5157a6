"""Cutting many resamples of one neighbour graph into every candidate number of clusters.

The resamples share the views, the neighbour search, the cells and the long-range edges. Each links
its rows to their nearest neighbours within it, and finds its own communities on the host.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy.sparse

from coassoc.backends import to_host
from coassoc.backends.threads import spread
from coassoc.graphs.communities import contract
from coassoc.graphs.neighbour_graph import NeighbourGraph
from coassoc.graphs.neighbourhood import PLAIN, SCALED, Neighbourhood
from coassoc.members.families.graph import (
    LONG_RANGE_RUNS,
    coarse_runs,
    community_cuts,
    with_long_range,
)

VIEW_OF_FAMILY = {"community": PLAIN, "community-scaled": SCALED}
_RUNG = 1.2  # well below the factor of 2 by which the resolution varies between runs anyway


def rungs(counts: np.ndarray) -> list[np.ndarray]:
    """Group ascending counts that are so alike that one run can stand for them all."""
    first = int(np.searchsorted(counts, counts[-1] / _RUNG))
    return [*(rungs(counts[:first]) if first else []), counts[first:]]


class _Shared(NamedTuple):
    view: int
    graph: NeighbourGraph
    cell_of_vertex: np.ndarray
    coarse: np.ndarray  # k-means runs on the cells


def resampled_communities(
    neighbourhood: Neighbourhood,
    view: int,
    resamples: np.ndarray,
    counts: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return (counts, resamples, rows of a resample) labels, given each resample's rows."""
    cells = neighbourhood.cells(view, int(counts.max()), rng)
    coarse = coarse_runs(neighbourhood.backend, cells, counts, 3 * LONG_RANGE_RUNS, rng)
    shared = _Shared(view, neighbourhood.graphs[view], to_host(cells.of_point), coarse)
    vertices, seeds = to_host(neighbourhood.vertex_of_row), rng.integers(2**63, size=len(resamples))
    labels = np.empty((len(counts), *resamples.shape), np.int32)

    def cut(start: int, stop: int) -> None:
        for at in range(start, stop):
            own = np.random.default_rng(seeds[at])
            labels[:, at] = _cut(shared, vertices[resamples[at]], counts, own)

    spread(cut, len(resamples), len(resamples) * cells.edges.size)
    return labels


def _cut(
    shared: _Shared, vertices: np.ndarray, counts: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    kept, vertex_of_row = np.unique(vertices, return_inverse=True)
    cells, cell_of_vertex, sizes = np.unique(
        shared.cell_of_vertex[kept], return_inverse=True, return_counts=True
    )
    one_way = contract(shared.graph.links_among(kept), cell_of_vertex)
    graph: scipy.sparse.csr_array = one_way + one_way.T
    coarse = rng.permutation(shared.coarse)[:LONG_RANGE_RUNS].take(cells, axis=1)
    edges = with_long_range(shared.view, graph.toarray(), coarse, sizes)
    cuts = [community_cuts(graph, edges, rung, rng) for rung in rungs(counts)]
    return np.concatenate(cuts).take(cell_of_vertex[vertex_of_row], axis=1)
