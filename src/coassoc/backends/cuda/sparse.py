"""Launching the sparse products."""

from __future__ import annotations

import cupy
import numpy as np

from coassoc.backends.base import Array, SparseRows
from coassoc.backends.cuda.launch import WARP, launch


def sum_rows(rows: SparseRows, scales: Array, bounds: Array) -> Array:
    out = cupy.zeros((len(bounds) - 1, rows.n_columns), np.float32)
    block = 2 * WARP
    arguments = (*rows[:4], scales, bounds, rows.n_columns, out)
    launch("sparse.sum_rows", len(out) * block, *arguments, block=block)
    return out


def store_rows(dense: Array, places: Array, targets: Array, rows: SparseRows) -> Array:
    lengths = cupy.empty(len(dense), np.int32)
    arguments = (dense, *dense.shape, places, targets, *rows[:4], lengths)
    launch("sparse.store_rows", len(dense) * WARP, *arguments)
    return lengths


def sparse_product(rows: SparseRows, dense: Array) -> Array:
    n, width = rows.shape[0], dense.shape[1]
    span = min(WARP, 1 << (width - 1).bit_length())
    out = cupy.empty((n, width), np.float64)
    arguments = (*rows[:4], n, cupy.ascontiguousarray(dense, np.float64), width, span, out)
    launch("sparse.sparse_product", n * WARP, *arguments, grid_y=-(-width // span))
    return out


def transpose(rows: SparseRows) -> SparseRows:
    order = cupy.argsort(rows.indices)  # CuPy's sort is stable
    indices = cupy.searchsorted(rows.stops, order, side="right").astype(np.int32)
    bounds = cupy.searchsorted(rows.indices[order], cupy.arange(rows.n_columns + 1, dtype=np.int32))
    return SparseRows(rows.data[order], indices, bounds[:-1], bounds[1:], rows.shape[0])
