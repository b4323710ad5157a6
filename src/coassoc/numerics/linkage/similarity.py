"""A similarity between sparse rows that is computed a tile at a time and never stored."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from coassoc.backends import row_blocks, to_host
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

    def in_blocks(self, side: Side) -> Iterator[tuple[slice, Side]]:
        """Yield the dense `queries` of a sparse side, a bounded block at a time."""
        values = self.backend.tile_values
        for block in row_blocks(len(side.groups), side.vectors.n_columns, 128, values):
            yield block, self.queries(side.take(block))

    def pool(
        self, queries: Side, groups: np.ndarray, rows: Side, pooling: Pooling, out: Array
    ) -> None:
        """Pool into `out` the similarities of two sparse sides, given the queries' `groups`."""
        for block, part in self.in_blocks(queries):
            first, last = int(groups[block.start]), int(groups[block.stop - 1])
            part = part._replace(groups=self.backend.asarray(groups[block] - first, np.int32))
            self.backend.pool_similarities(rows, part, self.measure, pooling, out[first : last + 1])

    def tile(self, rows: Array, columns: Array) -> Array:
        """Return the float32 similarities of some rows to some others."""
        out = self.backend.xp.zeros((len(rows), len(columns)), np.float32)
        if out.size:
            self.pool(self.side(rows), np.arange(len(rows)), self.side(columns), Pooling.MAX, out)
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
        search = self.backend.best_neighbours
        found = [search(rows, part, self.measure) for _, part in self.in_blocks(queries)]
        values, positions = (joined(self.backend, parts) for parts in zip(*found, strict=True))
        return values, positions


def joined(backend: Backend, parts: Sequence[Array]) -> Array:
    return parts[0] if len(parts) == 1 else backend.xp.concatenate(parts)


def mean_rows(
    backend: Backend, rows: SparseRows, groups: np.ndarray, sizes: np.ndarray
) -> SparseRows:
    """Average the rows, weighted by `sizes`, within groups that are numbered from 0."""
    xp, places = (
        backend.xp,
        room_for_means(to_host(rows.stops - rows.starts), groups, rows.n_columns),
    )
    data, indices = (xp.zeros(int(places[-1]), dtype) for dtype in (np.float32, np.int32))
    starts, stops = xp.empty((2, len(places) - 1), np.int64)
    means = SparseRows(data, indices, starts, stops, rows.n_columns)
    store_means(
        backend, rows, np.arange(len(groups)), groups, sizes, means, np.arange(len(starts)), places
    )
    return means


def room_for_means(lengths: np.ndarray, groups: np.ndarray, n_columns: int) -> np.ndarray:
    """Return where each group's mean may start, and then their end, without asking a GPU."""
    most = np.minimum(np.bincount(groups, lengths), n_columns).astype(np.int64)
    return np.append(0, np.cumsum(most))


def store_means(
    backend: Backend,
    source: SparseRows,
    rows: np.ndarray,
    groups: np.ndarray,
    sizes: np.ndarray,
    out: SparseRows,
    targets: np.ndarray,
    places: np.ndarray,
) -> Array:
    """Write the `mean_rows` of some rows as the `targets` in `out`, and return their lengths."""
    order = np.argsort(groups, kind="stable")
    shares = backend.asarray((sizes / np.bincount(groups, sizes)[groups])[order], np.float32)
    bounds = np.append(0, np.cumsum(np.bincount(groups)))
    taken, lengths = source.take(backend.asarray(rows[order])), []
    bounds, targets, places = map(backend.asarray, (bounds, targets, places))
    for block in row_blocks(len(targets), source.n_columns, 1, backend.tile_values):
        means = backend.sum_rows(taken, shares, bounds[block.start : block.stop + 1])
        lengths.append(backend.store_rows(means, places[block], targets[block], out))
    return joined(backend, lengths)
