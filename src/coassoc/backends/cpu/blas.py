"""Matrix products whose rounding does not depend on the number of threads."""

from __future__ import annotations

import numpy as np

from coassoc.backends.threads import one_blas_thread, spread


def matmul(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Share out blocks of rows whose size depends on the shapes alone."""
    out = np.empty((len(a), b.shape[1]), np.result_type(a, b))
    step = min(1024, max(96, len(a) // 16))

    def multiply(start: int, stop: int) -> None:
        for first in range(start * step, stop * step, step):
            np.matmul(a[first : first + step], b, out=out[first : first + step])

    with one_blas_thread():
        spread(multiply, -(-len(a) // step), a.size * b.shape[1] / 16)
    return out
