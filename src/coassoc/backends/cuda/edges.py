"""Launching the kernels that link, contract and cut a graph."""

from __future__ import annotations

import cupy
import numpy as np

from coassoc.backends.base import Array, Moves, SparseRows
from coassoc.backends.cuda.launch import WARP, launch, launcher

_CUT_UNIT = 2.0**-41  # leaves room for a total weight of 4 million


def symmetrised(links: SparseRows) -> SparseRows:
    return _summed(links, None, links.n_columns)


def contract(edges: SparseRows, groups: Array, n_groups: int) -> SparseRows:
    return _summed(edges, groups, n_groups)


def _summed(edges: SparseRows, groups: Array | None, n_groups: int) -> SparseRows:
    """Sum the edges between each two groups or, without groups, each edge and its reverse."""
    n, n_edges, is_mirrored = edges.shape[0], len(edges.data), groups is None
    names = cupy.empty(n_edges * (1 + is_mirrored), np.int64)
    layout = (*edges[1:4], n, n_edges, groups, n_groups, is_mirrored)
    launch("edges.name_edges", n * WARP, *layout, names)
    order, is_first = cupy.argsort(names), cupy.zeros_like(names)
    launch("edges.mark_runs", len(names), names, order, len(names), is_first)
    runs = cupy.cumsum(is_first)
    count = int(runs[-1]) if n_edges else 0
    out = cupy.empty(count, np.float32), cupy.empty(count, np.int32)
    bounds = cupy.zeros(n_groups + 1, np.int64)
    sorting = (names, order, runs, len(names))
    launch("edges.sum_runs", len(names), *sorting, edges.data, n_edges, n_groups, *out, bounds)
    return SparseRows(*out, bounds[:-1], bounds[1:], n_groups)


def cut_weights(edges: SparseRows, table: Array, n_labels: int) -> Array:
    n, m = edges.shape[0], table.shape[1]
    sums = cupy.zeros((2, m, n_labels), np.int64)
    launch("edges.cut_weights", n * m, *edges[:4], n, table, m, n_labels, _CUT_UNIT, *sums)
    return sums.astype(np.float64) * _CUT_UNIT


def move_vertices(edges: SparseRows, order: Array, moves: Moves) -> Array:
    n, (penalty, unit, batch, sweeps, few) = len(order), moves
    degrees, moved = cupy.empty(n, np.float64), cupy.zeros(sweeps, np.int32)
    state = cupy.empty((2, n), np.int32), cupy.empty((2, n), np.float64)
    launch("edges.start_groups", n, edges.data, *edges[2:4], n, unit, degrees, *state)
    settings = (degrees, penalty, unit, few, order, batch)
    move = launcher("edges.move_batch", batch * WARP, *edges[:4], n, *settings, *state, moved)
    n_steps = sweeps * -(-n // batch)
    for step in range(n_steps):
        move(step)
    return state[0][n_steps % 2]
