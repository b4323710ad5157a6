"""Distances between points and base clusters, for the steps that need the features."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from coassoc.backends import require_memory, row_blocks
from coassoc.backends.base import Array, Backend, Points
from coassoc.backends.points import dense_rows
from coassoc.ensemble.hypergraph import Hypergraph


def squared_distances(backend: Backend, left: Array, right: Array) -> Array:
    """Return the squared distances between two sets of dense rows, in their precision."""
    xp = backend.xp
    squares = backend.matmul(left, right.T)
    squares *= -2
    squares += xp.einsum("ij,ij->i", left, left)[:, None]
    squares += xp.einsum("ij,ij->i", right, right)
    return xp.maximum(squares, 0, out=squares)


def centroids(H: Hypergraph, points: Points, weights: Array) -> Array:
    """Return each base cluster's weighted mean point, in float64. H has a row for each point."""
    backend, d = H.backend, points.shape[1]
    require_memory(backend, 24 * H.n_clusters * d, "The clusters' centroids", "Reduce X first.")
    sums = backend.xp.zeros((H.n_clusters, d))
    for rows in row_blocks(H.n_rows, d):
        clusters = H.codes._replace(table=H.codes.table[:, rows])
        block = dense_rows(backend, points, rows).astype(np.float64)
        backend.add_to_clusters(clusters, weights[rows], block, sums)
    return sums / backend.sparse_product(H.columns, weights[:, None])


def distance_strips(
    backend: Backend, points: Points, centres: Array
) -> Iterator[tuple[slice, Array]]:
    """Yield blocks of points with their float64 squared distances to the centres."""
    for rows in row_blocks(points.shape[0], max(centres.shape)):
        block = dense_rows(backend, points, rows).astype(np.float64)
        yield rows, squared_distances(backend, block, centres)
