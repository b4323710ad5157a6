"""From data as users have it, with text columns and gaps, to one checked matrix of numbers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator

from coassoc.backends import export, get_backend, is_on_device, require_memory, to_host
from coassoc.data.categories import MOST_INDICATORS, Images, one_hot
from coassoc.data.columns import Cells, Layout, is_table, listed
from coassoc.data.gaps import Imputer, centres_and_scales, sample_by_value
from coassoc.storage.parts import stored
from coassoc.validation import check_with_gaps, gaps_error, record_features, warn

type CloudTest = Callable[[np.ndarray], bool]
"""Tells whether shuffled rows of numbers are one cloud, with no groups in it."""

_TESTED_ROWS = 2048


@stored("encoding")
@dataclass(frozen=True)
class Encoding:
    """What a fit did to its X, to be done to new rows. A part that X did not need is None."""

    layout: Layout | None = None
    standards: tuple[np.ndarray, np.ndarray] | None = None  # of the numbers beside categories
    images: Images | None = None  # without them, categories are one-hot
    imputer: Imputer | None = None
    note: str = ""  # says what was done

    @staticmethod
    def fit(
        X: Any, estimator: BaseEstimator | None = None, is_cloud: CloudTest | None = None
    ) -> tuple[Encoding, Any]:
        """Return the encoding that X needs, and X encoded. An estimator records X's features."""
        if found := Layout.fit(X) if is_table(X) and all(X.shape) else None:
            layout, cells = found
            if estimator is not None:
                record_features(estimator, X.shape[1], layout.names)
            _check_finite(layout, cells)
            if layout.categories:
                return _with_categories(layout, cells, is_cloud)
            X, has_gaps = cells.numbers, bool(np.isnan(cells.numbers).any())
        else:
            layout, (X, has_gaps) = None, check_with_gaps(X, estimator)
        if not has_gaps:
            imputer = Imputer.of_complete(X) if isinstance(X, np.ndarray) else None
            return Encoding(layout, imputer=imputer, note=_note(layout)), X
        if scipy.sparse.issparse(X):
            raise gaps_error()
        imputer = Imputer.fit(values := to_host(X))
        encoding = Encoding(layout, imputer=imputer, note=_note(layout, _filling(values)))
        return encoding, export(imputer(values), is_on_device(X))

    def __call__(self, X: Any, estimator: BaseEstimator | None = None) -> Any:
        """Encode new rows. An estimator has their features checked."""
        if self.layout is None:
            X, has_gaps = check_with_gaps(X, estimator, reset=False)
        else:
            _check_finite(self.layout, cells := self.layout.read(X))
            if self.layout.categories:
                return self._features(self._filled(cells), cells.codes)
            X, has_gaps = check_with_gaps(cells.numbers)
        if not has_gaps:
            return X
        if self.imputer is None or scipy.sparse.issparse(X):
            raise gaps_error()
        if X.shape[1] != (width := self.imputer.donors.shape[1]):
            raise ValueError(f"X has {X.shape[1]:,} features, but had {width:,} in the fit.")
        return export(self.imputer(to_host(X)), is_on_device(X))

    def _standardised(self, cells: Cells) -> np.ndarray:
        assert self.standards is not None
        return (cells.numbers - self.standards[0]) / self.standards[1]

    def _context(self, cells: Cells) -> np.ndarray:
        """Return the numbers with their gaps, beside what the categories say about the row."""
        numbers = self._standardised(cells)
        others = self._features(np.nan_to_num(numbers), cells.codes)[:, numbers.shape[1] :]
        return np.hstack([numbers, others])

    def _filled(self, cells: Cells) -> np.ndarray:
        numbers = self._standardised(cells)
        if len(rows := np.flatnonzero(np.isnan(numbers).any(axis=1))):
            assert self.imputer is not None
            context = self._context(Cells(cells.numbers[rows], cells.codes[rows]))
            numbers[rows] = self.imputer(context)[:, : numbers.shape[1]]
        return numbers

    def _features(self, numbers: np.ndarray, codes: np.ndarray) -> np.ndarray:
        assert self.layout is not None
        if self.images is not None:
            return np.hstack([numbers, self.images(numbers, codes)])
        counts = _counts(self.layout)
        needed, advice = 16 * len(codes) * sum(counts), "Drop the columns with many categories."
        require_memory(get_backend("cpu"), needed, "Encoding the categories of X", advice)
        # A gap becomes the commonest category.
        return np.hstack([numbers, one_hot(codes.clip(0), counts, "if_binary").toarray()])


def tell(note: str) -> None:
    if note:
        warn(f"Prepared X: {note}.")


def _with_categories(
    layout: Layout, cells: Cells, is_cloud: CloudTest | None
) -> tuple[Encoding, np.ndarray]:
    """Categories are one-hot if they are very many, or if they are all that there is to go by."""
    encoding, counts = Encoding(layout, centres_and_scales(cells.numbers)), _counts(layout)
    numbers = np.nan_to_num(encoding._standardised(cells))
    if sum(counts) + len(counts) <= MOST_INDICATORS:
        images = Images.fit(numbers, cells.codes, counts)
        if len(images.unrelated) < len(counts) or _has_groups(cells.numbers, is_cloud):
            encoding = replace(encoding, images=images)
    if layout.numeric:
        rows = sample_by_value(np.hstack([numbers[:, :32], cells.codes]), _TESTED_ROWS)
        some = encoding._context(Cells(cells.numbers[rows], cells.codes[rows]))
        encoding = replace(encoding, imputer=Imputer.fit(some))

    names = [repr(layout.names[at]) for at in layout.categories]
    unrelated = [names[at] for at in encoding.images.unrelated] if encoding.images else []
    note = _note(
        layout,
        f"encoded {listed(names)} as categories",
        f"gave little weight to {listed(unrelated)} (unrelated to the other columns)"
        if unrelated
        else "",
        "standardised the numbers" if layout.numeric else "",
        _filling(cells.numbers, cells.codes),
    )
    return replace(encoding, note=note), encoding._features(encoding._filled(cells), cells.codes)


def _has_groups(numbers: np.ndarray, is_cloud: CloudTest | None) -> bool:
    if not numbers.shape[1] or is_cloud is None:
        return bool(numbers.shape[1])
    some = numbers[sample_by_value(numbers, _TESTED_ROWS)]
    some = some[~np.isnan(some).any(axis=1)]
    return not len(some) or not is_cloud(np.random.default_rng(0).permutation(some))


def _counts(layout: Layout) -> list[int]:
    return [max(known.values()) + 1 for known in layout.categories.values()]


def _check_finite(layout: Layout, cells: Cells) -> None:
    if not len(cells.numbers):
        raise ValueError("X has no rows.")
    if (is_infinite := np.isinf(cells.numbers).any(axis=0)).any():
        name = layout.names[layout.numeric[is_infinite.argmax()]]
        raise ValueError(f"Column {name!r} of X contains infinity. Clip it, or make it NaN.")


def _filling(numbers: np.ndarray, codes: np.ndarray | None = None) -> str:
    gaps = np.isnan(numbers) if codes is None else np.hstack([np.isnan(numbers), codes < 0])
    if gaps.all():
        raise ValueError("X has no values: every entry is NaN or missing.")
    count, empty = np.count_nonzero(gaps), np.count_nonzero(gaps.all(axis=1))
    done = f"filled {count:,} of {gaps.size:,} values, which were missing" if count else ""
    return (
        f"{done} (in {empty:,} of the rows all were, so their labels mean little)"
        if empty
        else done
    )


def _note(layout: Layout | None, *steps: str) -> str:
    return "; ".join(
        filter(None, [*steps, layout.omissions() if layout and layout.left_out else ""])
    )
