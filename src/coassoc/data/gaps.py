"""Filling the gaps of a row from the rows that are most like it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from sklearn.impute import KNNImputer

from coassoc.backends import get_backend, require_memory, row_blocks
from coassoc.backends.threads import one_blas_thread, spread
from coassoc.storage.parts import stored

_DONORS, _DONOR_VALUES = 1024, 2**22
_SPARE_VALUES = 2**15  # what a model keeps of complete data, in case new rows have gaps
_NEIGHBOURS = 5
_FEW_VALUES = 4  # donors for each distinct value
_FAR = 1e3  # deviations


def sample_by_value(X: np.ndarray, size: int) -> np.ndarray:
    """Number up to `size` rows, evenly along a fixed line, so that their order decides nothing."""
    line, rng = np.zeros(len(X)), np.random.default_rng(0)
    for column in X.T[:: -(-X.shape[1] // 64)]:
        values = np.nan_to_num(column.astype(np.float64) / 2)
        line += values / (np.ptp(values) or 1) * rng.random()
    return np.argsort(line)[np.linspace(0, len(X) - 1, min(size, len(X))).astype(np.int64)]


def centres_and_scales(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mean and deviation, or 0 and 1 where it has none."""
    known = ~np.isnan(X)
    counts, values = np.maximum(known.sum(axis=0), 1), np.where(known, X, 0).astype(np.float64)
    reach = np.maximum(abs(values).max(axis=0), 1e-300)  # dividing by it keeps the squares finite
    values /= reach
    means = values.sum(axis=0) / counts
    deviations = np.sqrt((np.square(values - means) * known).sum(axis=0) / counts)
    return means * reach, np.where(deviations > 1e-13, deviations * reach, 1)


@stored("imputer")
@dataclass(frozen=True)
class Imputer:
    """Gives a gap the mean of the five donors that are nearest in the row's other columns.

    The donors are a sample of the rows, completed by scikit-learn's `KNNImputer`, so time is linear
    in n. Nearness is in standard deviations. A column with few values, such as a scale from 1 to 5,
    gets the closest of those: values between them would hide from the graphs that it is a grid.
    """

    donors: np.ndarray

    @staticmethod
    def fit(X: np.ndarray) -> Imputer:
        donors = X[sample_by_value(X, min(_DONORS, max(64, _DONOR_VALUES // X.shape[1])))]
        centres, scales = centres_and_scales(donors)
        imputer = KNNImputer(n_neighbors=_NEIGHBOURS, keep_empty_features=True)
        with one_blas_thread():
            means = imputer.fit_transform((donors - centres) / scales) * scales + centres
        return Imputer(_on_grids(means, np.isnan(donors), _grids(donors), donors))

    @staticmethod
    def of_complete(X: np.ndarray) -> Imputer:
        count = min(_DONORS, max(2 * _NEIGHBOURS, _SPARE_VALUES // X.shape[1]))
        return Imputer(np.array(X[:: -(-len(X) // count)]))

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Return a copy of host rows without gaps."""
        dtype, advice = np.result_type(X.dtype, np.float32), "Fill them first, or use fewer rows."
        require_memory(get_backend("cpu"), X.size * (dtype.itemsize + 1), "Filling gaps", advice)
        X, (centres, scales) = np.array(X, dtype), centres_and_scales(self.donors)
        donors, grids = (self.donors - centres) / scales, _grids(self.donors)
        terms = np.hstack([donors**2, -2 * donors]).T
        waiting = np.flatnonzero(np.isnan(X).any(axis=1))
        blocks = row_blocks(len(waiting), len(donors), values=2**17)

        def fill(first: int, stop: int) -> None:
            for block in blocks[first:stop]:
                rows = X[waiting[block]]
                gaps, values = np.isnan(rows), np.nan_to_num((rows - centres) / scales)
                nearest = _least(np.hstack([~gaps, values.clip(-_FAR, _FAR)]) @ terms)
                row, column = np.nonzero(gaps)
                means = np.zeros(rows.shape)
                means[gaps] = self.donors[nearest[row], column[:, None]].mean(axis=1)
                means[gaps.all(axis=1)] = centres
                X[waiting[block]] = _on_grids(means, gaps, grids, rows)

        with one_blas_thread():
            spread(fill, len(blocks), len(waiting) * donors.size)
        return X


def _least(squares: np.ndarray) -> np.ndarray:
    """Return each row's least columns. Near ties go to the lowest, however BLAS rounds."""
    count, n = min(_NEIGHBOURS, squares.shape[1]), squares.shape[1]
    squares *= 2**12
    keys = np.rint(squares, out=squares)
    keys += np.arange(n) / _DONORS
    keys.partition(count - 1, axis=1)
    return (np.sort(keys[:, :count], axis=1) % 1 * _DONORS).astype(np.int64)


def _grids(donors: np.ndarray) -> dict[int, np.ndarray]:
    """Return the values of the columns that have few."""
    ordered = np.sort(donors, axis=0)  # NaN comes last
    counts = 1 + (ordered[1:] > ordered[:-1]).sum(axis=0)
    known = (~np.isnan(donors)).sum(axis=0)
    columns = np.flatnonzero(_FEW_VALUES * counts <= known).tolist()
    return {at: np.unique(ordered[: known[at], at]) for at in columns}


def _on_grids(
    means: np.ndarray, gaps: np.ndarray, grids: dict[int, np.ndarray], rows: np.ndarray
) -> np.ndarray:
    """Return `rows` with the `means` in their gaps."""
    for at in np.flatnonzero(gaps.any(axis=0)).tolist():
        if (grid := grids.get(at)) is not None:
            means[:, at] = grid[np.searchsorted(grid[:-1] / 2 + grid[1:] / 2, means[:, at])]
    return np.where(gaps, means, rows)
