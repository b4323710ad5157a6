"""How strongly the ensemble ties each row to each consensus cluster, in O(uMk)."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from coassoc.backends import row_blocks, to_host
from coassoc.backends.base import Array, Backend
from coassoc.hypergraph import Hypergraph


class Profile(NamedTuple):
    """For each base cluster and consensus cluster, two float64 counts of the latter's points."""

    inside: Array  # those in the base cluster
    labelled: Array  # those that its partition labels at all

    @staticmethod
    def of(graph: Hypergraph, labels: Array, n_clusters: int) -> Profile:
        inside = graph.count_by(labels, n_clusters).astype(np.float64)
        return Profile(inside, graph.partition_sums(inside)[graph.owners])

    def on(self, backend: Backend) -> Profile:
        return Profile(*map(backend.asarray, self))


def _counts(graph: Hypergraph, profile: Profile) -> Iterator[tuple[slice, Array, Array]]:
    """Yield, by blocks of rows, the votes for and the votes cast on pairs with each cluster."""
    backend = graph.backend
    for rows in row_blocks(graph.n_rows, profile.inside.shape[1]):
        part = graph.rows.take(rows)
        together = backend.sparse_product(part, profile.inside)
        if graph.has_abstentions:
            yield rows, together, backend.sparse_product(part, profile.labelled)
        else:
            firsts = backend.asarray(graph.codes.offsets[:-1])
            yield (
                rows,
                together,
                backend.xp.broadcast_to(profile.labelled[firsts].sum(axis=0), together.shape),
            )


def closest_clusters(graph: Hypergraph, profile: Profile) -> Array:
    """Return each row's cluster of highest mean co-association, or -1 if all abstain on it."""
    xp = graph.backend.xp
    parts = [
        (together / xp.maximum(cast, 1)).argmax(axis=1)
        for _, together, cast in _counts(graph, profile)
    ]
    return xp.where(graph.votes > 0, xp.concatenate(parts), -1)


def item_consensus(graph: Hypergraph, profile: Profile, labels: Array) -> tuple[Array, Array]:
    """Return each row's mean co-association with its cluster's other points, and its runner-up.

    The mean is over the partitions that label both points. A point with no such companion gets 1
    less its support for the runner-up. The runner-up is -1 where no other cluster has any support.
    """
    xp = graph.backend.xp
    confidence, runner_up = xp.empty(graph.n_rows), xp.empty(graph.n_rows, np.int64)
    for rows, together, cast in _counts(graph, profile):
        every = xp.arange(len(together))
        own, itself = (every, xp.maximum(labels[rows], 0)), graph.votes[rows]
        support = together / xp.maximum(cast, 1)
        support[own] = 0
        best = support.argmax(axis=1)
        rival, companions = support[every, best], cast[own] - itself
        mean = (together[own] - itself) / xp.maximum(companions, 1)
        confidence[rows] = xp.where(companions > 0, mean, 1 - rival) * (itself > 0)
        runner_up[rows] = xp.where(rival > 0, best, -1)
    return confidence, runner_up


def complete_labels(graph: Hypergraph, labels: Array) -> Array:
    """Place the rows labelled -1, then number the clusters in the order of their first rows."""
    backend, xp = graph.backend, graph.backend.xp
    if ((labels < 0) & (graph.votes > 0)).any():
        labels = _renumbered(graph, labels)
        profile = Profile.of(graph, labels, int(labels.max()) + 1)
        labels = xp.where(labels < 0, closest_clusters(graph, profile), labels)
    return _renumbered(graph, backend.asarray(labels))


def _renumbered(graph: Hypergraph, labels: Array) -> Array:
    names, firsts = map(to_host, graph.backend.xp.unique(labels, return_index=True))
    in_order = names[names >= 0][np.argsort(firsts[names >= 0])]
    numbers = np.full(names[-1] + 2, -1)
    numbers[in_order] = np.arange(len(in_order))
    return graph.backend.asarray(numbers)[labels]
