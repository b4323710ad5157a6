"""Communities of a sparse graph by local moves and contraction (Blondel et al. 2008).

A large graph's vertices move in batches, on the backend. Once it has been contracted to a small
one, they move one by one on the host.
"""

from __future__ import annotations

import math

import numpy as np

from coassoc.backends import get_backend, to_host
from coassoc.backends.base import Backend, Moves, SparseRows
from coassoc.backends.points import rows_on
from coassoc.graphs.crossing import renumbered
from coassoc.numerics.linkage.agglomeration import agglomerate_matrix
from coassoc.numerics.linkage.tree import Merges

LARGE = 2**18
"""Edges from which a graph's vertices move in batches."""
_BATCHES = 8
_SWEEPS_IN_TURN, _SWEEPS_IN_BATCHES = 10, 5
_SETTLED = 0.02  # of the vertices moving in a sweep
_FITS_CACHE = 2**14  # vertices
_RUN = 64


def communities(
    backend: Backend,
    edges: SparseRows,
    total: float,
    resolution: float,
    rng: np.random.Generator,
    at_least: int = 1,
) -> tuple[np.ndarray, SparseRows]:
    """Group the vertices of a symmetric graph for modularity; also return the graph of groups.

    `total` is the weight of all edges. A higher `resolution` gives more and smaller groups. It is
    raised until there are `at_least`.
    """
    cpu, unit = get_backend("cpu"), math.ldexp(1, math.frexp(total)[1] - 52)
    while True:
        labels, coarse = np.arange(edges.shape[0], dtype=np.int32), edges
        is_large = len(edges.data) >= LARGE
        while True:
            n, at = coarse.shape[0], backend if is_large else cpu
            pace = (-(-n // _BATCHES), _SWEEPS_IN_BATCHES) if is_large else (1, _SWEEPS_IN_TURN)
            moves, coarse = (
                Moves(resolution / total, unit, *pace, _SETTLED * n),
                rows_on(at, coarse),
            )
            groups = to_host(at.move_vertices(coarse, at.asarray(_visits(n, rng)), moves))
            groups = renumbered(groups)
            if (count := int(groups.max()) + 1) == n:
                break
            labels, coarse = groups[labels], at.contract(coarse, at.asarray(groups), count)
            if is_large and 2 * count > n:  # another pass would merge next to nothing
                break
            is_large = len(coarse.data) >= LARGE
        if count >= min(at_least, len(labels)):
            return labels, coarse
        resolution *= np.clip((at_least / count) ** 2, 1.5, 8)


def _visits(n: int, rng: np.random.Generator) -> np.ndarray:
    """Shuffle a large graph in runs, whose edges lie together in memory: three times as fast."""
    if n <= _FITS_CACHE:
        return rng.permutation(n)
    order = (rng.permutation(-(-n // _RUN))[:, None] * _RUN + np.arange(_RUN)).ravel()
    return order[order < n]


def link_by_density(edges: np.ndarray, volumes: np.ndarray) -> Merges:
    """Link a dense graph's vertices by their edges over those that chance would give."""
    return agglomerate_matrix(edges, volumes, volumes.sum() ** 0.5 / volumes)


def merge_communities(edges: np.ndarray, count: int) -> np.ndarray:
    """Merge the vertices of a dense graph down to `count`."""
    merges = link_by_density(edges, edges.sum(axis=1))
    return merges.take(slice(max(0, len(edges) - count))).pieces(len(edges))
