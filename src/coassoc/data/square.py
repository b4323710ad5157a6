"""Telling what a square matrix holds: features, all distances, or a neighbour graph."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator

from coassoc.backends import to_host
from coassoc.validation import check_with_gaps, is_dict, warn

_TELLING_ROWS = 12  # a smaller matrix can look like anything by chance
_SAMPLE = 256  # rows
_ROUNDING = 1e-6  # of the largest entry
_MUTUAL = 0.1  # of a graph's edges, beyond chance


def check_pairs(X: Any, estimator: BaseEstimator) -> np.ndarray | scipy.sparse.csr_array:
    """Return a precomputed X on the host: dense if it has all distances, and sparse if a graph."""
    if is_dict(X):
        raise ValueError("metric='precomputed' takes one matrix, not a dict of blocks.")
    if len(getattr(X, "shape", ())) == 1:
        raise ValueError(
            "metric='precomputed' needs a square matrix. For the distances that pdist gives, pass "
            "scipy.spatial.distance.squareform(X)."
        )
    X, has_gaps = check_with_gaps(X, estimator)
    if has_gaps:
        raise ValueError(
            "X contains NaN, and a distance cannot be filled in. A constant row has no "
            "correlation, for one: drop such rows and their columns."
        )
    if X.shape[0] != X.shape[1]:
        raise ValueError(
            f"metric='precomputed' needs a square matrix of distances or a square graph, but X has "
            f"shape {X.shape}. If its columns are features, use another metric."
        )
    if scipy.sparse.issparse(X):
        n = X.shape[0]
        is_whole = X.nnz >= n * (n - 1) and not X.diagonal().any()
        return X.toarray() if is_whole else scipy.sparse.csr_array(X)
    return scipy.sparse.csr_array(X) if _zeros_are_gaps(X := to_host(X)) else X


def refuse_graph(X: Any) -> None:
    """Raise an error if checked features are a neighbour graph, and warn if they are distances."""
    if (n := X.shape[0]) != X.shape[1] or n < _TELLING_ROWS:
        return
    if X.min() < -(rounding := _ROUNDING * float(X.max())):
        return
    rows = np.arange(0, n, step := -(-n // _SAMPLE))
    across, down = (
        scipy.sparse.csr_array(part if scipy.sparse.issparse(X) else to_host(part))
        for part in (X[::step], X[:, ::step].T)
    )
    loops = across[np.arange(len(rows)), rows]
    n_loops = np.count_nonzero(loops > rounding)  # 1 - r is not quite 0 on the diagonal
    n_entries = across.count_nonzero() - np.count_nonzero(loops) + n_loops
    if n_loops not in (0, len(rows)) or n_entries == n_loops:
        return
    if (density := (n_entries - n_loops) / (len(rows) * (n - 1))) < 0.5:
        n_mutual = ((across != 0) * (down != 0)).sum() - np.count_nonzero(loops)
        mutual = n_mutual / (n_entries - n_loops)
        error = np.sqrt(density / (n_entries - n_loops))
        if mutual - density > max(_MUTUAL, 4 * error):
            raise ValueError(
                f"X is a neighbour graph of {n:,} rows, not their features. To cluster it, use "
                "ConsensusClustering(metric='precomputed'). If its columns are features after "
                "all, append one of zeros."
            )
    elif not n_loops and abs(across.astype(float) - down).max() <= 1e-5 * across.max():
        warn(
            "X looks like a matrix of distances, but its rows are taken as features. "
            "ConsensusClustering and MontiConsensus take metric='precomputed'."
        )


def _zeros_are_gaps(X: np.ndarray) -> bool:
    """Among distances, only copies are at 0 from each other, and their rows are the same."""
    some = X[:: -(-len(X) // _SAMPLE)]
    if 2 * np.count_nonzero(some) > some.size:
        return False
    last_zeros = len(X) - 1 - (some[:, ::-1] == 0).argmax(axis=1)
    return bool(((some == 0) != (X[last_zeros] == 0)).any())
