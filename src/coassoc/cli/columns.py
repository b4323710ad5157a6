"""Sorting a table's columns into ids, and features or labelings."""

from __future__ import annotations

import argparse
import shlex
from collections.abc import Iterable

import numpy as np

from coassoc.cli.cells import Column, Numbers, names_an_id
from coassoc.cli.files import Matrix
from coassoc.cli.messages import say

_TELLING_ROWS = 20  # in fewer rows, whole numbers are often distinct by chance


def arrange(columns: list[Column], options: argparse.Namespace, as_labels: bool) -> Matrix:
    if not columns or not len(columns[0].cells):
        raise ValueError("The table has no rows.")
    columns = _without_empty_rows(columns, as_labels)
    ids, ignored, chosen = (
        _find(columns, names) for names in (options.id, options.ignore, options.columns)
    )
    aside = {column.position for column in (*ids, *ignored)}
    used = [column for column in chosen or columns if column.position not in aside]
    guessed, values = [], []
    for column in used:
        if column.is_index and not chosen:
            guessed.append(column)
            continue
        numbers = column.numbers()
        if not column.name and np.isnan(numbers.values).all() and column.is_blank().all():
            continue  # left by a delimiter at the end of each line
        if not (chosen or options.no_id) and _is_id(column, numbers, as_labels):
            guessed.append(column)
        else:
            values.append((_labels if as_labels else _feature)(column, numbers))
    if guessed:
        say(f"taken as an id, and not clustered: column {_listed(guessed)}")
    if not values:
        raise ValueError(
            "No column is left to cluster. Check --delimiter, or pass --no-id if none is an id."
        )
    if chosen and not ids and not options.no_id:
        taken = aside | {column.position for column in chosen}
        guessed = [c for c in columns if c.position not in taken and _names_rows(c)]
    return Matrix(np.ascontiguousarray(np.array(values).T), ids or guessed)


def _find(columns: list[Column], wanted: list[str]) -> list[Column]:
    """Look each up by name, then by name in any case, then by position, then as a list."""
    found = []
    for name in wanted:
        matches = (
            [column for column in columns if column.name == name]
            or [column for column in columns if column.name.casefold() == name.casefold()]
            or [column for column in columns if str(column.position) == name]
            or (_find(columns, [part.strip() for part in name.split(",")]) if "," in name else [])
        )
        if not matches:
            raise ValueError(f"There is no column {name!r}. The columns are: {_listed(columns)}.")
        found += matches
    return found


def _without_empty_rows(columns: list[Column], as_labels: bool) -> list[Column]:
    blank = columns[0].is_blank()
    for column in columns[1:]:
        if blank.any():
            blank = blank & column.is_blank()
    if not blank.any():
        return columns
    if blank.all():
        raise ValueError("Every row of the table is empty.")
    filled = [column._replace(cells=column.cells.filter(~blank)) for column in columns]
    # Where empty cells abstain and no id keeps the rows' places, an empty row is a point.
    if as_labels and not filled[0].is_distinct() and any(c.is_blank().any() for c in filled):
        return columns
    say(f"leaving out {blank.sum():,} empty rows")
    return filled


def _names_rows(column: Column) -> bool:
    """Pick the ids to copy from among the columns that are not clustered anyway."""
    if column.is_index or names_an_id(column.name):
        return True
    return column.position == 1 and bool(column.numbers().is_text.all()) and column.is_distinct()


def _is_id(column: Column, numbers: Numbers, as_labels: bool) -> bool:
    values, is_first, is_named = numbers.values, column.position == 1, names_an_id(column.name)
    if numbers.is_text.any():
        has_fractions = (values[np.isfinite(values)] % 1).any()
        is_text = numbers.is_text.mean() > 0.5 and not has_fractions
        may_be_id = is_named or (is_text and (is_first or as_labels))
        if may_be_id and column.is_distinct():
            return True
        if may_be_id and as_labels and _rarely_repeats(column):
            raise _doubt(column, "hardly ever repeats, like an id with a few copies")
        return False
    is_whole = bool((values == values.round()).all())
    if not (is_whole and column.is_distinct()):
        if is_whole and is_named and not as_labels:
            raise _doubt(column, "is named like an id")
        if is_named and as_labels and _rarely_repeats(column):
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


def _rarely_repeats(column: Column) -> bool:
    n_rows = len(column.cells)
    return n_rows >= _TELLING_ROWS and column.count_distinct() > 0.9 * n_rows


def _doubt(column: Column, reason: str) -> ValueError:
    return ValueError(
        f"Column {column} {reason}. Pass --id {_handle(column)} if it is one, "
        "or --no-id to cluster it."
    )


def _feature(column: Column, numbers: Numbers) -> np.ndarray:
    if numbers.is_text.any():
        row, handle = numbers.is_text.argmax(), _handle(column)
        raise ValueError(
            f"Column {column} holds {column.cell(row)[:40]!r} in data row {row + 1:,}, which is "
            f"not a number. Mend it, or pass --ignore {handle} or --id {handle}."
        )
    if (unusable := ~np.isfinite(numbers.values)).any():
        raise ValueError(
            f"Column {column} has missing or infinite values ({unusable.sum():,}, the first in "
            f"data row {unusable.argmax() + 1:,}). Fill them, or pass --ignore {_handle(column)}."
        )
    return numbers.values


def _labels(column: Column, numbers: Numbers) -> np.ndarray:
    if numbers.is_text.any():
        return column.labels()
    values = np.where(np.isnan(numbers.values), -1, numbers.values)
    if (odd := (values != values.round()) | np.isinf(values)).any():
        raise ValueError(
            f"Column {column} holds {column.cell(odd.argmax())}, which is not a label. Pass "
            f"--ignore {_handle(column)}, or use `coassoc cluster` for a table of features."
        )
    # Beyond 2⁵³ a float cannot tell whole numbers apart.
    return column.labels() if np.abs(values).max() >= 2**53 else values.astype(np.int64)


def _handle(column: Column) -> str:
    return shlex.quote(column.name or str(column.position))


def _listed(columns: Iterable[Column]) -> str:
    names = list(map(str, columns))
    return ", ".join(names[:12]) + (f" and {len(names) - 12:,} more" if len(names) > 12 else "")
