"""Two ways to compare the groups of an agglomeration. A group is named by one of its rows."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coassoc.backends.base import Array, Pooling, Side, SparseRows
from coassoc.numerics.linkage.similarity import Similarity, mean_rows

_BLOCK = 512
_AT_ONCE = 8192


class Comparison(NamedTuple):
    """Arrays of the backend that describe a block of groups."""

    inside: Array  # their similarities to each other
    best_outside: Array  # each one's highest similarity to the other groups
    nearest_outside: Array  # that group's position among the others


class MeanGroups:
    """Average linkage of a dot product: two groups are as similar as their mean rows."""

    def __init__(self, similarity: Similarity) -> None:
        rows = similarity.rows
        own = rows._replace(starts=rows.starts.copy(), stops=rows.stops.copy())
        self.similarity, self.used = replace(similarity, rows=own), len(rows.data)

    def block_size(self, live: np.ndarray) -> int:
        """Long, full rows are finished at once, since one dense product costs less than rounds."""
        backend, n = self.similarity.backend, len(live)
        if _BLOCK < n <= _AT_ONCE and self._are_full(backend.asarray(live)):
            return n if 16 * n * n < backend.free_bytes() else _BLOCK
        return _BLOCK

    def _are_full(self, groups: Array) -> bool:
        rows = self.similarity.rows.take(groups)
        return float((rows.stops - rows.starts).mean()) > max(256, rows.n_columns / 12)

    def compare(self, block: np.ndarray, others: np.ndarray, group_of: np.ndarray) -> Comparison:
        similarity, backend = self.similarity, self.similarity.backend
        inner, outer = backend.asarray(block), backend.asarray(others)
        if len(others) == 0 and self._are_full(inner):
            # It rounds otherwise than the search does, so the two must never be compared.
            nothing = backend.xp.zeros(len(block), np.float32)
            return Comparison(similarity.dense_products(inner), nothing, nothing.astype(np.int32))
        queries = similarity.side(inner, backend.xp.full(len(block), -1, np.int32))
        best = similarity.best_neighbours(queries, similarity.side(outer))
        return Comparison(similarity.tile(inner, inner), *best)

    def merge(self, groups: np.ndarray, into: np.ndarray, sizes: np.ndarray) -> None:
        """Append the merged groups' mean rows, and point the survivors at them."""
        backend, rows = self.similarity.backend, self.similarity.rows
        survivors, numbers = np.unique(into, return_inverse=True)
        means = mean_rows(backend, rows.take(backend.asarray(groups)), numbers, sizes)
        end = self.used + len(means.data)
        if end > len(rows.data):
            data, indices = (backend.xp.zeros(end * 3 // 2, part.dtype) for part in rows[:2])
            data[: self.used], indices[: self.used] = (
                rows.data[: self.used],
                rows.indices[: self.used],
            )
            rows = rows._replace(data=data, indices=indices)
            self.similarity = replace(self.similarity, rows=rows)
        rows.data[self.used : end], rows.indices[self.used : end] = means[:2]
        targets = backend.asarray(survivors)
        rows.starts[targets], rows.stops[targets] = (
            means.starts + self.used,
            means.stops + self.used,
        )
        self.used = end


class _Round(NamedTuple):
    similarities: Array  # of the block's groups to all groups
    position: np.ndarray  # each group's row and column there
    column_of_row: Array
    n_rows: np.ndarray  # in each column's group


class PooledGroups:
    """Any linkage of any measure: two groups are compared through all their pairs of rows.

    A large group is many others' best neighbour, and comes up round after round. So under average
    linkage its mean similarity to every row is kept, and carried through its merges.
    """

    def __init__(self, similarity: Similarity, sizes: np.ndarray, pooling: Pooling) -> None:
        self.similarity, self.sizes, self.pooling = similarity, sizes, pooling
        self.kept: dict[int, Array] = {}

    @staticmethod
    def block_size(live: np.ndarray) -> int:
        # Big groups are dear to compare again, so the last few thousand are finished at once.
        return len(live) if len(live) <= 4096 else max(64, 2**24 // len(live))

    def compare(self, block: np.ndarray, others: np.ndarray, group_of: np.ndarray) -> Comparison:
        backend, xp, size = self.similarity.backend, self.similarity.backend.xp, len(block)
        position = np.full(len(group_of), -1, np.int32)
        position[np.append(block, others)] = np.arange(size + len(others))
        groups = position[group_of]
        rows = np.argsort(groups, kind="stable")[np.count_nonzero(groups < 0) :]
        shares = self.sizes[rows] / np.bincount(group_of, self.sizes)[group_of[rows]]
        bounds = np.searchsorted(groups[rows], np.arange(size + len(others) + 1))
        is_kept = np.array([group in self.kept for group in block.tolist()])

        def side(chosen: np.ndarray | slice) -> Side:
            parts = (rows[chosen], groups[rows[chosen]], shares[chosen].astype(np.float32))
            return self.similarity.side(*map(backend.asarray, parts))

        out = xp.zeros((size, size + len(others)), np.float32)
        if self.pooling == Pooling.MIN:
            out += np.inf
        everyone, asking = side(slice(None)), np.flatnonzero(~is_kept[groups[rows[: bounds[size]]]])
        self.similarity.pool(side(asking), everyone, self.pooling, out)
        if is_kept.any():
            by_row = xp.stack([self.kept[group] for group in block[is_kept].tolist()], axis=1)
            indices, ends = backend.asarray(rows, np.int32), backend.asarray(bounds)
            means = SparseRows(everyone.shares, indices, ends[:-1], ends[1:], len(group_of))
            pooled = backend.sparse_product(means, by_row).T.astype(np.float32)
            out[backend.asarray(np.flatnonzero(is_kept))] = pooled
        self.last = _Round(out, position, backend.asarray(groups), np.diff(bounds))

        inside = out[:, :size].copy()
        out[:, :size] = 0
        nearest = out.argmax(axis=1)
        found = Comparison(inside, out[xp.arange(size), nearest], nearest - size)
        out[:, :size] = inside
        return found

    def merge(self, groups: np.ndarray, into: np.ndarray, sizes: np.ndarray) -> None:
        backend, (out, position, column_of_row, n_rows) = self.similarity.backend, self.last
        for group in groups.tolist():
            self.kept.pop(group, None)
        if self.pooling != Pooling.MEAN:
            return
        survivors, numbers = np.unique(into, return_inverse=True)
        large = np.bincount(numbers, n_rows[position[groups]]) >= self.rows_worth_keeping(
            len(position)
        )
        for survivor in survivors[large].tolist():
            own = into == survivor
            shares = backend.asarray(sizes[own] / sizes[own].sum())[:, None]
            mean = (out[backend.asarray(position[groups[own]])] * shares).sum(axis=0)
            self.kept[survivor] = mean.astype(np.float32)[column_of_row]

    @staticmethod
    def rows_worth_keeping(n_rows: int) -> int:
        """At most 1,024 groups can be this large, which bounds the memory."""
        return max(16, n_rows // 1024)
