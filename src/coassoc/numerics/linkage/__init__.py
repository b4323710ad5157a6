"""Linkage of rows whose similarities come a tile at a time."""
