"""Tiles of similarities between sparse rows and dense queries.

Queries lie in panels, feature by feature, so each entry of a row costs one vector operation for
a whole panel. A row of H has M entries, which makes this K/M times less work than a dense product.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from coassoc.backends import row_blocks
from coassoc.backends.base import Measure, Pooling, Side, SparseRows
from coassoc.backends.compiler import aligned_zeros, helper, kernel
from coassoc.backends.cpu import simd
from coassoc.backends.cpu.sparse import sparse_product
from coassoc.backends.threads import spread

_WIDTH = 64
_SAMPLE_STEP = 32  # the rows that give each query a floor for its best similarity
_WORTH_PRUNING = 128  # entries for each column
_ROUNDING = np.float32(0.999)  # more than float32 sums can lose
_TINY = np.float32(1e-30)  # makes 0/0 zero
_MEAN, _MAX = int(Pooling.MEAN), int(Pooling.MAX)


def best_neighbours(rows: Side, queries: Side, measure: Measure) -> tuple[np.ndarray, np.ndarray]:
    packed = _packed(queries)
    best = np.zeros(len(packed.totals), np.float32)
    nearest = np.full(len(best), -1, np.int32)
    entries = int((rows.vectors.stops - rows.vectors.starts).sum())

    def search(panels: slice, wanted: np.ndarray) -> None:
        arguments = (panels.start, rows, packed, np.array(measure, np.float32), best, nearest)
        spread(_best, len(wanted), 4.0 * entries * len(wanted), wanted, *arguments)

    for panels in row_blocks(len(packed.vectors), len(rows.groups)):
        wanted = np.ones((panels.stop - panels.start, len(rows.groups)), bool)
        if entries > _WORTH_PRUNING * rows.vectors.n_columns and not measure.is_ratio:
            wanted &= np.arange(len(rows.groups)) % _SAMPLE_STEP == 0
            search(panels, wanted)
            floors = best.reshape(-1, _WIDTH)[panels]
            wanted = _may_reach(rows.vectors, packed.vectors[panels], floors)
            floors *= _ROUNDING  # so that the first of equals is found again, in its turn
        search(panels, wanted)
    return best[: len(queries.groups)], nearest[: len(queries.groups)]


def row_maxima(matrix: np.ndarray, first: int) -> tuple[np.ndarray, np.ndarray]:
    best, nearest = np.zeros(len(matrix), np.float32), np.full(len(matrix), -1, np.int32)
    spread(
        _maxima,
        len(matrix),
        matrix.size,
        matrix.view(np.int32),
        first,
        best.view(np.int32),
        nearest,
    )
    return best, nearest


@kernel
def _maxima(
    start: int, stop: int, bits: np.ndarray, first: int, best: np.ndarray, nearest: np.ndarray
) -> None:
    """The bits of floats that are not negative order as integers, whose maximum vectorises."""
    for row in range(start, stop):
        values, highest, at = bits[row, first:], np.int32(0), 0
        for column in range(len(values)):
            highest = max(highest, values[column])
        if highest > 0:
            while values[at] != highest:
                at += 1
            best[row], nearest[row] = highest, at


def _may_reach(rows: SparseRows, panels: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """Mark, for each panel, the rows that could be as similar to some query as its floor.

    One vector that tops every query over its floor stands for the whole panel. Neighbouring
    queries are alike, so that rules out most rows of clustered data.
    """
    envelopes = np.empty((panels.shape[1], len(panels)))
    scales = 1 / np.maximum(floors, np.finfo(np.float32).tiny)
    spread(_envelop, len(panels), panels.size, panels, scales, envelopes)
    # An envelope may overflow, and make NaN of a zero entry; such a row stays.
    return np.ascontiguousarray(~(sparse_product(rows, envelopes) < _ROUNDING).T)


def pool_similarities(
    rows: Side, queries: Side, measure: Measure, pooling: Pooling, out: np.ndarray
) -> None:
    bounds = np.searchsorted(rows.groups, np.arange(out.shape[1] + 1, dtype=np.int32))
    packed = _packed(queries)
    for panels in row_blocks(len(packed.vectors), len(rows.groups)):
        vectors = packed.vectors[panels]
        if pooling == Pooling.MIN:
            wanted = np.ones((len(vectors), len(rows.groups)), bool)
        else:
            wanted = _may_reach(rows.vectors, vectors, np.zeros((len(vectors), _WIDTH), np.float32))
        arguments = (rows, bounds, packed, np.array(measure, np.float32), int(pooling), out)
        spread(_pool, out.shape[1], 8.0 * _WIDTH * wanted.size, wanted, panels.start, *arguments)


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


@kernel
def _envelop(
    start: int, stop: int, panels: np.ndarray, scales: np.ndarray, envelopes: np.ndarray
) -> None:
    for panel in range(start, stop):
        factors = simd.load(scales, panel * _WIDTH, _WIDTH)
        for j in range(len(envelopes)):
            feature = simd.load(panels, (panel * len(envelopes) + j) * _WIDTH, _WIDTH)
            envelopes[j, panel] = simd.largest(simd.multiply(feature, factors))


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
    shared = simd.floor(simd.multiply(products, simd.splat(np.float32(1) / measure[4], _WIDTH)))
    products = simd.add_scaled(products, shared, -measure[4])
    divisor = simd.add_scaled(simd.splat(_TINY, _WIDTH), simd.add(a, b), measure[1])
    divisor = simd.add_scaled(divisor, products, measure[2])
    return simd.divide(products, simd.add_scaled(divisor, shared, measure[3]))


@kernel
def _best(
    start: int,
    stop: int,
    wanted: np.ndarray,
    first_panel: int,
    rows: Side,
    queries: Side,
    measure: np.ndarray,
    best: np.ndarray,
    nearest: np.ndarray,
) -> None:
    lanes = np.empty(_WIDTH, np.float32)
    for panel in range(first_panel + start, first_panel + stop):
        first, is_wanted = panel * _WIDTH, wanted[panel - first_panel]
        groups = queries.groups[first : first + _WIDTH]
        values, found = best[first:], nearest[first:]
        for row in range(len(rows.groups)):
            if not is_wanted[row]:
                continue
            similarities = _similarities(rows, row, queries, panel, measure)
            better = simd.lanes_above(similarities, simd.load(values, 0, _WIDTH))
            if better != 0:
                simd.store(lanes, 0, similarities)
                while better != 0:
                    lane = simd.lowest_bit(better)
                    better &= better - 1
                    if groups[lane] != rows.groups[row]:
                        values[lane], found[lane] = lanes[lane], row


@helper
def _transpose(square: np.ndarray, turned: np.ndarray) -> None:
    for i in range(0, _WIDTH, simd.SQUARE):
        for j in range(0, _WIDTH, simd.SQUARE):
            simd.transpose(square, i * _WIDTH + j, turned, j * _WIDTH + i, _WIDTH)


@kernel
def _pool(
    start: int,
    stop: int,
    wanted: np.ndarray,
    first_panel: int,
    rows: Side,
    bounds: np.ndarray,
    queries: Side,
    measure: np.ndarray,
    pooling: int,
    out: np.ndarray,
) -> None:
    # A square of results is gathered first, so that `out` is written along its rows.
    square, turned = np.empty((_WIDTH, _WIDTH), np.float32), np.empty((_WIDTH, _WIDTH), np.float32)
    neutral = simd.splat(np.float32(0 if pooling <= _MAX else np.inf), _WIDTH)
    for panel in range(first_panel, first_panel + len(wanted)):
        is_wanted = wanted[panel - first_panel]
        groups = queries.groups[panel * _WIDTH : (panel + 1) * _WIDTH]
        for first in range(start, stop, _WIDTH):
            count, is_empty = min(_WIDTH, stop - first), True
            for at in range(count):
                pooled = neutral
                for row in range(bounds[first + at], bounds[first + at + 1]):
                    if not is_wanted[row]:
                        continue
                    similarities = _similarities(rows, row, queries, panel, measure)
                    is_empty = False
                    if pooling == _MEAN:
                        pooled = simd.add_scaled(pooled, similarities, rows.shares[row])
                    elif pooling == _MAX:
                        pooled = simd.maximum(pooled, similarities)
                    else:
                        pooled = simd.minimum(pooled, similarities)
                simd.store(square, at * _WIDTH, pooled)
            if is_empty:
                continue
            _transpose(square, turned)
            for lane in range(len(groups)):
                target, share = out[groups[lane], first:], queries.shares[panel * _WIDTH + lane]
                values = turned[lane]
                if pooling == _MEAN:
                    for at in range(count):
                        target[at] += share * values[at]
                elif pooling == _MAX:
                    for at in range(count):
                        target[at] = values[at] if values[at] > target[at] else target[at]
                else:
                    for at in range(count):
                        target[at] = values[at] if values[at] < target[at] else target[at]
