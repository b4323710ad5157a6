"""How the partitions split each other's clusters, on the points that both of a pair label."""

from __future__ import annotations

from typing import NamedTuple
from weakref import WeakKeyDictionary

from coassoc.backends.base import Array
from coassoc.ensemble.hypergraph import Hypergraph
from coassoc.numerics.information import entropy, xlogx


class Splits(NamedTuple):
    entropy: Array  # of each cluster's pieces: the mean over the partitions that meet it, in nats
    total: Array  # (partitions, partitions): the points
    sizes: Array  # Σ x·ln x over the clusters of the row's partition
    joint: Array  # Σ x·ln x over the overlaps


_KNOWN: WeakKeyDictionary[Hypergraph, Splits] = WeakKeyDictionary()


def splits_of(H: Hypergraph) -> Splits:
    """Summarise the contingency matrix once for each graph, since several scores need it."""
    if H not in _KNOWN:
        xp, parts = H.backend.xp, []
        for part, crossing in H.strips():
            overlaps = H.backend.overlaps(crossing)
            total, joint = overlaps.total, overlaps.xlogx
            mean = entropy(xp, total, joint).sum(axis=1) / (total > 0).sum(axis=1)
            parts.append((mean, *map(part.partition_sums, (total, xlogx(xp, total), joint))))
        _KNOWN[H] = Splits(*map(xp.concatenate, zip(*parts, strict=True)))
    return _KNOWN[H]
