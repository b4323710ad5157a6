"""Bringing data into the float32 range that the primitives take."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from coassoc.backends import require_memory, row_blocks, to_host
from coassoc.backends.base import Array, Backend, Points, SparseRows

_SAMPLE = 512
_FARTHEST = 2.0**20  # new rows beyond this would leave float32 no digits to compare


class Frame(NamedTuple):
    """A shift and a power-of-two scale, neither of which changes a Euclidean clustering.

    The shift is made in float64, so data far from the origin keeps its digits. It is the median
    because outliers do not move that, and because it leaves mostly-zero columns sparse.
    """

    origin: np.ndarray
    scale: float

    def apply(self, backend: Backend, X: Any) -> Points:
        """Return checked data as `Points`."""
        if scipy.sparse.issparse(X):
            shifted = _shifted_sparse(X, self.origin)
            shifted.data = np.clip(shifted.data * self.scale, -_FARTHEST, _FARTHEST)
            return sparse_rows(backend, shifted)
        xp = backend.xp
        require_memory(backend, 4 * X.size, "A float32 copy of X", "Use fewer rows or features.")
        points, origin = xp.empty(X.shape, np.float32), backend.asarray(self.origin)
        for rows in row_blocks(*X.shape):
            block = backend.asarray(X[rows]) - origin
            block *= self.scale
            points[rows] = xp.clip(block, -_FARTHEST, _FARTHEST, out=block)
        return points


def framed(backend: Backend, X: Any) -> tuple[Points, Frame]:
    """Return checked data as `Points`, with the frame that puts new rows in the same place."""
    n, d = X.shape
    sample = np.linspace(0, n - 1, min(n, _SAMPLE)).astype(np.int64)
    if scipy.sparse.issparse(X):
        full = np.flatnonzero(np.bincount(X.indices, minlength=d) > n / 2)
        origin = np.zeros(d)
        origin[full] = np.sort(X[sample][:, full].toarray(), axis=0)[len(sample) // 2]
        extent = np.abs(_shifted_sparse(X, origin).data).max(initial=0)
    else:
        if X.nbytes < backend.batch_bytes():
            X = backend.asarray(X)  # one transfer, not one for each pass
        some = backend.asarray(X[:: -(-n // _SAMPLE)], np.float64)
        origin = to_host(backend.xp.sort(some, axis=0)[len(some) // 2])
        with np.errstate(over="ignore"):
            extent = max(np.abs(to_host(edge) - origin).max() for edge in (X.min(0), X.max(0)))
    if not np.isfinite(extent):
        raise ValueError("The values of X lie further apart than float64 can hold. Rescale X.")
    frame = Frame(origin, math.ldexp(1.0, min(1023, -math.frexp(extent)[1])))
    return frame.apply(backend, X), frame


def _shifted_sparse(X: Any, origin: np.ndarray) -> Any:
    X = scipy.sparse.csr_array(X, dtype=np.float64, copy=True)
    X.sum_duplicates()
    if not origin.any():
        return X
    return X - scipy.sparse.csr_array(np.ones((X.shape[0], 1))) @ scipy.sparse.csr_array([origin])


def sparse_rows(backend: Backend, matrix: Any) -> SparseRows:
    """Convert a SciPy CSR matrix."""
    bounds = backend.asarray(matrix.indptr, np.int64)
    entries = backend.asarray(matrix.data, np.float32), backend.asarray(matrix.indices, np.int32)
    return SparseRows(*entries, bounds[:-1], bounds[1:], int(matrix.shape[1]))


def dense_rows(backend: Backend, points: Points, rows: Array | slice) -> Array:
    """Return some of the points as a dense array."""
    if not isinstance(points, SparseRows):
        return points[rows]
    taken = points.take(rows)
    count = taken.shape[0]
    return backend.sum_rows(taken, backend.xp.ones(count, np.float32), backend.xp.arange(count + 1))


def project(backend: Backend, points: Points, rows: slice, matrix: Array) -> Array:
    """Return `points[rows] @ matrix` in float32."""
    if isinstance(points, SparseRows):
        return backend.sparse_product(points.take(rows), matrix).astype(np.float32)
    return points[rows] @ matrix
