"""Tiles of similarities between sparse rows and dense queries.

Queries lie in panels, feature by feature, so each entry of a row costs one vector operation for
a whole panel. A row of H has M entries, which makes this K/M times less work than a dense product.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from coassoc.backends.base import Measure, Pooling, Side
from coassoc.backends.cpu import simd
from coassoc.backends.cpu.runtime import aligned_zeros, helper, kernel, spread

_WIDTH = 64
_TINY = np.float32(1e-30)  # makes 0/0 zero
_MEAN, _MAX = int(Pooling.MEAN), int(Pooling.MAX)


def best_neighbours(rows: Side, queries: Side, measure: Measure) -> tuple[np.ndarray, np.ndarray]:
    n_queries = len(queries.groups)
    packed = _packed(queries)
    best = np.zeros(len(packed.totals), np.float32)
    nearest = np.full(n_queries, -1, np.int32)
    arguments = (rows, packed, np.array(measure, np.float32), best, nearest)
    spread(_best, len(packed.vectors), _cost(rows, queries), *arguments)
    return best[:n_queries], nearest


def pool_similarities(
    rows: Side, queries: Side, measure: Measure, pooling: Pooling, out: np.ndarray
) -> None:
    bounds = np.searchsorted(rows.groups, np.arange(out.shape[1] + 1, dtype=np.int32))
    arguments = (rows, bounds, _packed(queries), np.array(measure, np.float32), int(pooling), out)
    spread(_pool, out.shape[1], _cost(rows, queries), *arguments)


def _cost(rows: Side, queries: Side) -> float:
    return 8.0 * len(rows.groups) * len(queries.groups)


def _packed(queries: Side) -> Side:
    count, n_features = queries.vectors.shape
    panels = aligned_zeros(-(-count // _WIDTH), n_features, _WIDTH)
    spread(_pack, len(panels), panels.size, queries.vectors, panels)
    totals = np.ones(len(panels) * _WIDTH, np.float32)
    totals[:count] = queries.totals
    return queries._replace(vectors=panels, totals=totals)


@kernel
def _pack(start: int, stop: int, vectors: np.ndarray, panels: np.ndarray) -> None:
    for query in range(start * _WIDTH, min(stop * _WIDTH, len(vectors))):
        for j in range(vectors.shape[1]):
            if vectors[query, j] != 0:
                panels[query // _WIDTH, j, query % _WIDTH] = vectors[query, j]


@helper
def _similarities(rows: Side, row: int, queries: Side, panel: int, measure: np.ndarray) -> Any:
    vectors, first = rows.vectors, panel * queries.vectors.shape[1]
    products = simd.splat(np.float32(0), _WIDTH)
    for entry in range(simd.element(vectors.starts, row), simd.element(vectors.stops, row)):
        at = (first + simd.element(vectors.indices, entry)) * _WIDTH
        feature = simd.load(queries.vectors, at, _WIDTH)
        products = simd.add_scaled(products, feature, simd.element(vectors.data, entry))
    if measure[0] == 0:
        return products
    a = simd.splat(simd.element(rows.totals, row), _WIDTH)
    b = simd.load(queries.totals, panel * _WIDTH, _WIDTH)
    shared = simd.floor(simd.multiply(products, simd.splat(np.float32(1) / measure[5], _WIDTH)))
    products = simd.add_scaled(products, shared, -measure[5])
    divisor = simd.add_scaled(simd.splat(_TINY, _WIDTH), simd.add(a, b), measure[1])
    divisor = simd.add_scaled(divisor, products, measure[2])
    divisor = simd.add_scaled(divisor, simd.maximum(a, b), measure[3])
    return simd.divide(products, simd.add_scaled(divisor, shared, measure[4]))


@kernel
def _best(
    start: int,
    stop: int,
    rows: Side,
    queries: Side,
    measure: np.ndarray,
    best: np.ndarray,
    nearest: np.ndarray,
) -> None:
    lanes = np.empty(_WIDTH, np.float32)
    for panel in range(start, stop):
        first = panel * _WIDTH
        groups = queries.groups[first : first + _WIDTH]
        values, found = best[first:], nearest[first:]
        for row in range(len(rows.groups)):
            similarities = _similarities(rows, row, queries, panel, measure)
            better = simd.lanes_above(similarities, simd.load(values, 0, _WIDTH))
            if better != 0:
                simd.store(lanes, 0, similarities)
                while better != 0:
                    lane = simd.lowest_bit(better)
                    better &= better - 1
                    if groups[lane] != rows.groups[row]:
                        values[lane], found[lane] = lanes[lane], row


@kernel
def _pool(
    start: int,
    stop: int,
    rows: Side,
    bounds: np.ndarray,
    queries: Side,
    measure: np.ndarray,
    pooling: int,
    out: np.ndarray,
) -> None:
    lanes = np.empty(_WIDTH, np.float32)
    zero = simd.splat(np.float32(0), _WIDTH)
    for panel in range(len(queries.vectors)):
        groups = queries.groups[panel * _WIDTH : (panel + 1) * _WIDTH]
        shares = queries.shares[panel * _WIDTH :]
        for group in range(start, stop):
            pooled = zero if pooling <= _MAX else simd.splat(np.float32(np.inf), _WIDTH)
            for row in range(bounds[group], bounds[group + 1]):
                similarities = _similarities(rows, row, queries, panel, measure)
                if pooling == _MEAN:
                    pooled = simd.add_scaled(pooled, similarities, rows.shares[row])
                elif pooling == _MAX:
                    pooled = simd.maximum(pooled, similarities)
                else:
                    pooled = simd.minimum(pooled, similarities)
            if pooling <= _MAX and not simd.lanes_above(pooled, zero):
                continue
            simd.store(lanes, 0, pooled)
            for lane in range(len(groups)):
                target = np.uint32(groups[lane])
                if pooling == _MEAN:
                    out[target, group] += shares[lane] * lanes[lane]
                elif pooling == _MAX:
                    out[target, group] = max(out[target, group], lanes[lane])
                else:
                    out[target, group] = min(out[target, group], lanes[lane])
