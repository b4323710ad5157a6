"""The UELM's activation and reductions, and its eigenproblem on cuSOLVER."""

from __future__ import annotations

import cupy
import cupyx
import numpy as np
from cupyx.scipy.linalg import solve_triangular

from coassoc.backends.base import Array, Codes, owners_of
from coassoc.backends.cuda.launch import WARP, device_ints, launch


def activate(products: Array, biases: Array) -> Array:
    out = cupy.empty(products.shape, np.float64)
    arguments = (cupy.ascontiguousarray(products), biases, out.size, len(biases), out)
    launch(f"hidden.activate_{products.dtype.name}", out.size, *arguments)
    return out


def add_to_clusters(codes: Codes, scales: Array, rows: Array, sums: Array) -> None:
    layout = (cupy.ascontiguousarray(codes.table), device_ints(owners_of(codes.offsets)), len(sums))
    arguments = (*layout, scales, rows, *rows.shape, sums)
    launch("hidden.add_to_clusters", len(sums) * WARP, *arguments, grid_y=-(-sums.shape[1] // 128))


def leading_eigenpairs(matrix: Array, metric: Array, count: int) -> tuple[Array, Array]:
    with cupyx.errstate(linalg="raise"):
        factor = cupy.linalg.cholesky(metric)
    half = solve_triangular(factor, matrix, lower=True)
    values, vectors = cupy.linalg.eigh(solve_triangular(factor, half.T, lower=True))
    leading = vectors[:, -count:][:, ::-1]
    return values[-count:][::-1], solve_triangular(factor.T, cupy.ascontiguousarray(leading))
