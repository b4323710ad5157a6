"""Link-based ensembles (Iam-On et al. 2011): the rows of H·B, where B relates sister clusters."""

from __future__ import annotations

from functools import partial

from coassoc.backends.base import Array
from coassoc.consensus.centroids import lloyd, seed_labels, squared_costs
from coassoc.consensus.cluster_graphs import connected_triples, weighted_gram
from coassoc.consensus.cuts import cut_embedding
from coassoc.consensus.problem import Cut, Problem
from coassoc.ensemble.hypergraph import Hypergraph
from coassoc.numerics.eigen import leading_eigenpairs
from coassoc.numerics.transfer_cut import embed
from coassoc.validation import check_count, check_positive


def wct_kmeans(problem: Problem, *, decay: float = 0.9, n_init: int = 10) -> Cut:
    """k-means on the rows of H·B, which is never written out: O(uMk + kK²) a round."""
    H, k, n_init = problem.H, problem.n_clusters, check_count(n_init, "n_init")
    relations = _relations(H, decay)
    if k == H.n_rows:
        return Cut(H.backend.xp.arange(k))
    lengths = (relations * relations).sum(axis=1, keepdims=True)
    costs = partial(squared_costs, H, relations, lengths)
    runs = (lloyd(H, labels, k, costs) for labels in seed_labels(H, k, n_init, problem.rng))
    return Cut(min(runs, key=lambda run: run[0])[1])


def lce(problem: Problem, *, decay: float = 0.9) -> Cut:
    """Cut the bipartite graph H·B."""
    H, relations = problem.H, _relations(problem.H, decay)
    if problem.n_clusters == H.n_rows:
        return Cut(H.backend.xp.arange(H.n_rows))
    return cut_embedding(problem, *link_embedding(problem, relations))


def link_embedding(problem: Problem, relations: Array) -> tuple[Array, Array]:
    """Return the transfer cut's embedding of H·B and its eigenvalues, from K x K matrices."""
    H, backend, xp = problem.H, problem.H.backend, problem.H.backend.xp
    degrees = backend.sparse_product(H.rows, relations.sum(axis=1, keepdims=True))[:, 0]
    gram = weighted_gram(H, H.counts / degrees)
    scaled = relations / xp.sqrt(relations @ H.cluster_sizes.astype(relations.dtype))

    def multiply(block: Array) -> Array:
        return scaled.T @ (gram @ (scaled @ block))

    size = H.n_clusters
    values, vectors = leading_eigenpairs(
        backend, size, problem.n_clusters, problem.rng, multiply, lambda: multiply(xp.eye(size))
    )
    return embed(backend, H.rows, scaled @ vectors), values


def _relations(H: Hypergraph, decay: float) -> Array:
    return connected_triples(H, check_positive(decay, "decay", maximum=1), against_all=True)
