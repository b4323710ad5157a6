"""Linkage of some rows of a stored distance matrix, which is only read.

This is the nearest-neighbour chain (Benzécri 1982) with the updates of Lance and Williams (1967).
A merge changes one entry in every other row, and writing that column would miss the cache each
time. So a row is copied when the chain first reaches it, and catches up on the merges since its
last visit. Many trees can then share one matrix.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from coassoc.backends.compiler import helper, kernel
from coassoc.numerics.linkage.tree import Merges

LINKAGES = ("average", "complete", "single", "weighted", "ward", "ward.D")
_AVERAGE, _COMPLETE, _SINGLE, _WEIGHTED, _WARD, _WARD_UNSQUARED = range(len(LINKAGES))
_GONE: Any = np.float32(1e30)  # finite, so that the mean of two is no NaN
_SPAN = 128


def link_rows(distances: np.ndarray, rows: np.ndarray, linkage: str) -> Merges:
    """Return the whole tree of `rows`, named by their positions, at levels of 1 - distance.

    `distances` is a symmetric float32 matrix, far below 1e15. Costs O(len(rows)²).
    """
    method = LINKAGES.index(linkage)
    first, second, heights = _chain(distances, rows.astype(np.uint32), method)
    heights = heights.astype(np.float64) ** (0.5 if method == _WARD else 1)
    return Merges(first.astype(np.int64), second.astype(np.int64), 1 - heights).strongest_first()


def cut(tree: Merges, n_clusters: int) -> np.ndarray:
    """Label the rows of a whole tree. Rows at distance zero stay together, even if few are left."""
    n = len(tree.levels) + 1
    return tree.take(slice(max(n - n_clusters, np.count_nonzero(tree.levels >= 1)))).pieces(n)


@helper
def _pooled(
    method: int, x: float, y: float, share: float, pair: float, own: float, between: float
) -> float:
    """Return the distance from a group of size `own` to the union of two, at `x` and `y` from it.

    The two have `pair` rows, of which the second has a `share`, and lie `between` apart.
    """
    if method == _COMPLETE:
        return max(x, y)
    if method == _SINGLE:
        return min(x, y)
    mean = x + share * (y - x)
    if method < _WARD:
        return mean
    return mean + own / (own + pair) * (x + y - between - mean) if mean < _GONE else _GONE


@helper
def _nearest(bits: np.ndarray) -> int:
    """The bits of floats that are not negative order as integers, whose minimum vectorises."""
    lowest, at = bits[0], 0
    for start in range(0, len(bits), _SPAN):
        span, least = bits[start : start + _SPAN], lowest
        for c in range(_SPAN):
            least = min(least, span[c])
        if least < lowest:
            lowest, at = least, start
    while bits[at] != lowest:
        at += 1
    return at


@kernel
def _chain(
    distances: np.ndarray, rows: np.ndarray, method: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    n = len(rows)
    first, second = np.empty(n - 1, np.uint32), np.empty(n - 1, np.uint32)
    levels, shares, pairs = np.empty((3, n - 1), np.float32)
    sizes, heights = np.empty((2, n), np.float32)
    slot_of, seen, chain, free, in_chain = np.empty((5, n), np.int64)
    for a in range(n):
        sizes[a], heights[a], slot_of[a], seen[a], free[a], in_chain[a] = 1, 0, -1, 0, a, 0
    # Freed slots are taken first, so most of this is never touched and takes no memory.
    store = np.empty((n, -(-n // _SPAN) * _SPAN), np.float32)
    bits = store.view(np.int32)
    used = depth = count = a = 0
    while count < n - 1:
        if depth == 0:
            chain[0], in_chain[a], depth = a, 1, 1
        for place in range(max(depth - 2, 0), depth):
            a = chain[place]
            if slot_of[a] < 0:
                slot_of[a], used = free[used], used + 1
                row, source = store[slot_of[a]], distances[rows[a]]
                for c in range(n):
                    value = source[rows[c]]
                    row[c] = value * value if method == _WARD else value
                for c in range(n, len(row)):
                    row[c] = _GONE
                row[a] = _GONE
            row, own = store[slot_of[a]], sizes[a]
            for step in range(np.uint32(seen[a]), np.uint32(count)):
                i, j = first[step], second[step]
                row[i] = _pooled(
                    method, row[i], row[j], shares[step], pairs[step], own, levels[step]
                )
                row[j] = _GONE
            seen[a] = count
        row, b = store[slot_of[a]], _nearest(bits[slot_of[a]])
        # Any group of the chain can be the nearest only in a tie with the one before this.
        if not in_chain[b] and (depth == 1 or row[b] < row[chain[depth - 2]]):
            chain[depth], in_chain[b], depth = b, 1, depth + 1
            continue
        b, depth = chain[depth - 2], depth - 2
        other, pair = store[slot_of[b]], sizes[a] + sizes[b]
        share = np.float32(0.5) if method == _WEIGHTED else sizes[b] / pair
        # Rounding must not put a merge ahead of those that made its parts.
        level = max(row[b], heights[a], heights[b])
        for c in range(n):
            row[c] = _pooled(method, row[c], other[c], share, pair, sizes[c], level)
        row[a] = row[b] = _GONE
        first[count], second[count], levels[count] = a, b, level
        shares[count], pairs[count], count, used = share, pair, count + 1, used - 1
        sizes[a], heights[a], seen[a], free[used] = pair, level, count, slot_of[b]
        in_chain[a] = in_chain[b] = 0
    return first, second, levels
