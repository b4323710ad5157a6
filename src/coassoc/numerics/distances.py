"""Whole matrices of distances: computed on the backend a tile at a time, and kept on the host."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from coassoc.backends import row_blocks, to_host
from coassoc.backends.base import Array, Backend, Points, SparseRows
from coassoc.backends.points import dense_rows
from coassoc.backends.threads import one_blas_thread

_TILE = 1000  # with a power of two, the rows of a transposed tile would compete for the cache
_ROUNDING = 16  # units in the last place, within which a difference of products counts as zero


def symmetric_matrix(
    n: int, tile: Callable[[slice, slice], Array], side: int = _TILE
) -> np.ndarray:
    """Fill a float32 matrix from the tiles on and above its diagonal."""
    out, spans = np.empty((n, n), np.float32), row_blocks(n, 1, values=side)
    for at, rows in enumerate(spans):
        for columns in spans[at:]:
            entries = to_host(tile(rows, columns))
            if rows == columns:
                out[rows, rows] = np.minimum(entries, entries.T)
            else:
                out[rows, columns], out[columns, rows] = entries, entries.T
    return out


def distance_matrix(backend: Backend, points: Points, squared: bool) -> np.ndarray:
    """Return the Euclidean distances of all points, or their squares. Equal points are at zero.

    A root magnifies the rounding of small squares, so those products are in float64.
    """
    xp, (n, d), dtype = backend.xp, points.shape, np.float32 if squared else np.float64
    side = min(_TILE, max(16, 2**24 // d))

    def dense(rows: slice) -> Array:
        return dense_rows(backend, points, rows).astype(dtype, copy=False)

    spans = row_blocks(n, 1, values=side)
    lengths = xp.concatenate([xp.square(dense(rows)).sum(axis=1) for rows in spans])

    def tile(rows: slice, columns: slice) -> Array:
        if isinstance(points, SparseRows):
            products = backend.sparse_product(points.take(rows), dense(columns).T)
        else:
            products = backend.matmul(dense(rows), dense(columns).T)
        sums = lengths[rows, None] + lengths[columns]
        squares = sums - 2 * products
        squares *= squares > sums * (_ROUNDING * np.finfo(dtype).eps)
        return abs(squares if squared else xp.sqrt(squares)).astype(np.float32, copy=False)

    return symmetric_matrix(n, tile, side)


def principal_coordinates(distances: np.ndarray) -> np.ndarray:
    """Return points with these distances, as nearly as any have (Gower 1966).

    Their features are the principal components, the largest first.
    """
    products = distances.astype(np.float64) ** 2 / -2
    products -= products.mean(axis=0)
    products -= products.mean(axis=1, keepdims=True)
    with one_blas_thread():
        variances, axes = np.linalg.eigh(products)
    kept = np.flatnonzero(variances >= 1e-6 * variances[-1])[::-1]
    return axes[:, kept] * np.sqrt(variances[kept])
