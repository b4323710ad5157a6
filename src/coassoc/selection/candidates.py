"""The numbers of clusters that are weighed."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from coassoc.validation import check_choice, check_n_clusters, warn


def is_choice(n_clusters: Any) -> bool:
    """Tell "auto" and lists of candidates from a plain number."""
    return isinstance(n_clusters, Iterable) and getattr(n_clusters, "ndim", 1) > 0


def check_candidates(n_clusters: Any, n_rows: int) -> np.ndarray | None:
    """Return the candidates in ascending order, or None for "auto"."""
    if isinstance(n_clusters, str):
        check_choice(n_clusters, "n_clusters", ("auto",))
        return None
    if not is_choice(n_clusters):
        raise TypeError(f"Pass 'auto' or a list of candidates, not the one number {n_clusters!r}.")
    candidates = np.unique([check_n_clusters(k, n_rows) for k in n_clusters])
    if len(candidates) == 0:
        raise ValueError("n_clusters lists no candidates. Pass a number, a list or 'auto'.")
    return candidates


def warn_at_edge(candidates: np.ndarray, best: int, is_limit: bool = False) -> None:
    """Warn if a better number may lie outside the candidates; `is_limit` rules larger ones out."""
    if len(candidates) > 1 and (
        (best == candidates[-1] and not is_limit) or best == candidates[0] > 2
    ):
        warn(
            f"The best number of clusters, {best}, is at the edge of the candidates "
            f"({candidates[0]} to {candidates[-1]}). Pass a wider list as n_clusters."
        )
