"""Entropy and normalised mutual information, from sums of x·ln x over counts."""

from __future__ import annotations

from types import ModuleType
from typing import get_args

from coassoc.backends.base import Array
from coassoc.typing import Average

AVERAGES = get_args(Average.__value__)
_ROUNDING = 1e-12  # far below the entropy of one point apart from a billion


def xlogx(xp: ModuleType, counts: Array) -> Array:
    return counts * xp.log(xp.maximum(counts, 1.0))


def entropy(xp: ModuleType, total: Array, terms: Array) -> Array:
    """Return the entropy, in nats, of counts with this `total` and Σ x·ln x."""
    nats = (xlogx(xp, total) - terms) / xp.maximum(total, 1.0)
    return xp.where(nats > _ROUNDING, nats, 0.0)


def normalised_information(
    xp: ModuleType, total: Array, left: Array, right: Array, joint: Array, average: str
) -> Array:
    """Return the NMI of two partitions from Σ x·ln x over their sizes and over their overlaps.

    It is 1 where both are a single cluster, and 0 where they share no point.
    """
    a, b, both = (entropy(xp, total, terms) for terms in (left, right, joint))
    mean = {
        "arithmetic": lambda: (a + b) / 2,
        "geometric": lambda: xp.sqrt(a * b),
        "min": lambda: xp.minimum(a, b),
        "max": lambda: xp.maximum(a, b),
    }[average]()
    shared = a + b - both
    ratio = xp.clip(shared / xp.where((mean > 0) & (shared > _ROUNDING), mean, xp.inf), 0, 1)
    return xp.where((a + b == 0) & (total > 0), 1.0, ratio)
