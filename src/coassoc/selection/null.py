"""Testing whether data is one cloud, which may be skewed, flat or heavy-tailed.

A cloud has one peak along every feature and principal component, and its features depend on each
other as a Gaussian's or another ellipsoid's do. The two tests here look for either to fail.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
import scipy.special

from coassoc.backends.threads import each, one_blas_thread
from coassoc.data.ranges import column_extremes

_LEVEL = 1e-3  # low, since few real clouds are exactly of these shapes
_FEWEST_ROWS = 12
_CROWDING_ROWS = 400  # more would find departures too small to matter
_PILOT_ROWS = 2048
_COMPONENTS = 5
_CLOUDS = (8, 40)


def find_structure(points: np.ndarray) -> tuple[float | None, bool | None]:
    """Return the chance that a cloud shows as much structure as these shuffled points, and if low.

    The first significant test ends the search, so such a p is an upper bound. Both are None if
    there are too few points. Below 100 points, the level rises, since no test could pass it.
    """
    ranges = ranges_of(points)
    if len(points) < _FEWEST_ROWS or not ranges.any():
        return None, None
    lowest, level = 1.0, _LEVEL * max(1, 100 / len(points)) ** 2
    with one_blas_thread():
        for p_value in _tests(points, ranges):
            if (lowest := min(lowest, p_value)) < level:
                break
    return float(lowest), bool(lowest < level)


def is_cloud(points: np.ndarray) -> bool:
    """Tell whether there are enough points to test, and they show no structure."""
    return find_structure(points)[1] is False


def ranges_of(points: np.ndarray) -> np.ndarray:
    low, high = column_extremes(points)
    return high.astype(np.float64) - low


def _tests(points: np.ndarray, ranges: np.ndarray) -> Iterator[float]:
    """Yield p-values, the cheapest first, each times the number of tests of its kind."""
    is_varying = ranges > 0
    pilot, ranges = points[:_PILOT_ROWS, is_varying].astype(np.float64), ranges[is_varying]
    leading = np.linalg.svd(_centred(pilot / ranges), full_matrices=False)[2][:_COMPONENTS]

    def lines_of(rows: np.ndarray) -> list[np.ndarray]:
        rings = np.linalg.norm(_centred(rows), axis=1)
        return [*(leading @ (rows / ranges).T), *rows.T, rings]

    lines = lines_of(pilot)
    for line in lines[:_COMPONENTS]:
        yield len(lines) * valley_p_value(line)
    yield _crowding_p_value(pilot[:_CROWDING_ROWS])
    for line in lines_of(points[:, is_varying].astype(np.float64)):
        yield len(lines) * valley_p_value(line)


def valley_p_value(values: np.ndarray) -> float:
    """Look for a stretch of the line that is emptier than those on both sides, at every width.

    Where the density is flat, the ratio of two stretches' mean spacings has an F distribution.
    """
    line, p_values = np.unique(values), []
    side = (len(line) - 2) // 3
    while side >= 2:
        for middle in {1, max(1, side // 4), side // 2}:
            crowds = line[side:] - line[:-side]
            widths = (line[middle:] - line[:-middle])[side:-side]
            ratio = (widths / np.maximum(crowds[: len(widths)], crowds[side + middle :])).max()
            chance = scipy.special.fdtrc(
                2 * middle, (4 if side >= 4 else 2) * side, ratio * side / middle
            )
            p_values.append(chance * max(1, len(widths) / middle))
        side = 2 * side // 3
    return min(1.0, len(p_values) * min(p_values)) if p_values else 1.0


def _crowding_p_value(points: np.ndarray) -> float:
    """Test whether the points lie closer to their neighbours than simulated clouds' do.

    Distances are between ranks, so the features' own shapes do not matter. The points must differ
    from both kinds of cloud.
    """
    rng, points = np.random.default_rng(0), points[:, : len(points) // 2]
    scores = scipy.special.ndtri(_ranks(points) / (len(points) + 1))
    own = _crowding(points)

    def p_value(cloud: Callable[[np.ndarray], np.ndarray], sides: int) -> float:
        null: list[np.ndarray] = []
        for count in _CLOUDS:
            null += _crowding_of_each(
                cloud, rng.standard_normal((count - len(null), *points.shape))
            )
            error = np.maximum(np.std(null, axis=0, ddof=1), 1e-3) * np.sqrt(1 + 1 / count)
            t = (own - np.mean(null, axis=0)) / error
            lowest = (t if sides == 1 else -abs(t)).min()
            chance = sides * len(own) * float(scipy.special.stdtr(count - 1, lowest))
            if chance < _LEVEL / 10:
                break
        return min(1.0, chance)

    return max(p_value(_clouds(scores, False), 1), p_value(_clouds(points, True), 2))


def _crowding_of_each(
    cloud: Callable[[np.ndarray], np.ndarray], draws: np.ndarray
) -> list[np.ndarray]:
    cost = 4 * len(draws) * draws.shape[1] ** 2
    return each(lambda at: _crowding(cloud(draws[at])), len(draws), cost)


def _clouds(points: np.ndarray, keep_radii: bool) -> Callable[[np.ndarray], np.ndarray]:
    """Return a map of normal draws to a cloud with exactly the points' covariance.

    The cloud is Gaussian, or has the points' radii.
    """
    whitened, deviations, axes = np.linalg.svd(_centred(points), full_matrices=False)
    radii = np.linalg.norm(whitened, axis=1, keepdims=True)

    def cloud(rows: np.ndarray) -> np.ndarray:
        if keep_radii:
            rows *= radii / np.linalg.norm(rows, axis=1, keepdims=True)
        return np.linalg.qr(_centred(rows))[0] * deviations @ axes

    return cloud


def _crowding(points: np.ndarray) -> np.ndarray:
    """Return the mean log distance to the nearest 3, twentieth and sixth of the points.

    That estimates the entropy at three scales (Kozachenko and Leonenko 1987).
    """
    n, ranks = len(points), _centred(_ranks(points)).astype(np.float32)
    lengths = np.square(ranks).sum(axis=1)
    counts = np.array([3, max(4, n // 20), max(5, n // 6)])
    squares = np.sort(lengths + lengths[:, None] - 2 * (ranks @ ranks.T), axis=1)
    logarithms = np.log(np.maximum(squares[:, 1 : counts[-1] + 1], 1)).mean(axis=0)
    return np.cumsum(logarithms)[counts - 1] / counts / 2


def _ranks(points: np.ndarray) -> np.ndarray:
    """Rank each feature from 1. Ties go by the rows' order, which is random."""
    ranks = np.empty(points.shape)
    order = np.argsort(points, axis=0, kind="stable")
    np.put_along_axis(ranks, order, np.arange(1.0, len(points) + 1)[:, None], axis=0)
    return ranks


def _centred(points: np.ndarray) -> np.ndarray:
    return points - points.mean(axis=0)
