"""Consensus by agglomerating a co-association."""

from __future__ import annotations

from typing import Any

import numpy as np

from coassoc.backends import to_host
from coassoc.backends.base import Pooling
from coassoc.coassociation import row_similarity
from coassoc.consensus import compression
from coassoc.consensus.problem import Cut, Problem
from coassoc.numerics.agglomeration import agglomerate
from coassoc.numerics.similarity import Similarity, mean_rows
from coassoc.numerics.spanning import spanning_forest
from coassoc.numerics.tree import Merges
from coassoc.scores.weights import cluster_weights
from coassoc.validation import check_choice, check_weights

LINKAGES = ("average", "single", "complete")


def eac(problem: Problem, *, linkage: str = "average", matrix: str = "mean") -> Cut:
    """Evidence accumulation (Fred and Jain 2005): link the plain co-association."""
    return link(problem, row_similarity(problem.graph, matrix), linkage)


def lwea(
    problem: Problem, *, theta: float = 0.4, linkage: str = "average", partition_weights: Any = None
) -> Cut:
    """Locally weighted evidence accumulation (Huang, Wang and Lai 2018): H·diag(ECI)·Hᵀ.

    `partition_weights`, one for each partition of the ensemble, multiply the ECI.
    """
    graph = problem.graph
    weights = cluster_weights(graph, theta)
    if partition_weights is not None:
        factors = check_weights(
            graph.backend, partition_weights, "partition_weights", problem.whole.n_partitions
        )
        weights = weights * factors[problem.partitions][graph.owners]
    return link(problem, row_similarity(graph, cluster_weights=weights**0.5), linkage)


def link(problem: Problem, similarity: Similarity, linkage: str = "average") -> Cut:
    """Build the whole tree of a similarity between the problem's rows, and cut it."""
    check_choice(linkage, "linkage", LINKAGES)
    sizes = to_host(problem.graph.counts)
    compressed = len(sizes) > compression.MAX_EXACT_ROWS and not problem.exact
    if compressed:
        anchor_of = compression.gather_rows(problem.graph, problem.n_clusters, problem.rng)
        anchors, groups = np.unique(anchor_of, return_inverse=True)
        similarity = compression.gathered(similarity, anchors, groups, sizes, linkage == "average")
        followers = np.flatnonzero(anchor_of != np.arange(len(sizes)))
        above = _merges(similarity, np.bincount(groups, sizes), linkage).renamed(anchors)
        merges = Merges.joined([Merges.at_level(anchor_of[followers], followers, 1), above])
    else:
        merges = _merges(similarity, sizes, linkage)
    for join in (_join_by_whole_ensemble, _join_smallest_first):
        if len(merges.levels) < len(sizes) - 1:
            pieces = merges.pieces(len(sizes))
            steps = join(problem, pieces).renamed(np.unique(pieces, return_index=True)[1])
            merges = Merges.joined([merges, Merges.at_level(steps.first, steps.second, 0)])
    labels = merges.take(slice(len(sizes) - problem.n_clusters)).pieces(len(sizes))
    return Cut(labels, merges, compressed)


def _merges(similarity: Similarity, sizes: np.ndarray, linkage: str) -> Merges:
    if linkage == "single":
        return spanning_forest(similarity)
    return agglomerate(similarity, sizes, Pooling.MEAN if linkage == "average" else Pooling.MIN)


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
