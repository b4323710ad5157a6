"""Choosing the rows that the neighbour graphs hold, whatever their order and however they repeat.

Equal rows are one *anchor*, whose weight is their count. On a grid, an anchor gets a vertex for
each unit of weight, spread over the grid's steps. So the graphs see a cloud of points as dense as
the data, with no ties to fall apart at.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from coassoc.backends import export, get_backend, is_on_device, row_blocks, to_host
from coassoc.backends.threads import each, spread

MAX_VERTICES = 2**17
"""Beyond this many, the graphs hold a sample, and other rows follow their nearest anchor."""
_GRID_FROM = 2048  # anchors that show which features lie on a grid
_LINE_FROM = 64  # features
FEWEST_ANCHORS = 15  # a neighbourhood
_SPIKE = 16  # times the usual weight: such an anchor fills a neighbourhood on its own
_LIGHT = 32  # times less than the usual weight: lighter anchors are thinned out
_FULL_GRID = 8  # grid points for each anchor, at most
_VERTICES_ON_A_GRID = 8192
_COARSE = 0.01  # of the variance: finer steps, squared, matter only to copies
_WIDEST_STEP = 3.4  # deviations: a yes/no feature is spread fully if a tenth of the rows differ


class Vertices(NamedTuple):
    """Host arrays. The anchors come first, in an order that depends on their values alone."""

    rows: np.ndarray  # the row of X behind each vertex
    n_anchors: int
    owners: np.ndarray  # the anchor of each further vertex
    anchor_of_row: np.ndarray  # -1 for a row that was not drawn
    steps: np.ndarray  # of each feature's grid, or 0
    is_spread: np.ndarray  # all but the anchors that have further vertices around them


def choose_vertices(X: Any, weights: np.ndarray | None = None) -> Vertices:
    """Give each distinct row of checked data as many vertices as its weight calls for."""
    prints = _fingerprints(X)
    order = prints.argsort()
    order, prints = to_host(order), to_host(prints[order])
    starts = np.flatnonzero(np.append(True, prints[1:] != prints[:-1]))
    counts = np.diff(starts, append=len(order))
    totals = counts if weights is None else np.add.reduceat(weights[order], starts)
    present = np.flatnonzero(totals)
    grid = _grid(take_rows(X, order[starts[present[:_GRID_FROM]]]))

    copies = np.zeros(len(totals), np.int64)
    is_full = len(present) < FEWEST_ANCHORS or grid.log_size <= np.log(_FULL_GRID * len(present))
    copies[present] = _copies(totals[present], is_full, grid.is_coarse)
    anchors = np.flatnonzero(copies)
    anchors = anchors[_shuffled(X, order[starts[anchors]])]
    rows, copies = order[starts[anchors]], copies[anchors]
    numbers, anchor_of_row = np.full(len(totals), -1, np.int32), np.empty(len(order), np.int32)
    numbers[anchors] = np.arange(len(anchors))
    anchor_of_row[order] = np.repeat(numbers, counts)
    further = np.random.default_rng(0).permutation(np.repeat(np.arange(len(rows)), copies - 1))
    is_spread = np.append(copies == 1, np.ones(len(further), bool))
    steps = grid.steps * (grid.is_coarse or len(further) > 0)
    return Vertices(
        np.append(rows, rows[further]), len(rows), further, anchor_of_row, steps, is_spread
    )


def take_rows(X: Any, rows: Any) -> Any:
    """Pick rows of checked data, wherever it lies."""
    return X[export(rows, is_on_device(X))]


def _copies(weights: np.ndarray, is_full: bool, is_coarse: bool) -> np.ndarray:
    """Draw by systematic sampling, so that an anchor of usual weight gets one vertex.

    Repeating every row then changes nothing. But where the anchors fill their grid, or are a mere
    handful, all the structure is in the counts, and each count gets its vertex. Off a grid,
    vertices in one place would use up each other's neighbours, so only a spike gets several.
    """
    weights = weights / (scale := weights.max())
    unit = np.quantile(weights, 0.9)
    if is_full or is_coarse:
        unit = max(np.median(weights), unit / 3)
    if is_full:
        unit = min(unit, max(1 / scale, weights.sum() / _VERTICES_ON_A_GRID))
    expected = weights / max(unit, weights.sum() / MAX_VERTICES)
    if len(weights) <= MAX_VERTICES:
        expected = np.maximum(expected, np.minimum(_LIGHT * expected, 1))
    if not (is_full or is_coarse):
        expected = np.where(expected < _SPIKE, np.minimum(expected, 1), expected)
    copies = np.diff(np.floor(np.cumsum(expected) + 0.5), prepend=0).astype(np.int64)
    return np.maximum(copies, is_full and len(weights) <= _VERTICES_ON_A_GRID)


def _shuffled(X: Any, rows: np.ndarray) -> np.ndarray:
    """Shuffle rows from their order along a line, which rounding and a change of unit keep."""
    rng = np.random.default_rng(0)
    if scipy.sparse.issparse(X):
        line = X[rows] @ rng.random(X.shape[1])
    else:
        some = take_rows(X[:, :: -(-X.shape[1] // _LINE_FROM)], rows)
        direction = export(rng.random(some.shape[1]) / _LINE_FROM, is_on_device(X))
        line = (some.astype(np.float64, copy=False) * direction).sum(axis=1)
    return to_host(line.argsort(kind="stable"))[rng.permutation(len(rows))]


class _Grid(NamedTuple):
    steps: np.ndarray  # of each feature, or 0
    log_size: float  # of the number of grid points in common use
    is_coarse: bool


def _grid(anchors: Any) -> _Grid:
    """A feature lies on a grid if its values repeat and most are one least step from the next.

    Sparse data has none, since spreading its values would fill it.
    """
    n, d = anchors.shape
    if scipy.sparse.issparse(anchors) or n <= 2:
        return _Grid(np.zeros(d), np.inf, False)
    columns, blocks = to_host(anchors).T, row_blocks(d, n, values=2**15)  # these stay in the cache
    parts = each(lambda at: _spacing(columns[blocks[at]]), len(blocks), 20 * n * d)
    ranges, least, n_gaps, n_least, deviations = np.concatenate(parts, axis=1)
    on_grid = (2 * n_least > n_gaps) & ((n_gaps < n - 1) | (np.count_nonzero(ranges) == 1))
    if n < FEWEST_ANCHORS and np.log(n_gaps + 1).sum() > np.log(2 * n):
        on_grid[:] = False  # so few rows show a grid only by filling it
    steps = np.minimum(least, _WIDEST_STEP * deviations) * on_grid
    # An even spread over m steps has a variance of (m² - 1) / 12.
    sizes = np.log(12 * (deviations[on_grid] / least[on_grid]) ** 2 + 1) / 2
    log_size = sizes.sum() if on_grid[ranges > 0].all() else np.inf
    is_coarse = np.square(steps).sum() > _COARSE * np.square(deviations).sum()
    return _Grid(2 * steps * ranges, log_size, is_coarse)


def _spacing(columns: np.ndarray) -> np.ndarray:
    """Return each feature's half range, least gap, numbers of gaps and least gaps, and deviation.

    The least gap and the deviation are shares of the range.
    """
    values = np.sort(np.ascontiguousarray(columns, np.float64) / 2, axis=1)
    ranges = values[:, -1] - values[:, 0]
    divisors = np.where(ranges > 0, ranges, 1)[:, None]
    gaps = np.diff(values, axis=1) / divisors
    least = np.where(is_gap := gaps > 0, gaps, 1).min(axis=1)
    n_least = np.count_nonzero(is_gap & (gaps < 1.5 * least[:, None]), axis=1)
    deviations = np.std((values - values[:, :1]) / divisors, axis=1)
    return np.stack([ranges, least, np.count_nonzero(is_gap, axis=1), n_least, deviations])


def _fingerprints(X: Any) -> Any:
    """Hash each row's values to 64 bits, alike for every dtype and for dense and sparse data."""
    keys = np.random.default_rng(0).integers(2**64, size=X.shape[1], dtype=np.uint64) | np.uint64(1)
    if scipy.sparse.issparse(X):
        X = scipy.sparse.csr_array(X, dtype=np.float64, copy=True)
        X.sum_duplicates()
        sums = np.append(np.uint64(0), np.cumsum(_mixed(X.data) * keys[X.indices]))
        return _scrambled(np.diff(sums[X.indptr]))
    backend = get_backend("cuda" if is_on_device(X) else "cpu")
    keys, prints = backend.asarray(keys), backend.xp.empty(len(X), np.uint64)
    # On the host, a block's temporaries should stay in the cache.
    blocks = row_blocks(len(X), X.shape[1] * (1 if is_on_device(X) else 64))

    def hash_rows(first: int, stop: int) -> None:
        for rows in blocks[first:stop]:
            terms = _mixed(X[rows].astype(np.float64))
            terms *= keys
            prints[rows] = terms.sum(axis=1)

    spread(hash_rows, len(blocks), 0 if is_on_device(X) else 4 * X.size)
    return _scrambled(prints)


def _mixed(values: Any) -> Any:
    """Overwrite float64 values with a one-to-one hash of each, which is 0 for 0."""
    values += 0.0  # clears -0
    return _scrambled(values.view(np.uint64))


def _scrambled(bits: Any) -> Any:
    bits ^= bits >> np.uint64(32)
    bits *= np.uint64(0x9E3779B97F4A7C15)
    bits ^= bits >> np.uint64(29)
    return bits
