"""How well one cluster reappears in one reference partition (BNMI's Eqs. 3 to 10).

Each measure returns a (clusters, references) array. Under abstention, a pair of partitions is
compared on the points that both label.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from coassoc.backends import to_host
from coassoc.backends.base import Array, Backend, Crossing, Overlaps
from coassoc.numerics.information import entropy, normalised_information, xlogx


class Meetings(NamedTuple):
    backend: Backend
    crossing: Crossing
    overlaps: Overlaps
    n_points: Array  # the points labelled by both the cluster's partition and the reference


def _bnmi(meetings: Meetings) -> Array:
    """The NMI of both partitions within the reference clusters that the cluster meets."""
    size, own, reference, joint = meetings.backend.union_xlogx(meetings.crossing)
    return normalised_information(meetings.backend.xp, size, own, reference, joint, "arithmetic")


def _nmi(meetings: Meetings) -> Array:
    """The cluster against the union of the reference clusters that lie mostly inside it."""
    return _two_way_nmi(meetings, meetings.overlaps.majority, meetings.overlaps.majority_size)


def _max(meetings: Meetings) -> Array:
    """The cluster against the reference cluster that overlaps it most."""
    return _two_way_nmi(meetings, meetings.overlaps.top, meetings.overlaps.top_size)


def _apmm(meetings: Meetings) -> Array:
    """The cluster against the pieces into which the reference splits it."""
    xp, overlaps = meetings.backend.xp, meetings.overlaps
    rarity = 2 * xp.log(xp.maximum(meetings.n_points, 1) / xp.maximum(overlaps.total, 1))
    split = entropy(xp, overlaps.total, overlaps.xlogx)
    return 1 - split / xp.where(split > 0, rarity + split, 1.0)


def _two_way_nmi(meetings: Meetings, both: Array, other: Array) -> Array:
    """The NMI of {cluster, rest} with {other, rest}."""
    xp, n, own = meetings.backend.xp, meetings.n_points, meetings.overlaps.total

    def terms(*counts: Array) -> Array:
        return sum(xlogx(xp, count) for count in counts)

    joint = terms(both, own - both, other - both, n - own - other + both)
    return normalised_information(
        xp, n, terms(own, n - own), terms(other, n - other), joint, "arithmetic"
    )


def from_callable(measure: Callable[[np.ndarray], Any], meetings: Meetings) -> Array:
    """Apply a user's measure to each pair of partitions' contingency table."""
    table, rows, columns = to_host(meetings.crossing.table), *meetings.crossing[1:3]
    scores = np.zeros((len(table), len(columns) - 1))
    for top, bottom in pairwise(rows):
        for q, (left, right) in enumerate(pairwise(columns)):
            if not (block := table[top:bottom, left:right].copy()).any():
                continue
            values = np.asarray(measure(block), np.float64)
            if values.shape != (len(block),) or not np.isfinite(values[block.any(axis=1)]).all():
                raise ValueError(
                    f"The measure must return one finite score for each of the {len(block)} rows "
                    f"of its contingency table, not {values!r}."
                )
            scores[top:bottom, q] = values
    return meetings.backend.asarray(scores)


MEASURES: dict[str, Callable[[Meetings], Array]] = {
    "bnmi": _bnmi,
    "nmi": _nmi,
    "max": _max,
    "apmm": _apmm,
}
