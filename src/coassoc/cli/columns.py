"""Sorting a table's columns into ids, and features or labelings."""

from __future__ import annotations

import re
import shlex
from argparse import Namespace
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from coassoc.cli.cells import Column, find_columns, listed
from coassoc.cli.ids import (
    TELLING_ROWS,
    annotates_features,
    doubt,
    has_own_numbers,
    is_id,
    is_measurement,
    names_rows,
)
from coassoc.cli.messages import say
from coassoc.data.columns import NO_IDS, is_tick_box, why_not_categories

_SUMMARY = re.compile(r"(?i)\s*((grand )?totals?|sum|mean|average):?\s*")
_NO_LABEL = r"^(#.*[!?]|[^\pL\pN_<>≤≥]+\d*[^\pL\pN_]*|\d+[^\pL\pN_+]+)$"  # #REF!, ?, (1), 1-
_NO_WORD = r"^([-+(\p{Sc}\pZ]*\d[\d.,'\pZ]*[%)\p{Sc}]?|\?)$"  # 1,5 or $1,200 or 12 %
_TIME = r"^(\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d\d(\d\d)?|\d\d?:\d\d)([ T:]|$)"


class Matrix(NamedTuple):
    """What is clustered, and what the file says beside it."""

    values: Any  # an array or a sparse matrix; a pyarrow table if some features are categories
    ids: Sequence[Column] = ()
    names: Sequence[str] = ()  # of the features
    others: Sequence[Column] = ()  # neither ids nor features

    def transposed(self) -> Matrix:
        ids = [Column("", 1, pa.array(self.names))] if any(self.names) else []
        return Matrix(self.values.T, ids, self.ids[0].text().to_pylist() if self.ids else ())


class _Role(Enum):
    USED = auto()
    ID = auto()
    EMPTY = auto()
    LIKE_AN_ID = auto()  # but used
    MEASURED = auto()  # and so no labeling
    LIKE_MEASURED = auto()  # but picked, and so used
    CONSTANT = "the same text throughout"
    FREE_TEXT = "free text"
    TIMES = "dates or times"


def arrange(columns: list[Column], options: Namespace) -> Matrix:
    """Empty `columns` into a matrix, freeing each in turn, so that the table is held only once."""
    columns[:] = _without_empty_rows(columns, options.as_labels)
    n_rows, (ids, waiting, others) = len(columns[0].cells), _as_told(columns, options)
    # A square of distances has no column to spare, whatever one looks like.
    is_square = options.metric == "precomputed" and sum(not c.is_index for c in waiting) == n_rows
    may_be_id = not (options.columns or options.no_id or is_square)
    columns.clear()
    matrix, names, texts = np.empty(0), list[str](), {}
    noted: dict[_Role, list[Column]] = defaultdict(list)
    while waiting:
        if n_rows > 50_000:
            pa.default_memory_pool().release_unused()
        if (role := _role(column := waiting.popleft(), options, may_be_id)) is not _Role.USED:
            noted[role].append(column)
        if role not in (_Role.USED, _Role.LIKE_AN_ID, _Role.LIKE_MEASURED):
            continue
        values = _labels(column, options) if options.as_labels else _feature(column)
        if isinstance(values, np.ndarray):
            if not matrix.size:  # its pages take memory only as they are filled
                matrix = np.zeros((n_rows, len(names) + len(waiting) + 1), values.dtype, order="F")
            matrix = matrix.astype(np.promote_types(matrix.dtype, values.dtype), copy=False)
            matrix[:, len(names)] = values
        else:
            texts[len(names)] = values
        names.append(column.name)
    _speak_of(noted, options)
    if not names:
        raise ValueError("No column is left to cluster. Check --delimiter, or pass --no-id.")
    (others if options.id else ids).extend(noted[_Role.ID])
    others += noted[_Role.FREE_TEXT]
    if not texts:
        return Matrix(matrix[:, : len(names)], ids, names, others)
    cells = [texts[at] if at in texts else matrix[:, at] for at in range(len(names))]
    if options.transpose:  # labels, which must be numbered across the file's columns
        labels = Column("", 0, pa.chunked_array(cells)).labels()
        return Matrix(labels.reshape(len(names), -1).T, ids, names)
    titles = [name or f"feature {at}" for at, name in enumerate(names, 1)]
    table = pa.table(cells, titles)
    if not may_be_id:
        table = pa.table(cells, schema=pa.schema(f.with_metadata(NO_IDS) for f in table.schema))
    return Matrix(table, ids, names, others)


def _as_told(columns: list[Column], options: Namespace) -> tuple[list[Column], deque, list[Column]]:
    """Return the ids, the columns that may be clustered, and the others."""
    ids, chosen = find_columns(columns, options.id), find_columns(columns, options.columns)
    aside = {*ids, *find_columns(columns, options.ignore)}
    used = dict.fromkeys(column for column in chosen or columns if column not in aside)
    if chosen and not ids and not options.no_id:
        ids = [c for c in columns if c not in aside and c not in used and names_rows(c)]
    parts = (part for column in used for part in column.unpacked())
    return ids, deque(parts), [c for c in columns if c not in used and c not in ids]


def _without_empty_rows(columns: list[Column], as_labels: bool) -> list[Column]:
    blank = np.ones(len(columns[0].cells) if columns else 0, bool)
    for column in columns:
        if not (blank := blank & column.is_blank()).any():
            break
    if blank.all():
        raise ValueError("The table has no rows.")
    if not blank.any():
        return columns
    filled = [replace(column, cells=column.cells.filter(~blank)) for column in columns]
    # Where empty cells abstain and no id keeps the rows' places, an empty row is a point.
    if as_labels and not filled[0].is_distinct and any(c.is_blank().any() for c in filled):
        return columns
    say(f"leaving out {blank.sum():,} empty rows")
    return filled


def _role(column: Column, options: Namespace, may_be_id: bool) -> _Role:
    if column.is_index and not options.columns:
        return _Role.ID
    values, as_labels = column.numbers[0], options.as_labels
    if not (column.name and as_labels) and np.isnan(values[0]) and column.is_blank().all():
        return _Role.EMPTY  # as a delimiter at the end of each line leaves one
    if options.transpose:  # the columns are points, and text among features describes them
        if may_be_id and _SUMMARY.fullmatch(column.name):
            raise ValueError(
                f"Column {column} looks like a summary of the others. Pass --ignore "
                f"{column.option}, or --no-id to cluster it."
            )
        is_first_id = may_be_id and column.position == 1 and is_id(column, as_labels=False)
        is_note = _has_words(column) or (may_be_id and annotates_features(column))
        return _Role.ID if is_first_id or (is_note and not as_labels) else _Role.USED
    if may_be_id and is_id(column, as_labels):
        return _Role.ID
    if as_labels:
        if is_measurement(column):
            return _Role.LIKE_MEASURED if options.columns else _Role.MEASURED
        is_constant = column.has_text and np.count_nonzero(np.bincount(column.labels() + 1)[1:]) < 2
        return _Role.CONSTANT if is_constant and not options.columns else _Role.USED
    if column.has_text:
        return _role_of_text(column, column.name if may_be_id else "")
    is_odd = may_be_id and len(values) >= TELLING_ROWS and has_own_numbers(column)
    return _Role.LIKE_AN_ID if is_odd else _Role.USED


def _role_of_text(column: Column, name: str) -> _Role:
    if 2 * len(column.spellings[0]) > (n_rows := len(column.cells)):  # a sample tells as much
        column = replace(column, cells=column.cells.take(np.arange(0, n_rows, 1 + n_rows // 2000)))
    if 2 * column.matches(_TIME).sum() > (~column.is_blank()).sum():
        return _Role.TIMES
    if not _has_words(column):
        return _Role.USED
    words, at = column.words()
    counts = np.bincount(at[column.numbers[1]], minlength=len(words))
    if is_tick_box(name, counts[counts > 0], len(column.cells)):
        return _Role.USED
    reason = why_not_categories(name, words[counts > 0].tolist(), counts[counts > 0])
    roles = {"an id": _Role.ID, "free text": _Role.FREE_TEXT, "constant": _Role.CONSTANT}
    return roles.get(str(reason), _Role.USED)


def _has_words(column: Column) -> bool:
    """Tell a column of text from one of numbers with slips or signs such as $."""
    values, is_text = column.numbers
    n_words = column.has_text and (is_text & ~column.matches(_NO_WORD)).sum()
    return bool(n_words and 2 * n_words > (is_text | ~np.isnan(values)).sum())


def _speak_of(noted: dict[_Role, list[Column]], options: Namespace) -> None:
    if ids := noted[_Role.ID]:
        if not options.id and _SUMMARY.fullmatch(last := ids[0].text()[-1].as_py()):
            raise ValueError(
                f"The last row, {last!r}, looks like a summary of the others. Remove it, or pass "
                f"--id {ids[0].option} to cluster it."
            )
        say(f"taken as an id, and not clustered: column {listed(ids)}")
    if measured := noted[_Role.MEASURED]:
        ignored = shlex.quote(",".join(c.name or str(c.position) for c in measured[:12]))
        raise ValueError(
            f"Column {listed(measured)} holds measurements, not labels. Pass --ignore {ignored}, "
            "name the labelings with --columns, or use `coassoc cluster` for a table of features."
        )
    if measured := noted[_Role.LIKE_MEASURED]:
        say(f"warning: column {listed(measured)} votes, though it looks like measurements")
    if empty := [column for column in noted[_Role.EMPTY] if column.name]:
        say(f"leaving out column {listed(empty)}, which is empty")
    for role in (_Role.CONSTANT, _Role.FREE_TEXT, _Role.TIMES):
        if noted[role]:
            say(f"leaving out column {listed(noted[role])}, which holds {role.value}")
    if odd := noted[_Role.LIKE_AN_ID]:
        for column in odd if len(odd) <= 3 else ():  # where many never repeat, that is no sign
            if column.position == 1 or np.ptp(column.numbers[0]) == len(column.cells) - 1:
                raise doubt(column, "holds whole numbers that never repeat, as an id does")
        say(f"warning: clustering column {listed(odd)}, though it never repeats, like an id")


def _feature(column: Column) -> Any:
    """Return numbers, or the text of categories."""
    values, is_text = column.numbers
    if _has_words(column):
        words, at = column.words()
        return pa.array(words, pa.string()).take(at)
    if column.has_text:
        is_text = is_text & ~column.matches(r"^\?$")  # a gap, in many published tables
    if np.count_nonzero(unusable := is_text | np.isinf(values)):
        raise _slip(column, unusable, "which is not a finite number. Mend it,")
    return values


def _labels(column: Column, options: Namespace) -> Any:
    values, is_text = column.numbers
    is_numbered = column.has_text and np.isfinite(values).mean() > 0.5
    if is_numbered and (unusable := is_text & column.matches(_NO_LABEL)).any():
        raise _slip(column, unusable, "among numbered clusters. Write -1 for none,")
    return column.text() if options.transpose else column.labels()


def _slip(column: Column, is_wrong: np.ndarray, problem: str) -> ValueError:
    cell = column.text()[row := int(is_wrong.argmax())].as_py()[:40]
    return ValueError(
        f"Column {column} holds {cell!r} in data row {row + 1:,}, {problem} or pass "
        f"--ignore {column.option} or --id {column.option}."
    )
