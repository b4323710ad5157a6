"""Two ways to compare the groups of an agglomeration. A group is named by one of its rows."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from coassoc.backends import to_host, to_host_together
from coassoc.backends.base import Array, Backend, Pooling, Side, SparseRows
from coassoc.backends.compiler import kernel
from coassoc.numerics.linkage.similarity import Similarity, joined, room_for_means, store_means

_AT_ONCE = 8192
_MOST_POOLED = 1408  # groups in a round, whose square goes to the host


class Comparison(NamedTuple):
    """Host arrays that describe a block of groups."""

    inside: np.ndarray  # their similarities to each other
    best_outside: np.ndarray  # each one's highest similarity to the other groups
    nearest_outside: np.ndarray  # that group's position among the others, or -1


def _symmetric(backend: Backend, inside: Array) -> np.ndarray:
    """The larger of two roundings, so that a pair looks no worse here than from outside."""
    return to_host(backend.xp.maximum(inside, inside.T))


class MeanGroups:
    """Average linkage of a dot product: two groups are as similar as their mean rows."""

    def __init__(self, similarity: Similarity) -> None:
        rows, xp = similarity.rows, similarity.backend.xp
        own = rows._replace(starts=rows.starts.copy(), stops=rows.stops.copy())
        self.similarity, self.used = replace(similarity, rows=own), len(rows.data)
        self.lengths = to_host(rows.stops - rows.starts)
        self.ones = xp.ones(len(self.lengths), np.float32)
        self.numbers = xp.arange(len(self.lengths), dtype=np.int32)
        # The last round's survivors and their lengths, which come with the next comparison.
        self.merged = np.empty(0, np.int64), xp.empty(0, np.int32)

    def block_size(self, live: np.ndarray) -> int:
        """Long, full rows are finished at once, since one dense product costs less than rounds."""
        backend, n = self.similarity.backend, len(live)
        if backend.linkage_block < n <= _AT_ONCE and self._are_full(live):
            return n if 16 * n * n < backend.free_bytes() else backend.linkage_block
        return backend.linkage_block

    def _are_full(self, groups: np.ndarray) -> bool:
        return self.lengths[groups].mean() > max(256, self.similarity.rows.n_columns / 12)

    def compare(self, block: np.ndarray, others: np.ndarray, group_of: np.ndarray) -> Comparison:
        similarity, backend, size = self.similarity, self.similarity.backend, len(block)
        order = backend.asarray(np.append(block, others))
        if len(others) == 0 and self._are_full(block):
            # It rounds otherwise than the search does, so the two must never be compared.
            inside = _symmetric(backend, similarity.dense_products(order))
            return Comparison(inside, np.zeros(size, np.float32), np.full(size, -1))
        ones, numbers = self.ones[: len(order)], self.numbers[: len(order)]
        everyone = Side(similarity.rows.take(order), ones, numbers, ones)
        inner, outer = everyone.take(slice(size)), everyone.take(slice(size, None))
        inside, found = backend.xp.zeros((size, size), np.float32), []
        for _, queries in similarity.in_blocks(inner):
            backend.pool_similarities(inner, queries, similarity.measure, Pooling.MAX, inside)
            found.append(backend.best_neighbours(outer, queries, similarity.measure))
        outside = (joined(backend, parts) for parts in zip(*found, strict=True))
        best, nearest, lengths = to_host_together(backend, *outside, self.merged[1])
        self.lengths[self.merged[0]] = lengths
        return Comparison(_symmetric(backend, inside), best, nearest)

    def merge(self, groups: np.ndarray, into: np.ndarray, sizes: np.ndarray) -> None:
        """Append the merged groups' mean rows, and point the survivors at them."""
        backend, rows, used = self.similarity.backend, self.similarity.rows, self.used
        survivors, numbers = np.unique(into, return_inverse=True)
        places = used + room_for_means(self.lengths[groups], numbers, rows.n_columns)
        self.used = int(places[-1])
        if self.used > len(rows.data):
            data, indices = (backend.xp.zeros(self.used * 3 // 2, part.dtype) for part in rows[:2])
            data[:used], indices[:used] = rows.data[:used], rows.indices[:used]
            rows = rows._replace(data=data, indices=indices)
            self.similarity = replace(self.similarity, rows=rows)
        lengths = store_means(backend, rows, groups, numbers, sizes, rows, survivors, places)
        self.merged = survivors, lengths


class _Round(NamedTuple):
    similarities: Array  # of the block's groups to all groups
    position: np.ndarray  # each group's row and column there
    group_of: np.ndarray
    n_rows: np.ndarray  # in each column's group


class PooledGroups:
    """Any linkage of any measure: two groups are compared through all their pairs of rows.

    A large group is many others' best neighbour, and comes up round after round. So under average
    linkage its mean similarity to every row is kept, and carried through its merges.
    """

    def __init__(self, similarity: Similarity, sizes: np.ndarray, pooling: Pooling) -> None:
        self.similarity, self.sizes, self.pooling = similarity, sizes, pooling
        self.kept = similarity.backend.xp.empty((0, len(sizes)), np.float32)
        self.slot_of = np.full(len(sizes), -1)  # each group's row of `kept`

    def block_size(self, live: np.ndarray) -> int:
        # Big groups are dear to compare again, so the last few thousand are finished at once.
        values = 2**15 * self.similarity.backend.linkage_block
        return len(live) if len(live) <= 4096 else max(64, min(values // len(live), _MOST_POOLED))

    def compare(self, block: np.ndarray, others: np.ndarray, group_of: np.ndarray) -> Comparison:
        backend, size, order = self.similarity.backend, len(block), np.append(block, others)
        position = np.full(len(group_of), -1, np.int32)
        position[order] = np.arange(len(order))
        rows, groups, shares, bounds = _by_group(position[group_of], len(order), self.sizes)
        indices, *fields = map(backend.asarray, (rows, groups, shares))
        everyone = self.similarity.side(indices, *fields)

        out = backend.xp.zeros((size, len(order)), np.float32)
        if self.pooling == Pooling.MIN:
            out += np.inf
        slots = self.slot_of[block]
        asking = np.flatnonzero(slots[groups[: bounds[size]]] < 0)
        queries = everyone.take(backend.asarray(asking))
        self.similarity.pool(queries, groups[asking], everyone, self.pooling, out)
        if len(known := np.flatnonzero(slots >= 0)):
            ends = backend.asarray(bounds)
            means = SparseRows(everyone.shares, indices, ends[:-1], ends[1:], len(group_of))
            pooled = backend.sparse_product(means, self.kept[backend.asarray(slots[known])].T)
            out[backend.asarray(known)] = pooled.T.astype(np.float32)
        self.last = _Round(out, position, group_of, np.diff(bounds))
        best, nearest = to_host_together(backend, *backend.row_maxima(out, size))
        return Comparison(_symmetric(backend, out[:, :size]), best, nearest)

    def merge(self, groups: np.ndarray, into: np.ndarray, sizes: np.ndarray) -> None:
        backend, (out, position, group_of, n_rows) = self.similarity.backend, self.last
        self.slot_of[groups] = -1
        together = np.bincount(into, n_rows[position[groups]])[into]
        parts = np.flatnonzero(together >= self.rows_worth_keeping(len(position)))
        if self.pooling != Pooling.MEAN or not len(parts):
            return
        parts = parts[np.argsort(into[parts], kind="stable")]
        survivors, starts = np.unique(into[parts], return_index=True)
        shares = sizes[parts] / np.bincount(into, sizes)[into[parts]]
        entries = shares.astype(np.float32), np.arange(len(parts), dtype=np.int32)
        data, indices, ends = map(backend.asarray, (*entries, np.append(starts, len(parts))))
        mixing = SparseRows(data, indices, ends[:-1], ends[1:], len(parts))
        means = backend.sparse_product(mixing, out[backend.asarray(position[groups[parts]])])
        by_row = backend.xp.take(
            means.astype(np.float32), backend.asarray(position[group_of]), axis=1
        )
        self.slot_of[survivors] = slots = self._free_slots(len(survivors))
        self.kept[backend.asarray(slots)] = by_row

    def _free_slots(self, count: int) -> np.ndarray:
        taken, old = self.slot_of[self.slot_of >= 0], self.kept
        if len(taken) + count > len(old):
            shape = ((len(taken) + count) * 3 // 2, old.shape[1])
            self.kept = self.similarity.backend.xp.zeros(shape, np.float32)
            self.kept[: len(old)] = old
        return np.delete(np.arange(len(self.kept)), taken)[:count]

    @staticmethod
    def rows_worth_keeping(n_rows: int) -> int:
        """At most 1,024 groups can be this large, which bounds the memory."""
        return max(16, n_rows // 1024)


@kernel
def _by_group(
    group_of: np.ndarray, n_groups: int, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Sort the rows that have a group; return them, their groups and shares, and the bounds."""
    bounds, masses = np.zeros(n_groups + 2, np.int64), np.zeros(n_groups)
    for row, group in enumerate(group_of):
        if group >= 0:
            bounds[group + 2] += 1
            masses[group] += sizes[row]
    for group in range(n_groups):
        bounds[group + 2] += bounds[group + 1]
    rows, groups = np.empty(bounds[-1], np.int32), np.empty(bounds[-1], np.int32)
    shares = np.empty(bounds[-1], np.float32)
    for row, group in enumerate(group_of):
        if group >= 0:
            at = bounds[group + 1]
            rows[at], groups[at], shares[at] = row, group, sizes[row] / masses[group]
            bounds[group + 1] += 1
    return rows, groups, shares, bounds[:-1]
