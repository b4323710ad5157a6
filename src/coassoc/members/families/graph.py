"""Members that cut a neighbour graph, and k-means members in its scaled view.

They label the graphs' vertices only. `assemble` gives each row the labels of its vertex.
"""

from __future__ import annotations

from itertools import groupby

import numpy as np

from coassoc.backends import get_backend
from coassoc.backends.base import Array
from coassoc.backends.points import to_unit_length
from coassoc.backends.threads import each
from coassoc.graphs.cells import ROUGH
from coassoc.graphs.communities import merge_communities
from coassoc.graphs.neighbourhood import LONG_RANGE, SCALED, Neighbourhood
from coassoc.members.labeller import at_vertices, stacked
from coassoc.numerics.kmeans import kmeans

_ALIKE = 1.6  # the ratio of counts that one embedding serves
_MOST_MERGED = 2048  # communities, since merging holds a dense matrix


def spectral_members(
    view: int, neighbourhood: Neighbourhood, counts: np.ndarray, rng: np.random.Generator
) -> Array:
    """k-means on the directions of the cells after diffusion over the graph.

    Members with alike counts share an embedding, in about twice as many dimensions.
    """
    backend, xp = neighbourhood.backend, neighbourhood.backend.xp
    cells, values, vectors = neighbourhood.spectrum(view, int(counts.max()))
    counts, sizes = np.minimum(counts, len(cells.sizes)), backend.asarray(cells.sizes)
    labels, waiting = xp.empty((len(counts), len(sizes)), np.int32), np.ones(len(counts), bool)
    while waiting.any():
        alike = np.flatnonzero(waiting & (counts <= _ALIKE * counts[waiting].min()))
        gaps = np.maximum(1 - values[: counts[alike].min() + counts[alike].max()], 0)
        diffusion = backend.asarray(np.exp(-2 * gaps / (gaps[-1] + 1e-9)), np.float32)
        points = to_unit_length(xp, vectors[:, : len(gaps)] * diffusion)
        runs = kmeans(backend, backend.asarray(points), counts[alike], rng, sizes, ROUGH)
        labels[backend.asarray(alike)], waiting[alike] = runs.labels, False
    return xp.take(labels, backend.asarray(cells.of_vertex), axis=1)


def community_members(
    view: int, neighbourhood: Neighbourhood, counts: np.ndarray, rng: np.random.Generator
) -> Array:
    """Each member finds more communities than its count, and merges the most densely linked."""
    starts = [neighbourhood.cells(view, count) for count in counts.tolist()]
    seeds, cpu = rng.integers(2**63, size=len(counts)), get_backend("cpu")

    def cut(at: int) -> np.ndarray:
        count, own = int(counts[at]), np.random.default_rng(seeds[at])
        cells = starts[at]._replace(of_vertex=np.arange(len(starts[at].sizes)))
        found = cells.communities(cpu, count / 10 * own.uniform(1, 2), own, at_least=count)
        found = found.coarsened(cpu, max(2 * count, _MOST_MERGED), own)
        return merge_communities(found.with_long_range(LONG_RANGE[view]), count)[found.of_vertex]

    of_cells = each(cut, len(counts), 100 * sum(len(cells.edges.data) for cells in starts))
    backend, tables = neighbourhood.backend, []
    for _, (*members,) in groupby(range(len(counts)), lambda at: id(starts[at])):
        table = backend.asarray([of_cells[at] for at in members], np.int32)
        tables.append(at_vertices(backend, table, backend.asarray(starts[members[0]].of_vertex)))
    return stacked(backend, tables)


def scaled_kmeans_members(
    neighbourhood: Neighbourhood, counts: np.ndarray, rng: np.random.Generator
) -> Array:
    """k-means in the scaled view."""
    points = neighbourhood.graphs[SCALED].points
    counts = np.minimum(counts, len(points))
    return kmeans(neighbourhood.backend, points, counts, rng, None, ROUGH).labels
