"""DBSCAN's core clusters at every radius at once, on the host (Campello et al. 2013)."""

from __future__ import annotations

import numpy as np

from coassoc.backends.cpu.distances import squared_distances
from coassoc.backends.cpu.runtime import kernel
from coassoc.numerics.tree import Merges


def core_clusters(points: np.ndarray, reaches: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Label the core points at each radius, and the others -1: int32 (radii, n).

    A point is core from its entry of `reaches` on. All distances are squared. Takes O(n²d) time
    and O(n) memory for the tree, and O(n) for each radius.
    """
    parents, lengths = _reachability_tree(points, reaches)
    tree = Merges(np.arange(len(points)), parents, lengths)
    pieces = [tree.take(lengths <= radius).pieces(len(points)) for radius in radii]
    return np.where(reaches <= radii[:, None], pieces, -1).astype(np.int32)


@kernel
def _reachability_tree(points: np.ndarray, reaches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Prim's tree on max(distance, both reaches): the radius at which two cores touch."""
    n, columns = len(points), points.T.copy()
    parents, lengths = np.zeros(n, np.int64), np.full(n, np.inf, np.float32)
    waiting, gaps, latest = np.ones(n, np.bool_), np.empty(n, np.float32), 0
    for _ in range(n - 1):
        waiting[latest] = False
        squared_distances(columns, points[latest], gaps)
        best, shortest = -1, np.float32(np.inf)
        for other in range(n):
            if waiting[other]:
                length = max(gaps[other], reaches[other], reaches[latest])
                if length < lengths[other]:
                    parents[other], lengths[other] = latest, length
                if lengths[other] < shortest:
                    best, shortest = other, lengths[other]
        latest = best
    return parents, lengths
