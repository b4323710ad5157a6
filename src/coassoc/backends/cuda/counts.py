"""Launching the contingency kernels."""

from __future__ import annotations

import cupy
import numpy as np

from coassoc.backends.base import Array, Codes, Crossing, Overlaps, owners_of
from coassoc.backends.cuda.launch import WARP, device_ints, launch


def contingency(left: Codes, right: Codes, weights: Array) -> Array:
    out = cupy.zeros((int(left.offsets[-1]), int(right.offsets[-1])), np.int64)
    n = len(weights)
    arguments = (left.table, right.table, len(right.table), n, weights, out.shape[1], out)
    launch("counts.contingency", n, *arguments, grid_y=len(left.table))
    return out


def pair_sums(codes: Codes, matrix: Array, first: int) -> Array:
    table, out = codes.table, cupy.empty(codes.table.shape[1], np.float64)
    launch("counts.pair_sums", len(out), table, first, *table.shape, matrix, *matrix.shape, out)
    return out


def overlaps(crossing: Crossing) -> Overlaps:
    table, rows, columns, sizes = crossing
    out = cupy.empty((len(Overlaps._fields), len(table), len(columns) - 1), np.float64)
    layout = (device_ints(owners_of(rows)), device_ints(columns), len(columns) - 1)
    launch("counts.overlaps", out[0].size, table, len(table), *layout, sizes, out)
    return Overlaps(*out)


def union_xlogx(crossing: Crossing) -> Array:
    table, rows, columns, sizes = crossing
    out = cupy.empty((4, len(table), len(columns) - 1), np.float64)
    layout = (*map(device_ints, (owners_of(rows), rows, columns)), len(columns) - 1)
    transposed = cupy.ascontiguousarray(table.T)
    launch("counts.union_xlogx", out[0].size * WARP, transposed, len(table), *layout, sizes, out)
    return out
