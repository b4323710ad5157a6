"""Products of sparse rows."""

from __future__ import annotations

import numpy as np
import scipy.sparse

from coassoc.backends.base import SparseRows
from coassoc.backends.cpu import simd
from coassoc.backends.cpu.runtime import kernel, spread


def sum_rows(rows: SparseRows, scales: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    out = np.zeros((len(bounds) - 1, rows.n_columns), np.float32)
    spread(_sum_rows, len(out), 50 * len(scales), rows, scales, bounds, out)
    return out


def sparse_product(rows: SparseRows, dense: np.ndarray) -> np.ndarray:
    out = np.zeros((rows.shape[0], dense.shape[1]))
    cost = float((rows.stops - rows.starts).sum()) * dense.shape[1]
    spread(_product, len(out), cost, rows, np.ascontiguousarray(dense, np.float64), out)
    return out


def transpose(rows: SparseRows) -> SparseRows:
    bounds = np.append(rows.starts, len(rows.data))
    matrix = scipy.sparse.csr_array((rows.data, rows.indices, bounds), shape=rows.shape).tocsc()
    indices, bounds = matrix.indices.astype(np.int32, copy=False), matrix.indptr.astype(np.int64)
    return SparseRows(matrix.data, indices, bounds[:-1], bounds[1:], rows.shape[0])


@kernel
def _sum_rows(
    start: int, stop: int, rows: SparseRows, scales: np.ndarray, bounds: np.ndarray, out: np.ndarray
) -> None:
    total = np.zeros(rows.n_columns)
    for group in range(start, stop):
        for row in range(bounds[group], bounds[group + 1]):
            for entry in range(rows.starts[row], rows.stops[row]):
                total[rows.indices[entry]] += np.float64(scales[row]) * rows.data[entry]
        for row in range(bounds[group], bounds[group + 1]):
            for entry in range(rows.starts[row], rows.stops[row]):
                column = rows.indices[entry]
                out[group, column] += total[column]
                total[column] = 0


@kernel
def _product(start: int, stop: int, rows: SparseRows, dense: np.ndarray, out: np.ndarray) -> None:
    width = dense.shape[1]
    for row in range(start, stop):
        for first in range(0, width - 7, 8):
            totals = simd.splat(0.0, 8)
            for entry in range(rows.starts[row], rows.stops[row]):
                values = simd.load(dense, simd.element(rows.indices, entry) * width + first, 8)
                totals = simd.add_scaled(totals, values, simd.element(rows.data, entry))
            simd.store(out, row * width + first, totals)
        for column in range(width - width % 8, width):
            total = 0.0
            for entry in range(rows.starts[row], rows.stops[row]):
                value = simd.element(dense, simd.element(rows.indices, entry) * width + column)
                total += simd.element(rows.data, entry) * value
            out[row, column] = total
