"""Telling ids from features and labelings."""

from __future__ import annotations

import shlex

import numpy as np

from coassoc.cli.cells import Column, Numbers, names_a_sample, names_an_id
from coassoc.cli.messages import say

_TELLING_ROWS = 20  # in fewer rows, whole numbers are often distinct by chance


def names_rows(column: Column) -> bool:
    """Pick the ids to copy from among the columns that are not clustered anyway."""
    if column.is_index or names_an_id(column.name):
        return True
    is_first_text = column.position == 1 and column.numbers().is_text.all()
    return bool(is_first_text or names_a_sample(column.name)) and column.is_distinct()


def is_id(column: Column, numbers: Numbers, as_labels: bool) -> bool:
    values, is_first, is_named = numbers.values, column.position == 1, names_an_id(column.name)
    if names_a_sample(column.name) and not _has_fractions(values):
        counts = column.is_distinct() if as_labels else _counts_groups(values)
        is_text = numbers.is_text.any() and not as_labels
        is_plain = is_first or counts or is_text or not column.name.isalpha()
        if is_plain and not np.isin(values, (0, 1)).all():
            return True
        raise _doubt(column, "could number the samples, or say something about them")
    if numbers.is_text.any():
        is_text = numbers.is_text.mean() > 0.5 and not _has_fractions(values)
        may_be_id = is_named or (is_text and (is_first or as_labels))
        if may_be_id and column.is_distinct():
            return True
        if may_be_id and as_labels and _rarely_repeats(column):
            raise _doubt(column, "hardly ever repeats, like an id with a few copies")
        return False
    is_whole = bool((values == values.round()).all())
    if not (is_whole and column.is_distinct()):
        if is_named and not as_labels and (is_whole or column.is_distinct()):
            raise _doubt(column, "is named like an id")
        if is_whole and not as_labels and values.min() in (0, 1) and _counts_groups(values):
            raise _doubt(column, "counts up in order, like the number of a sample or a class")
        if is_named and as_labels and (column.name.lower() == "id" or _rarely_repeats(column)):
            raise _doubt(column, "is named like an id")
        return False
    if is_named or (as_labels and len(values) > 2) or column.has_leading_zeros():
        return True
    if is_first and len(values) > 2 and (np.diff(values) == 1).all():
        return True
    if len(values) >= _TELLING_ROWS:
        if is_first or np.ptp(values) == len(values) - 1:
            raise _doubt(column, "holds whole numbers that never repeat, as an id does")
        say(f"warning: clustering column {column}, though it never repeats, like an id")
    return False


def _has_fractions(values: np.ndarray) -> bool:
    return bool((values[np.isfinite(values)] % 1).any())


def _counts_groups(values: np.ndarray) -> bool:
    """Tell 1, 1, 2, 2, 3, 3 and 1, 2, 3, 1, 2, 3 from measurements."""
    if len(values) < _TELLING_ROWS or not 2 <= (span := np.ptp(values)) < len(values):
        return False
    steps = np.diff(values)
    return bool(((steps == 0) | (steps == 1)).all() or ((steps == 1) | (steps == -span)).all())


def _rarely_repeats(column: Column) -> bool:
    n_rows = len(column.cells)
    return n_rows >= _TELLING_ROWS and column.count_distinct() > 0.9 * n_rows


def _doubt(column: Column, reason: str) -> ValueError:
    return ValueError(
        f"Column {column} {reason}. Pass --id {handle(column)} if it is one, "
        "or --no-id to cluster it."
    )


def handle(column: Column) -> str:
    return shlex.quote(column.name or str(column.position))
