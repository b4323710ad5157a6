"""Telling a table's titles, header and data apart. Doubt is an error, never a guess."""

from __future__ import annotations

import re
from itertools import takewhile
from statistics import mode

import numpy as np

from coassoc.cli.cells import MISSING, NUMBER
from coassoc.cli.ids import GENE_NAME, SAMPLE_NAME
from coassoc.cli.messages import say
from coassoc.data.columns import ID_NAME

_NUMBER, _BOOLEANS = re.compile(NUMBER), {"false": 0.0, "true": 1.0}
_FEWEST_CODES = 6  # fewer measurements can all be whole by chance
_REMARK = re.compile("#( .*)?|sep=")  # a comment, or the line that tells Excel the delimiter


def find_layout(
    rows: dict[int, list[str]], has_header: bool | None, skip: int | None
) -> tuple[list[str], int]:
    """Return the names, and the number of lines above the data. `rows` are by line, from 1."""

    def doubt(line: int, problem: str) -> ValueError:
        return ValueError(f"Line {line} ({', '.join(rows[line])[:40]}) {problem}")

    width, (top, *below) = mode(map(len, reversed(rows.values()))), rows
    is_commented = rows[top][0] == "#" and len(rows[top]) == width + 1 and not _numbers(rows[top])
    if is_commented and _numbers(rows[below[0]]):  # numpy.savetxt's header
        rows[top] = rows[top][1:]
    titles = list(takewhile(lambda line: _may_be_title(rows[line], width), list(rows)[:-1]))
    if skip is not None:
        titles = [top] if len(rows[top]) == width - 1 and has_header is not False else []
    first, *rest = list(rows)[len(titles) :]
    names, body = rows[first], [rows[line] for line in rest if len(rows[line]) == width]
    if len(names) != width:
        raise doubt(first, f"has {len(names)} cells, but most have {width}. Mend or --skip it.")
    if has_header is None and _is_second_header(body[:50]):
        advice = f"Remove it, or pass --skip {first} if it has the names or --header if it is data."
        raise doubt(rest[0], f"looks like a second header, or units. {advice}")
    is_header, title = _is_header(names, body), rows[titles[-1]] if titles else ["#"]
    if not (is_header or _REMARK.fullmatch(title[0])):
        keys, ends_filled = [row[0] for row in (names, *body)], any(r[-1] for r in (names, *body))
        is_short = len(title) == width - 1 and has_header is not False and not _numbers(title)
        has_keys = 2 * sum(number % 1 > 0 for number in _numbers(keys)) <= len(keys)
        if is_short and not ends_filled:  # the rows end with the delimiter
            first, names, has_header = titles.pop(), [*title, ""], True
        elif is_short and has_keys and len(set(keys)) == len(keys):  # R's row names
            first, names, has_header = titles.pop(), ["", *title], True
        elif (is_short and has_keys) or (not has_header and _may_be_row(title, width, keys)):
            raise doubt(titles[-1], "could be a title or an incomplete row. Mend or --skip it.")
    if has_header is None and (has_header := is_header) is None:
        raise doubt(first, "could be a header or data. Say which with --header or --no-header.")
    if titles:
        say(f"skipping the title above line {first}: {', '.join(rows[top])[:40]}")
    return (names, first) if has_header else ([""] * width, titles[-1] if titles else skip or 0)


def _may_be_title(cells: list[str], width: int) -> bool:
    """A title is a row of another width, or one cell that a spreadsheet padded with empty ones."""
    return _is_word(cells[0]) and (len(cells) != width or (width > 1 and not any(cells[1:])))


def _may_be_row(title: list[str], width: int, keys: list[str]) -> bool:
    return bool(_numbers(title)) or (len(title) == width and any(map(_is_word, keys)))


def _is_second_header(rows: list[list[str]]) -> bool:
    """Tell whether the first row has words, and no number, over the columns of numbers."""
    columns = zip(*rows, strict=True) if len(rows) > 3 else ()
    tops = (top for top, *cells in columns if _numbers(cells[:1]) and not any(map(_is_word, cells)))
    are_words = (_is_word(top) for top in tops if top.lower() not in MISSING)
    return next(are_words, False) and all(are_words)


def _is_header(first: list[str], body: list[list[str]]) -> bool | None:
    keys = {row[0] for row in body if row[0].isdigit() or _is_word(row[0])}
    if not body:
        return not _numbers(first)
    if not first[0] and len(keys) == len(body):
        return True
    columns = list(zip(first, *body, strict=True))
    if any(_is_id_name(top) and not any(map(_is_id_name, cells)) for top, *cells in columns):
        return True
    tops = [top for top, *cells in columns if len(_numbers(cells)) > sum(map(_is_word, cells))]
    if not tops:
        return not any(top and top in cells for top, *cells in columns)
    numbers, has_words = _numbers(tops), any(map(_is_word, tops))
    steps = np.diff(numbers) if len(numbers) > 2 and np.isfinite(numbers).all() else [0]
    if numbers == [0, 1] or (steps[0] > 0 and np.allclose(steps, steps[0], atol=0)):
        return has_words or None  # such as pandas' 0, 1, 2, or years
    if _are_codes(numbers, body):
        return has_words or None
    return None if has_words and numbers else has_words


def _are_codes(numbers: list[float], body: list[list[str]]) -> bool:
    """Tell whole numbers that all differ, as those of samples do, above rows of fractions."""
    if len(set(numbers)) < max(len(numbers), _FEWEST_CODES) or any(n % 1 for n in numbers):
        return False
    below = _numbers([cell for row in body[:20] for cell in row[:50]])
    return 2 * sum(number % 1 > 0 for number in below) > len(below)


def _is_id_name(cell: str) -> bool:
    is_named = any(name.match(cell) for name in (ID_NAME, SAMPLE_NAME, GENE_NAME))
    return is_named or cell.lower() == "name"


def _number(cell: str) -> float | None:
    plain = cell.lower().replace(",", ".").replace("−", "-")
    return float(plain) if _NUMBER.match(plain) else _BOOLEANS.get(plain)


def _numbers(cells: list[str]) -> list[float]:
    return [number for number in map(_number, cells) if number is not None]


def _is_word(cell: str) -> bool:
    return cell.lower() not in MISSING and _number(cell) is None
