"""Products of sparse rows."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import scipy.sparse

from coassoc.backends.base import SparseRows
from coassoc.backends.compiler import helper, kernel
from coassoc.backends.cpu import simd
from coassoc.backends.threads import spread


def sum_rows(rows: SparseRows, scales: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    out = np.zeros((len(bounds) - 1, rows.n_columns), np.float32)
    spread(_sum_rows, len(out), 50 * len(scales), rows, scales, bounds, out)
    return out


@kernel
def store_rows(
    dense: np.ndarray, places: np.ndarray, targets: np.ndarray, rows: SparseRows
) -> np.ndarray:
    lengths = np.empty(len(dense), np.int32)
    for row in range(len(dense)):
        at = places[row]
        for column in range(dense.shape[1]):
            if dense[row, column] > 0:
                rows.data[at], rows.indices[at] = dense[row, column], column
                at += 1
        rows.starts[targets[row]], rows.stops[targets[row]] = places[row], at
        lengths[row] = at - places[row]
    return lengths


def sparse_product(rows: SparseRows, dense: np.ndarray) -> np.ndarray:
    out = np.empty((rows.shape[0], dense.shape[1]))
    cost = float((rows.stops - rows.starts).sum()) * dense.shape[1]
    spread(_product, len(out), cost, rows, np.ascontiguousarray(dense, np.float64), out)
    return out


def transpose(rows: SparseRows) -> SparseRows:
    return from_scipy(to_scipy(rows).T.tocsr())


def to_scipy(rows: SparseRows) -> scipy.sparse.csr_array:
    """Share the entries of host rows that lie end to end."""
    bounds = np.append(rows.starts, len(rows.data))
    bounds = bounds.astype(np.int32) if len(rows.data) < 2**31 else bounds  # or indices would widen
    return scipy.sparse.csr_array((rows.data, rows.indices, bounds), shape=rows.shape)


def from_scipy(matrix: scipy.sparse.csr_array) -> SparseRows:
    indices, bounds = matrix.indices.astype(np.int32, copy=False), matrix.indptr.astype(np.int64)
    return SparseRows(matrix.data, indices, bounds[:-1], bounds[1:], int(matrix.shape[1]))


@kernel
def _sum_rows(
    start: int, stop: int, rows: SparseRows, scales: np.ndarray, bounds: np.ndarray, out: np.ndarray
) -> None:
    total = np.zeros(rows.n_columns)
    for group in range(start, stop):
        n_entries = 0
        for row in range(bounds[group], bounds[group + 1]):
            first, last, scale = rows.starts[row], rows.stops[row], np.float64(scales[row])
            n_entries += last - first
            for entry in range(first, last):
                total[np.uint32(simd.element(rows.indices, entry))] += scale * simd.element(
                    rows.data, entry
                )
        if 4 * n_entries > len(total):  # a pass over the columns is then the shorter way back
            for at in range(len(total)):
                out[group, at], total[at] = total[at], 0
            continue
        for row in range(bounds[group], bounds[group + 1]):
            for entry in range(rows.starts[row], rows.stops[row]):
                column = rows.indices[entry]
                out[group, column] += total[column]
                total[column] = 0


def _strip(lanes: int) -> Callable[..., None]:
    """Return the product of one row, two vectors of `lanes` columns at a time.

    Vectors overlap at the last columns. Odd and even entries are summed apart, because a single
    sum would wait for each addition.
    """

    @helper
    def multiply(rows: SparseRows, row: int, dense: np.ndarray, out: np.ndarray) -> None:
        width, start, stop = dense.shape[1], rows.starts[row], rows.stops[row]
        for first in range(0, width, 2 * lanes):
            left, right = min(first, width - lanes), min(first + lanes, width - lanes)
            a = b = c = d = simd.splat(0.0, lanes)
            for entry in range(start, stop):
                at, value = (
                    simd.element(rows.indices, entry) * width,
                    simd.element(rows.data, entry),
                )
                a, c = simd.add_scaled(c, simd.load(dense, at + left, lanes), value), a
                b, d = simd.add_scaled(d, simd.load(dense, at + right, lanes), value), b
            simd.store(out, row * width + left, simd.add(a, c))
            simd.store(out, row * width + right, simd.add(b, d))

    return multiply


_by_1, _by_2, _by_4, _by_8, _by_16 = map(_strip, (1, 2, 4, 8, 16))


@kernel
def _product(start: int, stop: int, rows: SparseRows, dense: np.ndarray, out: np.ndarray) -> None:
    width = dense.shape[1]
    for row in range(start, stop):
        if width > 16:
            _by_16(rows, row, dense, out)
        elif width > 8:
            _by_8(rows, row, dense, out)
        elif width > 4:
            _by_4(rows, row, dense, out)
        elif width > 2:
            _by_2(rows, row, dense, out)
        else:
            _by_1(rows, row, dense, out)
