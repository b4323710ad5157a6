"""Counting the vertices that labelings share."""

from __future__ import annotations

import numpy as np
import scipy.sparse

from coassoc.backends import row_blocks, to_host
from coassoc.backends.base import Array, Backend, Codes

_COUNTED_UP_TO = 16  # times as many possible values as there are values


def cross_counts(backend: Backend, table: Array, span: int, labels: Array, n_labels: int) -> Array:
    """Count each partition's labels below `span` by int32 `labels`, leaving out -1.

    `table` is int32 (partitions, vertices), and the result int64 (partitions, span, n_labels).
    """
    offsets = np.arange(len(table) + 1) * span
    codes = table + (table >= 0) * backend.asarray(offsets[:-1, None], np.int32)
    sides = Codes(codes, offsets), Codes(labels[None], np.array([0, n_labels]))
    counts = backend.contingency(*sides, backend.xp.ones(len(labels), np.int64))
    return counts.reshape(len(table), span, n_labels)


def sparse_counts(
    backend: Backend, table: Array, labels: np.ndarray
) -> list[scipy.sparse.csr_array]:
    """Return, on the host, each partition's (labels, its own labels) table of counts."""
    span, n_labels = max(int(table.max()), 0) + 1, int(labels.max()) + 1
    given, tables = backend.asarray(labels, np.int32), []
    for some in row_blocks(len(table), span * n_labels):
        for counts in to_host(cross_counts(backend, table[some], span, given, n_labels)):
            own, others = np.nonzero(counts > 0)
            entries = counts[own, others].astype(np.float64), (others, own)
            tables.append(scipy.sparse.csr_array(entries, (n_labels, own.max(initial=0) + 1)))
    return tables


def commonest(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return, for each vertex, the most frequent value in its group, or 0 if all are -1."""
    known, shape = values >= 0, (groups.max() + 2, max(values.max(), 0) + 1)
    entries = np.ones(known.sum()), (groups[known] + 1, values[known])
    if shape[0] * shape[1] <= _COUNTED_UP_TO * len(groups):
        places = np.ravel_multi_index(entries[1], shape)
        counts = np.bincount(places, minlength=shape[0] * shape[1]).reshape(shape)
    else:
        counts = scipy.sparse.csr_array(entries, shape)
    return counts.argmax(axis=1)[groups + 1]


def renumbered(values: np.ndarray) -> np.ndarray:
    """Replace whole numbers that are not negative by their int32 ranks among the distinct ones."""
    if values.max(initial=0) > _COUNTED_UP_TO * len(values):
        return np.unique(values, return_inverse=True)[1].astype(np.int32)
    return (np.cumsum(np.bincount(values) > 0, dtype=np.int32) - 1)[values]
