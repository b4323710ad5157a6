"""Testing data against one Gaussian cloud with the same covariance, as M3C and SigClust do."""

from __future__ import annotations

import numpy as np
import scipy.special

from coassoc.backends.base import Array, Backend
from coassoc.backends.threads import one_blas_thread, spread
from coassoc.graphs.communities import communities, merge_groups
from coassoc.graphs.neighbour_graph import NEGLIGIBLE_CUT, ROUGH, NeighbourGraph, normalised_cut
from coassoc.numerics.kmeans import kmeans
from coassoc.selection.graph_resamples import rungs

SIGNIFICANT = 0.01
_CLOUDS = 12
_FEWEST_ROWS = 20
_MOST_STRAYS = 5  # half a neighbourhood: more could be a cluster
_FAR = 3  # times as far from the median as all the other rows
_TIGHTER = 2  # evenly spread rows leave less variance than a cloud too, and are no clusters
# Plain structure shows in a few rows, so those are tested first, at a share of the level.
_PILOT_ROWS = 512
_PILOT_ROWS_A_CLUSTER = 16
_PILOT_LEVEL = 0.1


def structure_p_value(
    backend: Backend, points: np.ndarray, ks: np.ndarray, rng: np.random.Generator
) -> float | None:
    """Return the chance that a Gaussian cloud is as easily cut into some k as these distinct rows.

    For each k, Student's t compares two costs of cutting them with those of simulated clouds, on
    the features as they are and divided by their ranges. The smallest p is multiplied by the
    number of comparisons. The first significant one ends the search, so such a p is an upper
    bound. None if there are too few rows.
    """
    if len(points) < _FEWEST_ROWS:
        return None
    points = _without_strays(points.astype(np.float64))
    ks, lowest = ks[(ks > 1) & (ks < len(points))], 1.0
    if len(ks) == 0:
        return None
    stages = [(points, 1.0)]
    if 2 * (few := max(_PILOT_ROWS, _PILOT_ROWS_A_CLUSTER * int(ks[-1]))) <= len(points):
        pilot = points[rng.choice(len(points), few, replace=False)]
        stages = [(pilot, _PILOT_LEVEL), (points, 1 - _PILOT_LEVEL)]
    for rows, level in stages:
        for view in (rows, rows / np.maximum(np.ptp(rows, axis=0), 1e-30)):
            sets = _with_clouds(backend, view, rng)
            for costs, handicap in ((_normalised_cuts, 1), (_variance_left, _TIGHTER)):
                own, *null = np.log(costs(backend, sets, ks, rng))
                lowest = min(lowest, 4 * _p_value(own + np.log(handicap), np.array(null)) / level)
                if lowest < SIGNIFICANT:
                    return lowest
    return lowest


def _without_strays(points: np.ndarray) -> np.ndarray:
    """Centre the rows, and drop a few far ones, which would stretch the clouds into a line."""
    points = points - np.median(points, axis=0)
    radii = np.linalg.norm(points, axis=1)
    return points[radii <= _FAR * np.sort(radii)[-1 - _MOST_STRAYS]]


def _with_clouds(backend: Backend, points: np.ndarray, rng: np.random.Generator) -> list[Array]:
    """Return the points and then their clouds, all centred, as `Points`."""
    with one_blas_thread():
        deviations = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    shape, sets = (len(points), len(deviations)), []
    for at in range(1 + _CLOUDS):
        rows = rng.standard_normal(shape) * deviations if at else points
        rows = rows - rows.mean(axis=0)
        sets.append(backend.asarray(rows / (abs(rows).max() or 1), np.float32))
    return sets


def _p_value(own: np.ndarray, null: np.ndarray) -> float:
    deviation = np.maximum(null.std(axis=0, ddof=1), 1e-3) * np.sqrt(1 + 1 / _CLOUDS)
    lowest = ((own - null.mean(axis=0)) / deviation).min()
    return len(own) * float(scipy.special.stdtr(_CLOUDS - 1, lowest))


def _normalised_cuts(
    backend: Backend, sets: list[Array], ks: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the normalised cut of each set's neighbour graph into each k.

    It finds any shape, but a cloud that is nearly a line is also cut at no cost.
    """
    graphs = [NeighbourGraph.build(backend, points, rng).edges for points in sets]
    seeds, cuts = rng.integers(2**63, size=len(sets)), np.empty((len(sets), len(ks)))

    def cut(start: int, stop: int) -> None:
        for at in range(start, stop):
            own = np.random.default_rng(seeds[at])
            between = communities(graphs[at], ks[-1] / 4, own, at_least=int(ks[-1]))[1].toarray()
            edges = between / between.sum()
            volumes = edges.sum(axis=1)
            for k, groups in enumerate(merge_groups(edges + 1e-12, np.arange(len(edges)), ks)):
                together = (np.bincount(groups, volumes) ** 2).sum()
                cuts[at, k] = normalised_cut(edges[groups[:, None] != groups].sum(), 1, together)

    spread(cut, len(sets), 3 * len(sets) * graphs[0].nnz)
    return cuts + NEGLIGIBLE_CUT


def _variance_left(
    backend: Backend, sets: list[Array], ks: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the share of variance that k-means leaves. It falls with k, so a few k will do."""
    few = np.array([rung[-1] for rung in rungs(ks)])
    gains = [kmeans(backend, points, few, rng, None, ROUGH).gains for points in sets]
    totals = [[float(backend.xp.square(points).sum(dtype=np.float64))] for points in sets]
    return np.maximum(1 - np.divide(gains, totals), 1e-5)  # float32 resolves no less
