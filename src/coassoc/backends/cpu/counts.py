"""Contingency tables, and sums over them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.special import xlogy

from coassoc.backends.base import Codes, Crossing, Overlaps
from coassoc.backends.compiler import helper, kernel
from coassoc.backends.cpu import bitsets, simd
from coassoc.backends.threads import spread

_BLOCK = 2048  # rows whose codes stay in cache over all pairs of partitions
_XLOGX = xlogy(np.arange(1024.0), np.arange(1024.0))


def contingency(left: Codes, right: Codes, weights: np.ndarray) -> np.ndarray:
    out, symmetric = np.zeros((left.offsets[-1], right.offsets[-1]), np.int64), left is right
    if bitsets.is_quicker(left, right, weights):
        bitsets.add_counts(left, right, least := weights.min(), out)
        rest = np.flatnonzero(weights > least)
        left = left._replace(table=left.table.take(rest, axis=1))
        right = left if symmetric else right._replace(table=right.table.take(rest, axis=1))
        weights = weights[rest] - least
    if len(weights):
        cost = left.table.size * len(right.table)
        spread(_count, len(left.table), cost, *left, *right, weights, symmetric, out)
    return out


def pair_sums(codes: Codes, matrix: np.ndarray, first: int) -> np.ndarray:
    table, out = codes.table, np.zeros(codes.table.shape[1])
    cost = table.size * (len(table) - first)
    spread(_pair_sums, -(-len(out) // _BLOCK), cost, table, first, matrix, out)
    return out


def overlaps(crossing: Crossing) -> Overlaps:
    return Overlaps(*_by_reference(_overlaps, len(Overlaps._fields), crossing))


def union_xlogx(crossing: Crossing) -> np.ndarray:
    return _by_reference(_unions, 4, crossing)


def _by_reference(task: Callable[..., None], n_results: int, crossing: Crossing) -> np.ndarray:
    out = np.zeros((n_results, len(crossing.table), len(crossing.column_offsets) - 1))
    spread(task, len(crossing.sizes), 8 * crossing.table.size, *crossing, out)
    return out


@kernel
def _count(
    start: int,
    stop: int,
    left: np.ndarray,
    rows: np.ndarray,
    right: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    symmetric: bool,
    out: np.ndarray,
) -> None:
    """Count one pair of partitions at a time, so that its small table stays in cache."""
    for m in range(start, stop):
        for q in range(len(right)):
            mirrored = symmetric and m != q
            # Of a pair and its mirror image, one is counted; parity shares them out evenly.
            if mirrored and (m < q) == ((m + q) % 2 == 0):
                continue
            a, b = left[m], right[q]
            for i in range(len(a)):
                if (a[i] | b[i]) >= 0:
                    out[np.uint32(a[i]), np.uint32(b[i])] += weights[i]
            if mirrored:
                for column in range(columns[q], columns[q + 1]):
                    for row in range(rows[m], rows[m + 1]):
                        out[column, row] = out[row, column]


@kernel
def _pair_sums(
    start: int, stop: int, codes: np.ndarray, first: int, matrix: np.ndarray, out: np.ndarray
) -> None:
    height, width = matrix.shape
    for block in range(start, stop):
        totals = out[block * _BLOCK : (block + 1) * _BLOCK]
        for m in range(first, len(codes)):
            for q in range(m + 1):
                a, b = codes[m, block * _BLOCK :], codes[q, block * _BLOCK :]
                times = 1.0 if m == q else 2.0
                for i in range(len(totals)):
                    if (a[i] | b[i]) >= 0:
                        cell = (a[i] - (width - height)) * width + b[i]
                        totals[i] += times * simd.element(matrix, cell)


@helper
def _xlogx(count: int) -> float:
    return _XLOGX[np.uint64(count)] if count < len(_XLOGX) else count * np.log(count)


@kernel
def _overlaps(
    start: int,
    stop: int,
    table: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    sizes: np.ndarray,
    out: np.ndarray,
) -> None:
    for m in range(start, stop):
        for row in range(rows[m], rows[m + 1]):
            for q in range(len(columns) - 1):
                counts, whole = table[row, columns[q] : columns[q + 1]], sizes[m, columns[q] :]
                total, terms, top, top_size, majority, majority_size = 0, 0.0, 0, 0, 0, 0
                for at in range(len(counts)):
                    overlap, size = counts[at], whole[at]
                    total, terms = total + overlap, terms + _xlogx(overlap)
                    top_size = size if overlap > top else top_size
                    top = max(top, overlap)
                    majority += overlap * (2 * overlap > size)
                    majority_size += size * (2 * overlap > size)
                out[0, row, q], out[1, row, q], out[2, row, q] = total, terms, top
                out[3, row, q], out[4, row, q], out[5, row, q] = top_size, majority, majority_size


@kernel
def _unions(
    start: int,
    stop: int,
    table: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    sizes: np.ndarray,
    out: np.ndarray,
) -> None:
    for m in range(start, stop):
        height = rows[m + 1] - rows[m]
        for q in range(len(columns) - 1):
            width = columns[q + 1] - columns[q]
            by_reference = np.empty((width, height), np.int64)
            for b in range(width):
                size, joint = sizes[m, columns[q] + b], 0.0
                for a in range(height):
                    x = by_reference[b, a] = table[rows[m] + a, columns[q] + b]
                    joint += _xlogx(x)
                size_xlogx = _xlogx(size)
                for a in range(height):
                    if by_reference[b, a] > 0:
                        out[0, rows[m] + a, q] += size
                        out[2, rows[m] + a, q] += size_xlogx
                        out[3, rows[m] + a, q] += joint
            inside = np.zeros(height, np.int64)
            for row in range(rows[m], rows[m + 1]):
                for b in range(width):
                    if table[row, columns[q] + b] > 0:
                        for a in range(height):
                            inside[a] += by_reference[b, a]
                total = 0.0
                for a in range(height):
                    x, inside[a] = inside[a], 0
                    total += _xlogx(x)
                out[1, row, q] = total
