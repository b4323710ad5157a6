"""How much the partitions support a border between two groups of rows.

A partition that keeps the groups apart supports the border, and one that cuts across both
contradicts it. One that lumps them together says little, since it may just be too coarse. With a
and b the groups' shares in one partition's clusters, the support is 1 - cos(a, b), out of the
share 1 - a·b of pairs that the partition parts. Random relabelling lowers both alike.
"""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse

from coassoc.backends import to_host
from coassoc.backends.base import owners_of
from coassoc.ensemble.hypergraph import Hypergraph

_FEW = 3
_FEW_SHARE = 0.1  # of the mean cluster, if that is fewer
_ENOUGH = 2  # times a few companions, from which a group's size no longer matters
_UNOPPOSED = 0.99
_MOST = 0.75
_LUMPING = 0.25  # of a vote against, from each partition that lumps the sides together
_DOUBT = 0.5  # of a partition, so that a few that agree prove less than many


def few_points(n_points: int, n_clusters: int) -> float:
    """Return the most points that are strays and not a class, however well they keep together."""
    return min(_FEW, _FEW_SHARE * n_points / n_clusters)


class Group(NamedTuple):
    """Some rows, and how the partitions spread their points. All arrays are on the host."""

    rows: np.ndarray
    size: float
    clusters: np.ndarray  # the base clusters that hold any of the points
    shares: np.ndarray  # in those, summing to 1 in each partition
    units: np.ndarray  # likewise, of length 1 in each partition
    labelled: np.ndarray  # whether each partition labels any of the points
    companions: float  # the others with which a partition puts a point, on average


class Borders:
    """Weighs borders in one ensemble. `weights` say what each partition counts for."""

    def __init__(self, H: Hypergraph, n_clusters: int, weights: np.ndarray) -> None:
        self.H, self.weights = H, weights / weights[weights > 0].mean()
        self.counts, self.owners = to_host(H.counts), owners_of(H.codes.offsets)
        self.few, self.mean_size = few_points(H.n_points, n_clusters), H.n_points / n_clusters
        self.enough = _ENOUGH * self.few
        self.highest_worth = 1 - _DOUBT / (self.weights.sum() - 1 + _DOUBT)

    def group(self, rows: np.ndarray) -> Group:
        backend, counts = self.H.backend, self.counts[rows]
        taken, bounds = self.H.rows.take(backend.asarray(rows)), np.array([0, len(rows)])
        sums = backend.sum_rows(taken, backend.asarray(counts, np.float32), backend.asarray(bounds))
        inside = to_host(sums)[0].astype(np.float64)
        clusters = np.flatnonzero(inside)
        inside, owners = inside[clusters], self.owners[clusters]
        totals, squares = (np.bincount(owners, x, len(self.weights)) for x in (inside, inside**2))
        companions = self.weights @ (squares - totals) / (self.weights @ totals or 1)
        shares, units = inside / totals[owners], inside / np.sqrt(squares[owners])
        return Group(rows, float(counts.sum()), clusters, shares, units, totals > 0, companions)

    def worth(self, groups: Sequence[Group], others: Sequence[Group]) -> np.ndarray:
        """Return the worth in [0, 1) of the border between each of `groups` and each of `others`.

        It is the border's share of support, less if a side's points have few companions.
        """
        support, parted, voters = self._votes(groups, others)
        doubt = _DOUBT + _LUMPING * (voters - parted)
        fewest = np.minimum.outer(*([g.companions for g in side] for side in (groups, others)))
        return support / (parted + doubt) * (fewest / self.enough).clip(0, 1)

    def is_certain(self, first: Group, second: Group) -> bool:
        """Tell whether next to no partition cuts across the border, or most keep it sharply.

        Every partition with a say counts alike here, however little it weighs.
        """
        equal = copy.copy(self)
        equal.weights = np.sign(self.weights)
        support, parted, _ = equal._votes([first], [second])
        return support[0, 0] > _UNOPPOSED * parted[0, 0] or self.sharpness(first, second) > _MOST

    def sharpness(self, first: Group, second: Group) -> float:
        """Return the share of the partitions that keep the two sides wholly apart."""
        _, left, right = np.intersect1d(first.clusters, second.clusters, return_indices=True)
        terms, owners = first.units[left] * second.units[right], self.owners[first.clusters[left]]
        cosines = np.bincount(owners, terms, len(self.weights))
        voters = first.labelled & second.labelled & (self.weights > 0)
        return float((cosines[voters] < 1 - _UNOPPOSED).sum() / max(1, voters.sum()))

    def _votes(self, groups: Sequence[Group], others: Sequence[Group]) -> list[np.ndarray]:
        """Return the summed support, share of pairs that are parted, and weight of the voters."""
        left, right = (np.array([g.labelled for g in side]) for side in (groups, others))
        # Less one, since a single partition supports any border that its own errors draw.
        voters = ((left * self.weights) @ right.T - 1).clip(0)
        votes = [(voters - self.products(groups, others, f)).clip(0) for f in ("units", "shares")]
        return [*votes, voters]

    def products(self, groups: Sequence[Group], others: Sequence[Group], field: str) -> np.ndarray:
        if len(groups) > 2:
            weighted = self._stacked(groups, field).multiply(self.weights[self.owners])
            return (weighted @ self._stacked(others, field).T).toarray()
        columns = self._columns(groups, field)
        return np.array([getattr(g, field) @ columns[g.clusters] for g in others]).T

    def affinities(self, rows: np.ndarray, groups: Sequence[Group]) -> np.ndarray:
        """Return how well each row's labels fit each of a few groups: a sum of cosines."""
        return self._summed(rows, self._columns(groups, "units"))

    def support(self, rows: np.ndarray, groups: Sequence[Group]) -> np.ndarray:
        """Return each row's mean co-association with each of a few groups."""
        voters = self.weights[self.owners, None]
        sums = self._summed(rows, np.hstack([self._columns(groups, "shares"), voters]))
        return sums[:, :-1] / np.maximum(sums[:, -1:], 1e-30)

    def cohesion(self, group: Group) -> float:
        """Return the mean co-association within a group."""
        together = self.weights[self.owners[group.clusters]] @ group.shares**2
        return float(together / (self.weights @ group.labelled or 1))

    def _summed(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        backend = self.H.backend
        taken = self.H.rows.take(backend.asarray(rows))
        return to_host(backend.sparse_product(taken, backend.asarray(columns)))

    def _columns(self, groups: Sequence[Group], field: str) -> np.ndarray:
        columns = np.zeros((len(self.owners), len(groups)))
        for at, group in enumerate(groups):
            weights = self.weights[self.owners[group.clusters]]
            columns[group.clusters, at] = getattr(group, field) * weights
        return columns

    def _stacked(self, groups: Sequence[Group], field: str) -> scipy.sparse.csr_array:
        data = np.concatenate([getattr(g, field) for g in groups])
        bounds = np.cumsum([0, *(len(g.clusters) for g in groups)])
        indices = np.concatenate([g.clusters for g in groups])
        return scipy.sparse.csr_array((data, indices, bounds), (len(groups), len(self.owners)))
