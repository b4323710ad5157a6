"""Weighted-object ensembles (Ren et al. 2013): cuts of soft memberships in weighted clusters."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from coassoc.backends import require_memory
from coassoc.backends.base import Array, Points
from coassoc.backends.points import as_sparse_rows, to_unit_length
from coassoc.consensus import balanced as classic
from coassoc.consensus.cluster_graphs import require_matrices
from coassoc.consensus.cuts import RESTARTS, check_switch
from coassoc.consensus.features import centroids, distance_strips
from coassoc.consensus.problem import Cut, Problem
from coassoc.ensemble.hypergraph import Hypergraph
from coassoc.numerics.kmeans import best_kmeans
from coassoc.numerics.transfer_cut import by_degrees
from coassoc.scores.weights import row_weights

type Strips = Callable[[], Iterator[Array]]
"""Yields the rows of an n x K matrix in blocks, as often as it is called."""

_NULL = 1e-12  # an eigenvalue below this is rounding


def wosp(problem: Problem, points: Points, *, balanced: bool = False) -> Cut:
    """Cut the mean cosine between the points' memberships: O(nK(d + K) + K³)."""
    strips = memberships(problem.H, points, norm=2)
    if check_switch(balanced):
        rows = _whole(problem.H, strips)
        return Cut(classic.cut_tiles(problem, lambda part: rows[part] @ rows.T, problem.H.counts))
    return _cut(problem, cosine_embedding(problem.H, strips, problem.n_clusters))


def wohb(problem: Problem, points: Points, *, balanced: bool = False) -> Cut:
    """Cut the bipartite graph of the points' memberships: O(nK(d + K) + K³)."""
    strips = memberships(problem.H, points, norm=1)
    if check_switch(balanced):
        edges = as_sparse_rows(problem.H.backend, _whole(problem.H, strips))
        return Cut(classic.cut_bipartite(problem, edges))
    return _cut(problem, bipartite_embedding(problem.H, strips, problem.n_clusters))


def memberships(H: Hypergraph, points: Points, norm: int) -> Strips:
    """Return exp(-distance²/t) to the weighted centroids, of unit `norm` in each partition.

    t is the mean squared distance to the first partition's centroids.
    """
    backend, xp, offsets = H.backend, H.backend.xp, H.codes.offsets.tolist()
    require_matrices(H, 5)
    centres = centroids(H, points, row_weights(H))
    first = distance_strips(backend, points, centres[: offsets[1]])
    width = sum(float(squares.sum()) for _, squares in first) / (H.n_rows * offsets[1]) or 1.0

    def strips() -> Iterator[Array]:
        for rows, squares in distance_strips(backend, points, centres):
            for partition, (start, stop) in enumerate(pairwise(offsets)):
                own = squares[:, start:stop]
                shares = xp.exp((own.min(axis=1, keepdims=True) - own) / width)
                scales = (H.codes.table[partition, rows] >= 0) / (shares**norm).sum(axis=1)
                squares[:, start:stop] = shares * scales[:, None] ** (1 / norm)
            yield squares

    return strips


def cosine_embedding(H: Hypergraph, strips: Strips, k: int) -> Array:
    """Return the spectral embedding of the graph Q·Qᵀ, given the strips of Q."""
    totals = sum(strip.sum(axis=0) for strip in strips())
    values, vectors = _leading(H, _gram(H, strips, totals), k)
    return _embedded(H, strips, vectors / H.backend.xp.sqrt(values))


def bipartite_embedding(H: Hypergraph, strips: Strips, k: int) -> Array:
    """Return the transfer cut's embedding, given the strips of the graph's edges."""
    matrix, roots = by_degrees(H.backend.xp, _gram(H, strips, H.backend.xp.ones(H.n_clusters)))
    return _embedded(H, strips, roots * _leading(H, matrix, k)[1])


def _gram(H: Hypergraph, strips: Strips, weights: Array) -> Array:
    """Return PᵀD⁻¹P, where the degrees are P·weights."""
    gram = H.backend.xp.zeros((H.n_clusters, H.n_clusters))
    for strip in strips():
        strip /= H.backend.xp.sqrt(strip @ weights)[:, None]
        gram += strip.T @ strip
    return gram


def _leading(H: Hypergraph, matrix: Array, k: int) -> tuple[Array, Array]:
    """Memberships are so soft that the eigenvalues lie too near zero for an iterative solver."""
    values, vectors = H.backend.xp.linalg.eigh(matrix)
    rank = min(k, int((values > _NULL).sum()))
    return values[-rank:], vectors[:, -rank:]


def _embedded(H: Hypergraph, strips: Strips, projection: Array) -> Array:
    xp = H.backend.xp
    rows = xp.concatenate([strip @ projection for strip in strips()])
    return H.backend.asarray(to_unit_length(xp, rows), np.float32)


def _cut(problem: Problem, embedding: Array) -> Cut:
    backend = problem.H.backend
    return Cut(best_kmeans(backend, embedding, problem.n_clusters, problem.rng, None, RESTARTS)[0])


def _whole(H: Hypergraph, strips: Strips) -> Array:
    purpose = f"A balanced cut of {H.n_rows:,} points' memberships"
    require_memory(H.backend, 40 * H.n_rows * H.n_clusters, purpose, "Leave out balanced=True.")
    return H.backend.xp.concatenate(list(strips()))
