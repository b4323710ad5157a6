"""A graph of nearest neighbours, and the cost of cutting it."""

from __future__ import annotations

from collections.abc import Sequence
from types import ModuleType
from typing import NamedTuple

import numpy as np

from coassoc.backends import to_host, to_host_together
from coassoc.backends.base import Array, Backend, SparseRows
from coassoc.numerics.neighbours import NeighbourIndex

_DECAY = 3.0  # the farthest neighbour weighs about e⁻³ of the nearest
_JUMP = 3.0  # times the usual growth of d² from half the rank: such an edge spans empty space
_HOPS = 3  # within which a denser region makes a point's own count as sparse
_CUTS_FROM = 2**15  # points, which come in random order
_TINY = 1e-30


class Linking(NamedTuple):
    n_neighbours: int
    by_distance: float  # the share of an edge's decay that follows its length, and not its rank


class NeighbourGraph(NamedTuple):
    """Arrays are the backend's."""

    backend: Backend
    points: Array
    edges: SparseRows  # symmetric
    degrees: Array  # float64
    cores: np.ndarray  # on the host: each point's mean squared distance to its nearer neighbours

    @staticmethod
    def of(
        backend: Backend,
        points: Array,
        squares: Array,
        targets: Array,
        by_distance: float,
        factors: Array | None = None,
    ) -> NeighbourGraph:
        """Link each point to its int32 `targets`, which lie at ascending squared distances.

        Positive `factors` multiply the weights of those links.
        """
        xp, (n, count) = backend.xp, squares.shape
        nearer = squares[:, : max(2, 2 * count // 3)]
        cores, bounds = nearer.sum(axis=1) / nearer.shape[1], xp.arange(n + 1) * count
        weights, host_cores = _weights(backend, squares, targets, cores, by_distance)
        if factors is not None:
            weights *= factors
        links = SparseRows(weights.ravel(), targets.ravel(), bounds[:-1], bounds[1:], n)
        edges = backend.symmetrised(links)
        degrees = backend.sparse_product(edges, xp.ones((n, 1)))
        return NeighbourGraph(backend, points, edges, degrees[:, 0], host_cores)


def conductances(graphs: Sequence[NeighbourGraph], table: Array, n_labels: int) -> np.ndarray:
    """Return, for each graph and partition, the mean share of a cluster's edge weight that is cut.

    That is the normalised cut over the number of clusters, scaled so that it is about 1 for random
    labels and exactly 1 for a single cluster. `table` is int32 (points, partitions), and an edge
    counts only if both its ends have a label.
    """
    backend, some = graphs[0].backend, slice(_CUTS_FROM)
    sums = [backend.cut_weights(graph.edges.take(some), table, n_labels) for graph in graphs]
    cuts, volumes = to_host(backend.xp.stack(sums)).swapaxes(0, 1)
    by_chance = volumes * (1 - volumes / np.maximum(volumes.sum(axis=2, keepdims=True), _TINY))
    shares = np.divide(cuts, by_chance, out=1.0 * (volumes > 0), where=by_chance > 0)
    n_clusters = (volumes > 0).sum(axis=2)
    means = np.minimum(shares, 1).sum(axis=2) / np.maximum(n_clusters, 1)
    return np.where(n_clusters > 1, means, 1)


def modularities(graph: NeighbourGraph, table: Array, n_labels: int) -> np.ndarray:
    """Return the modularity of each partition in such a table (Newman and Girvan 2004)."""
    sums = graph.backend.cut_weights(graph.edges.take(slice(_CUTS_FROM)), table, n_labels)
    cuts, volumes = to_host(sums)
    totals = np.maximum(volumes.sum(axis=1), _TINY)
    return 1 - cuts.sum(axis=1) / totals - np.square(volumes / totals[:, None]).sum(axis=1)


def nearest_others(
    backend: Backend, points: Array, n_neighbours: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return each point's squared distances to its nearest others, and their rows.

    It gets a quarter of the points, if that is fewer.
    """
    count = min(n_neighbours, max(2, len(points) // 4))
    squares, targets = NeighbourIndex.build(backend, points, rng).search(backend, None, count + 1)
    first = min(1, len(points) - 1)  # skips the point itself, unless it is alone
    return squares[:, first:].copy(), targets[:, first:].copy()


def _weights(
    backend: Backend, squares: Array, targets: Array, cores: Array, share: float
) -> tuple[Array, np.ndarray]:
    """Weigh edges down with their rank, across empty space, and in sparse regions.

    Ranks work alike in any number of dimensions. The second factor frees a cluster that is smaller
    than a neighbourhood, and the third keeps background noise from bridging clusters. Also returns
    the cores on the host.
    """
    xp, count = backend.xp, squares.shape[1]
    beyond_nearest = squares - squares[:, :1]
    by_distance = beyond_nearest / xp.maximum(beyond_nearest[:, -1:], _TINY)
    by_rank = backend.asarray(np.arange(count) / count * (1 - share), np.float32)
    weights = xp.exp((by_distance * share + by_rank) * -_DECAY)

    half_ranks = np.maximum(np.arange(count) // 2, min(2, count - 1))
    halfway = xp.take(squares, backend.asarray(half_ranks), axis=1)
    growths, host_cores = to_host_together(
        backend, squares[:, -1] / (halfway[:, -1] + 1e-20), cores
    )
    reach = halfway * (_JUMP * float(np.median(growths).clip(1, 4))) + _TINY  # on a line, it is 4
    nearness = _running_minimum(xp, reach / xp.maximum(squares, reach))

    # A region is sparse only beside a denser one. A sparse cluster on its own keeps its weight.
    densest, reachable = cores, xp.where(nearness == 1, targets, targets[:, :1])
    for _ in range(_HOPS):
        densest = xp.minimum(densest, densest[reachable].min(axis=1))
    usual = xp.maximum(densest * 2, max(float(np.median(host_cores)), _TINY))
    density = usual / xp.maximum(cores, usual)
    nearness *= nearness
    weights *= xp.minimum(density[:, None], density[targets]) * nearness * nearness
    return weights + 1e-12, host_cores


def _running_minimum(xp: ModuleType, rows: Array) -> Array:
    """CuPy has no `minimum.accumulate`, so this doubles its reach in each step."""
    for step in (2**power for power in range((rows.shape[1] - 1).bit_length())):
        rows[:, step:] = xp.minimum(rows[:, step:], rows[:, :-step])
    return rows
