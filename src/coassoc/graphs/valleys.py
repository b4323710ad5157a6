"""Whether values on a line thin out between two crowds, by more than chance.

A neighbour graph cannot tell: on a line, every chance gap is a free cut.
"""

from __future__ import annotations

from itertools import pairwise

import numpy as np

_DEEP = 2.5  # standard errors
_BINS = (3, 4, 6, 8, 12, 16, 24, 32, 64, 128)


def has_valley(line: np.ndarray) -> bool:
    """Look for a bin with a fuller one on either side, in histograms of many widths."""
    line = line.astype(np.float64)
    for span in np.quantile(line, [[0, 1], [0.02, 0.98]]):  # outliers would crowd the rest together
        for bins in _BINS:
            counts = np.histogram(line, bins, span)[0]
            left, right = np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1]
            by_chance = 2 * np.log(bins) ** 0.5  # above the usual range of so many counts
            if _depth(np.minimum(left, right), counts).max() > by_chance + 1:
                return True
    return False


def parted_by_valleys(line: np.ndarray, labels: np.ndarray) -> bool:
    """Tell whether values are scarcer at each border than amid the two clusters beside it."""
    clusters = [line[labels == label] for label in np.unique(labels[labels >= 0])]
    for left, right in pairwise(sorted(clusters, key=np.median)):
        places = np.array([np.median(left), (left.max() + right.min()) / 2, np.median(right)])
        counts = (abs(line - places[:, None]) <= (places[2] - places[0]) / 4).sum(axis=1)
        if _depth(counts[::2].min(), counts[1]) < _DEEP:
            return False
    return True


def _depth(peak: np.ndarray, valley: np.ndarray) -> np.ndarray:
    """In standard errors: the root of a Poisson count has a variance of a quarter."""
    return np.sqrt(2 * peak) - np.sqrt(2 * valley)
