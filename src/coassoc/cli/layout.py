"""Telling a table's titles, header and data apart. Doubt is an error, never a guess."""

from __future__ import annotations

from collections import Counter
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from coassoc.cli.cells import as_number, is_missing, names_an_id
from coassoc.cli.messages import say

_SECOND_HEADER_ROWS = 50


class Row(NamedTuple):
    cells: list[str]
    line: int  # the file's line on which it ends, from 1


class Layout(NamedTuple):
    names: list[str]
    skipped_lines: int  # those above the data
    n_index_columns: int = 0


def find_layout(rows: list[Row], has_header: bool | None, skip: int | None) -> Layout:
    """Lay out a file by its first rows that are not blank."""
    width = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
    if rows[0].cells[0] == "#" and len(rows[0].cells) == width + 1:  # numpy.savetxt's header
        names = Row(rows[0].cells[1:], rows[0].line)
        if all(map(_is_word, names.cells)) and any(map(_is_number, rows[1].cells)):
            rows = [names, *rows[1:]]
    odd = list(takewhile(lambda row: _may_be_title(row.cells, width), rows[:-1]))
    if skip is not None:
        odd = rows[:1] if len(rows[0].cells) == width - 1 and has_header is not False else []
    first, *rest = rows[len(odd) :]
    body = [row.cells for row in rest if len(row.cells) == width]
    keys = [cells[0] for cells in [first.cells, *body]]
    ends_empty = not any(cells[-1] for cells in [first.cells, *body])  # with the delimiter, that is
    is_short_header = (
        bool(odd)
        and len(odd[-1].cells) == width - 1
        and has_header is not False
        and not _is_remark(odd[-1].cells)
        and (ends_empty or not _are_measurements(keys))
    )
    if has_header is None and _is_second_header(body[:_SECOND_HEADER_ROWS]):
        raise ValueError(
            f"Line {rest[0].line} ({_excerpt(rest[0])}) looks like a second header, or units. "
            f"Remove it, or pass --skip {first.line} if it has the names or --header if it is data."
        )
    if len(first.cells) != width:
        raise ValueError(
            f"Line {first.line} has {len(first.cells)} cells, but most rows have {width}. "
            "Mend it, or leave out the lines above the table with --skip."
        )
    if has_header is None or is_short_header:
        has_header = _is_header(first.cells, body)
    if is_short_header and not has_header and not any(map(_is_number, odd[-1].cells)):
        _report_titles(odd[:-1])
        if ends_empty:
            return Layout([*odd[-1].cells, ""], odd[-1].line)
        if len(set(keys)) < len(keys):
            raise ValueError(
                f"Line {odd[-1].line} ({_excerpt(odd[-1])}) has one cell fewer than the rows, "
                "whose first cells repeat and so are not row names. Check --delimiter or --skip."
            )
        return Layout(["", *odd[-1].cells], odd[-1].line, n_index_columns=1)  # as R writes them
    if has_header is None:
        raise ValueError(
            f"Line {first.line} ({_excerpt(first)}) could be a header or data. "
            "Say which with --header or --no-header."
        )
    if has_header:
        if not rest:
            raise ValueError("The table has a header but no rows.")
        _report_titles(odd)
        unnamed = list(takewhile(lambda cell: not cell, first.cells))  # the levels of an index
        return Layout(first.cells, first.line, n_index_columns=len(unnamed))
    if odd and _may_be_row(odd[-1].cells, width, keys):
        raise ValueError(
            f"Line {odd[-1].line} ({_excerpt(odd[-1])}) could be a title or an incomplete row. "
            "Say how many lines are above the table with --skip."
        )
    _report_titles(odd)
    return Layout([""] * width, odd[-1].line if odd else skip or 0)


def _may_be_title(cells: list[str], width: int) -> bool:
    """A title is a row of another width, or one cell that a spreadsheet padded with empty ones."""
    is_padded = width > 1 and not any(cells[1:])
    return _is_word(cells[0]) and (len(cells) != width or is_padded)


def _may_be_row(title: list[str], width: int, keys: list[str]) -> bool:
    if _is_remark(title):
        return False
    return any(map(_is_number, title)) or (len(title) == width and not all(map(_is_number, keys)))


def _is_remark(cells: list[str]) -> bool:
    """Tell a comment, or the line that tells Excel the delimiter."""
    return cells[0] in ("#", "sep=") or cells[0].startswith("# ")


def _are_measurements(cells: list[str]) -> bool:
    return 2 * sum((as_number(cell) or 0) % 1 > 0 for cell in cells) > len(cells)


def _is_second_header(rows: list[list[str]]) -> bool:
    """Tell whether the first row has words, and no number, over the columns of numbers."""
    columns = zip(*rows, strict=True) if len(rows) > 3 else ()
    tops = [
        top for top, *cells in columns if _is_number(cells[0]) and not any(map(_is_word, cells))
    ]
    return any(map(_is_word, tops)) and not any(map(_is_number, tops))


def _is_header(first: list[str], body: list[list[str]]) -> bool | None:
    if not body:
        return all(map(_is_word, first))
    columns = list(zip(*body, strict=True))
    keys = columns[0]
    are_keys = len(set(keys)) == len(keys) and all(key.isdigit() or _is_word(key) for key in keys)
    if are_keys and (not first[0] or names_an_id(first[0])) and not names_an_id(keys[0]):
        return True
    over_numbers = [
        cell
        for cell, column in zip(first, columns, strict=True)
        if sum(map(_is_number, column)) > sum(map(_is_word, column))
    ]
    if not over_numbers:
        return not any(cell and cell in column for cell, column in zip(first, columns, strict=True))
    numbers = [number for cell in over_numbers if (number := as_number(cell)) is not None]
    has_words = any(map(_is_word, over_numbers))
    if _are_evenly_spaced(numbers):  # such as pandas' 0, 1, 2, or years
        return True if has_words else None
    return None if has_words and numbers else has_words


def _are_evenly_spaced(numbers: list[float]) -> bool:
    if len(numbers) < 3 or not np.isfinite(numbers).all():
        return numbers == [0, 1]
    steps = np.diff(numbers)
    return bool(steps[0] > 0 and np.allclose(steps, steps[0], atol=0))


def _is_number(cell: str) -> bool:
    return as_number(cell) is not None


def _is_word(cell: str) -> bool:
    return not is_missing(cell) and not _is_number(cell)


def _excerpt(row: Row) -> str:
    return ", ".join(row.cells)[:40]


def _report_titles(titles: list[Row]) -> None:
    if titles:
        say(f"skipping the title above line {titles[-1].line + 1}: {_excerpt(titles[0])}")
