"""Consensus by agglomerating a co-association."""

from __future__ import annotations

from typing import Any

import numpy as np

from coassoc.backends import to_host
from coassoc.backends.base import Array, Pooling
from coassoc.consensus import compression
from coassoc.consensus.problem import Cut, Problem
from coassoc.ensemble.coassociation import row_similarity
from coassoc.numerics.linkage.agglomeration import agglomerate
from coassoc.numerics.linkage.similarity import Similarity, mean_rows
from coassoc.numerics.linkage.spanning import spanning_forest
from coassoc.numerics.linkage.tree import Merges
from coassoc.scores.weights import cluster_weights, size_fair_weights
from coassoc.validation import check_choice, check_weights

LINKAGES = ("average", "single", "complete")


def eac(problem: Problem, *, linkage: str = "average", matrix: str = "mean") -> Cut:
    """Evidence accumulation (Fred and Jain 2005): link the plain co-association."""
    return link(problem, row_similarity(problem.H, matrix), linkage)


def lwea(
    problem: Problem, *, theta: float = 0.4, linkage: str = "average", partition_weights: Any = None
) -> Cut:
    """Locally weighted evidence accumulation (Huang, Wang and Lai 2018): H·diag(ECI)·Hᵀ.

    `partition_weights`, one for each partition of the ensemble, multiply the ECI.
    """
    return _link_weighted(problem, cluster_weights(problem.H, theta), linkage, partition_weights)


def nwca(
    problem: Problem,
    *,
    theta: float = 0.06,
    linkage: str = "average",
    partition_weights: Any = None,
) -> Cut:
    """LWEA with weights that do not favour the clusters of fine partitions (Zhang et al. 2025)."""
    return _link_weighted(problem, size_fair_weights(problem.H, theta), linkage, partition_weights)


def _link_weighted(problem: Problem, weights: Array, linkage: str, partition_weights: Any) -> Cut:
    H, factors = problem.H, None
    if partition_weights is not None:
        count = problem.whole.n_partitions
        factors = check_weights(H.backend, partition_weights, "partition_weights", count)
        factors = factors[problem.partitions]
        weights = weights * factors[H.owners]
    cut = link(problem, row_similarity(H, cluster_weights=weights**0.5), linkage)
    return cut._replace(partition_weights=factors)


def chosen_route(consensus: str | None, linkage: str | None, routes: tuple[str, ...]) -> str:
    """Settle the two options of a method whose `consensus` names a linkage or another route."""
    if consensus is not None:
        check_choice(consensus, "consensus", routes)
    if linkage is not None and check_choice(linkage, "linkage", LINKAGES) != (consensus or linkage):
        raise ValueError(f"linkage={linkage!r} contradicts consensus={consensus!r}. Pass only one.")
    return consensus or linkage or "average"


def link(problem: Problem, similarity: Similarity, linkage: str = "average") -> Cut:
    """Build the whole tree of a similarity between the problem's rows, and cut it."""
    check_choice(linkage, "linkage", LINKAGES)
    sizes = to_host(problem.H.counts)
    if len(sizes) <= problem.exact_rows:
        return cut_tree(problem, _merges(similarity, sizes, linkage), False)
    n_anchors = compression.anchor_count(problem.n_clusters)
    # Not the seed's anchors, so that a linkage repeats without one at every size.
    anchor_of = compression.gather_rows(problem.H, n_anchors, np.random.default_rng(0))
    anchors, groups = np.unique(anchor_of, return_inverse=True)
    similarity = compression.gathered(similarity, anchors, groups, sizes, linkage == "average")
    merges = _merges(similarity, np.bincount(groups, sizes), linkage)
    return cut_tree(problem, with_followers(merges, anchor_of), True)


def with_followers(merges: Merges, anchor_of: np.ndarray) -> Merges:
    """Turn merges of the anchors, in ascending order, into merges of all rows."""
    followers = np.flatnonzero(anchor_of != np.arange(len(anchor_of)))
    below = Merges.at_level(anchor_of[followers], followers, 1)
    return Merges.joined([below, merges.renamed(np.unique(anchor_of))])


def cut_tree(problem: Problem, merges: Merges, compressed: bool) -> Cut:
    """Make the tree of the problem's rows whole, and cut it."""
    merges, n = _completed(problem, merges), problem.H.n_rows
    return Cut(merges.take(slice(n - problem.n_clusters)).pieces(n), merges, compressed)


def _completed(problem: Problem, merges: Merges) -> Merges:
    """Join the pieces that the merges leave, at similarity zero."""
    n = problem.H.n_rows
    for join in (_join_by_whole_ensemble, _join_smallest_first):
        if len(merges.levels) < n - 1:
            pieces = merges.pieces(n)
            steps = join(problem, pieces).renamed(np.unique(pieces, return_index=True)[1])
            merges = Merges.joined([merges, Merges.at_level(steps.first, steps.second, 0)])
    return merges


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
    order = np.argsort(np.bincount(pieces, to_host(problem.H.counts)), kind="stable")
    return Merges.at_level(order[:-1], order[1:], 0)
