"""Many partitions of the same points."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self, TypeAlias

import numpy as np
import scipy.sparse

from coassoc.backends import (
    BackendName,
    export,
    get_backend,
    occurrences,
    require_memory,
    row_blocks,
    to_host,
)
from coassoc.backends.base import Array, Backend, Codes
from coassoc.backends.points import dense_rows
from coassoc.ensemble.coassociation import CoAssociation
from coassoc.ensemble.hypergraph import Hypergraph, distinct_rows
from coassoc.ensemble.label_tables import (
    rank_numbers,
    read_table,
    warn_if_transposed,
    warn_of_id_columns,
)
from coassoc.validation import index_of, lies_on_device, with_index

Labeller: TypeAlias = Callable[[Backend, Any], Array]
"""Labels checked rows as the members would: whole numbers (partitions, rows), -1 to abstain."""


class Ensemble:
    """M partitions of the same n points, with K clusters in all.

    Only the distinct label rows are stored. Per-cluster arrays run in partition order, then by
    ascending label. Results are CuPy arrays if the labels came from the GPU, else NumPy arrays.

    Parameters
    ----------
    labels : array, DataFrame or list of shape (n, M)
        One partition a column. Labels are whole numbers, text or categories. NaN, None, pandas NA
        and negative numbers are abstentions, also as text ("nan", "-1"), and so is blank text.
    backend : {"auto", "cuda", "cpu"}

    Attributes
    ----------
    n_points, n_partitions, n_base_clusters, n_distinct_rows : int
    label_names : list of arrays
        For each partition, the original label of each of its clusters.
    index : pandas Index or None
        The rows' index, if the input had one.
    """

    index: Any = None

    def __init__(self, labels: Any, *, backend: BackendName = "auto") -> None:
        self._read(get_backend(backend), labels, lies_on_device(labels), None)
        self.index = index_of(labels)
        warn_if_transposed(self.n_points, self.label_names)
        warn_of_id_columns(self.n_points, self.label_names)

    @classmethod
    def from_members(
        cls,
        backend: Backend,
        labels: Array,
        on_device: bool,
        labeller: Labeller | None,
        stand_ins: Array | None = None,
    ) -> Ensemble:
        """Build an ensemble from members' (partitions, n) labels, and their way to label more.

        With `stand_ins`, point i has the labels in column `stand_ins[i]` of a narrower table.
        """
        ensemble = cls.__new__(cls)
        if stand_ins is None:
            ensemble._read(backend, labels.T, on_device, labeller)
            return ensemble
        counts = occurrences(backend, stand_ins, labels.shape[1])
        used = backend.xp.flatnonzero(counts)
        labels = backend.xp.take(labels, used, axis=1)
        ensemble._read(backend, labels.T, on_device, labeller, counts[used])
        rows = backend.xp.zeros(len(counts), np.int64)
        rows[used] = ensemble.row_of_point
        ensemble.row_of_point, ensemble.n_points = rows[stand_ins], len(stand_ins)
        return ensemble

    def _read(
        self,
        backend: Backend,
        table: Any,
        on_device: bool,
        labeller: Labeller | None,
        counts: Array | None = None,
    ) -> None:
        labels, self.label_names = read_table(backend, table)
        sizes = np.array([len(names) for names in self.label_names])
        self.H, self.row_of_point = distinct_rows(backend, labels, sizes, counts)
        self.on_device, self.labeller = on_device, labeller
        self.n_partitions, self.n_points = labels.shape
        self.n_base_clusters, self.n_distinct_rows = self.H.n_clusters, self.H.n_rows

    def __repr__(self) -> str:
        return (
            f"Ensemble({self.n_points:,} points, {self.n_partitions:,} partitions, "
            f"{self.n_base_clusters:,} clusters, on {self.backend.name})"
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"row_of_point": to_host(self.row_of_point), "on_device": False}

    @property
    def backend(self) -> Backend:
        return self.H.backend

    @property
    def labels(self) -> Array:
        """The int32 (n, M) table. Each partition's labels count from 0, and -1 abstains."""
        table, offsets = self.H.codes
        local = self.backend.xp.maximum(
            table - self.backend.asarray(offsets[:-1, None], np.int32), -1
        )
        return self.export(self.backend.xp.ascontiguousarray(local.T)[self.row_of_point])

    @property
    def cluster_sizes(self) -> Array:
        """The number of points in each base cluster."""
        return self.export(self.H.cluster_sizes.copy())

    @property
    def cluster_partitions(self) -> Array:
        """The partition of each base cluster."""
        return self.export(self.H.owners.copy())

    def hypergraph(self, dense: bool = False) -> Any:
        """Return the n x K one-hot matrix H, as a float32 CSR matrix or a dense array."""
        shape = (self.n_points, self.n_base_clusters)
        if dense:
            require_memory(self.backend, 4 * shape[0] * shape[1], "A dense H", "Use dense=False.")
            return self.export(dense_rows(self.backend, self.H.rows, self.row_of_point))
        xp = self.backend.xp
        entries = xp.ascontiguousarray(self.H.codes.table.T)[self.row_of_point]
        bounds = xp.concatenate([xp.zeros(1, np.int64), self.H.votes[self.row_of_point].cumsum()])
        indices = entries[entries >= 0]
        parts = tuple(map(self.export, (xp.ones(len(indices), np.float32), indices, bounds)))
        if not self.on_device:
            return scipy.sparse.csr_array(parts, shape=shape)
        from cupyx.scipy.sparse import csr_matrix

        return csr_matrix(parts, shape=shape)

    def contingency(self) -> Array:
        """Return G = HᵀH, int64 (K, K): the contingency tables of all pairs of partitions."""
        return self.export(self.H.crossing.table.copy())

    def coassociation(
        self, point_weights: Any = None, cluster_weights: Any = None, *, matrix: str = "mean"
    ) -> CoAssociation:
        """Return the n x n co-association as a lazy operator.

        Parameters
        ----------
        point_weights : array of shape (n,), optional
        cluster_weights : array of shape (K,), optional
            They scale the rows and columns of H: the result is F·Fᵀ/M with
            F = diag(point_weights)·H·diag(cluster_weights), as in PCPA's Eq. 21. A cluster thus
            counts with the square of its weight.
        matrix : {"mean", "eac", "eeac", "itou", "monti"}
            What divides the number of clusters that hold both points: all M partitions; the
            partitions that label either point (BNMI's Eq. 12); the sum of the partitions that
            label each (Eq. 13); the clusters that hold either (Eq. 14); or the partitions that
            label both (Monti et al. 2003). Only "mean" takes weights.
        """
        weights = (point_weights, cluster_weights)
        return CoAssociation(self.H, self.row_of_point, self.on_device, *weights, matrix)

    def export(self, array: Array) -> Array:
        """Return an array where this ensemble's input lay: on the GPU or on the host."""
        return export(array, self.on_device)

    def per_point(self, of_rows: Array, name: str) -> Any:
        """Give each point the value of its distinct row, in the form that the input had."""
        return with_index(self.export(of_rows[self.row_of_point]), self.index, name)

    def by_point(self) -> Codes:
        """Return the codes of every point, not of the distinct rows."""
        table, offsets = self.H.codes
        return Codes(self.backend.xp.take(table, self.row_of_point, axis=1), offsets)

    def split_by(self, labels: Array) -> tuple[Ensemble, Array, Array]:
        """Return a copy with rows split by the points' labels, and their parents and labels."""
        xp, span, (table, offsets) = self.backend.xp, int(labels.max()) + 2, self.H.codes
        rows, found = rank_numbers(self.backend, self.row_of_point * span + (labels + 1))
        keys, counts = self.backend.asarray(found), occurrences(self.backend, rows, len(found))
        split, parents = self._copy(), keys // span
        split.H = Hypergraph(self.backend, Codes(xp.take(table, parents, axis=1), offsets), counts)
        split.row_of_point = rows.astype(np.int64, copy=False)
        return split, parents, keys % span - 1

    def _copy(self) -> Self:
        """A shallow copy; `copy.copy` would go through the host, as pickling does."""
        twin = type(self).__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def encode(self, backend: Backend, labels: Array) -> Codes:
        """Number the members' (partitions, rows) labels for new rows; unknown labels abstain."""
        xp, offsets = backend.xp, self.H.codes.offsets
        known = np.concatenate(self.label_names).astype(np.int64)
        span = int(known.max()) + 2
        keys = backend.asarray(known + span * to_host(self.H.owners))
        starts = span * xp.arange(self.n_partitions)[:, None]

        def search(wanted: Array) -> Array:
            found = xp.minimum(xp.searchsorted(keys, wanted), len(keys) - 1)
            return xp.where(keys[found] == wanted, found, -1).astype(np.int32)

        # Looking up is several times quicker, where there are fewer possible keys than labels.
        possible = span * self.n_partitions  # the last is never a cluster, so -1 may wrap to it
        lookup = search(xp.arange(possible)) if possible < labels.size else None
        table = xp.empty(labels.shape, np.int32)
        for rows in row_blocks(*labels.T.shape):
            wanted = xp.clip(labels[:, rows], -1, span - 1) + starts
            table[:, rows] = search(wanted) if lookup is None else lookup[wanted]
        return Codes(table, offsets)


def as_ensemble(labels: Any, backend: Any = "auto") -> Ensemble:
    """Read a label table, or move an ensemble to a backend; "auto" leaves it where it is."""
    if not isinstance(labels, Ensemble):
        return Ensemble(labels, backend=backend)
    if backend in ("auto", labels.backend.name):
        return labels
    target, moved = get_backend(backend), labels._copy()
    moved.H, moved.row_of_point = labels.H.on(target), target.asarray(labels.row_of_point)
    return moved
