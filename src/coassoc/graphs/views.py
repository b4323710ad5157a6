"""Two views of a data set, since no one distance suits all data.

The plain view keeps the features' own scales. The scaled view divides each by its range, evens out
the principal components halfway, and compares directions.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from coassoc.backends.base import Array, Backend, Points, SparseRows
from coassoc.backends.points import to_unit_length
from coassoc.data.projection import (
    REDUCED_FEATURES,
    Projection,
    leading_components,
    principal_components,
    projected,
)
from coassoc.data.ranges import column_extremes
from coassoc.storage.parts import stored

_DIRECTIONS_FROM = 8  # features; with fewer, lengths are too large a part of the information


@stored("views")
class Views(NamedTuple):
    """Maps normalised points to the two views. Holds host arrays only."""

    plain: Projection | None
    scaled: Projection
    by_direction: bool

    @staticmethod
    def fit(backend: Backend, points: Points, rng: np.random.Generator) -> Views:
        d, plain = points.shape[1], leading_components(backend, points, rng)
        if isinstance(points, SparseRows):
            scaled = plain or principal_components(backend, points, d, rng)
        else:
            low, high = column_extremes(points)
            ranges = (high - low).astype(np.float64)
            scales = np.where(ranges > 0, 1 / np.maximum(ranges, 1e-30), 0)
            scaled = principal_components(backend, points, REDUCED_FEATURES, rng, scales)
        if d < _DIRECTIONS_FROM:
            return Views(plain, scaled, False)
        floor = max(1e-4 * scaled.deviations[0], 1e-30)
        return Views(plain, scaled.times(np.maximum(scaled.deviations, floor) ** -0.5), True)

    def apply(self, backend: Backend, points: Points) -> tuple[Array, Array]:
        scaled = self.scaled.apply(backend, points)
        if self.by_direction:
            to_unit_length(backend.xp, scaled)
        return projected(backend, points, self.plain), scaled
