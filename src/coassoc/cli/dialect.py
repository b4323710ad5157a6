"""How a text marks its columns and its decimals, judged by its first lines."""

from __future__ import annotations

import csv
import re
import warnings

import clevercsv

from coassoc.cli.messages import say

_DELIMITERS = (",;\t", "| ")  # names often hold the second kind, so it comes last
_SNIFFED_LINES, _SNIFFED_WIDTH = 50, 2000
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+([eE][+-]?\d+)?")
_DECIMAL_POINT = re.compile(r"[+-]?\d*\.\d+([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[,.]\d{3}")
_WHOLE_OR_COMMA = re.compile(r"[+-]?\d+(?:,(\d+)(?:[eE][+-]?\d+)?)?")
_SPACED_COMMAS = re.compile(
    rf' *("[^"]*"|{_WHOLE_OR_COMMA.pattern})( +{_WHOLE_OR_COMMA.pattern})+ *'
)
_SPACED_CELL = re.compile(r'(?:"[^"]*"|\S)+')


def sniff_delimiter(lines: list[str]) -> str:
    sample = [line.rstrip("\r\n")[:_SNIFFED_WIDTH] for line in lines if line.strip()][
        :_SNIFFED_LINES
    ]
    if not sample:
        return ","
    n_spaced = sum(bool(_SPACED_COMMAS.fullmatch(line)) for line in sample)
    # In `1,5 2,25` the commas would pass for delimiters.
    for delimiters in _DELIMITERS[1:] if 2 * n_spaced > len(sample) else _DELIMITERS:
        sample = [single_spaced(line) for line in sample] if " " in delimiters else sample
        with warnings.catch_warnings(action="ignore"):
            dialect = clevercsv.Detector().detect("\n".join(sample), delimiters=list(delimiters))
        if dialect is None:
            raise ValueError("Cannot tell what separates the columns. Name it with --delimiter.")
        # One that only a title or the header holds does not separate the data.
        if dialect.delimiter and 2 * sum(dialect.delimiter in line for line in sample) > len(
            sample
        ):
            if dialect.delimiter != ",":
                say(f"splitting columns at {dialect.delimiter!r}; --delimiter overrides that")
            return dialect.delimiter
    return ";"  # one column, in which a comma is a decimal mark


def is_one_column(lines: list[str], decimal: str | None) -> bool:
    """Tell a column of decimal commas from two columns of whole numbers, or else ask."""
    filled = [line.strip() for line in lines if line.strip()]
    numbers = [match for line in filled if (match := _WHOLE_OR_COMMA.fullmatch(line))]
    fractions = [number[1] for number in numbers if number[1]]
    others = [line for line in filled if not _WHOLE_OR_COMMA.fullmatch(line)]
    if len(numbers) < len(others) or not fractions or (others and "," in others[-1]):
        return False
    if decimal:
        return decimal == ","
    # Whole numbers start with a zero only if all are padded to one width.
    if len(set(map(len, fractions))) > 1 and any(re.match(r"0\d", part) for part in fractions):
        return True
    example = next(number[0] for number in numbers if number[1])
    raise ValueError(
        f"A row such as {example!r} could be one number with a decimal comma, or two whole "
        "numbers. Pass --decimal , for one column, or --delimiter , for two."
    )


def is_aligned(lines: list[str]) -> bool:
    """Runs of spaces are padding, unless rows have one width only if they hold empty cells."""
    plain, spaced = (
        {len(cells) for cells in csv.reader(rows, delimiter=" ") if cells}
        for rows in (lines, map(single_spaced, lines))
    )
    return len(spaced) == 1 or len(plain) > 1


def single_spaced(line: str) -> str:
    return " ".join(_SPACED_CELL.findall(line) if '"' in line else line.split())


def decimal_mark(cells: list[str]) -> str:
    commas = list(filter(_DECIMAL_COMMA.fullmatch, cells))
    if not commas:
        return "."
    points = filter(_DECIMAL_POINT.fullmatch, cells)
    if sum(not _THOUSANDS.fullmatch(cell) for cell in points) >= len(commas):
        return "."
    if all(map(_THOUSANDS.fullmatch, commas)):
        raise ValueError(
            f"The comma in {commas[0]!r} could mark decimals or thousands. Pass --decimal , for "
            "decimals, or save the file without thousands separators."
        )
    say("reading commas as decimal marks")
    return ","
