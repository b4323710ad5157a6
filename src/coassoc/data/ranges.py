"""Rescaling checked data: features to one range, or rows so that distances follow a metric."""

from __future__ import annotations

from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.preprocessing import normalize

from coassoc.backends import export, get_backend, is_on_device, require_memory, row_blocks, to_host
from coassoc.backends.base import Array, Backend
from coassoc.backends.points import to_unit_length
from coassoc.storage.parts import stored


def column_extremes(X: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the least and the greatest value of each column of checked data, on the host."""
    if scipy.sparse.issparse(X):
        return X.min(axis=0).toarray().ravel(), X.max(axis=0).toarray().ravel()
    # CuPy gives one block of threads to 32 columns, so lay many narrow rows side by side.
    n, d = X.shape
    fold = max(1, min(n // 4096, 8192 // d)) if X.flags.c_contiguous else 1
    wide, rest = X[: n - n % fold].reshape(-1, fold * d), X[n - n % fold :]
    parts = [part.reshape(-1, d) for part in (wide.min(0), wide.max(0), rest)]
    edges = to_host(np.concatenate(parts))
    return edges.min(axis=0), edges.max(axis=0)


@stored("unit-ranges")
@dataclass(frozen=True)
class UnitRanges:
    """Divides each feature by half its range. Zeros stay, and so does sparsity."""

    divisors: np.ndarray

    @staticmethod
    def of(extremes: np.ndarray) -> UnitRanges:
        """Halves cannot overflow. A constant feature stays as it is."""
        low, high = extremes.astype(float)
        halves = high / 2 - low / 2
        return UnitRanges(np.where(halves > 0, halves, 1))

    def __call__(self, backend: Backend, X: Any) -> Any:
        """Return a copy of checked data, where it lies."""
        dtype = np.result_type(X.dtype, np.float32)
        divisors = np.maximum(self.divisors, np.finfo(dtype).tiny).astype(dtype)
        if scipy.sparse.issparse(X):
            X = X.astype(dtype)
            X.data /= divisors[X.indices]
            return X
        return X / export(divisors, is_on_device(X))


@stored("unit-rows")
class UnitRows:
    """Scales each row to length 1. Zero rows stay."""

    def __call__(self, backend: Backend, X: Any) -> Any:
        """Return a copy of checked data, where it lies."""
        if scipy.sparse.issparse(X):
            return normalize(normalize(X.astype(np.float64), norm="max"), copy=False)
        xp = get_backend("cuda" if is_on_device(X) else "cpu").xp
        out = xp.empty(X.shape, np.float32)
        for rows in row_blocks(*X.shape):
            block = X[rows].astype(np.float64)
            block /= xp.maximum(abs(block).max(axis=1, keepdims=True), 1e-300)  # finite squares
            out[rows] = to_unit_length(xp, block)
        return out


@stored("centred-rows")
class CentredRows:
    """Centres each row and scales it to length 1, so that x·y is Pearson's r, and d² is 2 - 2r.

    A constant row becomes zeros, and so correlates with nothing.
    """

    def __call__(self, backend: Backend, X: Any) -> Array:
        """Return a dense float32 copy of checked data, where it lies."""
        if X.shape[1] < 3:
            raise ValueError(
                f"A correlation between rows needs at least 3 features, and there are "
                f"{X.shape[1]}. Use metric='euclidean'."
            )
        home = get_backend("cuda" if is_on_device(X) else "cpu")
        purpose, advice = "A centred, dense copy of X", "metric='cosine' keeps sparse data sparse."
        require_memory(home, 4 * X.shape[0] * X.shape[1], purpose, advice)
        xp, out = home.xp, home.xp.empty(X.shape, np.float32)
        # On the host, a block's temporaries should stay in the cache.
        for rows in row_blocks(X.shape[0], X.shape[1] * (1 if is_on_device(X) else 64)):
            block = self._values(xp, X[rows].toarray() if scipy.sparse.issparse(X) else X[rows])
            block -= block[:, :1].copy()  # a constant row leaves no rounding error to magnify
            block -= block.sum(axis=1, keepdims=True) / X.shape[1]
            out[rows] = to_unit_length(xp, block)
        return out

    def _values(self, xp: ModuleType, rows: Array) -> Array:
        block = rows.astype(np.float64)
        block /= xp.maximum(abs(block).max(axis=1, keepdims=True), 1e-300)  # finite squares
        return block


@stored("ranked-rows")
class RankedRows(CentredRows):
    """The same for each row's ranks, so that x·y is Spearman's ρ. Ties share their mean rank."""

    def _values(self, xp: ModuleType, rows: Array) -> Array:
        n, d = rows.shape
        order = (xp.argsort(rows, axis=1) + d * xp.arange(n)[:, None]).ravel()
        ascending = rows.ravel()[order]
        is_first = xp.ones(n * d + 1, bool)  # of a run of equal values
        is_first[1:-1] = ascending[1:] != ascending[:-1]
        is_first[::d] = True
        bounds, ranks = xp.flatnonzero(is_first), xp.empty(n * d)
        runs = xp.cumsum(is_first[:-1].astype(np.int64)) - 1
        ranks[order] = (bounds[:-1] + bounds[1:])[runs] / 2  # centring removes each row's offset
        return ranks.reshape(n, d)


type RowRescaler = UnitRows | CentredRows
ROW_RESCALERS: dict[str, RowRescaler | None] = {
    "euclidean": None,
    "cosine": UnitRows(),
    "correlation": CentredRows(),
    "spearman": RankedRows(),
}
"""For each metric, the step after which Euclidean distances follow it."""
