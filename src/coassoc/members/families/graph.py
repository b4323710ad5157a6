"""Members that cut a neighbour graph, and k-means members in the same two views.

They label the graphs' vertices only. `assemble` gives each row the labels of its vertex.
"""

from __future__ import annotations

import numpy as np
import scipy.sparse

from coassoc.backends import to_host
from coassoc.backends.base import Array, Backend
from coassoc.backends.compiler import kernel
from coassoc.graphs.communities import communities, merge_groups
from coassoc.graphs.neighbour_graph import ROUGH, Cells
from coassoc.graphs.neighbourhood import SCALED, Neighbourhood
from coassoc.numerics.kmeans import kmeans
from coassoc.numerics.transfer_cut import spectral_embedding

# The share of each cell's edges that goes to cells nearby in space, neighbours or not. Without
# them, every small island is a cluster; with many, close but separate shapes run together.
_LONG_RANGE = (1e-5, 0.03)
LONG_RANGE_RUNS = 8


def spectral_members(
    view: int, neighbourhood: Neighbourhood, counts: np.ndarray, rng: np.random.Generator
) -> Array:
    """k-means on the directions of the cells after diffusion over the graph."""
    backend, (cells, edges) = neighbourhood.backend, _cell_graph(view, neighbourhood, counts, rng)
    roots = edges.sum(axis=1) ** -0.5
    matrix = backend.asarray(edges * roots * roots[:, None])
    points = spectral_embedding(backend, matrix, 3 * int(counts.max()) // 2, rng, _diffusion)[0]
    labels = kmeans(backend, points, np.minimum(counts, len(edges)), rng, cells.sizes, ROUGH).labels
    return backend.xp.take(labels, cells.of_point, axis=1)


def _diffusion(values: np.ndarray) -> np.ndarray:
    gaps = np.maximum(1 - values, 0)
    return np.exp(-2 * gaps / (gaps[-1] + 1e-9))


def community_members(
    view: int, neighbourhood: Neighbourhood, counts: np.ndarray, rng: np.random.Generator
) -> Array:
    """Each member finds communities of its own."""
    backend, (cells, edges) = neighbourhood.backend, _cell_graph(view, neighbourhood, counts, rng)
    graph = scipy.sparse.csr_array(cells.edges)
    labels = np.concatenate([community_cuts(graph, edges, own, rng) for own in counts[:, None]])
    return backend.xp.take(backend.asarray(labels, np.int32), cells.of_point, axis=1)


def community_cuts(
    graph: scipy.sparse.csr_array, edges: np.ndarray, counts: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Find more communities than any of `counts`, and merge them by the density of `edges`."""
    most = min(int(counts.max()), len(edges))
    groups = communities(graph, most / 10 * rng.uniform(1, 2), rng, at_least=most)[0]
    return merge_groups(edges, groups, counts)


def scaled_kmeans_members(
    neighbourhood: Neighbourhood, counts: np.ndarray, rng: np.random.Generator
) -> Array:
    """k-means in the scaled view."""
    points = neighbourhood.graphs[SCALED].points
    return kmeans(
        neighbourhood.backend, points, np.minimum(counts, len(points)), rng, None, ROUGH
    ).labels


def _cell_graph(
    view: int, neighbourhood: Neighbourhood, counts: np.ndarray, rng: np.random.Generator
) -> tuple[Cells, np.ndarray]:
    cells = neighbourhood.cells(view, int(counts.max()), rng)
    coarse = coarse_runs(neighbourhood.backend, cells, counts, LONG_RANGE_RUNS, rng)
    return cells, with_long_range(view, cells.edges, coarse, to_host(cells.sizes))


def coarse_runs(
    backend: Backend, cells: Cells, counts: np.ndarray, n_runs: int, rng: np.random.Generator
) -> np.ndarray:
    """Label the cells by k-means runs with about `counts` clusters."""
    drawn = rng.integers(counts.min(), 3 * counts.max() // 2 + 1, n_runs).clip(max=len(cells.edges))
    return to_host(kmeans(backend, cells.centres, drawn, rng, cells.sizes, ROUGH).labels)


def with_long_range(
    view: int, edges: np.ndarray, coarse: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """Return the cells' edges with weak ones added between cells that the `coarse` runs join."""
    # Each run's edges add up to the number of points, and so do the floor's but for the 1e-6.
    weight = _LONG_RANGE[view] * edges.sum() / sizes.sum() / (len(coarse) + 1e-6)
    shares = np.array([weight * sizes / np.bincount(labels, sizes)[labels] for labels in coarse])
    floor = weight * 1e-6 * sizes / sizes.sum()  # leaves no two cells wholly apart
    return _add_nearby(edges, coarse, shares, floor, sizes.astype(np.float64))


@kernel
def _add_nearby(
    edges: np.ndarray, coarse: np.ndarray, shares: np.ndarray, floor: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    n = len(edges)
    result = np.zeros((n, n))
    for a in range(n):
        for run in range(len(coarse)):
            label, share = coarse[run, a], shares[run, a]
            for b in range(n):
                result[a, b] += share * (coarse[run, b] == label)
        for b in range(n):
            result[a, b] = edges[a, b] + (result[a, b] + floor[a]) * sizes[b]
    return result
