"""Operations on `Points`, dense or sparse."""

from __future__ import annotations

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from coassoc.backends import get_backend, is_on_device, require_memory, row_blocks, to_host_together
from coassoc.backends.base import Array, Backend, Points, SparseRows


def sparse_rows(backend: Backend, matrix: Any) -> SparseRows:
    """Convert a SciPy CSR matrix."""
    bounds = backend.asarray(matrix.indptr, np.int64)
    entries = backend.asarray(matrix.data, np.float32), backend.asarray(matrix.indices, np.int32)
    return SparseRows(*entries, bounds[:-1], bounds[1:], int(matrix.shape[1]))


def rows_on(backend: Backend, rows: SparseRows) -> SparseRows:
    """Move sparse rows to a backend, if they are not there."""
    parts: Sequence[Array] = rows[:4]
    if backend.xp is np and is_on_device(rows.data):
        parts = to_host_together(get_backend("cuda"), *parts)
    data, indices, starts, stops = map(backend.asarray, parts)
    return SparseRows(data, indices, starts, stops, rows.n_columns)


def as_sparse_rows(backend: Backend, dense: Array) -> SparseRows:
    """Convert a dense matrix of the backend."""
    xp, is_entry = backend.xp, dense != 0
    lengths, columns = is_entry.sum(axis=1), xp.nonzero(is_entry)[1].astype(np.int32)
    stops = xp.cumsum(lengths)
    data = dense[is_entry].astype(np.float32)
    return SparseRows(data, columns, stops - lengths, stops, dense.shape[1])


def take_points(points: Points, rows: Array | slice) -> Points:
    return points.take(rows) if isinstance(points, SparseRows) else points[rows]


def squared_lengths(xp: ModuleType, points: Array) -> Array:
    """Return the squared length of each dense row."""
    parts = [xp.square(points[rows]).sum(axis=1) for rows in row_blocks(*points.shape)]
    return parts[0] if len(parts) == 1 else xp.concatenate(parts)


def to_unit_length(xp: ModuleType, points: Array) -> Array:
    """Scale dense rows to length 1, in place. Zero rows stay."""
    points /= xp.maximum(xp.sqrt(squared_lengths(xp, points)), 1e-30)[:, None]
    return points


def dense_rows(backend: Backend, points: Points, rows: Array | slice) -> Array:
    """Return some of the points as a dense array."""
    if not isinstance(points, SparseRows):
        return points[rows]
    taken = points.take(rows)
    count = taken.shape[0]
    return backend.sum_rows(taken, backend.xp.ones(count, np.float32), backend.xp.arange(count + 1))


def column_reach(backend: Backend, points: Points) -> Array:
    """Return the largest magnitude in each column."""
    xp = backend.xp
    if not isinstance(points, SparseRows):
        return xp.maximum(points.max(axis=0), -points.min(axis=0))
    reach = xp.zeros(points.n_columns, np.float32)
    xp.maximum.at(reach, points.indices, abs(points.data))
    return reach


def masked(backend: Backend, points: Points, keep: np.ndarray) -> Points:
    """Return a copy of the points that is zero outside the columns marked in `keep`."""
    factors = backend.asarray(keep, np.float32)
    if isinstance(points, SparseRows):
        return points._replace(data=points.data * factors[points.indices])
    require_memory(backend, points.nbytes, "A copy of X's features", "Standardise the features.")
    return points * factors


def project(backend: Backend, points: Points, rows: slice, matrix: Array) -> Array:
    """Return `points[rows] @ matrix` in float32."""
    if isinstance(points, SparseRows):
        return backend.sparse_product(points.take(rows), matrix).astype(np.float32)
    return backend.matmul(points[rows], matrix)
