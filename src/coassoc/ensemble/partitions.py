"""Many partitions of the same points."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse

from coassoc.backends import (
    BackendName,
    get_backend,
    occurrences,
    require_memory,
    row_blocks,
    to_host,
)
from coassoc.backends.base import Array, Backend, Codes, owners_of
from coassoc.backends.placement import placed
from coassoc.backends.points import dense_rows
from coassoc.data.form import Form
from coassoc.ensemble.coassociation import CoAssociation
from coassoc.ensemble.hypergraph import Hypergraph, distinct_rows
from coassoc.ensemble.label_tables import (
    rank_numbers,
    read_table,
    warn_if_transposed,
    warn_of_id_columns,
)
from coassoc.storage.parts import stored
from coassoc.storage.state import Stored
from coassoc.typing import CoAssociationKind, LabelTable, Result, Vector

type Labeller = Callable[[Backend, Any], Array]
"""Labels checked rows as the members would: whole numbers (partitions, rows), -1 to abstain."""


@stored("Ensemble", public="coassoc")
@dataclass(frozen=True, eq=False, init=False, repr=False)
class Ensemble(Stored):
    """M partitions of the same n points, with K clusters in all.

    Only the distinct label rows are stored. Per-cluster arrays run in partition order, then by
    ascending label. Results are CuPy arrays if the labels came from the GPU, else NumPy arrays.
    An ensemble cannot be changed.

    Parameters
    ----------
    labels : array, DataFrame or list of shape (n, M)
        One partition a column. Labels are whole numbers, text or categories. NaN, None, pandas NA
        and negative numbers are abstentions, also as text ("nan", "-1"), and so is blank text.
    backend : {"auto", "cuda", "cpu"}
        Where to compute. "auto" takes a usable GPU, and else the CPU.

    Attributes
    ----------
    n_points, n_partitions, n_base_clusters, n_distinct_rows : int
        n, M, K, and the number u of distinct label rows.
    labels : array of shape (n, M)
        The table in int32. Each partition's labels count from 0, and -1 abstains.
    cluster_sizes : array of shape (K,)
        The number of points in each base cluster.
    cluster_partitions : array of shape (K,)
        The partition of each base cluster.
    label_names : list of arrays
        For each partition, the original label of each of its clusters.
    index : pandas Index or None
        The rows' index, if the input had one.

    See Also
    --------
    coassoc.members.make_ensemble : Makes one from data.
    combine : Finds its consensus.

    References
    ----------
    Strehl and Ghosh (2002). Cluster ensembles: a knowledge reuse framework for combining multiple
    partitions. Journal of Machine Learning Research 3, 583–617.

    Examples
    --------
    >>> from coassoc import Ensemble
    >>> table = [["a", 0], ["a", 0], ["a", 0], ["b", 1], ["b", 1], ["b", None]]
    >>> ensemble = Ensemble(table)
    >>> ensemble.cluster_sizes.tolist()
    [3, 3, 3, 2]
    >>> ensemble.labels[-1].tolist()
    [1, -1]
    """

    H: Hypergraph
    row_of_point: Array
    label_names: list[np.ndarray]
    n_distinct_rows: int
    form: Form
    labeller: Labeller | None = None

    @placed
    def __init__(self, labels: LabelTable, *, backend: BackendName = "auto") -> None:
        vars(self).update(_read(get_backend(backend, labels), labels), form=Form.of(labels))
        warn_if_transposed(self.n_points, self.label_names)
        warn_of_id_columns(self.n_points, self.label_names)

    @classmethod
    def from_members(
        cls,
        backend: Backend,
        labels: Array,
        *,
        counts: Array | None = None,
        stand_ins: Array | None = None,
        **fields: Any,
    ) -> Self:
        """Build an ensemble from members' (partitions, n) labels; `fields` are its others.

        With `counts`, column i stands for `counts[i]` points, which get one `row_of_point` in all.
        With `stand_ins`, point i has the labels in column `stand_ins[i]`.

        :meta private:
        """
        if stand_ins is None:
            return cls._of({"form": Form()} | _read(backend, labels.T, counts) | fields)
        counts = occurrences(backend, stand_ins, labels.shape[1])
        used, rows = backend.xp.flatnonzero(counts), backend.xp.zeros(len(counts), np.int64)
        labels = backend.xp.take(labels, used, axis=1)
        narrow = cls.from_members(backend, labels, counts=counts[used], **fields)
        rows[used] = narrow.row_of_point
        return narrow._with(row_of_point=rows[stand_ins])

    @classmethod
    def _of(cls, fields: dict[str, Any]) -> Self:
        ensemble = cls.__new__(cls)
        vars(ensemble).update(fields)
        return ensemble

    def _with(self, **changes: Any) -> Self:
        return self._of(vars(self) | changes)

    def _placed_like(self) -> Array:
        return vars(self).get("row_of_point")

    def __repr__(self) -> str:
        return (
            f"Ensemble({self.n_points:,} points, {self.n_partitions:,} partitions, "
            f"{self.n_base_clusters:,} clusters, on {self.backend.name})"
        )

    @property
    def backend(self) -> Backend:
        return self.H.backend

    @property
    def n_points(self) -> int:
        return self.H.n_points

    @property
    def n_partitions(self) -> int:
        return self.H.n_partitions

    @property
    def n_base_clusters(self) -> int:
        return self.H.n_clusters

    @property
    def index(self) -> Any:
        return self.form.index

    @property
    def labels(self) -> Result:
        """The int32 table, in which each partition's labels count from 0 and -1 abstains."""
        table, offsets = self.H.codes
        local = self.backend.xp.maximum(
            table - self.backend.asarray(offsets[:-1, None], np.int32), -1
        )
        return self.export(self.backend.xp.ascontiguousarray(local.T)[self.row_of_point])

    @property
    def cluster_sizes(self) -> Result:
        """The number of points in each base cluster."""
        return self.export(self.H.cluster_sizes.copy())

    @property
    def cluster_partitions(self) -> Result:
        """The partition of each base cluster."""
        return self.export(self.H.owners.copy())

    def hypergraph(self, dense: bool = False) -> Any:
        """Return the one-hot matrix H of points by base clusters.

        Parameters
        ----------
        dense : bool
            Whether to return an array in place of a CSR matrix.

        Returns
        -------
        sparse matrix or array of shape (n, K)
            H, in float32.
        """
        shape = (self.n_points, self.n_base_clusters)
        if dense:
            require_memory(self.backend, 4 * shape[0] * shape[1], "A dense H", "Use dense=False.")
            return self.export(dense_rows(self.backend, self.H.rows, self.row_of_point))
        xp = self.backend.xp
        entries = xp.ascontiguousarray(self.H.codes.table.T)[self.row_of_point]
        bounds = xp.concatenate([xp.zeros(1, np.int64), self.H.votes[self.row_of_point].cumsum()])
        indices = entries[entries >= 0]
        parts = tuple(map(self.export, (xp.ones(len(indices), np.float32), indices, bounds)))
        if not self.form.on_device:
            return scipy.sparse.csr_array(parts, shape=shape)
        from cupyx.scipy.sparse import csr_matrix

        return csr_matrix(parts, shape=shape)

    def contingency(self) -> Result:
        """Return the contingency tables of all pairs of partitions.

        Returns
        -------
        array of shape (K, K)
            G = HᵀH, in int64: the number of points that two base clusters share.
        """
        return self.export(self.H.crossing.table.copy())

    def coassociation(
        self,
        point_weights: Vector | None = None,
        cluster_weights: Vector | None = None,
        *,
        matrix: CoAssociationKind = "mean",
    ) -> CoAssociation:
        """Return the n x n co-association as a lazy operator.

        Parameters
        ----------
        point_weights : array of shape (n,), optional
            They scale the rows of H.
        cluster_weights : array of shape (K,), optional
            They scale the columns of H: the result is F·Fᵀ/M with
            F = diag(point_weights)·H·diag(cluster_weights), as in PCPA's Eq. 21. A cluster thus
            counts with the square of its weight.
        matrix : {"mean", "eac", "eeac", "itou", "monti"}
            What divides the number of clusters that hold both points: all M partitions; the
            partitions that label either point (BNMI's Eq. 12); the sum of the partitions that
            label each (Eq. 13); the clusters that hold either (Eq. 14); or the partitions that
            label both (Monti et al. 2003). Only "mean" takes weights.

        Returns
        -------
        CoAssociation
            It computes entries and products on request.
        """
        weights = (point_weights, cluster_weights)
        return CoAssociation(self.H, self.row_of_point, self.form.on_device, *weights, matrix)

    def export(self, array: Array) -> Array:
        """Return an array where this ensemble's input lay: on the GPU or on the host.

        :meta private:
        """
        return self.form.export(array)

    def per_point(self, of_rows: Array, name: str) -> Any:
        """Give each point the value of its distinct row, in the form that the input had.

        :meta private:
        """
        return self.form.export(of_rows[self.row_of_point], name)

    def by_point(self) -> Codes:
        """Return the codes of every point, not of the distinct rows.

        :meta private:
        """
        table, offsets = self.H.codes
        return Codes(self.backend.xp.take(table, self.row_of_point, axis=1), offsets)

    def weighted(self, weights: np.ndarray) -> Self:
        """Return a copy in which each point counts by its weight, in whole numbers from 1.

        :meta private:
        """
        if (weights != weights.round()).any() or weights.sum() >= 2**31:
            weights = weights / weights.max()
            weights *= min(16 * len(weights), 2**30) / weights.sum()
        counts = np.bincount(to_host(self.row_of_point), weights).round().clip(min=1)
        H = Hypergraph(self.backend, self.H.codes, self.backend.asarray(counts, np.int64))
        return self._with(H=H)

    def split_by(self, labels: Array) -> tuple[Ensemble, Array, Array]:
        """Return a copy with rows split by the points' labels, and their parents and labels.

        :meta private:
        """
        xp, span, (table, offsets) = self.backend.xp, int(labels.max()) + 2, self.H.codes
        rows, found = rank_numbers(self.backend, self.row_of_point * span + (labels + 1))
        counts = occurrences(self.backend, rows, len(found))
        parents, own = map(self.backend.asarray, (found // span, found % span - 1))
        H = Hypergraph(self.backend, Codes(xp.take(table, parents, axis=1), offsets), counts)
        split = self._with(H=H, row_of_point=rows.astype(np.int64, copy=False))
        return split, parents, own

    def encode(self, backend: Backend, labels: Array) -> Codes:
        """Number the members' (partitions, rows) labels for new rows; unknown labels abstain.

        :meta private:
        """
        xp, offsets = backend.xp, self.H.codes.offsets
        known = np.concatenate(self.label_names).astype(np.int64)
        span = int(known.max()) + 2
        keys = backend.asarray(known + span * owners_of(offsets))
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


def as_ensemble(labels: Ensemble | LabelTable, backend: Any = "auto") -> Ensemble:
    """Read a label table, or move an ensemble to a backend; "auto" leaves it where it is."""
    if not isinstance(labels, Ensemble):
        return Ensemble(labels, backend=backend)
    target = labels.backend if backend == "auto" else get_backend(backend)
    if (H := labels.H.on(target)) is labels.H:
        return labels
    return labels._with(H=H, row_of_point=target.asarray(labels.row_of_point))


def _read(backend: Backend, table: Any, counts: Array | None = None) -> dict[str, Any]:
    labels, names = read_table(backend, table)
    H, rows = distinct_rows(backend, labels, np.array(list(map(len, names))), counts)
    return {"H": H, "row_of_point": rows, "label_names": names, "n_distinct_rows": H.n_rows}
