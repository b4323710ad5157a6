"""Figures of a consensus."""
