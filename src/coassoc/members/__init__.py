"""Base clusterers, which make the partitions of an ensemble."""

from coassoc.members.kmeans import kmeans_ensemble

__all__ = ["kmeans_ensemble"]
