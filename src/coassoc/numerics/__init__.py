"""Numerical building blocks, written once for both backends."""
