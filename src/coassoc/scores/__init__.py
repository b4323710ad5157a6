"""Label-free scores of an ensemble's points, clusters and partitions."""

from coassoc.scores.selection import select_clusters, stability
from coassoc.scores.weights import eci, pairwise_nmi, partition_weights, point_weights

__all__ = [
    "eci",
    "pairwise_nmi",
    "partition_weights",
    "point_weights",
    "select_clusters",
    "stability",
]
