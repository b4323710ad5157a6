"""Linking, contracting and cutting a graph."""

from __future__ import annotations

import numpy as np

from coassoc.backends.base import Moves, SparseRows
from coassoc.backends.compiler import kernel
from coassoc.backends.cpu.sparse import from_scipy, to_scipy
from coassoc.backends.threads import each

_CUT_BLOCK = 2**12  # vertices
_PULL, _VOLUME = 0, 1


def symmetrised(links: SparseRows) -> SparseRows:
    reverse = to_scipy(links).T.tocsr()
    return from_scipy(reverse + reverse.T.tocsr())  # transposing sorts, which speeds up the sum


def contract(edges: SparseRows, groups: np.ndarray, n_groups: int) -> SparseRows:
    weights, targets, bounds = _contract(edges, groups, n_groups)
    return SparseRows(weights, targets, bounds[:-1], bounds[1:], n_groups)


def cut_weights(edges: SparseRows, table: np.ndarray, n_labels: int) -> np.ndarray:
    n, narrow = edges.shape[0], table.astype(np.int16) if n_labels <= 2**15 else table
    blocks = range(0, n, _CUT_BLOCK)

    def of_block(at: int) -> np.ndarray:
        return _cut_weights(blocks[at], min(blocks[at] + _CUT_BLOCK, n), edges, narrow, n_labels)

    return np.sum(each(of_block, len(blocks), 20 * n * table.shape[1]), axis=0)


@kernel
def _contract(
    edges: SparseRows, groups: np.ndarray, n_groups: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """SciPy's products would do, but setting them up costs more than a small graph does."""
    heads, following = np.full(n_groups, -1, np.int32), np.empty(len(groups), np.int32)
    for vertex in range(len(groups) - 1, -1, -1):  # a linked list of each group's vertices
        following[vertex], heads[groups[vertex]] = heads[groups[vertex]], vertex
    room, used = min(len(edges.data), n_groups * n_groups) + 1, 0
    weights, targets = np.empty(room, np.float32), np.empty(room, np.int32)
    bounds, sums = np.zeros(n_groups + 1, np.int64), np.zeros(n_groups)
    ends, narrow = edges.indices.view(np.uint32), groups.view(np.uint32)
    for group in range(n_groups):
        vertex = heads[group]
        while vertex >= 0:
            for edge in range(np.uint64(edges.starts[vertex]), np.uint64(edges.stops[vertex])):
                # Without a branch, which would be mispredicted.
                targets[np.uint64(used)] = other = narrow[ends[edge]]
                used += (sums[other] == 0) & (edges.data[edge] > 0)
                sums[other] += edges.data[edge]
            vertex = following[vertex]
        for at in range(bounds[group], used):
            weights[at], sums[targets[at]] = sums[targets[at]], 0
        bounds[group + 1] = used
    return weights[:used], targets[:used], bounds


@kernel
def _cut_weights(
    first: int, stop: int, edges: SparseRows, table: np.ndarray, n_labels: int
) -> np.ndarray:
    """Sum a vertex's edges for all partitions at once, which vectorises."""
    m = table.shape[1]
    sums = np.zeros((2, m, n_labels))
    cut, volume = np.empty(m, np.float32), np.empty(m, np.float32)
    for vertex in range(first, stop):
        own = table[vertex]
        cut[:], volume[:] = 0, 0
        for edge in range(edges.starts[vertex], edges.stops[vertex]):
            other, weight = table[edges.indices[edge]], edges.data[edge]
            for at in range(m):
                counted = weight * np.float32(other[at] >= 0)
                volume[at] += counted
                cut[at] += counted * np.float32(other[at] != own[at])
        for at in range(m):
            if own[at] >= 0:
                sums[0, at, own[at]] += cut[at]
                sums[1, at, own[at]] += volume[at]
    return sums


@kernel
def move_vertices(edges: SparseRows, order: np.ndarray, moves: Moves) -> np.ndarray:
    # Narrow unsigned numbers, and a group's two sums side by side: the time goes on cache misses.
    n, ends, weights = len(order), edges.indices.view(np.uint32), edges.data
    groups, met = np.empty(n, np.uint32), np.empty(n + 1, np.uint32)
    degrees, volumes, sums = np.zeros(n), np.empty(n), np.zeros((n, 2))
    chosen = np.empty(moves.batch, np.uint32)
    for vertex in range(n):
        for edge in range(edges.starts[vertex], edges.stops[vertex]):
            degrees[vertex] += weights[edge]
        volumes[vertex] = np.rint(degrees[vertex] / moves.unit) * moves.unit
        groups[vertex], sums[vertex, _VOLUME] = vertex, volumes[vertex]
    for _ in range(moves.sweeps):
        moved = 0
        for first in range(0, n, moves.batch):
            count = min(moves.batch, n - first)
            for place in range(count):
                vertex, n_met = order[first + place], np.uint64(0)
                for edge in range(np.uint64(edges.starts[vertex]), np.uint64(edges.stops[vertex])):
                    if ends[edge] != vertex and weights[edge] > 0:
                        met[n_met] = group = groups[ends[edge]]
                        n_met += np.uint64(sums[group, _PULL] == 0)
                        sums[group, _PULL] += weights[edge]
                best, cost = groups[vertex], moves.penalty * degrees[vertex]
                highest = sums[best, _PULL] - cost * (sums[best, _VOLUME] - volumes[vertex])
                highest += 1e-12 * degrees[vertex]
                for at in range(n_met):
                    group = met[at]
                    gain, sums[group, _PULL] = sums[group, _PULL] - cost * sums[group, _VOLUME], 0
                    best, highest = group if gain > highest else best, max(gain, highest)
                chosen[place] = best
            for place in range(count):
                vertex, best = order[first + place], chosen[place]
                moved += best != groups[vertex]
                sums[groups[vertex], _VOLUME] -= volumes[vertex]
                sums[best, _VOLUME] += volumes[vertex]
                groups[vertex] = best
        if moved <= moves.few:
            break
    return groups.view(np.int32)
