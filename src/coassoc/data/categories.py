"""Turning columns of categories into features that a neighbour graph can use.

One-hot columns tear the graph into an island for each combination of categories, related to the
groups or not. So each column is replaced by its *image*: what the other columns predict of it by
ridge regression. That is continuous, and next to nothing for a column that is unrelated to them.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.extmath import randomized_svd

from coassoc.backends.threads import one_blas_thread
from coassoc.data.gaps import sample_by_value
from coassoc.data.projection import REDUCED_FEATURES
from coassoc.storage.parts import stored

MOST_INDICATORS = 1024
"""The regression costs this cubed. So many columns have too many combinations to form islands."""
_SAMPLE = 8192
_RIDGE = 0.1
_RARE = 0.02  # rarer categories are not magnified further
_FAINT = 0.3  # of a standardised column's variance


def one_hot(codes: np.ndarray, counts: list[int], drop: str | None = None) -> Any:
    """Return sparse indicators of codes from 0, for columns with `counts` categories."""
    known = [np.arange(count) for count in counts]
    return OneHotEncoder(categories=known, drop=drop).fit_transform(codes)


@stored("category-images")
@dataclass(frozen=True)
class Images:
    """The principal components of all columns' images, as a linear map of numbers and categories.

    `of_categories` has a row for each column's gap, and then one for each of its categories.
    """

    counts: list[int]
    of_numbers: np.ndarray
    of_categories: np.ndarray
    unrelated: list[int]  # the columns that count for next to nothing

    @staticmethod
    def fit(numbers: np.ndarray, codes: np.ndarray, counts: list[int]) -> Images:
        """Take standardised numbers without gaps, and codes with -1 in theirs."""
        rows = sample_by_value(np.hstack([numbers[:, :32], codes]), _SAMPLE)
        numbers, n = numbers[rows], len(rows)
        indicators = one_hot(codes[rows] + 1, [count + 1 for count in counts]).toarray()
        bounds = np.cumsum([0, *counts]) + np.arange(len(counts) + 1)
        columns = list(map(slice, bounds[:-1], bounds[1:]))
        whitening = np.zeros((bounds[-1], bounds[-1]))
        for own in columns:
            whitening[own, own] = _whitening(indicators[:, own].sum(axis=0)[1:])
        with one_blas_thread():
            basis = np.eye(numbers.shape[1])
            if len(basis) > REDUCED_FEATURES:
                basis = _leading_axes(numbers)
            Z = np.hstack([indicators @ whitening, numbers @ basis])
            covariance = Z.T @ Z / n
            if 4 * len(covariance) / n > _FAINT:  # many idle categories would hide a telling one
                for own in _idle(covariance, columns, n):
                    whitening[own] = covariance[own] = covariance[:, own] = 0
            slopes = _slopes(covariance, columns)
            variances, axes = np.linalg.eigh(slopes.T @ covariance @ slopes)
            chance = 4 * np.linalg.matrix_rank(covariance, hermitian=True) / n
            kept = np.flatnonzero(variances > np.clip(chance, _FAINT, 1))[::-1][:REDUCED_FEATURES]
            matrix = slopes @ axes[:, kept]
            shares = np.square(axes[:, kept]) @ variances[kept]
            unrelated = [at for at, own in enumerate(columns) if shares[own].sum() < _FAINT / 3]
            of_categories, of_numbers = np.split(matrix, bounds[-1:])
            return Images(counts, basis @ of_numbers, whitening @ of_categories, unrelated)

    def __call__(self, numbers: np.ndarray, codes: np.ndarray) -> np.ndarray:
        # Unlike BLAS, these sums round a row alike wherever it stands, so copies stay copies.
        images = np.einsum("ij,jk->ik", numbers, self.of_numbers)
        images += one_hot(codes + 1, [count + 1 for count in self.counts]) @ self.of_categories
        # Without numbers there are few distinct rows. On a grid, the graphs spread their copies.
        return images if numbers.shape[1] else images.round()


def _slopes(covariance: np.ndarray, columns: list[slice]) -> np.ndarray:
    """Each block of the precision matrix holds the regression of a column on the others."""
    precision = np.linalg.inv(covariance + _RIDGE * np.eye(len(covariance)))
    return np.eye(len(covariance), columns[-1].stop) - np.hstack(
        [precision[:, own] @ np.linalg.inv(precision[own, own]) for own in columns]
    )


def _idle(covariance: np.ndarray, columns: list[slice], n_rows: int) -> list[slice]:
    """Return the columns that the others predict no better than so many would by chance."""
    slopes = _slopes(covariance, columns)
    predicted, variances = (slopes * (covariance @ slopes)).sum(axis=0), covariance.diagonal()
    rank = np.linalg.matrix_rank(covariance, hermitian=True)
    return [
        own
        for own in columns
        if predicted[own].sum()
        < variances[own].sum() * (rank - np.count_nonzero(variances[own]) + 1) / n_rows
    ]


def _whitening(sizes: np.ndarray) -> np.ndarray:
    """Map a column's indicators so that each contrast has a variance of 1, and a gap is 0."""
    shares = sizes / max(sizes.sum(), 1)
    return np.pad((np.eye(len(sizes)) - shares) / np.sqrt(np.maximum(shares, _RARE)), (1, 0))


def _leading_axes(numbers: np.ndarray) -> np.ndarray:
    """Many columns of numbers would predict any category by chance."""
    count = max(1, min(REDUCED_FEATURES, len(numbers) // 10))
    return randomized_svd(numbers, count, n_iter=2, random_state=0)[2].T
