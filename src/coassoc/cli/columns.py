"""Sorting a table's columns into ids, and features or labelings."""

from __future__ import annotations

import argparse
import re

import numpy as np
import pyarrow as pa

from coassoc.cli.cells import Column, Numbers, find_columns, listed
from coassoc.cli.files import Matrix
from coassoc.cli.ids import handle, is_id, names_rows
from coassoc.cli.messages import say

_MANY_ROWS = 50_000
_SUMMARY = re.compile(r"(?i)\s*((grand )?totals?|sum|mean|average):?\s*")
# #REF!, ?, (1) or 1-, but not 1a, 3_1, <5 or 4+
_NO_LABEL = re.compile(r"#.*[!?]|[^\w<>≤≥]+\d*\W*|\d+[^\w+]+")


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
        guessed = [c for c in columns if c.position not in {*aside, *chosen} and names_rows(c)]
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
        if not (chosen or options.no_id) and is_id(column, numbers, as_labels):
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
            f"--id {handle(guessed[0])} to cluster it."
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


def _feature(column: Column, numbers: Numbers) -> np.ndarray:
    if numbers.is_text.any():
        row, name = numbers.is_text.argmax(), handle(column)
        raise ValueError(
            f"Column {column} holds {column.cell(row)[:40]!r} in data row {row + 1:,}, which is "
            f"not a number. Mend it, or pass --ignore {name} or --id {name}."
        )
    if (unusable := ~np.isfinite(numbers.values)).any():
        raise ValueError(
            f"Column {column} has missing or infinite values ({unusable.sum():,}, the first in "
            f"data row {unusable.argmax() + 1:,}). Fill them, or pass --ignore {handle(column)}."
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
            f"--ignore {handle(column)}, or use `coassoc cluster` for a table of features."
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
