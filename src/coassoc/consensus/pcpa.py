"""PCPA: consensus on a hypergraph weighted by point, cluster and partition."""

from __future__ import annotations

from coassoc.consensus.linkage import LINKAGES, chosen_route, link
from coassoc.consensus.problem import Cut, Problem
from coassoc.ensemble.coassociation import row_similarity
from coassoc.numerics.kmeans import best_kmeans
from coassoc.scores.weights import cluster_weights, member_weights, row_weights

PCPA_ROUTES = (*LINKAGES, "kmeans")


def pcpa(
    problem: Problem,
    *,
    theta: float = 0.4,
    weigh_points: bool = True,
    weigh_clusters: bool = True,
    weigh_partitions: bool = True,
    consensus: str | None = None,
    linkage: str | None = None,
) -> Cut:
    """Link the weighted co-association (Eq. 21), or run k-means on the weighted H (section 3.5)."""
    route = chosen_route(consensus, linkage, PCPA_ROUTES)
    H, xp = problem.H, problem.H.backend.xp
    rows = row_weights(H) if weigh_points else xp.ones(H.n_rows)
    of_clusters = cluster_weights(H, theta)
    columns = of_clusters if weigh_clusters else xp.ones(H.n_clusters)
    of_partitions = member_weights(H, of_clusters) if weigh_partitions else None
    if of_partitions is not None:
        columns = columns * of_partitions[H.owners]
    if route == "kmeans":
        points = H.scaled_rows(rows / rows.max(), columns / columns.max())
        cut = Cut(best_kmeans(H.backend, points, problem.n_clusters, problem.rng, H.counts)[0])
    else:
        cut = link(problem, row_similarity(H, "mean", rows, columns), route)
    return cut._replace(partition_weights=of_partitions)
