"""Contingency tables of many coarse partitions, with each cluster as a set of bits.

Counting a row at a time costs a step for each pair of partitions. Here a step counts 512 rows for
one pair of clusters.
"""

from __future__ import annotations

import numpy as np

from coassoc.backends.base import Codes
from coassoc.backends.compiler import aligned_zeros, kernel
from coassoc.backends.cpu import simd
from coassoc.backends.threads import spread

_ROWS = 31 * 512  # at a time: a group fits the first cache, and a power of two would collide in it
_GROUP = 8  # clusters that meet each of the others' bits while those are in cache
_FEWEST_PARTITIONS = 12  # on each side; with fewer, writing the bits costs too much
_MOST_ENTRIES = 256  # in the table of a mean pair of partitions


def is_quicker(left: Codes, right: Codes, weights: np.ndarray) -> bool:
    """Bits give all rows the least weight, so heavier rows must still be counted one by one."""
    if min(len(left.table), len(right.table)) < _FEWEST_PARTITIONS or len(weights) < 1024:
        return False
    cells = left.offsets[-1] * right.offsets[-1] / (len(left.table) * len(right.table))
    return bool(cells < _MOST_ENTRIES * (weights == weights.min()).mean())


def add_counts(left: Codes, right: Codes, weight: int, out: np.ndarray) -> None:
    """Add weight·HₐᵀHᵦ to `out`."""
    for first in range(0, left.table.shape[1], _ROWS):
        columns = _bits(right, first)
        rows = columns if left is right else _bits(left, first)
        cost = rows.size * len(columns) / 4
        spread(_meet, len(rows) // _GROUP, cost, rows, columns, left is right, weight, out)


def _bits(codes: Codes, first: int) -> np.ndarray:
    count = min(_ROWS, codes.table.shape[1] - first)
    n_groups = -(-int(codes.offsets[-1]) // _GROUP)
    bits = aligned_zeros(n_groups * _GROUP, -(-count // 512) * 16).view(np.uint64)
    spread(_set_bits, len(codes.table), 2 * count * len(codes.table), codes.table, first, bits)
    return bits


@kernel
def _set_bits(start: int, stop: int, table: np.ndarray, first: int, bits: np.ndarray) -> None:
    for partition in range(start, stop):
        codes = table[partition, first : first + _ROWS]
        for i in range(len(codes)):
            if codes[i] >= 0:
                bits[np.uint32(codes[i]), i >> 6] |= np.uint64(1) << np.uint64(i & 63)


@kernel
def _meet(
    start: int,
    stop: int,
    rows: np.ndarray,
    columns: np.ndarray,
    symmetric: bool,
    weight: int,
    out: np.ndarray,
) -> None:
    words, totals = rows.shape[1], np.empty(_GROUP, np.int64)
    for first in range(start * _GROUP, stop * _GROUP, _GROUP):
        last = min(first + _GROUP, len(out))
        for b in range(last if symmetric else out.shape[1]):
            for a in range(first, last, 4):
                c0 = c1 = c2 = c3 = simd.splat(np.uint64(0), 8)
                for at in range(a * words, (a + 1) * words, 8):
                    theirs = simd.load(columns, (b - a) * words + at, 8)
                    c0 = simd.add_common(c0, theirs, simd.load(rows, at, 8))
                    c1 = simd.add_common(c1, theirs, simd.load(rows, at + words, 8))
                    c2 = simd.add_common(c2, theirs, simd.load(rows, at + 2 * words, 8))
                    c3 = simd.add_common(c3, theirs, simd.load(rows, at + 3 * words, 8))
                totals[a - first], totals[a - first + 1] = simd.total(c0), simd.total(c1)
                totals[a - first + 2], totals[a - first + 3] = simd.total(c2), simd.total(c3)
            for a in range(max(first, b) if symmetric else first, last):
                out[a, b] += weight * totals[a - first]
                if symmetric:
                    out[b, a] = out[a, b]
