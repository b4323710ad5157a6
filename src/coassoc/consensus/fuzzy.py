"""Fuzzy c-means (Bezdek 1981), over any way of measuring distances to weighted means."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType

import numpy as np

from coassoc.backends.base import Array

_ON_THE_CENTRE = 1e-12  # a squared distance that is only rounding
_MAX_ITER = 100
_TOLERANCE = 1e-5  # of the objective


def fuzzy_cmeans(
    xp: ModuleType,
    distances_to_means: Callable[[Array], Array],
    weights: Array,
    memberships: Array,
    fuzziness: float,
) -> Array | None:
    """Refine (rows, clusters) `memberships`, or return None as soon as they collapse.

    `distances_to_means` takes each row's mass in each cluster, and returns the rows' squared
    distances to the means. Too much fuzziness for the data draws centres onto each other, and
    labels are then decided by rounding. Centres that coincide hold no row by a majority, so that
    is the sign of collapse.
    """
    masses, previous = weights[:, None] * memberships**fuzziness, np.inf
    for _ in range(_MAX_ITER):
        distances = xp.maximum(distances_to_means(masses), _ON_THE_CENTRE)
        memberships = (distances.min(axis=1, keepdims=True) / distances) ** (1 / (fuzziness - 1))
        memberships /= memberships.sum(axis=1, keepdims=True)
        if float(memberships.max(axis=0).min()) <= 0.5:
            return None
        masses = weights[:, None] * memberships**fuzziness
        objective = float((masses * distances).sum())
        if previous - objective <= _TOLERANCE * objective:
            break
        previous = objective
    return memberships
