"""Sorting a table's columns into ids, and features or labelings."""

from __future__ import annotations

import argparse
import re
import shlex

import numpy as np
import pyarrow as pa

from coassoc.cli.cells import Column, Numbers, find_columns, listed, names_a_sample, names_an_id
from coassoc.cli.files import Matrix
from coassoc.cli.messages import say

_TELLING_ROWS = 20  # in fewer rows, whole numbers are often distinct by chance
_MANY_ROWS = 50_000
_SUMMARY = re.compile(r"(?i)\s*((grand )?totals?|sum|mean|average):?\s*")
_NO_LABEL = re.compile(r"#.*[!?]|\W+\d*\W*|\d+\W+")  # #REF!, ?, (1) or 1-, but not 1a or 3_1


def arrange(columns: list[Column], options: argparse.Namespace, as_labels: bool) -> Matrix:
    """Empty `columns` into a matrix, freeing each in turn, so that the table is held only once."""
    if not columns or not len(columns[0].cells):
        raise ValueError("The table has no rows.")
    columns[:] = _without_empty_rows(columns, as_labels)
    ids = find_columns(columns, options.id)
    aside = {column.position for column in ids + find_columns(columns, options.ignore)}
    chosen = [column.position for column in find_columns(columns, options.columns)]
    guessed = []
    if chosen and not ids and not options.no_id:
        guessed = [c for c in columns if c.position not in {*aside, *chosen} and _names_rows(c)]
    waiting = {column.position: column for column in columns if column.position not in aside}
    used = [at for at in dict.fromkeys(chosen or waiting) if at in waiting]
    columns.clear()
    matrix, width = np.empty(0), 0
    for column in map(waiting.pop, used):
        if len(column.cells) > _MANY_ROWS:
            pa.default_memory_pool().release_unused()
        if column.is_index and not chosen:
            guessed.append(column)
            continue
        numbers = column.numbers()
        if not column.name and np.isnan(numbers.values).all() and column.is_blank().all():
            continue  # left by a delimiter at the end of each line
        if not (chosen or options.no_id) and _is_id(column, numbers, as_labels):
            guessed.append(column)
            continue
        values = (_labels if as_labels else _feature)(column, numbers)
        if as_labels and not chosen and numbers.is_text.any() and _has_one_label(values):
            say(f"leaving out column {column}, which holds the same text throughout")
            continue
        if not width:  # its pages take memory only as they are filled
            matrix = np.zeros((len(values), len(used)), values.dtype, order="F")
        matrix = matrix.astype(np.promote_types(matrix.dtype, values.dtype), copy=False)
        matrix[:, width] = values
        width += 1
    if guessed and not ids and _SUMMARY.fullmatch(last := guessed[0].cell(-1)):
        raise ValueError(
            f"The last row, {last!r}, looks like a summary of the others. Remove it, or pass "
            f"--id {_handle(guessed[0])} to cluster it."
        )
    if guessed and not chosen:
        say(f"taken as an id, and not clustered: column {listed(guessed)}")
    if not width:
        raise ValueError(
            "No column is left to cluster. Check --delimiter, or pass --no-id if none is an id."
        )
    return Matrix(matrix[:, :width], ids or guessed)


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
    is_first_text = column.position == 1 and column.numbers().is_text.all()
    return bool(is_first_text or names_a_sample(column.name)) and column.is_distinct()


def _is_id(column: Column, numbers: Numbers, as_labels: bool) -> bool:
    values, is_first, is_named = numbers.values, column.position == 1, names_an_id(column.name)
    if names_a_sample(column.name) and not _has_fractions(values):
        if not np.isin(values, (0, 1)).all():
            return True
        raise _doubt(column, "could number the samples, or mark a kind of row")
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
        if is_whole and not as_labels and _counts_groups(values):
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
        if np.isfinite(numbers.values).mean() > 0.5:
            _check_text_among_numbers(column, numbers.is_text)
        return column.labels()
    values = np.where(np.isnan(numbers.values), -1, numbers.values)
    if (odd := (values != values.round()) | np.isinf(values)).any():
        raise ValueError(
            f"Column {column} holds {column.cell(odd.argmax())}, which is not a label. Pass "
            f"--ignore {_handle(column)}, or use `coassoc cluster` for a table of features."
        )
    return column.labels() if np.abs(values).max() >= 2**31 else values.astype(np.int32)


def _check_text_among_numbers(column: Column, is_text: np.ndarray) -> None:
    for cell in column.text().filter(is_text).unique().to_pylist():
        if _NO_LABEL.fullmatch(cell.strip()):
            raise ValueError(
                f"Column {column} holds {cell[:40]!r} among numbered clusters. Mend it, or write "
                "-1 or nothing if it stands for no cluster."
            )


def _has_one_label(codes: np.ndarray) -> bool:
    return bool(((codes == codes.max()) | (codes < 0)).all())


def _handle(column: Column) -> str:
    return shlex.quote(column.name or str(column.position))
