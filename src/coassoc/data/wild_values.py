"""The features' ranges without their wild values, which would squash all others together."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse

from coassoc.backends import to_host

_SAMPLE = 2048
_GAP = 2  # times the range of the values nearer the middle


def tame_extremes(X: Any, extremes: np.ndarray) -> np.ndarray:
    """Return `extremes`, the columns' least and greatest values, less those beyond a wide gap.

    X is checked data: all rows or a sample. A column that is mostly one value keeps its range,
    since its other values are what it has to say.
    """
    sample, tamed = X[:: -(-X.shape[0] // _SAMPLE)], extremes.astype(float)
    if scipy.sparse.issparse(sample):
        columns = np.flatnonzero(np.diff(sample.tocsc().indptr) >= sample.shape[0] / 2)
        sample = sample[:, columns].toarray()
    else:  # a column that is mostly its least value need not be sorted
        sample = to_host(sample)
        columns = np.flatnonzero((sample > extremes[0]).sum(axis=0) >= len(sample) // 2 - 1)
        sample = sample[:, columns]
    # Eighths, so that no difference overflows.
    sample = sample.astype(float) / 8
    values = np.sort(np.vstack([sample, tamed[:, columns] / 8]), axis=0)
    n, middle = len(values), values[len(values) // 2]
    is_spread = (values[n // 4] < middle) & (middle < values[-1 - n // 4])
    if not (tail := n // 10):
        return tamed
    values, sample = values[:, is_spread], sample[:, is_spread]
    low, high = -_last_before_gap(-values[::-1], tail), _last_before_gap(values, tail)
    is_far = ((sample < low) | (sample > high)).any(axis=1)
    if 0 < is_far.sum() <= tail:  # a far row stretches the other features too, if less
        low, high = sample[~is_far].min(axis=0), sample[~is_far].max(axis=0)
    tamed[:, columns[is_spread]] = 8 * low, 8 * high
    return tamed


def _last_before_gap(values: np.ndarray, tail: int) -> np.ndarray:
    """Follow sorted columns through their last `tail` values, up to the first wide gap."""
    ends = values[-tail - 1 :]
    is_wide = np.diff(ends, axis=0) > _GAP * (ends[:-1] - values[tail])
    last = np.where(is_wide.any(axis=0), is_wide.argmax(axis=0), tail)
    return ends[last, np.arange(values.shape[1])]
