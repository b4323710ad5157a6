"""A consensus clustering, with what can be read off it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from coassoc.backends import row_blocks, to_host
from coassoc.backends.base import Array, Backend, Codes
from coassoc.consensus.evidence import Evidence
from coassoc.consensus.support import Profile, closest_clusters, item_consensus
from coassoc.consensus.trees import point_tree
from coassoc.ensemble import Ensemble
from coassoc.ensemble.hypergraph import Hypergraph
from coassoc.numerics.linkage.tree import Merges
from coassoc.storage.parts import stored
from coassoc.storage.state import Stored
from coassoc.typing import Result


@stored("linked")
class Linked(NamedTuple):
    merges: Merges
    places: np.ndarray  # each of the ensemble's rows' place in the merges, or -1


@stored("extension")
class Extension(NamedTuple):
    """The results for all rows, where the ensemble holds only a sample or the distinct rows."""

    labels: Array
    confidence: Array
    runner_up: Array
    cluster_stability: Array


@stored("Consensus", public="coassoc")
@dataclass(eq=False, repr=False)
class Consensus(Stored):
    """The result of `combine`, and a fitted clusterer's `consensus_`.

    Arrays lie where the input did: on the host or on the GPU. If the input was a DataFrame, those
    with one value a point are Series with its index. If it was a Dask array, they and
    `cluster_stability` are lazy Dask arrays, and there is no `tree`.

    Attributes
    ----------
    labels : array of shape (n,)
        Consecutive from 0; -1 only for a point on which every partition abstains.
    confidence : array of shape (n,)
        In [0, 1]: the point's mean co-association with the other points of its cluster.
    runner_up : array of shape (n,)
        The other cluster with the highest mean co-association, or -1 if there is none.
    cluster_stability : array of shape (n_clusters,)
        The mean confidence in each cluster; NaN for a cluster of one point, which has no pairs.
    tree : ndarray of shape (n - 1, 4) or None
        For linkage methods, the merges in SciPy's format. Always on the host.
    selected : boolean ndarray of shape (K,)
        The base clusters that the method used.
    partition_weights : ndarray of shape (M,) or None
        What each partition counted for in the method, summing to 1. None for `MREC`.
    compressed : bool
        Whether the rows were gathered around anchors before they were linked.
    sampled : tuple of str
        The steps that learned from a sample of a Dask array or streamed data, not from all rows.
    evidence : Evidence or None
        Why this number of clusters was chosen, if it was not given.
    n_clusters : int
        The number of clusters found.
    method : str
        The consensus method.
    backend : str
        The backend that ran.
    ensemble : Ensemble
        The partitions that were combined.

    Examples
    --------
    >>> from coassoc import combine
    >>> table = [[0, 0, 0], [0, 0, 0], [0, 0, 1], [1, 1, 1], [1, 1, 1], [1, 1, 1]]
    >>> result = combine(table, 2)
    >>> result.labels.tolist()
    [0, 0, 0, 1, 1, 1]
    >>> int(result.confidence.argmin())  # the point that one partition put elsewhere
    2
    """

    ensemble: Ensemble
    method: str
    row_labels: Array
    selected: np.ndarray
    partition_weights: np.ndarray | None = None
    compressed: bool = False
    evidence: Evidence | None = None
    linked: Linked | None = None
    extension: Extension | None = None
    sampled: tuple[str, ...] = ()
    from_graphs: Extension | None = None  # results for the ensemble's own points

    def __post_init__(self) -> None:
        self.backend, self.n_clusters = self.ensemble.backend.name, int(self.row_labels.max()) + 1

    @staticmethod
    def of_points(
        ensemble: Ensemble, method: str, labels: Array, evidence: Evidence | None = None
    ) -> Consensus:
        """Describe consecutive labels of the points, which may part equal label rows.

        :meta private:
        """
        split, _, row_labels = ensemble.split_by(labels)
        selected = np.ones(ensemble.n_base_clusters, bool)
        return Consensus(split, method, row_labels, selected, evidence=evidence)

    def amended(self, labels: Array) -> Consensus:
        """Return this result with some points moved. Each cluster must keep some of its own.

        :meta private:
        """
        (split, parents, row_labels), linked = self.ensemble.split_by(labels), self.linked
        if linked is not None:
            stayed = to_host(row_labels == self.row_labels[parents])
            linked = linked._replace(places=np.where(stayed, linked.places[to_host(parents)], -1))
        return replace(self, ensemble=split, row_labels=row_labels, linked=linked)

    def _placed_like(self) -> Array:
        return self.row_labels

    def __repr__(self) -> str:
        return f"Consensus({self.n_clusters} clusters by {self.method!r} from {self.ensemble!r})"

    @property
    def _given(self) -> Extension | None:
        return self.extension or self.from_graphs

    @cached_property
    def labels(self) -> Result:
        if self._given:
            return self._given.labels
        return self.ensemble.per_point(self.row_labels, "cluster")

    @cached_property
    def confidence(self) -> Result:
        if self._given:
            return self._given.confidence
        return self.ensemble.per_point(self._item_consensus[0], "confidence")

    @cached_property
    def runner_up(self) -> Result:
        if self._given:
            return self._given.runner_up
        return self.ensemble.per_point(self._item_consensus[1], "runner_up")

    @cached_property
    def cluster_stability(self) -> Result:
        if self._given:
            return self._given.cluster_stability
        of_rows = (self.row_labels, self._item_consensus[0], to_host(self.ensemble.H.counts))
        return self.ensemble.export(mean_confidence(*confidence_sums(self.n_clusters, *of_rows)))

    @cached_property
    def tree(self) -> np.ndarray | None:
        if self.linked is None:
            return None
        rows = to_host(self.ensemble.row_of_point)
        merges, places = self.linked
        return point_tree(merges, places[rows], to_host(self.row_labels)[rows])

    def assign(self, backend: Backend, member_labels: Array) -> Array:
        """Label new points, given the members' (partitions, points) labels for them.

        A label row seen in training keeps its cluster. Any other joins the cluster with which
        its mean co-association is highest.

        :meta private:
        """
        xp, codes = backend.xp, self.ensemble.encode(backend, member_labels)
        known, labels = map(backend.asarray, self._known_rows)
        wanted = _fingerprints(backend, codes)
        found = xp.minimum(xp.searchsorted(known, wanted), len(known) - 1)
        labels, new = labels[found], xp.flatnonzero(known[found] != wanted)
        profile = self._profile.on(backend)
        for block in row_blocks(len(new), len(codes.table)):
            unseen = codes._replace(table=xp.take(codes.table, new[block], axis=1))
            labels[new[block]] = closest_clusters(Hypergraph.of_points(backend, unseen), profile)
        return labels

    @cached_property
    def _profile(self) -> Profile:
        return Profile.of(self.ensemble.H, self.row_labels, self.n_clusters)

    @cached_property
    def _item_consensus(self) -> tuple[Array, Array]:
        return item_consensus(self.ensemble.H, self._profile, self.row_labels)

    @cached_property
    def _known_rows(self) -> tuple[Array, Array]:
        prints = _fingerprints(self.ensemble.backend, self.ensemble.H.codes)
        order = prints.argsort()
        return prints[order], self.row_labels[order]


def confidence_sums(
    k: int, labels: Array, confidence: Array, counts: np.ndarray | None = None
) -> tuple[np.ndarray, ...]:
    """Return each cluster's summed confidence, and its size."""
    summed = to_host(confidence) * (1 if counts is None else counts)
    return tuple(np.bincount(to_host(labels) + 1, part, k + 1)[1:] for part in (summed, counts))


def mean_confidence(sums: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return np.where(sizes > 1, sums / np.maximum(sizes, 1), np.nan)


def _fingerprints(backend: Backend, codes: Codes) -> Array:
    """Hash each label row to 64 bits: two rows collide with a chance of 2⁻⁶⁴."""
    keys = np.random.default_rng(0).integers(2**64, size=codes.offsets[-1] + 1, dtype=np.uint64)
    on_backend, prints = backend.asarray(keys), backend.xp.zeros(codes.table.shape[1], np.uint64)
    for partition in codes.table:
        prints += on_backend[partition]
    return prints
