"""k-means by moving one row at a time (Hartigan 1975), from squared distances.

With few rows and many features, each row pulls its own centre so far towards itself that Lloyd's
rounds hardly leave their start. A move here counts how it shifts both centres, so it gets out.
"""

from __future__ import annotations

import numpy as np

from coassoc.backends.compiler import helper, kernel

_MOST_PASSES = 1000
_ROUNDING = 1e-13  # of the largest squared distance to a start


@kernel
def hartigan(squares: np.ndarray, rows: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Label some `rows` of a matrix, from the clusters around `starts`, until no move helps.

    Costs O(n) for each row and each move, whatever the number of features.
    """
    k, n = len(starts), len(squares)
    labels, sums = np.empty(len(rows), np.int64), np.empty((k, n))
    sizes, pairs = np.empty(k), np.empty(k)  # the latter sums the squares of a cluster's pairs
    for c in range(k):
        sizes[c] = pairs[c] = 0
        for other in range(n):
            sums[c, other] = 0
    slack = 0.0
    for at, row in enumerate(rows):
        own, line = 0, squares[row]
        for c in range(k):
            slack = max(slack, _ROUNDING * line[starts[c]])
            if line[starts[c]] < line[starts[own]]:
                own = c
        labels[at] = own
        _count(line, row, own, 1.0, sums, sizes, pairs)
    for _ in range(_MOST_PASSES):
        has_moved = False
        for at, row in enumerate(rows):
            own = best = labels[at]
            if sizes[own] == 1:
                continue
            least = _spread(sums[own, row], sizes[own], pairs[own]) / (sizes[own] - 1) - slack
            for c in range(k):
                cost = _spread(sums[c, row], sizes[c], pairs[c]) / (sizes[c] + 1)
                if c != own and cost < least:
                    best, least = c, cost
            if best != own:
                _count(squares[row], row, own, -1.0, sums, sizes, pairs)
                _count(squares[row], row, best, 1.0, sums, sizes, pairs)
                labels[at], has_moved = best, True
        if not has_moved:
            break
    for at, row in enumerate(rows):  # copies of one row may have come to fill two clusters
        for c in range(k):
            if sizes[c] > 0 and sums[c, row] <= slack * sizes[c]:
                labels[at] = c
    return labels


@helper
def _spread(to_rows: float, size: float, pairs: float) -> float:
    """Return a row's squared distance to a cluster's centre, times the cluster's size."""
    return to_rows - pairs / size if size else 0.0


@helper
def _count(
    line: np.ndarray,
    row: int,
    c: int,
    sign: float,
    sums: np.ndarray,
    sizes: np.ndarray,
    pairs: np.ndarray,
) -> None:
    """Add a row to a cluster, or take it out."""
    own = sums[c]
    sizes[c] += sign
    pairs[c] += sign * own[row]
    for other in range(len(line)):
        own[other] += sign * line[other]
