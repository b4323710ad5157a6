"""How strongly the ensemble ties each row to each consensus cluster, in O(uMk)."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from coassoc.backends import any_true, row_blocks, to_host
from coassoc.backends.base import Array, Backend
from coassoc.ensemble.hypergraph import Hypergraph


class Profile(NamedTuple):
    """For each base cluster and consensus cluster, two float64 counts of the latter's points."""

    inside: Array  # those in the base cluster
    labelled: Array  # those that its partition labels at all

    @staticmethod
    def of(H: Hypergraph, labels: Array, n_clusters: int) -> Profile:
        return Profile.of_counts(H, H.count_by(labels, n_clusters))

    @staticmethod
    def of_counts(H: Hypergraph, counts: Array) -> Profile:
        inside = H.backend.asarray(counts, np.float64)
        return Profile(inside, H.partition_sums(inside)[H.owners])

    def on(self, backend: Backend) -> Profile:
        return Profile(*map(backend.asarray, self))


def _counts(H: Hypergraph, profile: Profile) -> Iterator[tuple[slice, Array, Array]]:
    """Yield, by blocks of rows, the votes for and the votes cast on pairs with each cluster."""
    backend = H.backend
    for rows in row_blocks(H.n_rows, profile.inside.shape[1]):
        part = H.rows.take(rows)
        together = backend.sparse_product(part, profile.inside)
        if H.has_abstentions:
            yield rows, together, backend.sparse_product(part, profile.labelled)
        else:
            firsts = backend.asarray(H.codes.offsets[:-1])
            yield (
                rows,
                together,
                backend.xp.broadcast_to(profile.labelled[firsts].sum(axis=0), together.shape),
            )


def closest_clusters(H: Hypergraph, profile: Profile) -> Array:
    """Return each row's cluster of highest mean co-association, or -1 if all abstain on it."""
    xp = H.backend.xp
    parts = [
        (together / xp.maximum(cast, 1)).argmax(axis=1) for _, together, cast in _counts(H, profile)
    ]
    return xp.where(H.votes > 0, xp.concatenate(parts), -1)


def item_consensus(H: Hypergraph, profile: Profile, labels: Array) -> tuple[Array, Array]:
    """Return each row's mean co-association with its cluster's other points, and its runner-up.

    The mean is over the partitions that label both points. A point with no such companion gets 1
    less its support for the runner-up. The runner-up is -1 where no other cluster has any support.
    """
    xp = H.backend.xp
    confidence, runner_up = xp.empty(H.n_rows), xp.empty(H.n_rows, np.int64)
    for rows, together, cast in _counts(H, profile):
        every = xp.arange(len(together))
        own, itself = (every, xp.maximum(labels[rows], 0)), H.votes[rows]
        support = together / xp.maximum(cast, 1)
        support[own] = 0
        best = support.argmax(axis=1)
        rival, companions = support[every, best], cast[own] - itself
        mean = (together[own] - itself) / xp.maximum(companions, 1)
        confidence[rows] = xp.where(companions > 0, mean, 1 - rival) * (itself > 0)
        runner_up[rows] = xp.where(rival > 0, best, -1)
    return confidence, runner_up


def complete_labels(H: Hypergraph, labels: Array) -> Array:
    """Place the rows labelled -1, then number the clusters in the order of their first rows."""
    backend, xp = H.backend, H.backend.xp
    if any_true((labels < 0) & (H.votes > 0)):
        labels = _renumbered(H, labels)
        profile = Profile.of(H, labels, int(labels.max()) + 1)
        labels = xp.where(labels < 0, closest_clusters(H, profile), labels)
    return _renumbered(H, backend.asarray(labels))


def _renumbered(H: Hypergraph, labels: Array) -> Array:
    slots = to_host(labels) + 1
    firsts = np.full(slots.max() + 1, len(slots))
    np.minimum.at(firsts, slots, np.arange(len(slots)))
    in_order = np.argsort(firsts[1:])[: np.count_nonzero(firsts[1:] < len(slots))]
    numbers = np.full(len(firsts), -1)
    numbers[in_order] = np.arange(len(in_order))
    return H.backend.asarray(numbers)[labels]
