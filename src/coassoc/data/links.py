"""A user's neighbour graph: checking it, and listing each row's nearest neighbours."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator

from coassoc.backends import to_host
from coassoc.storage.parts import stored
from coassoc.validation import check_data

_MOST_NEIGHBOURS = 15
_FEWEST_NEIGHBOURS = 3
_TELLING_ROWS = 1024
_BEYOND_CHANCE = 4  # standard errors
_TINY = 1e-6  # of the longest edge: copies are this far apart, since SciPy drops a zero


class Links(NamedTuple):
    """Each row's nearest neighbours, on the host. A row that has too few lists itself instead."""

    lengths: np.ndarray  # float32 (rows, neighbours), ascending
    targets: np.ndarray  # int32
    order: np.ndarray  # of the rows: shuffled, and the same however they came

    @property
    def is_edge(self) -> np.ndarray:
        return self.targets != np.arange(len(self.targets))[:, None]

    def matrix(self) -> scipy.sparse.csr_array:
        """Return the lengths as a symmetric matrix."""
        (n, count), lengths = self.targets.shape, (self.lengths * self.is_edge).ravel()
        entries = lengths, self.targets.ravel(), np.arange(n + 1) * count
        return (links := scipy.sparse.csr_array(entries, (n, n), copy=True)).maximum(links.T)


@stored("graph-reader")
@dataclass(frozen=True)
class GraphReader:
    """Turns a graph's entries into lengths, and finds the fitted row that a new one is nearest."""

    are_similarities: bool
    largest: float

    @property
    def note(self) -> str:
        return "took its entries for similarities, not distances" * self.are_similarities

    @staticmethod
    def fit(X: Any) -> tuple[GraphReader, Links]:
        """Take a checked, square, sparse matrix. An edge needs to be stored in one direction."""
        edges = _entries(X).tocoo()
        is_edge = edges.row != edges.col
        if not is_edge.any():
            raise ValueError("The graph X has no edges. Pass each row's distances to its nearest.")
        places = edges.row[is_edge], edges.col[is_edge]
        edges = scipy.sparse.csr_array((edges.data[is_edge], places), X.shape)
        reader = GraphReader(_are_similarities(edges), float(edges.data.max()) or 1.0)
        lengths = reader._lengths(edges)
        count = np.clip(np.median(np.diff(lengths.indptr)), _FEWEST_NEIGHBOURS, _MOST_NEIGHBOURS)
        lengths = lengths.maximum(lengths.T).tocsr()
        order = np.argsort(lengths.astype(np.float64).sum(axis=1), kind="stable")
        order = order[np.random.default_rng(0).permutation(len(order))]
        return reader, Links(*_nearest(lengths, int(count)), order)

    def __call__(self, X: Any, estimator: BaseEstimator | None = None) -> np.ndarray:
        """Return, for each new row, the number of its nearest fitted row and that edge's length."""
        X = check_data(X, estimator, reset=False)
        lengths = self._lengths(_entries(X if scipy.sparse.issparse(X) else to_host(X)))
        if not (counts := np.diff(lengths.indptr)).all():
            raise ValueError(f"Row {counts.argmin()} of X has no edge to any of the fitted rows.")
        nearest, targets = _nearest(lengths, 1)
        return np.hstack([targets, nearest], dtype=np.float64)

    def _lengths(self, edges: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
        """Kernels such as UMAP's and the Gaussian fall exponentially, so their log is a length."""
        edges = edges.copy()
        if self.are_similarities:
            edges.eliminate_zeros()
            edges.data = 1 - np.log(edges.data / self.largest)
        else:
            edges.data /= self.largest
        edges.data = np.maximum(edges.data, _TINY)
        return edges.astype(np.float32)


def _entries(X: Any) -> scipy.sparse.csr_array:
    edges = scipy.sparse.csr_array(X, dtype=np.float64, copy=True)
    edges.sum_duplicates()
    if (least := edges.data.min(initial=0)) < -1e-5 * edges.data.max(initial=0):
        raise ValueError(f"Negative values in data: the graph X has an edge of {least:.3g}.")
    np.maximum(edges.data, 0, out=edges.data)
    return edges


def _nearest(lengths: scipy.sparse.csr_array, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's `count` shortest edges and their ends. Missing ones are its longest."""
    n, degrees = lengths.shape[0], np.diff(lengths.indptr)
    # Positive floats sort as their bits do.
    keys = np.repeat(np.arange(n) << 32, degrees) + lengths.data.view(np.int32)
    ranks = np.minimum(np.arange(count), degrees[:, None] - 1)
    chosen = np.argsort(keys, kind="stable")[lengths.indptr[:-1, None] + ranks]
    targets = np.where(ranks == np.arange(count), lengths.indices[chosen], np.arange(n)[:, None])
    shortest = np.where(ranks < 0, 2 * lengths.data.max(), lengths.data[chosen])
    return shortest, targets.astype(np.int32)


def _are_similarities(edges: scipy.sparse.csr_array) -> bool:
    """Rows that are close share more neighbours. Tell whether the larger entries join such rows."""
    n, linked = edges.shape[0], edges.copy()
    linked.data = np.ones(edges.nnz)
    linked = linked.maximum(linked.T).tocsr()
    some = edges[(rows := np.arange(0, n, -(-n // _TELLING_ROWS)))].tocoo()
    if not some.nnz:
        return False
    ours, degrees = rows[some.row], np.diff(linked.indptr)
    shared = (linked[rows] @ linked)[some.row, some.col]
    sides = some.data, shared / (degrees[ours] + degrees[some.col] - shared)
    counts = np.bincount(some.row)[some.row]
    entries, overlaps = (side - np.bincount(some.row, side)[some.row] / counts for side in sides)
    # One vote for each row, so that a few far ones do not decide.
    votes = np.sign(np.bincount(some.row, entries * overlaps / (some.data.max() or 1)).round(9))
    return bool(votes.sum() > _BEYOND_CHANCE * np.sqrt(np.count_nonzero(votes)))
