"""Bringing data into the float32 range that the primitives take."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from coassoc.backends import export, is_on_device, require_memory, row_blocks, to_host
from coassoc.backends.base import Array, Backend, Points
from coassoc.backends.points import sparse_rows
from coassoc.data.ranges import column_extremes
from coassoc.storage.parts import stored
from coassoc.validation import warn

_SAMPLE = 512
_FARTHEST = 2.0**20  # new rows beyond this would leave float32 no digits to compare


@stored("frame")
class Frame(NamedTuple):
    """A shift and a power-of-two scale, neither of which changes a Euclidean clustering.

    The shift is made in float64, so data far from the origin keeps its digits. It is the median
    because outliers do not move that, and because it leaves mostly-zero columns sparse.
    Sparse data whose columns are mostly empty, as hashed text is, keeps only the used `columns`.
    """

    origin: np.ndarray
    scale: float
    columns: np.ndarray | None = None

    def apply(self, backend: Backend, X: Any) -> Points:
        """Return checked data as `Points`."""
        if self.columns is not None:
            X = X[:, export(self.columns, is_on_device(X))]
        if scipy.sparse.issparse(X):
            shifted = _shifted_sparse(X, self.origin)
            shifted.data = np.clip(shifted.data * self.scale, -_FARTHEST, _FARTHEST)
            return sparse_rows(backend, shifted)
        xp = backend.xp
        require_memory(backend, 4 * X.size, "A float32 copy of X", "Use fewer rows or features.")
        points, origin = xp.empty(X.shape, np.float32), self.origin
        with np.errstate(over="ignore"):
            # The same result in fewer bytes, where float32 holds both sides and the scale exactly.
            if (origin.astype(np.float32) == origin).all() and 2.0**-100 < self.scale < 2.0**100:
                origin = origin.astype(np.result_type(X.dtype, np.float32))
            origin = backend.asarray(origin)
            for rows in row_blocks(*X.shape):
                block = backend.asarray(X[rows]) - origin
                block *= self.scale
                points[rows] = xp.clip(block, -_FARTHEST, _FARTHEST, out=block)
        return points


def normalise(backend: Backend, X: Any) -> tuple[Points, Frame]:
    """Return checked data as `Points`, with the frame that puts new rows in the same place."""
    n, d = X.shape
    if scipy.sparse.issparse(X) and 0 < len(used := np.flatnonzero(np.bincount(X.indices))) < d / 2:
        points, frame = normalise(backend, X[:, used])
        return points, frame._replace(columns=used)
    sample = np.linspace(0, n - 1, min(n, _SAMPLE)).astype(np.int64)
    if scipy.sparse.issparse(X):
        full = np.flatnonzero(np.bincount(X.indices, minlength=d) > n / 2)
        origin = np.zeros(d)
        origin[full] = np.sort(X[sample][:, full].toarray(), axis=0)[len(sample) // 2]
        extent = np.abs(_shifted_sparse(X, origin).data).max(initial=0)
        gaps = abs(_shifted_sparse(X[sample], origin)).max(axis=1).toarray().ravel()
    else:
        some = X[:: -(-n // _SAMPLE)].astype(np.float64)
        middle = np.sort(some, axis=0)[len(some) // 2]
        origin = to_host(middle).copy()
        if X.nbytes < backend.batch_bytes():
            X = backend.asarray(X)  # one transfer, not one for each pass
        with np.errstate(over="ignore"):
            extent = max(np.abs(edge - origin).max() for edge in column_extremes(X))
            gaps = abs(some - middle).max(axis=1)
    if not np.isfinite(extent):
        raise ValueError("The values of X lie further apart than float64 can hold. Rescale X.")
    _warn_of_far_outliers(gaps[gaps > 1e-13 * np.abs(origin).max()], extent, n)
    frame = Frame(origin, math.ldexp(1.0, min(1023, -math.frexp(extent)[1])))
    return frame.apply(backend, X), frame


def _warn_of_far_outliers(gaps: Array, extent: float, n_rows: int) -> None:
    """Warn if most rows' gaps to the origin would vanish in k-means' fixed-point sums."""
    if 2 * int((gaps < extent * 2.0**-56 * n_rows).astype(np.int64).sum()) > len(gaps):
        warn(
            f"X has a value {extent:.3g} from its median, so far that most rows look the same "
            "beside it. If it stands for missing data, impute it; otherwise clip or transform X."
        )


def _shifted_sparse(X: Any, origin: np.ndarray) -> Any:
    X = scipy.sparse.csr_array(X, dtype=np.float64, copy=True)
    X.sum_duplicates()
    if not origin.any():
        return X
    return X - scipy.sparse.csr_array(np.ones((X.shape[0], 1))) @ scipy.sparse.csr_array([origin])
