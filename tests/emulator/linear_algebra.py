"""``cupy.linalg``, and the dense and sparse linear algebra of ``cupyx``."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse

from emulator.arrays import ndarray, run_on_device
from emulator.functions import asarray, forward
from emulator.signatures import real_cupy

_on_failure = contextvars.ContextVar("on_failure", default="ignore")


@contextlib.contextmanager
def errstate(*, linalg: str) -> Iterator[None]:
    token = _on_failure.set(linalg)
    try:
        yield
    finally:
        _on_failure.reset(token)


def _failing_silently(function: Callable) -> Callable:
    """Return NaN for a singular matrix, as CuPy does unless `errstate` says to raise."""

    def call(*arrays: np.ndarray) -> np.ndarray:
        try:
            return function(*arrays)
        except np.linalg.LinAlgError:
            if _on_failure.get() == "raise":
                raise
            return np.full(arrays[-1].shape, np.nan, np.result_type(*arrays, np.float32))

    call.__name__ = function.__name__
    return call


def look_up(name: str) -> Callable:
    """Return ``cupy.linalg.<name>``."""
    if name.startswith("_"):
        raise AttributeError(name)
    real, function = getattr(real_cupy.linalg, name), getattr(np.linalg, name)
    if name in ("cholesky", "inv", "solve"):
        function = _failing_silently(function)
    # cuSOLVER is column-major, so a caller must not count on C order.
    return forward(function, real, order="F")


def solve_triangular(
    a: ndarray,
    b: ndarray,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = False,
) -> ndarray:
    args = (a, b, trans, lower, unit_diagonal, False, check_finite)
    return run_on_device(scipy.linalg.solve_triangular, args, {}, order="F")


class csr_matrix:
    """A sparse matrix as a container: it converts, but has no arithmetic."""

    format = "csr"
    ndim = 2

    def __init__(self, arg1: Any, shape: tuple[int, int] | None = None, dtype: Any = None):
        if isinstance(arg1, tuple):
            parts = arg1
        else:
            arg1 = scipy.sparse.csr_matrix(arg1._memory if isinstance(arg1, ndarray) else arg1)
            parts, shape = (arg1.data, arg1.indices, arg1.indptr), arg1.shape
        self.data = asarray(parts[0], dtype)
        self.indices, self.indptr = (asarray(part, np.int32) for part in parts[1:])
        self.shape = shape or (len(self.indptr) - 1, int(self.indices.max()) + 1)
        self.dtype, self.nnz = self.data.dtype, self.data.size
        if self.dtype.char not in "?fdFD":
            raise ValueError("Only bool, float32, float64, complex64 and complex128 are supported")

    def tocsr(self, copy: bool = False) -> "csr_matrix":
        return csr_matrix(tuple(part.copy() for part in self._parts), self.shape) if copy else self

    def toarray(self, order: str | None = None) -> ndarray:
        return run_on_device(lambda *parts: self._on_host(parts).toarray(order), self._parts, {})

    def get(self) -> scipy.sparse.csr_matrix:
        return self._on_host(tuple(part.get() for part in self._parts))

    @property
    def _parts(self) -> tuple[ndarray, ndarray, ndarray]:
        return self.data, self.indices, self.indptr

    def _on_host(self, parts: tuple) -> scipy.sparse.csr_matrix:
        return scipy.sparse.csr_matrix(parts, self.shape)


def issparse(x: Any) -> bool:
    return isinstance(x, csr_matrix)
