"""A graph of nearest neighbours, and the cost of cutting it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse

from coassoc.backends import to_host
from coassoc.backends.base import Array, Backend
from coassoc.backends.compiler import kernel
from coassoc.backends.threads import each, spread
from coassoc.numerics.neighbours import NeighbourIndex

_DECAY = 3.0  # the farthest neighbour weighs about e⁻³ of the nearest
_JUMP = 3.0  # times the usual growth of d² from half the rank: such an edge spans empty space
_HOPS = 3  # within which a denser region makes a point's own count as sparse
_CUTS_FROM = 2**15  # points, which come in random order
_CUT_BLOCK = 2**12
_TINY = 1e-30


class Linking(NamedTuple):
    n_neighbours: int
    by_distance: float  # the share of an edge's decay that follows its length, and not its rank


class NeighbourGraph(NamedTuple):
    points: Array
    edges: scipy.sparse.csr_array  # symmetric, on the host like what follows
    cores: np.ndarray  # each point's mean squared distance to its nearer neighbours

    @staticmethod
    def of_views(
        backend: Backend,
        views: Sequence[Array],
        linkings: Sequence[Linking],
        rng: np.random.Generator,
    ) -> list[NeighbourGraph]:
        """Link each point to its nearest neighbours, or to a quarter of the points if fewer."""
        found = []
        for points, linking in zip(views, linkings, strict=True):
            count = min(linking.n_neighbours, max(2, len(points) // 4))
            nearest = NeighbourIndex.build(backend, points, rng).search(backend, None, count + 1)
            first = min(1, len(points) - 1)  # skips the point itself, unless it is alone
            found.append([to_host(part)[:, first:] for part in nearest])

        def link(at: int) -> NeighbourGraph:
            squares, targets = found[at]
            n, count = squares.shape
            cores = squares[:, : max(2, 2 * count // 3)].mean(axis=1)
            bounds = np.arange(n + 1, dtype=np.int32) * count  # int64 would widen the indices too
            weights = _weights(squares, targets, cores, linkings[at].by_distance).astype(np.float64)
            links = scipy.sparse.csr_array((weights.ravel(), targets.ravel(), bounds), (n, n))
            return NeighbourGraph(views[at], links + links.T, cores)

        return each(link, len(views), 100 * found[0][0].size)

    def conductances(self, table: np.ndarray) -> np.ndarray:
        """Return each partition's mean over its clusters of their share of edge weight that is cut.

        That is the normalised cut over the number of clusters, scaled so that it is about 1 for
        random labels and exactly 1 for a single cluster. `table` is (points, partitions), and an
        edge counts only if both its ends have a label.
        """
        edges = self.edges
        bounds = edges.indptr[: _CUTS_FROM + 1]
        rest = (edges.indices, edges.data, table, int(table.max()) + 1)
        blocks = range(0, len(bounds) - 1, _CUT_BLOCK)

        def of_block(at: int) -> tuple[np.ndarray, np.ndarray]:
            return _cuts(blocks[at], bounds[: blocks[at] + _CUT_BLOCK + 1], *rest)

        cuts, volumes = np.sum(
            each(of_block, len(blocks), int(bounds[-1]) * table.shape[1]), axis=0
        )
        by_chance = volumes * (1 - volumes / np.maximum(volumes.sum(axis=1)[:, None], _TINY))
        shares = np.divide(cuts, by_chance, out=1.0 * (volumes > 0), where=by_chance > 0)
        n_clusters = (volumes > 0).sum(axis=1)
        means = np.minimum(shares, 1).sum(axis=1) / np.maximum(n_clusters, 1)
        return np.where(n_clusters > 1, means, 1)


def overlaid(
    first: scipy.sparse.csr_array, a: float, second: scipy.sparse.csr_array, b: float
) -> scipy.sparse.csr_array:
    """Return a·first + b·second. An edge of both stays two entries: matching them costs most."""
    bounds = first.indptr + second.indptr
    targets, weights = np.empty(bounds[-1], first.indices.dtype), np.empty(bounds[-1])
    for graph, factor, starts in (
        (first, a, bounds[:-1]),
        (second, b, bounds[:-1] + np.diff(first.indptr)),
    ):
        source = (graph.indptr, graph.indices, graph.data, factor)
        spread(_copy_rows, len(starts), graph.nnz, *source, starts, targets, weights)
    return scipy.sparse.csr_array((weights, targets, bounds), first.shape)


@kernel
def _copy_rows(
    start: int,
    stop: int,
    bounds: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    factor: float,
    places: np.ndarray,
    new_targets: np.ndarray,
    new_weights: np.ndarray,
) -> None:
    for row in range(start, stop):
        for edge in range(bounds[row], bounds[row + 1]):
            at = places[row] + edge - bounds[row]
            new_targets[at], new_weights[at] = targets[edge], factor * weights[edge]


def _weights(
    squares: np.ndarray, targets: np.ndarray, cores: np.ndarray, share: float
) -> np.ndarray:
    """Weigh edges down with their rank, across empty space, and in sparse regions.

    Ranks work alike in any number of dimensions. The second factor frees a cluster that is smaller
    than a neighbourhood, and the third keeps background noise from bridging clusters.
    """
    count = squares.shape[1]
    beyond_nearest = squares - squares[:, :1]
    by_distance = beyond_nearest / np.maximum(beyond_nearest[:, -1:], _TINY)
    by_rank = np.arange(count, dtype=np.float32) / count
    weights = np.exp(-_DECAY * (share * by_distance + (1 - share) * by_rank))

    half_ranks = np.maximum(np.arange(count) // 2, min(2, count - 1))
    growth = max(1.0, float(np.median(squares[:, -1] / (squares[:, half_ranks[-1]] + 1e-20))))
    reach = _JUMP * min(growth, 4) * squares[:, half_ranks] + _TINY  # on a line, it is 4
    nearness = np.minimum.accumulate(reach / np.maximum(squares, reach), axis=1)

    # A region is sparse only beside a denser one. A sparse cluster on its own keeps its weight.
    densest, reachable = cores, np.where(nearness == 1, targets, targets[:, :1])
    for _ in range(_HOPS):
        densest = np.minimum(densest, densest[reachable].min(axis=1))
    usual = np.maximum(2 * densest, max(float(np.median(cores)), _TINY))
    density = usual / np.maximum(cores, usual)
    return weights * np.minimum(density[:, None], density[targets]) * np.square(nearness**2) + 1e-12


@kernel
def _cuts(
    first: int,
    bounds: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    table: np.ndarray,
    most: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Sum a point's edges for all partitions at once, which vectorises."""
    n, m = len(bounds) - 1, table.shape[1]
    cuts, volumes = np.zeros((m, most)), np.zeros((m, most))
    cut, volume = np.empty(m, np.float32), np.empty(m, np.float32)
    for point in range(first, n):
        own = table[point]
        cut[:], volume[:] = 0, 0
        for edge in range(bounds[point], bounds[point + 1]):
            other, weight = table[targets[edge]], np.float32(weights[edge])
            for at in range(m):
                counted = weight * np.float32(other[at] >= 0)
                volume[at] += counted
                cut[at] += counted * np.float32(other[at] != own[at])
        for at in range(m):
            if own[at] >= 0:
                cuts[at, own[at]] += cut[at]
                volumes[at, own[at]] += volume[at]
    return cuts, volumes
