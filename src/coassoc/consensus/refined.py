"""Consensus by linking a refined co-association H·B·Hᵀ, where B relates the base clusters."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from coassoc.backends.base import Array, Side
from coassoc.consensus.cluster_graphs import connected_triples, simrank, trajectory_cosines
from coassoc.consensus.cuts import cut_clusters
from coassoc.consensus.linkage import LINKAGES, chosen_route, link
from coassoc.consensus.problem import Cut, Problem
from coassoc.ensemble.coassociation import row_similarity
from coassoc.ensemble.hypergraph import Hypergraph
from coassoc.numerics.linkage.similarity import Similarity
from coassoc.scores.weights import agreement
from coassoc.validation import check_choice, check_count, check_positive

ECPCS_ROUTES = ("hc", "mc")


def weac(problem: Problem, *, beta: float = 2.0, linkage: str = "average") -> Cut:
    """Weighted evidence accumulation (Huang, Lai and Wang 2015): trust partitions that agree."""
    check_positive(beta, "beta")
    H, xp = problem.H, problem.H.backend.xp
    crowd = (agreement(H, "max") * (1 - xp.eye(H.n_partitions))).sum(axis=1)
    if not crowd.max() > 0:
        return link(problem, row_similarity(H), linkage)
    roots = (crowd / crowd.max()) ** (beta / 2)
    cut = link(problem, row_similarity(H, cluster_weights=roots[H.owners]), linkage)
    return cut._replace(partition_weights=roots**2)


def wct(problem: Problem, *, decay: float = 0.8, linkage: str = "average") -> Cut:
    """Weighted connected triples (Iam-On et al. 2008): sister clusters count as partly one."""
    check_choice(linkage, "linkage", LINKAGES)
    H, decay = problem.H, check_positive(decay, "decay", maximum=1)
    return link(problem, within_partitions(H, connected_triples(H, decay)), linkage)


def srs(problem: Problem, *, decay: float = 0.8, n_iter: int = 5, linkage: str = "average") -> Cut:
    """SimRank between points and clusters (Iam-On et al. 2008); `n_iter` counts the start."""
    check_choice(linkage, "linkage", LINKAGES)
    decay, n_iter = check_positive(decay, "decay", maximum=1), check_count(n_iter, "n_iter", 2)
    return link(problem, simrank_similarity(problem.H, decay, n_iter), linkage)


def ecpcs(
    problem: Problem, *, consensus: str = "hc", linkage: str | None = None, n_steps: int = 20
) -> Cut:
    """Propagate cluster similarities (Huang et al. 2021), then link the points or cut clusters."""
    check_choice(consensus, "consensus", ECPCS_ROUTES)
    route = chosen_route(None if consensus == "hc" else consensus, linkage, ECPCS_ROUTES)
    cosines = trajectory_cosines(problem.H, check_count(n_steps, "n_steps"))
    if route == "mc":
        return cut_clusters(problem, cosines)
    return link(problem, within_partitions(problem.H, cosines), route)


def within_partitions(H: Hypergraph, relations: Array) -> Similarity:
    """Return the mean over partitions of the relation between two rows' clusters."""
    blocks = relations * (H.owners[:, None] == H.owners)
    blocks /= H.n_partitions
    return _Related(H.backend, H.rows, relations=blocks)


def simrank_similarity(H: Hypergraph, decay: float, n_iter: int) -> Similarity:
    relations = decay * simrank(H, decay, n_iter)
    return _Related(H.backend, H.scaled_rows(1 / H.votes), relations=relations)


@dataclass(frozen=True)
class _Related(Similarity):
    """rowᵢ·relations·rowⱼ. A query is multiplied while still sparse, at O(MK) and not O(K²)."""

    relations: Array = None

    def queries(self, side: Side) -> Side:
        products = self.backend.sparse_product(side.vectors, self.relations)
        return side._replace(vectors=products.astype(np.float32))
