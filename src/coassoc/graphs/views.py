"""Two views of a data set, since no one distance suits all data.

The plain view keeps the features' own scales. The scaled view divides each by its range, evens out
the principal components halfway, and compares directions.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from coassoc.backends import to_host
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
from coassoc.graphs.valleys import has_valley
from coassoc.storage.parts import stored

_DROWNS = 10  # times the deviation of all narrower features together
_WIDTHS_FROM = 1024  # rows
_LEADING = 5  # components
_DIRECTIONS_FROM = 8  # features; with fewer, lengths are too large a part of the information
_FEW_VALUES = 32


@stored("views")
class Views(NamedTuple):
    """Maps normalised points to the two views. Holds host arrays only."""

    plain: Projection | None
    scaled: Projection
    by_direction: bool

    @staticmethod
    def fit(backend: Backend, points: Points, rng: np.random.Generator) -> Views:
        d, scales = points.shape[1], None
        plain = None if isinstance(points, SparseRows) else _without_noise(backend, points, rng)
        plain = plain or leading_components(backend, points, rng)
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


def _without_noise(backend: Backend, points: Array, rng: np.random.Generator) -> Projection | None:
    """Leave out a feature that drowns all others, if they show a valley and it shows none.

    With it, the plain view is a line whose chance gaps pass for clusters.
    """
    some = to_host(points[:: -(-len(points) // _WIDTHS_FROM)])
    variances = some.var(axis=0, dtype=np.float64)
    order, scales = np.argsort(-variances), np.ones(len(variances))
    rests = np.cumsum(variances[order[::-1]])[::-1] ** 0.5
    for feature, rest in zip(order.tolist(), rests[1:], strict=False):
        width = np.ptp(np.quantile(some[:, feature], [0.16, 0.84])) / 2  # whatever the outliers
        if not 0 < _DROWNS * rest < width or has_valley(to_host(points[:, feature])):
            break
        scales[feature] = 0
    if scales.all():
        return None
    # A feature of few values has valleys between them, whatever the clusters.
    smooth = scales * [len(np.unique(column)) > _FEW_VALUES for column in some.T]
    if smooth.any():
        count = min(_LEADING, int(smooth.sum()))
        leading = principal_components(backend, points, count, rng, smooth).apply(backend, points)
        if any(map(has_valley, to_host(leading).T)):
            return principal_components(backend, points, REDUCED_FEATURES, rng, scales)
    return None
