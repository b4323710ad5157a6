"""Communities of a sparse graph by local moves and contraction (Blondel et al. 2008).

The moves are sequential, so this runs on the host.
"""

from __future__ import annotations

import numpy as np
import scipy.sparse

from coassoc.backends.compiler import kernel
from coassoc.numerics.linkage.agglomeration import agglomerate_matrix

_MAX_SWEEPS = 10
_SETTLED = 0.02  # of the vertices moving in a sweep
_FITS_CACHE = 2**14  # vertices
_RUN = 64
_PULL, _VOLUME = 0, 1


def communities(
    graph: scipy.sparse.csr_array, resolution: float, rng: np.random.Generator, at_least: int = 1
) -> tuple[np.ndarray, scipy.sparse.csr_array]:
    """Group the vertices of a symmetric graph for modularity; also return the graph of groups.

    A higher `resolution` gives more and smaller groups. It is raised until there are `at_least`.
    """
    fine, total = _parts(graph), graph.data.sum()
    while True:
        labels, coarse = np.arange(graph.shape[0]), fine
        while True:
            n = len(coarse[0]) - 1
            groups, n_groups = _move_vertices(*coarse, resolution / total, _visits(n, rng))
            if n_groups == n:
                break
            labels, coarse = (
                groups[labels],
                _contract(*coarse, groups, np.argsort(groups, kind="stable")),
            )
        if n >= min(at_least, len(labels)):
            return labels, scipy.sparse.csr_array(coarse[::-1], (n, n))
        resolution *= np.clip((at_least / n) ** 2, 1.5, 8)


def contract(graph: scipy.sparse.csr_array, groups: np.ndarray) -> scipy.sparse.csr_array:
    """Sum the edges within and between groups, which are numbered from 0."""
    parts = _contract(*_parts(graph), groups.astype(np.int64), np.argsort(groups, kind="stable"))
    return scipy.sparse.csr_array(parts[::-1], (len(parts[0]) - 1,) * 2)


def _visits(n: int, rng: np.random.Generator) -> np.ndarray:
    """Shuffle a large graph in runs, whose edges lie together in memory: three times as fast."""
    run = 1 if n <= _FITS_CACHE else _RUN
    order = (rng.permutation(-(-n // run))[:, None] * run + np.arange(run)).ravel()
    return order[order < n]


def _parts(graph: scipy.sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return graph.indptr.astype(np.int64), graph.indices.astype(np.int32, copy=False), graph.data


def edge_densities(edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a dense graph's edges over those that chance would give, and the volumes."""
    volumes = edges.sum(axis=1)
    return edges / volumes / volumes[:, None] * volumes.sum(), volumes


def merge_communities(edges: np.ndarray, count: int) -> np.ndarray:
    """Merge the vertices of a dense graph down to `count`, by average linkage over volumes."""
    merges = agglomerate_matrix(*edge_densities(edges))
    return merges.take(slice(max(0, len(edges) - count))).pieces(len(edges))


@kernel
def _contract(
    bounds: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray,
    order: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """SciPy's products would do, but setting them up costs more than a small graph does."""
    n_groups, used = groups[order[-1]] + 1, np.uint64(0)
    new_bounds, slots = np.zeros(n_groups + 1, np.int64), np.zeros(n_groups, np.uint64)
    new_targets, new_weights = np.empty(len(targets) + 1, np.int32), np.empty(len(targets) + 1)
    ends, narrow, one = targets.view(np.uint32), groups.astype(np.uint32), np.uint64(1)
    for vertex in order:
        group = groups[vertex]
        first = np.uint64(new_bounds[group])
        for edge in range(np.uint64(bounds[vertex]), np.uint64(bounds[vertex + 1])):
            other = narrow[ends[edge]]
            # Without a branch, which would be mispredicted. Slots count from 1.
            is_new = slots[other] <= first
            new_targets[used], new_weights[used] = other, 0
            used += np.uint64(is_new)
            slots[other] = slot = used if is_new else slots[other]
            new_weights[slot - one] += weights[edge]
        new_bounds[group + 1] = used
    return new_bounds, new_targets[:used].copy(), new_weights[:used].copy()


@kernel
def _move_vertices(
    bounds: np.ndarray, targets: np.ndarray, weights: np.ndarray, penalty: float, order: np.ndarray
) -> tuple[np.ndarray, int]:
    """Move each vertex to its best neighbouring group, until few move. Number the groups."""
    # Narrow unsigned numbers, and a group's two sums side by side: the time goes on cache misses.
    n, ends = len(order), targets.view(np.uint32)
    groups, met = np.empty(n, np.uint32), np.empty(n, np.uint32)
    degrees, sums = np.zeros(n), np.zeros((n, 2))
    for vertex in range(n):
        for weight in weights[bounds[vertex] : bounds[vertex + 1]]:
            degrees[vertex] += weight
        groups[vertex], sums[vertex, _VOLUME] = vertex, degrees[vertex]
    for _ in range(_MAX_SWEEPS):
        moved = 0
        for vertex in order:
            n_met = np.uint64(0)
            for edge in range(np.uint64(bounds[vertex]), np.uint64(bounds[vertex + 1])):
                if ends[edge] != vertex and weights[edge] > 0:
                    met[n_met] = group = groups[ends[edge]]
                    n_met += np.uint64(sums[group, _PULL] == 0)
                    sums[group, _PULL] += weights[edge]
            own, cost = groups[vertex], penalty * degrees[vertex]
            sums[own, _VOLUME] -= degrees[vertex]
            best = own
            highest = sums[own, _PULL] - cost * sums[own, _VOLUME] + 1e-12 * degrees[vertex]
            for at in range(n_met):
                group = met[at]
                gain, sums[group, _PULL] = sums[group, _PULL] - cost * sums[group, _VOLUME], 0
                best, highest = group if gain > highest else best, max(gain, highest)
            sums[best, _VOLUME] += degrees[vertex]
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
    return groups.astype(np.int64), n_groups
