"""Communities of a sparse graph by local moves and contraction (Blondel et al. 2008).

The moves are sequential, so this runs on the host.
"""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import scipy.sparse

from coassoc.backends.cpu.runtime import kernel
from coassoc.numerics.agglomeration import agglomerate_matrix

_MAX_SWEEPS = 10
_SETTLED = 0.02  # of the vertices moving in a sweep


def communities(
    graph: scipy.sparse.csr_array, resolution: float, rng: np.random.Generator, at_least: int = 1
) -> tuple[np.ndarray, scipy.sparse.csr_array]:
    """Group the vertices of a symmetric graph for modularity; also return the graph of groups.

    A higher `resolution` gives more and smaller groups. It is raised until there are `at_least`.
    """
    while True:
        labels, coarse = _louvain(graph, resolution, rng)
        if coarse.shape[0] >= min(at_least, graph.shape[0]):
            return labels, coarse
        resolution *= 1.5


def _louvain(
    graph: scipy.sparse.csr_array, resolution: float, rng: np.random.Generator
) -> tuple[np.ndarray, scipy.sparse.csr_array]:
    labels, penalty = np.arange(graph.shape[0]), resolution / graph.data.sum()
    while True:
        n = graph.shape[0]
        parts = (graph.indptr.astype(np.int64), graph.indices.astype(np.int32), graph.data)
        groups, n_groups = _move_vertices(*parts, penalty, rng.permutation(n))
        if n_groups == n:
            return labels, graph
        labels, graph = groups[labels], contract(graph, groups)


def contract(graph: scipy.sparse.csr_array, groups: np.ndarray) -> scipy.sparse.csr_array:
    """Sum the edges within and between groups, which are numbered from 0."""
    n, n_groups = len(groups), int(groups.max()) + 1
    towards = scipy.sparse.csr_array(
        (graph.data, groups[graph.indices], graph.indptr), (n, n_groups)
    )
    gather = scipy.sparse.csc_array((np.ones(n), groups, np.arange(n + 1)), (n_groups, n))
    return gather.tocsr() @ towards


def merge_groups(edges: np.ndarray, groups: np.ndarray, counts: Iterable[int]) -> list[np.ndarray]:
    """Merge groups of cells down to each of `counts`, by average linkage of edges over volumes."""
    gather = scipy.sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    between = gather @ (gather @ edges).T
    volumes = between.sum(axis=1)
    merges = agglomerate_matrix(between / volumes / volumes[:, None] * volumes.sum(), volumes)
    size = len(volumes)
    return [merges.take(slice(max(0, size - count))).pieces(size)[groups] for count in counts]


@kernel
def _move_vertices(
    bounds: np.ndarray, targets: np.ndarray, weights: np.ndarray, penalty: float, order: np.ndarray
) -> tuple[np.ndarray, int]:
    """Move each vertex to its best neighbouring group, until few move. Number the groups."""
    n = len(order)
    groups, met = np.empty(n, np.int64), np.empty(n, np.int64)
    degrees, volumes, pulls = np.zeros(n), np.zeros(n), np.zeros(n)
    for vertex in range(n):
        for edge in range(bounds[vertex], bounds[vertex + 1]):
            degrees[vertex] += weights[edge]
        groups[vertex], volumes[vertex] = vertex, degrees[vertex]
    for _ in range(_MAX_SWEEPS):
        moved = 0
        for vertex in order:
            n_met = 0
            for edge in range(bounds[vertex], bounds[vertex + 1]):
                if targets[edge] != vertex and weights[edge] > 0:
                    group = groups[targets[edge]]
                    met[n_met] = group
                    n_met += pulls[group] == 0
                    pulls[group] += weights[edge]
            own, cost = groups[vertex], penalty * degrees[vertex]
            volumes[own] -= degrees[vertex]
            best, highest = own, pulls[own] - cost * volumes[own] + 1e-12 * degrees[vertex]
            for at in range(n_met):
                gain = pulls[met[at]] - cost * volumes[met[at]]
                pulls[met[at]] = 0
                if gain > highest:
                    best, highest = met[at], gain
            volumes[best] += degrees[vertex]
            groups[vertex] = best
            moved += best != own
        if moved <= _SETTLED * n:
            break
    numbers, n_groups = np.zeros(n, np.int64), 0
    for vertex in range(n):
        if numbers[groups[vertex]] == 0:
            n_groups += 1
            numbers[groups[vertex]] = n_groups
        groups[vertex] = numbers[groups[vertex]] - 1
    return groups, n_groups
