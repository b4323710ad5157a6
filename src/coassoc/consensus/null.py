"""Testing data against one Gaussian cloud with the same covariance, as M3C and SigClust do."""

from __future__ import annotations

import numpy as np
import scipy.stats

from coassoc.backends.base import Backend
from coassoc.numerics.communities import communities, merge_groups
from coassoc.numerics.kmeans import kmeans
from coassoc.numerics.neighbour_graph import NEGLIGIBLE_LEAK, ROUGH, NeighbourGraph

SIGNIFICANT = 0.01
_CLOUDS = 12
_FEWEST_ROWS = 20
_MOST_STRAYS = 5  # half a neighbourhood: more could be a cluster
_FAR = 3  # times as far from the median as all the other rows
_TIGHTER = 2  # evenly spread rows leave less variance than a cloud too, and are no clusters


def structure_p_value(
    backend: Backend, points: np.ndarray, ks: np.ndarray, rng: np.random.Generator
) -> float | None:
    """Return the chance that a Gaussian cloud is as easily cut into some k as these distinct rows.

    For each k, Student's t compares the costs of cutting them with those of simulated
    clouds. That is done on the features as they are and divided by their ranges, and the smallest
    p is multiplied by the number of comparisons. None if there are too few rows.
    """
    if len(points) < _FEWEST_ROWS:
        return None
    points = _without_strays(points.astype(np.float64))
    ks, lowest = ks[(ks > 1) & (ks < len(points))], 1.0
    if len(ks) == 0:
        return None
    for view in (points, points / np.maximum(np.ptp(points, axis=0), 1e-30)):
        if lowest >= SIGNIFICANT:
            lowest = min(lowest, 2 * _p_value(backend, view, ks, rng))
    return lowest


def _without_strays(points: np.ndarray) -> np.ndarray:
    """Centre the rows, and drop a few far ones, which would stretch the clouds into a line."""
    points = points - np.median(points, axis=0)
    radii = np.linalg.norm(points, axis=1)
    return points[radii <= _FAR * np.sort(radii)[-1 - _MOST_STRAYS]]


def _p_value(
    backend: Backend, points: np.ndarray, ks: np.ndarray, rng: np.random.Generator
) -> float:
    deviations = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    clouds = (
        rng.standard_normal((len(points), len(deviations))) * deviations for _ in range(_CLOUDS)
    )
    null = np.array([_cut_costs(backend, cloud, ks, rng) for cloud in clouds])
    spread = np.maximum(null.std(axis=0, ddof=1), 1e-3) * np.sqrt(1 + 1 / _CLOUDS)
    excess = _cut_costs(backend, points, ks, rng) - null.mean(axis=0)
    excess[1] += np.log(_TIGHTER)
    return excess.size * float(scipy.stats.t.cdf((excess / spread).min(), _CLOUDS - 1))


def _cut_costs(
    backend: Backend, points: np.ndarray, ks: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the logarithms of two costs of cutting the points into each k, as (2, ks).

    The leak is the share of the neighbour graph's edge weight severed, over chance's share. It
    finds any shape, but a cloud that is nearly a line leaks nothing either. There the share of
    variance that k-means leaves decides.
    """
    points = points - points.mean(axis=0)
    points /= abs(points).max()
    on_backend = backend.asarray(points, np.float32)
    graph = NeighbourGraph.build(backend, on_backend, rng).edges
    between = communities(graph, ks[-1] / 4, rng, at_least=int(ks[-1]))[1]
    edges, leaks = between.toarray() / between.sum(), []
    for groups in merge_groups(edges + 1e-12, np.arange(len(edges)), ks):
        by_chance = 1 - (np.bincount(groups, edges.sum(axis=1)) ** 2).sum()
        leaks.append(edges[groups[:, None] != groups].sum() / by_chance)
    runs = kmeans(backend, on_backend, ks, rng, None, ROUGH)
    left = np.maximum(1 - runs.gains / (points**2).sum(), 1e-5)  # float32 resolves no less
    return np.log([np.array(leaks) + NEGLIGIBLE_LEAK, left])
