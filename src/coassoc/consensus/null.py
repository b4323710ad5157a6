"""Testing data against one Gaussian cloud with the same covariance, as M3C and SigClust do."""

from __future__ import annotations

import numpy as np
import scipy.stats

from coassoc.backends import to_host
from coassoc.backends.base import Array, Backend
from coassoc.members.workspace import Workspace
from coassoc.numerics.communities import communities, merge_groups
from coassoc.numerics.neighbour_graph import NEGLIGIBLE_LEAK, NeighbourGraph

SIGNIFICANT = 0.01
_CLOUDS = 12
_FEWEST_ROWS = 20


def structure_p_value(
    workspace: Workspace, ks: np.ndarray, rng: np.random.Generator
) -> float | None:
    """Return the chance that a Gaussian cloud's neighbour graph is as easily cut into some k.

    For each k, Student's t compares the data's log leak with that of simulated clouds. That is
    done on the features as they are and divided by their ranges, and the smallest p is multiplied
    by the number of comparisons. None if there are too few distinct rows.
    """
    points = np.unique(to_host(workspace.reduced(rng)[0]), axis=0)
    ks = ks[(ks > 1) & (ks < len(points))]
    if len(points) < _FEWEST_ROWS or len(ks) == 0:
        return None
    lowest = 1.0
    for view in (points, points / np.maximum(np.ptp(points, axis=0), 1e-30)):
        if lowest >= SIGNIFICANT:
            lowest = min(lowest, 2 * len(ks) * _lowest_p(workspace.backend, view, ks, rng))
    return lowest


def _lowest_p(
    backend: Backend, points: np.ndarray, ks: np.ndarray, rng: np.random.Generator
) -> float:
    deviations = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    clouds = (
        rng.standard_normal((len(points), len(deviations))) * deviations for _ in range(_CLOUDS)
    )
    null = np.array([_log_leaks(backend, cloud, ks, rng) for cloud in clouds])
    spread = np.maximum(null.std(axis=0, ddof=1), 1e-3) * np.sqrt(1 + 1 / _CLOUDS)
    t = (_log_leaks(backend, points, ks, rng) - null.mean(axis=0)) / spread
    return float(scipy.stats.t.cdf(t.min(), _CLOUDS - 1))


def _log_leaks(
    backend: Backend, points: Array, ks: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The share of edge weight that the cut into each k severs, over chance's share."""
    scaled = backend.asarray(points / abs(points).max(), np.float32)
    graph = NeighbourGraph.build(backend, scaled, rng).edges
    edges = communities(graph, ks[-1] / 4, rng, at_least=int(ks[-1]))[1].toarray()
    edges /= edges.sum()
    leaks = []
    for groups in merge_groups(edges + 1e-12, np.arange(len(edges)), ks):
        by_chance = 1 - (np.bincount(groups, edges.sum(axis=1)) ** 2).sum()
        leaks.append(edges[groups[:, None] != groups].sum() / by_chance)
    return np.log(np.array(leaks) + NEGLIGIBLE_LEAK)
