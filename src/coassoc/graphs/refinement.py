"""What the neighbour graphs say about partitions: how well each follows them, and where it errs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from coassoc.backends import to_host
from coassoc.backends.base import Array
from coassoc.backends.points import sparse_rows
from coassoc.ensemble import Ensemble
from coassoc.graphs.neighbour_graph import NEGLIGIBLE_CUT, normalised_cut
from coassoc.graphs.neighbourhood import Neighbourhood

_EDGES = 2**16  # of each graph, that partitions are weighed on
_GOOD_CUT = 0.01  # views that do this well count about alike
_STEPS = 3
_LABELS_AT_ONCE = 32


class Weights(NamedTuple):
    partitions: np.ndarray  # a weight for each, summing to 1
    views: np.ndarray  # likewise


def weigh_members(neighbourhood: Neighbourhood, ensemble: Ensemble) -> Weights:
    """Weigh the views by their best partition's normalised cut, and the partitions by theirs."""
    H, backend = ensemble.H, ensemble.backend
    sizes = H.cluster_sizes.astype(np.float64)
    totals, squares = (to_host(H.partition_sums(sizes**power)) for power in (1, 2))
    together = squares / np.maximum(totals, 1) ** 2
    rows = ensemble.row_of_point[neighbourhood.row_of_vertex]
    cuts = np.empty((len(neighbourhood.graphs), H.n_partitions))
    for cut, view in zip(cuts, neighbourhood.graphs, strict=True):
        edges = view.edges.tocoo(copy=False)
        some = slice(None, None, -(-edges.nnz // _EDGES))
        a, b = (
            backend.xp.take(H.codes.table, rows[backend.asarray(end[some])], axis=1)
            for end in edges.coords
        )
        labelled = backend.asarray(edges.data[some], np.float32) * ((a >= 0) & (b >= 0))
        severed, total = (to_host(part.sum(axis=1)) for part in (labelled * (a != b), labelled))
        cut[:] = normalised_cut(severed, total, together)
    views = (cuts.min(axis=1) + _GOOD_CUT) ** -2
    views /= views.sum()
    partitions = (views @ cuts + NEGLIGIBLE_CUT) ** -3
    return Weights(partitions / partitions.sum(), views)


def smoothed(neighbourhood: Neighbourhood, labels: Array, views: np.ndarray) -> Array:
    """Give each vertex the label that a short random walk from it most likely ends on.

    A cluster that would lose half its vertices is smaller than a neighbourhood, and is kept.
    """
    backend, xp = neighbourhood.backend, neighbourhood.backend.xp
    edges = views[0] * neighbourhood.graphs[0].edges + views[1] * neighbourhood.graphs[1].edges
    edges.data /= np.repeat(edges.sum(axis=1), np.diff(edges.indptr))
    walk, n_labels = sparse_rows(backend, edges), int(labels.max()) + 1
    best, highest = labels.copy(), xp.zeros(len(labels))
    for first in range(0, n_labels, _LABELS_AT_ONCE):
        chances = labels[:, None] == xp.arange(first, min(first + _LABELS_AT_ONCE, n_labels))
        for _ in range(_STEPS):
            chances = backend.sparse_product(walk, chances)
        likeliest = chances.argmax(axis=1)
        chance = chances[xp.arange(len(labels)), likeliest]
        best, highest = (
            xp.where(chance > highest, first + likeliest, best),
            xp.maximum(chance, highest),
        )
    holds = 2 * xp.bincount(labels + 1, best == labels) > xp.bincount(labels + 1)
    return xp.where(holds[labels + 1] & (labels >= 0), best, labels)
