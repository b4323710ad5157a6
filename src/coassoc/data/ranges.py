"""Rescaling checked data: features to one range, or rows to one length."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.preprocessing import normalize

from coassoc.backends import export, get_backend, is_on_device, row_blocks, to_host
from coassoc.backends.base import Backend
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
