"""The UELM's activation and reductions, and its eigenproblem."""

from __future__ import annotations

import numpy as np
import scipy.linalg

from coassoc.backends.base import Codes
from coassoc.backends.compiler import kernel
from coassoc.backends.cpu import simd
from coassoc.backends.threads import one_blas_thread, spread

_FLAT = 37.0  # beyond this the sigmoid is within 1e-16 of 0 or 1
_STRIP = 32  # columns whose sums stay in the cache while the rows go by


def activate(products: np.ndarray, biases: np.ndarray) -> np.ndarray:
    out = np.empty(products.shape)
    spread(_activate, len(out), 10 * out.size, products, biases, out)
    return out


def add_to_clusters(codes: Codes, scales: np.ndarray, rows: np.ndarray, sums: np.ndarray) -> None:
    clusters = np.ascontiguousarray(codes.table.T)
    n_strips, cost = -(-rows.shape[1] // _STRIP), clusters.size * rows.shape[1]
    spread(_add_strips, n_strips, cost, clusters, scales, rows, sums)


def leading_eigenpairs(
    matrix: np.ndarray, metric: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    wanted = (len(matrix) - count, len(matrix) - 1)
    with one_blas_thread(len(matrix) <= 1024):
        values, vectors = scipy.linalg.eigh(matrix, metric, subset_by_index=wanted)
    return values[::-1], vectors[:, ::-1]


@kernel
def _activate(
    start: int, stop: int, products: np.ndarray, biases: np.ndarray, out: np.ndarray
) -> None:
    """Takes e^x as (e^(x/256))^256, by Taylor's series: unlike a call to exp, that vectorises."""
    for row in range(start, stop):
        given, result = products[row], out[row]
        for j in range(len(biases)):
            z = np.float64(given[j]) + biases[j]
            x = (_FLAT if z > _FLAT else -_FLAT if z < -_FLAT else z) * (-1 / 256)
            s = x * x
            low = (1 + x) + s * (1 / 2 + x * (1 / 6))
            middle = (1 / 24 + x * (1 / 120)) + s * (1 / 720 + x * (1 / 5040))
            high = 1 / 40320 + x * (1 / 362880)
            power = low + s * s * (middle + s * s * high)
            for _ in range(8):
                power *= power
            result[j] = 1 / (1 + power)


@kernel
def _add_strips(
    start: int,
    stop: int,
    clusters: np.ndarray,
    scales: np.ndarray,
    rows: np.ndarray,
    sums: np.ndarray,
) -> None:
    width, buffer = rows.shape[1], np.empty((len(sums) + 1) * _STRIP)
    aligned = buffer[(64 - np.int64(buffer.ctypes.data) % 64) // 8 :]
    for strip in range(start, stop):
        # The last strip steps back to end at the edge; a narrow layer has no whole strip at all.
        first = min(strip * _STRIP, width - _STRIP)
        if first < 0:
            _add_narrow(clusters, scales, rows, sums)
            continue
        aligned[:] = 0
        for row in range(len(rows)):
            values = simd.load(rows, row * width + first, _STRIP)
            values = simd.add_scaled(simd.splat(0.0, _STRIP), values, scales[row])
            for partition in range(clusters.shape[1]):
                at = np.int64(clusters[row, partition]) * _STRIP
                if at >= 0:
                    simd.store(aligned, at, simd.add(simd.load(aligned, at, _STRIP), values))
        for cluster in range(len(sums)):
            for column in range(strip * _STRIP, first + _STRIP):
                sums[cluster, column] += aligned[cluster * _STRIP + column - first]


@kernel
def _add_narrow(
    clusters: np.ndarray, scales: np.ndarray, rows: np.ndarray, sums: np.ndarray
) -> None:
    for row in range(len(rows)):
        for cluster in clusters[row]:
            if cluster >= 0:
                for column in range(rows.shape[1]):
                    sums[cluster, column] += scales[row] * rows[row, column]
