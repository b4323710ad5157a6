"""Neighbour graphs of the data, and what they say about partitions."""
