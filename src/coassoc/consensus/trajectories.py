"""Consensus by probability trajectories (Huang, Lai and Wang 2016)."""

from __future__ import annotations

import math

import numpy as np

from coassoc.backends import to_host
from coassoc.backends.base import Array
from coassoc.backends.points import as_sparse_rows
from coassoc.consensus.anchors import dense_coassociation, on_anchors
from coassoc.consensus.cluster_graphs import walk_cosines
from coassoc.consensus.cuts import RESTARTS
from coassoc.consensus.problem import Cut, Problem
from coassoc.ensemble.hypergraph import Hypergraph
from coassoc.numerics.kmeans import best_kmeans
from coassoc.numerics.linkage.agglomeration import agglomerate_matrix
from coassoc.numerics.linkage.tree import Merges
from coassoc.numerics.transfer_cut import transfer_cut
from coassoc.validation import check_count

MOST_ROWS = 1536
_BYTES_PER_PAIR = 48


def pta(problem: Problem, *, n_neighbors: int | None = None, n_steps: int | None = None) -> Cut:
    """Average linkage of the trajectories' cosines, each distinct row counting once."""

    def solve(H: Hypergraph) -> Merges:
        cosines = trajectory_similarity(H, n_neighbors, n_steps)
        return agglomerate_matrix(to_host(cosines), np.ones(H.n_rows))

    return on_anchors(problem, MOST_ROWS, _BYTES_PER_PAIR, solve)


def ptgp(problem: Problem, *, n_neighbors: int | None = None, n_steps: int | None = None) -> Cut:
    """Cut the bipartite graph of each row's mean cosine with each base cluster's rows."""
    backend, k, rng = problem.H.backend, problem.n_clusters, problem.rng

    def solve(H: Hypergraph) -> Array:
        cosines = trajectory_similarity(H, n_neighbors, n_steps)
        if k == H.n_rows:
            return backend.xp.arange(k)
        sizes = backend.xp.maximum(H.columns.stops - H.columns.starts, 1)
        edges = as_sparse_rows(backend, backend.sparse_product(H.columns, cosines).T / sizes)
        embedding = transfer_cut(backend, edges, None, k, rng).embedding
        return best_kmeans(backend, embedding, k, rng, None, RESTARTS)[0]

    per_cluster = 48 * problem.H.n_clusters // min(problem.H.n_rows, MOST_ROWS)
    return on_anchors(problem, MOST_ROWS, _BYTES_PER_PAIR + per_cluster, solve)


def trajectory_similarity(H: Hypergraph, n_neighbors: int | None, n_steps: int | None) -> Array:
    """Liken rows by their random walks over each row's strongest co-associations, ties included.

    Both counts default to √u/2. Costs O(u³ log n_steps).
    """
    xp, default = H.backend.xp, max(1, math.isqrt(H.n_rows) // 2)
    n_neighbors = default if n_neighbors is None else check_count(n_neighbors, "n_neighbors")
    n_steps = default if n_steps is None else check_count(n_steps, "n_steps")
    votes = xp.rint(dense_coassociation(H) * H.n_partitions)  # whole, so that ties are exact
    xp.fill_diagonal(votes, 0)
    is_strong = votes >= xp.sort(votes, axis=1)[:, -min(n_neighbors, H.n_rows), None]
    edges = votes * (is_strong | is_strong.T) * H.counts.astype(np.float32)
    return walk_cosines(H.backend, edges, n_steps)
