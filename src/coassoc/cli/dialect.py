"""How a text marks its columns and its decimals, judged by its first lines."""

from __future__ import annotations

import re
from statistics import mode

from coassoc.cli.messages import say

PADDING = "  "
"""Stands for runs of spaces as the delimiter."""
_COMMA_NUMBER = re.compile(r"[+−-]?\d*,\d+([eE][+-]?\d+)?")
_POINT_NUMBER = re.compile(r"[+-]?\d*\.\d+([eE][+-]?\d+)?")
# Prose has a space after its commas, and names hold spaces and bars, but not between numbers.
_DELIMITER_LEFT = re.compile(r"(?m)[,;](?! )|(?<=\d)[ |;]+(?=-?[\d.]+(e.?\d+)?($|[ |;]))")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[,.]\d{3}")


def find_delimiter(lines: list[str]) -> str:
    """Take the mark that leaves the fewest delimiters inside cells, then the fewest odd rows."""
    text = re.sub(r'"[^"]*"', "0", "".join(lines[:50]))
    lines, costs = [line for line in re.split("[\r\n]", text) if line.strip()], {}
    for mark in ("\t", ";", ",", PADDING, " ", "|"):
        rows = [line.split(None if mark == PADDING else mark) for line in lines]
        if 2 * sum(len(row) > 1 for row in rows) > len(rows):
            width = mode(map(len, rows))
            cells = [cell.strip() for row in rows if len(row) == width for cell in row[:50]]
            words = "\n".join(cell for cell in cells if not _COMMA_NUMBER.fullmatch(cell))
            n_alike = sum(len(row) == width for row in rows)
            n_left = len(_DELIMITER_LEFT.findall(words)) + 9 * words.count("\t")
            costs[mark] = round(n_left / n_alike), -n_alike - (mark == "\t")
    return min(costs, key=costs.__getitem__, default=";")  # in one column, a comma marks decimals


def is_one_column(lines: list[str], decimal: str | None) -> bool:
    """Tell a column of decimal commas from two columns of whole numbers, or else ask."""
    cells = list(filter(None, map(str.strip, lines)))
    pairs = list(filter(_COMMA_NUMBER.fullmatch, cells))
    others = [cell for cell in cells if not re.fullmatch(r"[+-]?\d+(,\d+([eE].?\d+)?)?", cell)]
    if not pairs or 2 * len(others) > len(cells) or (others and "," in others[-1]):
        return False
    ends = [pair.split(",")[1] for pair in pairs]
    # Whole numbers start with a zero only if all are padded to one width.
    if decimal or (len(set(map(len, ends))) > 1 and any(re.match(r"0\d", end) for end in ends)):
        return decimal != "."
    raise ValueError(
        f"A row such as {pairs[0]!r} could be one number with a decimal comma, or two whole "
        "numbers. Pass --decimal , for one column, or --delimiter , for two."
    )


def find_decimal(cells: list[str]) -> str:
    commas = list(filter(_COMMA_NUMBER.fullmatch, cells))
    points = filter(_POINT_NUMBER.fullmatch, cells if commas else ())
    if sum(not _THOUSANDS.fullmatch(cell) for cell in points) >= len(commas):
        return "."
    if all(map(_THOUSANDS.fullmatch, commas)):
        raise ValueError(
            f"The comma in {commas[0]!r} could mark decimals or thousands. Pass --decimal , for "
            "decimals, or save the file without thousands separators."
        )
    say("reading commas as decimal marks")
    return ","
