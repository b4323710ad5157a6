"""The one-hot matrix H of an ensemble, over its distinct label rows."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, pairwise
from operator import mul
from typing import NamedTuple

import numpy as np

from coassoc.backends import get_backend, occurrences, require_memory, row_blocks
from coassoc.backends.base import Array, Backend, Codes, Crossing, SparseRows, owners_of
from coassoc.backends.placement import card_of
from coassoc.numerics.information import entropy, xlogx
from coassoc.storage.parts import stored

_STRIP_ENTRIES = 2**25


stored("codes")(Codes)


class Splits(NamedTuple):
    """How the partitions split each other's clusters, on the points that both of a pair label."""

    entropy: Array  # of each cluster's pieces: the mean over the partitions that meet it, in nats
    total: Array  # (partitions, partitions): the points
    sizes: Array  # Σ x·ln x over the clusters of the row's partition
    joint: Array  # Σ x·ln x over the overlaps


@stored("hypergraph")
class Hypergraph:
    """Distinct label rows in lexicographic order, each with the number of points that have it.

    Arrays belong to `backend`. A row on which every partition abstains comes last.
    """

    def __init__(self, backend: Backend, codes: Codes, counts: Array) -> None:
        self.backend, self.codes, self.counts = backend, codes, counts

    @cached_property
    def backend(self) -> Backend:
        """A stored hypergraph comes back on the CPU."""
        return get_backend("cpu")

    @property
    def n_partitions(self) -> int:
        return self.codes.table.shape[0]

    @property
    def n_rows(self) -> int:
        return self.codes.table.shape[1]

    @property
    def n_clusters(self) -> int:
        return int(self.codes.offsets[-1])

    @staticmethod
    def of_points(backend: Backend, codes: Codes) -> Hypergraph:
        """Return a row for each point, in their order, whether or not they are distinct."""
        return Hypergraph(backend, codes, backend.xp.ones(codes.table.shape[1], np.int64))

    def on(self, backend: Backend) -> Hypergraph:
        counts = backend.asarray(self.counts)  # a copy if they are on another card
        if backend is self.backend and card_of(counts) == card_of(self.counts):
            return self
        codes = self.codes._replace(table=backend.asarray(self.codes.table))
        return Hypergraph(backend, codes, counts)

    @cached_property
    def n_points(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def owners(self) -> Array:
        """The partition of each cluster."""
        return self.backend.asarray(owners_of(self.codes.offsets))

    @cached_property
    def votes(self) -> Array:
        """How many partitions label each row."""
        return (self.codes.table >= 0).sum(axis=0)

    @cached_property
    def has_abstentions(self) -> bool:
        return int(self.votes.min()) < self.n_partitions

    @cached_property
    def rows(self) -> SparseRows:
        xp = self.backend.xp
        indices = xp.ascontiguousarray(self.codes.table.T).ravel()
        if self.has_abstentions:
            indices = indices[indices >= 0]
        stops = xp.cumsum(self.votes)
        ones = xp.ones(len(indices), np.float32)
        return SparseRows(ones, indices, stops - self.votes, stops, self.n_clusters)

    @cached_property
    def columns(self) -> SparseRows:
        return self.backend.transpose(self.rows)

    @cached_property
    def cluster_sizes(self) -> Array:
        """The points in each cluster, int64."""
        return self.count_by(self.backend.xp.zeros(self.n_rows, np.int32), 1)[:, 0]

    @cached_property
    def crossing(self) -> Crossing:
        """The contingency matrix G = HᵀH, as `crossing.table`."""
        return cross(self.backend, self.codes, self.codes, self.counts)

    @cached_property
    def splits(self) -> Splits:
        """The summary of the contingency matrix that several scores need."""
        xp, parts = self.backend.xp, []
        for part, crossing in self.strips():
            overlaps = self.backend.overlaps(crossing)
            total, joint = overlaps.total, overlaps.xlogx
            mean = entropy(xp, total, joint).sum(axis=1) / (total > 0).sum(axis=1)
            parts.append((mean, *map(part.partition_sums, (total, xlogx(xp, total), joint))))
        return Splits(*map(xp.concatenate, zip(*parts, strict=True)))

    def strips(self, reference: Codes | None = None) -> Iterator[tuple[Hypergraph, Crossing]]:
        """Yield runs of partitions, each crossed with all of `reference`, by default these codes.

        So a contingency matrix can be summarised without ever being whole.
        """
        right = reference or self.codes
        runs = self._runs(int(right.offsets[-1]))
        for first, stop in runs:
            if reference is None and len(runs) == 1:
                yield self, self.crossing
            else:
                part = self.within(np.arange(first, stop))
                yield part, cross(self.backend, part.codes, right, self.counts)

    def shared_points(self) -> Array:
        """Return hᵢᵀGhᵢ for each row: the overlaps of all pairs of its clusters, summed."""
        backend, (table, offsets) = self.backend, self.codes
        total, runs = backend.xp.zeros(self.n_rows), self._runs(self.n_clusters)
        for first, stop in runs:
            so_far = Codes(table[:stop], offsets[: stop + 1])  # G is symmetric
            if len(runs) == 1:
                strip = self.crossing.table
            else:
                left = self.within(np.arange(first, stop)).codes
                strip = cross(backend, left, so_far, self.counts).table
            total += backend.pair_sums(so_far, strip.astype(np.float64), first)
        return total

    def _runs(self, n_columns: int) -> list[tuple[int, int]]:
        """Cut the partitions into runs that have about `_STRIP_ENTRIES` entries in a table."""
        strip_of = self.codes.offsets[1:] * n_columns // _STRIP_ENTRIES
        # No run is empty, even if some partitions are.
        cuts = np.flatnonzero((np.diff(strip_of) > 0) & (self.codes.offsets[1:-1] > 0)) + 1
        return list(pairwise([0, *cuts.tolist(), self.n_partitions]))

    def within(self, partitions: np.ndarray) -> Hypergraph:
        """Return the same rows in some of the partitions, where they need not be distinct."""
        backend, (table, offsets) = self.backend, self.codes
        kept = np.append(0, np.cumsum(np.diff(offsets)[partitions]))
        table = table[backend.asarray(partitions)]
        table -= (table >= 0) * backend.asarray(
            (offsets[partitions] - kept[:-1])[:, None], np.int32
        )
        return Hypergraph(backend, Codes(table, kept), self.counts)

    def count_by(self, labels: Array, n_labels: int) -> Array:
        """Count each cluster's points by a label of the rows, skipping -1: (clusters, labels)."""
        purpose = f"Counting {self.n_clusters:,} base clusters by {n_labels:,} clusters"
        # Callers go on to make about three more such arrays.
        require_memory(
            self.backend, 32 * self.n_clusters * n_labels, purpose, "Use fewer clusters."
        )
        labelling = Codes(labels.astype(np.int32)[None], np.array([0, n_labels]))
        return self.backend.contingency(self.codes, labelling, self.counts)

    def partition_sums(self, values: Array) -> Array:
        """Sum an array with one row a cluster within each partition."""
        # One product and not a sum for each partition: KCC asks in every round. Counts stay exact.
        sums = self.backend.sparse_product(self._partitions, values.reshape(len(values), -1))
        return sums.reshape(len(sums), *values.shape[1:]).astype(values.dtype, copy=False)

    @cached_property
    def _partitions(self) -> SparseRows:
        """One row a partition, with a 1 for each of its clusters."""
        xp, bounds = self.backend.xp, self.backend.asarray(self.codes.offsets, np.int64)
        ones, clusters = xp.ones(self.n_clusters, np.float32), xp.arange(self.n_clusters)
        return SparseRows(ones, clusters.astype(np.int32), bounds[:-1], bounds[1:], len(ones))

    def scaled_rows(
        self, row_scales: Array | None, cluster_scales: Array | None = None
    ) -> SparseRows:
        """Return diag(row_scales)·H·diag(cluster_scales)."""
        xp, rows = self.backend.xp, self.rows
        data = rows.data
        if row_scales is not None:
            by_entry = xp.repeat(row_scales.astype(np.float32), self.n_partitions)
            data = by_entry[(self.codes.table >= 0).T.ravel()] if self.has_abstentions else by_entry
        if cluster_scales is not None:
            data = data * cluster_scales.astype(np.float32)[rows.indices]
        return rows._replace(data=data)

    def select(self, keep: np.ndarray) -> tuple[Hypergraph, Array]:
        """Keep some clusters, and the rows and partitions that they cover.

        Also returns each row's place in the result, -1 if no kept cluster holds it.
        """
        xp, offsets = self.backend.xp, self.codes.offsets
        kept_before = np.append(0, np.cumsum(keep))[offsets]
        sizes = np.diff(kept_before)
        if keep.all() and sizes.all() and int(self.votes[-1]) > 0:
            return self, xp.arange(self.n_rows)
        local = np.cumsum(keep) - 1 - kept_before[owners_of(offsets)]
        renumbered = self.backend.asarray(np.append(np.where(keep, local, -1), -1), np.int32)
        labels = renumbered[self.codes.table[self.backend.asarray(np.flatnonzero(sizes))]]
        covered = xp.flatnonzero((labels >= 0).any(axis=0))
        H, inverse = distinct_rows(
            self.backend, labels[:, covered], sizes[sizes > 0], self.counts[covered]
        )
        places = xp.full(self.n_rows, -1, np.int64)
        places[covered] = inverse
        return H, places


def require_contingency(backend: Backend, n_left: int, n_right: int) -> None:
    purpose = f"The contingency matrix of {n_left:,} by {n_right:,} base clusters"
    advice = "Use fewer partitions, or partitions with fewer clusters."
    require_memory(backend, 16 * n_left * n_right, purpose, advice)


def cross(backend: Backend, left: Codes, right: Codes, weights: Array) -> Crossing:
    """Count the points in each pair of a left and a right cluster."""
    require_contingency(backend, int(left.offsets[-1]), int(right.offsets[-1]))
    table = backend.contingency(left, right, weights)
    sizes = [table[start:stop].sum(axis=0) for start, stop in pairwise(left.offsets.tolist())]
    return Crossing(table, left.offsets, right.offsets, backend.xp.stack(sizes))


def distinct_rows(
    backend: Backend, labels: Array, sizes: np.ndarray, counts: Array | None = None
) -> tuple[Hypergraph, Array]:
    """Merge equal rows, and say which distinct row each one became.

    `labels` is an int32 (partitions, rows) table in which partition m has the labels
    0 to sizes[m] - 1, and -1. Labels are packed into one integer a row, which is replaced by its
    rank whenever it would overflow.
    """
    xp, n = backend.xp, labels.shape[1]
    keys, span, first = xp.zeros(n, np.int64), 1, 0
    radices = (sizes + 1).tolist()
    most = row_blocks(len(sizes), n, values=min(2**22, labels.size // 3))[0].stop
    while first < len(radices):
        if span * radices[first] >= 2**63:
            distinct, keys = xp.unique(keys, return_inverse=True)
            span = len(distinct)
            if span == n:
                break
        spans = accumulate(radices[first : first + min(most, 64)], mul)
        products = [product for product in spans if span * product < 2**63]
        stop = first + len(products)
        places = backend.asarray([[products[-1] // product] for product in products], np.int64)
        last = backend.asarray(sizes[first:stop, None], np.uint32)
        keys *= products[-1]
        keys += (xp.minimum(labels[first:stop].view(np.uint32), last) * places).sum(axis=0)
        span, first = span * products[-1], stop
    distinct, inverse = xp.unique(keys, return_inverse=True)
    examples = xp.zeros(len(distinct), np.int32)
    xp.maximum.at(examples, inverse, xp.arange(n, dtype=np.int32))
    offsets = np.append(0, np.cumsum(sizes))
    table = xp.take(labels, examples, axis=1)
    table += (table >= 0) * backend.asarray(offsets[:-1, None], np.int32)
    totals = occurrences(backend, inverse, len(distinct), 1 if counts is None else counts)
    return Hypergraph(backend, Codes(table, offsets), totals), inverse
