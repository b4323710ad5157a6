"""Squared distances between rows and vectors that are stored feature by feature."""

from __future__ import annotations

import numpy as np

from coassoc.backends.base import LANES, SparseRows
from coassoc.backends.compiler import helper
from coassoc.backends.cpu import simd

ROWS_AT_ONCE = 8
_IN_REGISTERS = ROWS_AT_ONCE if simd.HAS_AVX512 else 4  # more sums would spill to memory


@helper
def dense_distances(
    panels: np.ndarray, panel: int, X: np.ndarray, rows: np.ndarray, count: int, out: np.ndarray
) -> None:
    """Fill `out[:count]`; `rows` and `out` reach to the next multiple of ROWS_AT_ONCE.

    Differences are taken directly, which unlike a matrix product loses nothing to cancellation.
    """
    d = panels.shape[1]
    for at in range(0, count, _IN_REGISTERS):
        x0, x1 = simd.element(rows, at) * d, simd.element(rows, at + 1) * d
        x2, x3 = simd.element(rows, at + 2) * d, simd.element(rows, at + 3) * d
        x4, x5 = simd.element(rows, at + 4) * d, simd.element(rows, at + 5) * d
        x6, x7 = simd.element(rows, at + 6) * d, simd.element(rows, at + 7) * d
        s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = simd.splat(np.float32(0), LANES)
        for j in range(d):
            feature = simd.load(panels, (panel * d + j) * LANES, LANES)
            s0 = simd.add_square(s0, feature, simd.element(X, x0 + j))
            s1 = simd.add_square(s1, feature, simd.element(X, x1 + j))
            s2 = simd.add_square(s2, feature, simd.element(X, x2 + j))
            s3 = simd.add_square(s3, feature, simd.element(X, x3 + j))
            s4 = simd.add_square(s4, feature, simd.element(X, x4 + j))
            s5 = simd.add_square(s5, feature, simd.element(X, x5 + j))
            s6 = simd.add_square(s6, feature, simd.element(X, x6 + j))
            s7 = simd.add_square(s7, feature, simd.element(X, x7 + j))
        simd.store(out, at * LANES, s0)
        simd.store(out, (at + 1) * LANES, s1)
        simd.store(out, (at + 2) * LANES, s2)
        simd.store(out, (at + 3) * LANES, s3)
        if _IN_REGISTERS == 8:  # otherwise the compiler drops these sums
            simd.store(out, (at + 4) * LANES, s4)
            simd.store(out, (at + 5) * LANES, s5)
            simd.store(out, (at + 6) * LANES, s6)
            simd.store(out, (at + 7) * LANES, s7)


@helper
def sparse_distances(
    panels: np.ndarray,
    norms: np.ndarray,
    panel: int,
    X: SparseRows,
    rows: np.ndarray,
    count: int,
    out: np.ndarray,
) -> None:
    """Fill `out[:count]` with |c|² - 2x·c + |x|², in float64 since those terms cancel."""
    d = panels.shape[1]
    for at in range(count):
        # Odd and even entries are summed apart, because one sum would wait for each addition.
        total, other = simd.load(norms, panel * LANES, LANES), simd.splat(0.0, LANES)
        length = 0.0
        for entry in range(X.starts[rows[at]], X.stops[rows[at]]):
            value = np.float64(simd.element(X.data, entry))
            feature = simd.load(panels, (panel * d + simd.element(X.indices, entry)) * LANES, LANES)
            total, other = simd.add_scaled(other, simd.widen(feature), -2 * value), total
            length += value * value
        total = simd.add(simd.add(total, other), simd.splat(length, LANES))
        simd.store(out, at * LANES, simd.narrow(simd.maximum(total, simd.splat(0.0, LANES))))
