"""Consensus by agglomerating a co-association."""

from __future__ import annotations

import numpy as np

from coassoc.backends import to_host
from coassoc.backends.base import Pooling
from coassoc.coassociation import row_similarity
from coassoc.consensus.problem import Cut, Problem
from coassoc.numerics.agglomeration import agglomerate
from coassoc.numerics.similarity import Similarity, mean_rows
from coassoc.numerics.spanning import spanning_forest
from coassoc.numerics.tree import Merges
from coassoc.scores.weights import cluster_weights
from coassoc.validation import check_choice

LINKAGES = ("average", "single", "complete")


def eac(problem: Problem, *, linkage: str = "average", matrix: str = "mean") -> Cut:
    """Evidence accumulation (Fred and Jain 2005): link the plain co-association."""
    return link(problem, row_similarity(problem.graph, matrix), linkage)


def lwea(problem: Problem, *, theta: float = 0.4, linkage: str = "average") -> Cut:
    """Locally weighted evidence accumulation (Huang, Wang and Lai 2018): H·diag(ECI)·Hᵀ."""
    graph = problem.graph
    return link(
        problem,
        row_similarity(graph, cluster_weights=cluster_weights(graph, theta) ** 0.5),
        linkage,
    )


def link(problem: Problem, similarity: Similarity, linkage: str = "average") -> Cut:
    """Build the whole tree of a similarity between the problem's rows, and cut it."""
    sizes = to_host(problem.graph.counts)
    if check_choice(linkage, "linkage", LINKAGES) == "single":
        merges = spanning_forest(similarity)
    else:
        merges = agglomerate(
            similarity, sizes, Pooling.MEAN if linkage == "average" else Pooling.MIN
        )
    for join in (_join_by_whole_ensemble, _join_smallest_first):
        if len(merges.levels) < len(sizes) - 1:
            pieces = merges.pieces(len(sizes))
            steps = join(problem, pieces).renamed(np.unique(pieces, return_index=True)[1])
            merges = Merges.joined([merges, Merges.at_level(steps.first, steps.second, 0)])
    return Cut(merges.take(slice(len(sizes) - problem.n_clusters)).pieces(len(sizes)), merges)


def _join_by_whole_ensemble(problem: Problem, pieces: np.ndarray) -> Merges:
    """Settle ties at zero similarity by average linkage of the full, unweighted co-association."""
    whole, backend, places = problem.whole, problem.whole.backend, to_host(problem.places)
    covered = np.flatnonzero(places >= 0)
    groups, sizes = pieces[places[covered]], to_host(whole.counts)[covered]
    means = mean_rows(backend, whole.rows.take(backend.asarray(covered)), groups, sizes)
    return agglomerate(Similarity(backend, means), np.bincount(groups, sizes), Pooling.MEAN)


def _join_smallest_first(problem: Problem, pieces: np.ndarray) -> Merges:
    """Join pieces that no partition ever puts together, so that the largest stay whole."""
    order = np.argsort(np.bincount(pieces, to_host(problem.graph.counts)), kind="stable")
    return Merges.at_level(order[:-1], order[1:], 0)
