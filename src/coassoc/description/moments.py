"""Each cluster's mean and variance in some columns, and how far its rows lie from that mean."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numba
import numpy as np
import scipy.sparse

from coassoc.backends import row_blocks, to_host
from coassoc.backends.compiler import kernel
from coassoc.backends.threads import spread

LARGEST_EFFECT = 1e6
"""Beyond it the variances are rounding errors, and the effect is infinite."""


class Moments(NamedTuple):
    """Arrays of shape (clusters, columns). Gaps are not counted."""

    counts: np.ndarray
    means: np.ndarray
    squares: np.ndarray  # Σ(x - mean)²

    @property
    def variances(self) -> np.ndarray:
        return self.squares / np.maximum(self.counts - 1, 1)

    def pooled(self) -> Moments:
        """Return those of all clusters together, as one row."""
        # Measured from one of the means, a constant column has a variance of exactly 0.
        origin = np.take_along_axis(self.means, self.counts.argmax(axis=0)[None], axis=0)
        count, offsets = self.counts.sum(axis=0, keepdims=True), self.means - origin
        mean = (self.counts * offsets).sum(axis=0, keepdims=True) / np.maximum(count, 1)
        squares = self.squares + self.counts * (offsets - mean) ** 2
        return Moments(count, origin + mean, squares.sum(axis=0, keepdims=True))

    def others(self, whole: Moments) -> Moments:
        """Return, for each cluster, those of all the other clusters together."""
        counts, offsets = whole.counts - self.counts, self.means - whole.means
        shifts = offsets * self.counts / np.maximum(counts, 1)
        squares = whole.squares - self.squares - shifts * offsets * whole.counts
        means = whole.means - shifts
        means[abs(means) < 1e-9 * abs(shifts)] = 0  # what only one cluster has, the others lack
        return Moments(counts, means, np.maximum(squares, 0))


def effect_sizes(own: Moments, others: Moments) -> np.ndarray:
    """Return the standardised mean differences; 0 where either side has no value."""
    gaps = np.where((own.counts > 0) & (others.counts > 0), own.means - others.means, 0)
    with np.errstate(divide="ignore"):
        effects = gaps / np.sqrt((own.variances + others.variances) / 2 + (gaps == 0))
    return np.where(abs(effects) > LARGEST_EFFECT, np.copysign(np.inf, gaps), effects)


def moments_of(values: Any, labels: np.ndarray, sizes: np.ndarray) -> Moments:
    """Take one pass over a dense or CSR matrix. Rows labelled -1 are left out."""
    k, d = len(sizes), values.shape[1]
    if not scipy.sparse.issparse(values):
        sums = np.zeros((4, k, d))
        for rows, block in _blocks(values):
            spread(_add_dense, k, 2 * block.size, block, labels[rows], *sums)
        return _centred(*sums)
    sums = np.zeros((k, d, 5))
    spread(
        _add_sparse,
        k,
        10 * values.nnz,
        *_entries(values),
        labels,
        _row_order(values, labels, k),
        sums,
    )
    stored = _centred(*sums.transpose(2, 0, 1)[:4])
    counts = sizes[:, None] - sums[..., 4]
    shares = stored.counts / np.maximum(counts, 1)  # the rest are zeros
    squares = stored.squares + stored.means**2 * shares * (counts - stored.counts)
    return Moments(counts, stored.means * shares, squares)


def add_distances(
    values: Any, labels: np.ndarray, own: Moments, whole: Moments, weight: float, out: np.ndarray
) -> None:
    """Add to `out`, of shape (n, 2), two measures of each row's offset from its cluster's mean.

    They are its squared length, and its product with the offset of that mean from the mean of all
    rows, both in standard deviations. A gap counts as a value drawn from all rows.
    """
    variances = whole.variances[0]
    weights = weight / np.where(variances > 0, variances, np.inf)
    means = np.where(own.counts > 0, own.means, whole.means)
    offsets = means - whole.means
    if not scipy.sparse.issparse(values):
        for rows, block in _blocks(values):
            arguments = (block, labels[rows], means, offsets, weights, variances, out[rows])
            spread(_measure_dense, len(block), 2 * block.size, *arguments)
        return
    of_zeros = np.column_stack([means**2 @ weights, -(means * offsets) @ weights])
    order, by_column = _row_order(values, labels, len(means)), (whole.means[0], weights, variances)
    rows_and_figures = (*_entries(values), labels, order, means, *by_column)
    spread(_measure_sparse, len(labels), 10 * values.nnz, *rows_and_figures, of_zeros, out)


def _centred(
    counts: np.ndarray, origins: np.ndarray, sums: np.ndarray, squares: np.ndarray
) -> Moments:
    means = sums / np.maximum(counts, 1)
    return Moments(counts, origins + means, np.maximum(squares - sums * means, 0))


def _as_floats(values: np.ndarray) -> np.ndarray:
    """Only two types reach the kernels, so that others need no compiling."""
    is_narrow = np.can_cast(values.dtype, np.float32)
    return np.ascontiguousarray(values, np.float32 if is_narrow else np.float64)


def _blocks(values: Any) -> Iterator[tuple[slice, np.ndarray]]:
    is_converted = isinstance(values, np.ndarray) and not (
        values.flags.c_contiguous and values.dtype in (np.float32, np.float64)
    )
    size = 2**18 if is_converted else 2**23  # a small copy stays in the cache
    for rows in row_blocks(values.shape[0], values.shape[1], values=size):
        yield rows, _as_floats(to_host(values[rows]))


def _entries(matrix: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Unsigned indices spare the kernels a check for negative ones."""
    columns = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return _as_floats(matrix.data), columns, matrix.indptr.astype(np.uint64)


def _row_order(matrix: Any, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Take long rows a cluster at a time, so that its figures stay in the cache."""
    if matrix.nnz < 16 * len(labels):
        return np.arange(len(labels))
    return np.argsort(labels.astype(np.min_scalar_type(-n_clusters)), kind="stable")


# Sums run from a cluster's first value, so that they lose no digits far from the origin.
@kernel
def _add_dense(
    start: int,
    stop: int,
    block: np.ndarray,
    labels: np.ndarray,
    counts: np.ndarray,
    origins: np.ndarray,
    sums: np.ndarray,
    squares: np.ndarray,
) -> None:
    for row in range(len(block)):
        if not start <= labels[row] < stop:
            continue
        cluster = np.uint32(labels[row])
        for column in range(block.shape[1]):  # without branches, so that it vectorises
            value, count = np.float64(block[row, column]), counts[cluster, column]
            origin, is_known = origins[cluster, column], value == value
            origin = value if is_known & (count == 0) else origin
            offset = value - origin if is_known else 0.0
            origins[cluster, column], counts[cluster, column] = origin, count + is_known
            sums[cluster, column] += offset
            squares[cluster, column] += offset * offset


@kernel
def _add_sparse(
    start: int,
    stop: int,
    data: np.ndarray,
    columns: np.ndarray,
    bounds: np.ndarray,
    labels: np.ndarray,
    order: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in order:
        if not start <= labels[row] < stop:
            continue
        cluster = np.uint32(labels[row])
        for entry in range(bounds[row], bounds[row + 1]):
            value, column = np.float64(data[entry]), columns[entry]
            if value != value:
                out[cluster, column, 4] += 1
                continue
            if out[cluster, column, 0] == 0:
                out[cluster, column, 1] = value
            offset = value - out[cluster, column, 1]
            out[cluster, column, 0] += 1
            out[cluster, column, 2] += offset
            out[cluster, column, 3] += offset * offset


@numba.njit(fastmath={"reassoc"}, no_cpython_wrapper=True, no_cfunc_wrapper=True)
def _plus(a: float, b: float) -> float:
    """An addition that may be reordered, so that a sum over a row vectorises."""
    return a + b


@kernel
def _measure_dense(
    start: int,
    stop: int,
    block: np.ndarray,
    labels: np.ndarray,
    means: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    variances: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(start, stop):
        cluster, square, along = np.uint32(max(labels[row], 0)), 0.0, 0.0
        for column in range(block.shape[1]):
            value, offset = block[row, column], offsets[cluster, column]
            gap, doubt = value - means[cluster, column], variances[column]
            gap, doubt = (gap, 0.0) if value == value else (-offset, doubt)
            square = _plus(square, weights[column] * (gap * gap + doubt))
            along = _plus(along, weights[column] * gap * offset)
        out[row, 0] += square
        out[row, 1] += along


@kernel
def _measure_sparse(
    start: int,
    stop: int,
    data: np.ndarray,
    columns: np.ndarray,
    bounds: np.ndarray,
    labels: np.ndarray,
    order: np.ndarray,
    means: np.ndarray,
    centre: np.ndarray,
    weights: np.ndarray,
    variances: np.ndarray,
    of_zeros: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in order[start:stop]:
        cluster = np.uint32(max(labels[row], 0))
        square, along = of_zeros[cluster, 0], of_zeros[cluster, 1]
        for entry in range(bounds[row], bounds[row + 1]):
            value, column, doubt = np.float64(data[entry]), columns[entry], 0.0
            if value != value:
                value, doubt = centre[column], variances[column]
            mean = means[cluster, column]
            square += weights[column] * (value * (value - 2 * mean) + doubt)
            along += weights[column] * value * (mean - centre[column])
        out[row, 0] += square
        out[row, 1] += along
