"""A similarity between sparse rows that is computed a tile at a time and never stored."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from coassoc.backends import row_blocks
from coassoc.backends.base import DOT_PRODUCT, Array, Backend, Measure, Pooling, Side, SparseRows
from coassoc.backends.points import dense_rows


def _unchanged(rows: Array) -> Array:
    return rows


@dataclass(frozen=True)
class Similarity:
    """The `measure` of rowᵢ·metric(rowⱼ), which must be symmetric and not negative.

    `metric` is a linear map of dense float32 rows, and may overwrite them. `totals` are the rows'
    figures in the divisor of a ratio. Row numbers are arrays of the backend.
    """

    backend: Backend
    rows: SparseRows
    metric: Callable[[Array], Array] = _unchanged
    measure: Measure = DOT_PRODUCT
    totals: Array | None = None

    def side(self, rows: Array, groups: Array | None = None, shares: Array | None = None) -> Side:
        """Return some rows as the sparse side of a tile; by default each is its own group."""
        xp = self.backend.xp
        ones = xp.ones(len(rows), np.float32)
        return Side(
            self.rows.take(rows),
            ones if self.totals is None else self.totals[rows],
            xp.arange(len(rows), dtype=np.int32) if groups is None else groups,
            ones if shares is None else shares,
        )

    def queries(self, side: Side) -> Side:
        """Turn a sparse side into the dense side of a tile."""
        dense = dense_rows(self.backend, side.vectors, slice(None))
        return side._replace(vectors=self.metric(dense))

    def pool(self, queries: Side, rows: Side, pooling: Pooling, out: Array) -> None:
        """Pool into `out` the similarities of two sparse sides, a bounded block at a time."""
        for part in _in_blocks(queries):
            first, last = int(part.groups[0]), int(part.groups[-1])
            part = self.queries(part._replace(groups=part.groups - np.int32(first)))
            self.backend.pool_similarities(rows, part, self.measure, pooling, out[first : last + 1])

    def tile(self, rows: Array, columns: Array) -> Array:
        """Return the float32 similarities of some rows to some others."""
        out = self.backend.xp.zeros((len(rows), len(columns)), np.float32)
        if out.size:
            self.pool(self.side(rows), self.side(columns), Pooling.MAX, out)
        return out

    def dense_products(self, rows: Array) -> Array:
        """Return `tile(rows, rows)` of a dot product by dense products, which suit full rows."""
        backend, out = self.backend, self.backend.xp.empty((len(rows), len(rows)), np.float32)
        blocks = row_blocks(len(rows), self.rows.n_columns // 4)
        for at, block in enumerate(blocks):
            queries = self.queries(self.side(rows[block])).vectors
            for other in blocks[at:]:
                products = backend.matmul(dense_rows(backend, self.rows, rows[other]), queries.T)
                out[other, block], out[block, other] = products, products.T
        return out

    def best_neighbours(self, queries: Side, rows: Side) -> tuple[Array, Array]:
        """Return each query's highest similarity to a row of another group, and its position."""
        found = []
        for part in _in_blocks(queries):
            found.append(self.backend.best_neighbours(rows, self.queries(part), self.measure))
        values, positions = map(self.backend.xp.concatenate, zip(*found, strict=True))
        return values, positions


def _in_blocks(side: Side) -> Iterator[Side]:
    """Cut a sparse side into parts that are small enough to make dense."""
    for block in row_blocks(len(side.groups), side.vectors.n_columns, multiple=128):
        yield Side(side.vectors.take(block), *(field[block] for field in side[1:]))


def mean_rows(
    backend: Backend, rows: SparseRows, groups: np.ndarray, sizes: np.ndarray
) -> SparseRows:
    """Average the rows, weighted by `sizes`, within groups that are numbered from 0."""
    xp = backend.xp
    order = np.argsort(groups, kind="stable")
    shares = backend.asarray((sizes / np.bincount(groups, sizes)[groups])[order], np.float32)
    bounds = np.append(0, np.cumsum(np.bincount(groups)))
    rows = rows.take(backend.asarray(order))
    data, indices, lengths = [], [], []
    for block in row_blocks(len(bounds) - 1, rows.n_columns):
        means = backend.sum_rows(
            rows, shares, backend.asarray(bounds[block.start : block.stop + 1])
        )
        entries = xp.flatnonzero(means > 0)
        data.append(means.ravel()[entries])
        indices.append((entries % rows.n_columns).astype(np.int32))
        lengths.append(
            xp.diff(xp.searchsorted(entries, xp.arange(len(means) + 1) * rows.n_columns))
        )
    length = xp.concatenate(lengths)
    stops = xp.cumsum(length)
    return SparseRows(
        xp.concatenate(data), xp.concatenate(indices), stops - length, stops, rows.n_columns
    )
