"""Minimum cuts into parts of equal size, by Mt-KaHyPar's deterministic preset on the host.

Points with one label row stay together, so parts are only as equal as the rows allow.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from coassoc.backends import get_backend, require_memory, row_blocks, to_host
from coassoc.backends.base import Array, SparseRows
from coassoc.backends.threads import thread_count
from coassoc.consensus.problem import Problem
from coassoc.ensemble.coassociation import row_similarity

_IMBALANCE = 0.05
_TOTAL_WEIGHT = 2**28  # Mt-KaHyPar adds weights up in int32
_BYTES_PER_EDGE = 400  # it takes edges as Python objects, and keeps a hierarchy of copies
_ONE_SEED = threading.Lock()  # its seed belongs to the process


def cut_hyperedges(problem: Problem) -> Array:
    """Split the rows so that the fewest base clusters are cut."""
    H = problem.H
    _require_room(len(H.rows.data) // 3)
    pins = np.split(to_host(H.columns.indices), to_host(H.columns.stops)[:-1])
    edges = [rows.tolist() for rows in pins if len(rows) > 1]
    return _split(problem, "create_hypergraph", to_host(H.counts), edges, np.ones(len(edges)))


def cut_bipartite(problem: Problem, links: SparseRows) -> Array:
    """Split the rows and the base clusters together, and return the rows' parts."""
    H, counts = problem.H, to_host(problem.H.counts)
    _require_room(len(links.data))
    rows = np.repeat(np.arange(H.n_rows), to_host(links.stops - links.starts))
    edges = _pairs(rows, H.n_rows + to_host(links.indices))
    sizes, weights = np.append(counts, np.ones(H.n_clusters)), counts[rows] * to_host(links.data)
    return _split(problem, "create_graph", sizes, edges, weights)[: H.n_rows]


def cut_coassociation(problem: Problem) -> Array:
    """Split the rows by their co-association, which has to be written out edge by edge."""
    H, xp = problem.H, problem.H.backend.xp
    similarity, every = row_similarity(H), xp.arange(H.n_rows)

    def weights(rows: slice) -> Array:
        return similarity.tile(every[rows], every) * H.counts[rows][:, None] * H.counts

    return cut_tiles(problem, weights, H.counts)


def cut_dense(problem: Problem, affinity: Array, sizes: Array) -> Array:
    """Split the vertices of a symmetric matrix."""
    return cut_tiles(problem, lambda rows: affinity[rows], sizes)


def cut_tiles(problem: Problem, tile: Callable[[slice], Array], sizes: Array) -> Array:
    """Split the vertices of a symmetric matrix whose rows `tile` gives."""
    blocks, n_edges = row_blocks(len(sizes), len(sizes)), 0
    for rows in blocks:
        n_edges += int((tile(rows) > 0).sum()) // 2
        _require_room(n_edges)
    found = []
    for rows in blocks:
        upper = np.triu(to_host(tile(rows)), rows.start + 1)
        first, second = np.nonzero(upper)
        found.append((first + rows.start, second, upper[first, second]))
    first, second, weights = map(np.concatenate, zip(*found, strict=True))
    return _split(problem, "create_graph", to_host(sizes), _pairs(first, second), weights)


def _split(
    problem: Problem, create: str, sizes: np.ndarray, edges: list[Any], weights: np.ndarray
) -> Array:
    (library, session), backend = _library(), problem.H.backend
    k, n = min(problem.n_clusters, len(sizes)), len(sizes)
    if k in (1, n):
        return backend.xp.arange(n) % k
    # A vertex heavier than a part would make balance impossible, which Mt-KaHyPar refuses.
    sizes = _whole_numbers(np.minimum(sizes, _fullest_part(sizes, k)))
    with _ONE_SEED:
        library.set_seed(int(problem.rng.integers(2**31 - 1)))
        context = session.context_from_preset(library.PresetType.DETERMINISTIC)
        context.set_partitioning_parameters(k, _IMBALANCE, library.Objective.CUT)
        context.logging = False
        H = getattr(session, create)(
            context, n, len(edges), edges, sizes.tolist(), _whole_numbers(weights).tolist()
        )
        parts = H.partition(context).get_partition()
    return backend.asarray(parts, np.int32)


def _fullest_part(sizes: np.ndarray, k: int) -> float:
    """Return the size of a part, once the vertices that outweigh one have a part each."""
    rest = np.cumsum(np.sort(sizes))[::-1][:k]
    return float((rest / np.arange(k, 0, -1)).min())


def _whole_numbers(weights: np.ndarray) -> np.ndarray:
    scale = _TOTAL_WEIGHT / (weights.sum(dtype=np.float64) or 1)
    return np.maximum(np.rint(weights * scale), 1).astype(np.int64)


def _pairs(first: np.ndarray, second: np.ndarray) -> list[tuple[int, int]]:
    return list(zip(first.tolist(), second.tolist(), strict=True))


def _require_room(n_edges: int) -> None:
    _library()
    purpose = f"A balanced cut of {n_edges:,} edges or more"
    advice = "Use a spectral cut: method='cspa' or 'hbgf' without balanced=True."
    require_memory(get_backend("cpu"), _BYTES_PER_EDGE * n_edges, purpose, advice)


@functools.cache
def _library() -> tuple[Any, Any]:
    try:
        import mtkahypar
    except ImportError as error:
        raise ImportError(
            "Balanced cuts and method='hgpa' need Mt-KaHyPar. Install it with "
            "`pip install 'coassoc[balanced]'`, or use a spectral cut such as method='hbgf'."
        ) from error
    return mtkahypar, mtkahypar.initialize(thread_count(), False)
