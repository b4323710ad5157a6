"""How much the partitions support a border between two groups of rows.

A partition that keeps the groups apart supports the border, and one that cuts across both
contradicts it. One that lumps them together says little, since it may just be too coarse. With a
and b the groups' shares in one partition's clusters, the support is 1 - cos(a, b), out of the
share 1 - a·b of pairs that the partition parts. Random relabelling lowers both alike.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy.sparse

from coassoc.backends import row_blocks, to_host, to_host_together
from coassoc.backends.base import Array, owners_of
from coassoc.ensemble.hypergraph import Hypergraph

_FEW = 3
_FEW_SHARE = 0.1  # of the mean cluster, if that is fewer
_ENOUGH = 2  # times a few companions, from which a group's size no longer matters
_UNOPPOSED = 0.99
MOST = 0.75
_LUMPED = 0.7  # of the pairs across a border; the others may hold strays
_LUMPING = 0.25  # of a vote against, from each partition that lumps the sides together
_DOUBT = 0.5  # of a partition, so that a few that agree prove less than many
_ROUNDING = 1e-9
_RUN = 256  # rows that are summed in turn, at least


def few_points(n_points: int, n_clusters: int) -> float:
    """Return the most points that are strays and not a class, however well they keep together."""
    return min(_FEW, _FEW_SHARE * n_points / n_clusters)


class Group(NamedTuple):
    """Some rows, and how the partitions spread their points. All arrays are on the host."""

    rows: np.ndarray
    size: float
    clusters: np.ndarray  # the base clusters that hold any of the points
    inside: np.ndarray  # the points in those
    shares: np.ndarray  # likewise, summing to 1 in each partition
    units: np.ndarray  # likewise, of length 1 in each partition
    labelled: np.ndarray  # whether each partition labels any of the points
    companions: float  # the others with which a partition puts a point, on average


class Borders:
    """Weighs borders in one ensemble. `weights` say what each partition counts for.

    Sums over rows run on the ensemble's backend. Each method that makes them takes many sets of
    rows at once, so that a GPU is waited for once.
    """

    def __init__(self, H: Hypergraph, n_clusters: int, weights: np.ndarray) -> None:
        self.H, self.weights = H, weights / weights[weights > 0].mean()
        self.counts, self.owners = to_host(H.counts), owners_of(H.codes.offsets)
        self.few, self.mean_size = few_points(H.n_points, n_clusters), H.n_points / n_clusters
        self._cluster_weights = self.weights[self.owners]
        self._scales = H.counts.astype(np.float32)
        self.enough = _ENOUGH * self.few
        self.highest_worth = 1 - _DOUBT / (self.weights.sum() - 1 + _DOUBT)

    def groups(self, parts: Sequence[np.ndarray]) -> list[Group]:
        """Return a group for each set of rows. None may be empty."""
        return list(map(self.group, parts, self.counted(parts)))

    def joined(self, first: Group, second: Group) -> Group:
        rows = np.sort(np.concatenate([first.rows, second.rows]), kind="stable")
        return self.group(rows, self.spread(first) + self.spread(second))

    def counted(self, parts: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
        """Count each part's points by base cluster, in runs that are summed side by side."""
        H, backend = self.H, self.H.backend
        run = max(_RUN, 16 * H.n_clusters // H.n_partitions)  # so the sums are smaller than H
        for block in row_blocks(len(parts), H.n_clusters):
            ends = np.cumsum([0, *map(len, parts[block])])
            bounds = np.union1d(ends, np.arange(0, ends[-1], run))
            rows = backend.asarray(np.concatenate(parts[block]))
            taken, scales = H.rows.take(rows), self._scales[rows]
            sums = to_host(backend.sum_rows(taken, scales, backend.asarray(bounds)))
            for first, stop in pairwise(np.searchsorted(bounds, ends).tolist()):
                yield sums[first:stop].sum(axis=0, dtype=np.float64)

    def spread(self, group: Group) -> np.ndarray:
        """Return a group's points in every base cluster."""
        return np.bincount(group.clusters, group.inside, len(self.owners))

    def group(self, rows: np.ndarray, inside: np.ndarray) -> Group:
        """Describe some rows, given their points in every base cluster."""
        clusters = np.flatnonzero(inside > 0)
        inside, owners = inside[clusters], self.owners[clusters]
        totals, squares = (np.bincount(owners, x, len(self.weights)) for x in (inside, inside**2))
        companions = self.weights @ (squares - totals) / (self.weights @ totals or 1)
        shares, units = inside / totals[owners], inside / np.sqrt(squares[owners])
        size = float(self.counts[rows].sum())
        return Group(rows, size, clusters, inside, shares, units, totals > 0, companions)

    def worth(self, groups: Sequence[Group], others: Sequence[Group]) -> np.ndarray:
        """Return the worth in [0, 1) of the border between each of `groups` and each of `others`.

        It is the border's share of support, less if a side's points have few companions.
        """
        fewest = np.minimum.outer(*([g.companions for g in side] for side in (groups, others)))
        return self._worth(self._votes(groups, others), fewest)

    def worth_within(self, group: Group, parts: np.ndarray) -> np.ndarray:
        """Return the worth of the border between each of some parts of a group and its rest.

        `parts` has a row for each, with its points in every base cluster.
        """
        inside = parts[:, group.clusters]
        sides = np.stack([inside, group.inside - inside])
        firsts, weights = self._partition_starts(group), self.weights[group.labelled]
        totals, squares, both = (
            np.add.reduceat(x, firsts, axis=-1) for x in (sides, sides**2, sides[0] * sides[1])
        )
        voters = ((totals > 0).all(axis=0) @ weights - 1).clip(0)
        votes = [
            (voters - both / np.maximum(lengths, 1) @ weights).clip(0)
            for lengths in (np.sqrt(squares[0] * squares[1]), totals[0] * totals[1])
        ]
        companions = (squares - totals) @ weights / np.maximum(totals @ weights, 1e-30)
        return self._worth([*votes, voters], companions.min(axis=0))

    def _worth(self, votes: list[np.ndarray], companions: np.ndarray) -> np.ndarray:
        support, parted, voters = votes
        doubt = _DOUBT + _LUMPING * (voters - parted)
        return support / (parted + doubt) * (companions / self.enough).clip(0, 1)

    def _partition_starts(self, group: Group) -> np.ndarray:
        """Return where the clusters of each partition that labels the group begin among its own."""
        return np.searchsorted(group.clusters, self.H.codes.offsets[:-1][group.labelled])

    def is_certain(self, first: Group, second: Group) -> bool:
        """Tell whether next to no partition cuts across the border, or most keep it sharply.

        Every partition with a say counts alike here, however little it weighs.
        """
        cosines, together = (self._by_partition(first, second, f) for f in ("units", "shares"))
        opposition = (cosines - together)[together < _LUMPED].sum()
        parted = (1 - together[together < _LUMPED]).sum() - 1
        return opposition < (1 - _UNOPPOSED) * parted or self.sharpness(first, second) > MOST

    def sharpness(self, first: Group, second: Group) -> float:
        """Return the share of the partitions that keep the two sides wholly apart."""
        cosines = self._by_partition(first, second, "units")
        return float((cosines < 1 - _UNOPPOSED).sum() / max(1, len(cosines)))

    def _by_partition(self, first: Group, second: Group, field: str) -> np.ndarray:
        """Return the product of two groups in each partition that labels both and has a say."""
        _, left, right = np.intersect1d(first.clusters, second.clusters, return_indices=True)
        terms = getattr(first, field)[left] * getattr(second, field)[right]
        products = np.bincount(self.owners[first.clusters[left]], terms, len(self.weights))
        return products[first.labelled & second.labelled & (self.weights > 0)]

    def _votes(self, groups: Sequence[Group], others: Sequence[Group]) -> list[np.ndarray]:
        """Return the summed support, share of pairs that are parted, and weight of the voters."""
        left, right = (np.array([g.labelled for g in side]) for side in (groups, others))
        # Less one, since a single partition supports any border that its own errors draw.
        voters = ((left * self.weights) @ right.T - 1).clip(0)
        votes = [(voters - self.products(groups, others, f)).clip(0) for f in ("units", "shares")]
        return [*votes, voters]

    def products(self, groups: Sequence[Group], others: Sequence[Group], field: str) -> np.ndarray:
        if len(groups) > 2:
            weighted = self._stacked(groups, field).multiply(self._cluster_weights)
            return (weighted @ self._stacked(others, field).T).toarray()
        columns = self._columns(groups, field)
        return np.array([getattr(g, field) @ columns[g.clusters] for g in others]).T

    def affinities(self, rows: np.ndarray, groups: Sequence[Group]) -> np.ndarray:
        """Return how well each row's labels fit each of a few groups: a sum of cosines."""
        return to_host(self._summed(rows, self._columns(groups, "units")))

    def prefer_second(self, questions: Iterable[tuple[Group, np.ndarray]]) -> list[np.ndarray]:
        """For each pair of parts of a group, mark its rows that have more affinity to the second.

        The parts follow each other, as in `worth_within`.
        """
        marks = []
        for group, parts in questions:
            inside, starts = parts[:, group.clusters], self._partition_starts(group)
            lengths = np.sqrt(np.add.reduceat(inside**2, starts, axis=1)).clip(1)
            units = inside / lengths.repeat(np.diff(starts, append=len(group.clusters)), axis=1)
            columns = np.zeros((len(self.owners), len(parts) // 2))
            weights = self._cluster_weights[group.clusters]
            columns[group.clusters] = ((units[1::2] - units[::2]) * weights).T
            marks.append(self._summed(group.rows, columns) > _ROUNDING)
        return to_host_together(self.H.backend, *marks)

    def support(self, questions: Iterable[tuple[np.ndarray, Sequence[Group]]]) -> list[np.ndarray]:
        """For some rows and a few groups, return each row's mean co-association with each group."""
        voters, means = self._cluster_weights[:, None], []
        for rows, groups in questions:
            sums = self._summed(rows, np.hstack([self._columns(groups, "shares"), voters]))
            means.append(sums[:, :-1] / self.H.backend.xp.maximum(sums[:, -1:], 1e-30))
        return to_host_together(self.H.backend, *means)

    def own_support(self, groups: Sequence[Group]) -> list[np.ndarray]:
        """Return the mean co-association of each group's rows with that group."""
        return [found[:, 0] for found in self.support((group.rows, [group]) for group in groups)]

    def cohesion(self, group: Group) -> float:
        """Return the mean co-association within a group."""
        together = self._cluster_weights[group.clusters] @ group.shares**2
        return float(together / (self.weights @ group.labelled or 1))

    def _summed(self, rows: np.ndarray, columns: np.ndarray) -> Array:
        backend = self.H.backend
        taken = self.H.rows.take(backend.asarray(rows))
        return backend.sparse_product(taken, backend.asarray(columns))

    def _columns(self, groups: Sequence[Group], field: str) -> np.ndarray:
        columns = np.zeros((len(self.owners), len(groups)))
        for at, group in enumerate(groups):
            weights = self._cluster_weights[group.clusters]
            columns[group.clusters, at] = getattr(group, field) * weights
        return columns

    def _stacked(self, groups: Sequence[Group], field: str) -> scipy.sparse.csr_array:
        data = np.concatenate([getattr(g, field) for g in groups])
        bounds = np.cumsum([0, *(len(g.clusters) for g in groups)])
        indices = np.concatenate([g.clusters for g in groups])
        return scipy.sparse.csr_array((data, indices, bounds), (len(groups), len(self.owners)))
