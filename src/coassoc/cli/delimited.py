"""Delimited text. CleverCSV sniffs the delimiter, and Arrow parses the rows."""

from __future__ import annotations

import argparse
import csv
import io
import re
import warnings
from pathlib import Path
from typing import Any

import clevercsv
import pyarrow as pa
import pyarrow.csv

from coassoc.cli.cells import Column
from coassoc.cli.layout import Row, find_layout
from coassoc.cli.messages import say

_DELIMITERS = (",;\t", "| ")  # names often hold the second kind, so it comes last
_HEAD_LINES, _HEAD_CHARACTERS, _LEAST_LINES = 1000, 100_000, 8
_SNIFFED_LINES, _SNIFFED_WIDTH = 50, 2000
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+([eE][+-]?\d+)?")
_DECIMAL_POINT = re.compile(r"[+-]?\d*\.\d+([eE][+-]?\d+)?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[,.]\d{3}")


def read_delimited(path: Path, options: argparse.Namespace) -> list[Column]:
    try:
        return _read(path, options)
    except UnicodeError:
        raise ValueError(
            f"{path} is not {options.encoding} text. Save it as UTF-8, or name its encoding, "
            "such as --encoding cp1252 or --encoding utf-16."
        ) from None
    except csv.Error as error:
        raise ValueError(f"{path} is not a table ({error}). Look for an unclosed quote.") from None


def _read(path: Path, options: argparse.Namespace) -> list[Column]:
    skip = options.skip or 0
    lines = _head(path, options.encoding, skip)
    delimiter = options.delimiter or _sniff(lines)
    reader = csv.reader(lines, delimiter=delimiter)
    rows = [Row([cell.strip() for cell in cells], skip + reader.line_num) for cells in reader]
    rows = [row for row in rows if any(row.cells)]
    if not rows:
        raise ValueError(f"{path} has no rows.")
    layout = find_layout(rows, options.header, options.skip)
    decimal = options.decimal or "."
    if options.decimal is None and delimiter != ",":
        body = (row for row in rows if row.line > layout.skipped_lines)
        decimal = _decimal_mark([cell for row in body for cell in row.cells])
    table = _parse(path, options.encoding, delimiter, layout.skipped_lines, len(layout.names))
    return [
        Column(name, at + 1, cells, decimal, is_index=at < layout.n_index_columns)
        for at, (name, cells) in enumerate(zip(layout.names, table.columns, strict=True))
    ]


def _decimal_mark(cells: list[str]) -> str:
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


def _open(path: Path) -> Any:
    compression = "gzip" if path.suffix.lower() == ".gz" else None
    return pa.input_stream(str(path), compression)


def _head(path: Path, encoding: str, skip: int) -> list[str]:
    lines: list[str] = []
    size = 0
    with io.TextIOWrapper(_open(path), encoding, newline="") as file:
        for number, line in enumerate(file):
            if "\0" in line:
                raise UnicodeError
            if number >= skip:
                lines.append(line.lstrip("\ufeff"))
                size += len(line)
            if len(lines) >= (_LEAST_LINES if size > _HEAD_CHARACTERS else _HEAD_LINES):
                break
    return lines


def _sniff(lines: list[str]) -> str:
    sample = [line.rstrip("\r\n")[:_SNIFFED_WIDTH] for line in lines if line.strip()][
        :_SNIFFED_LINES
    ]
    if not sample:
        return ","
    for delimiters in _DELIMITERS:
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


def _parse(path: Path, encoding: str, delimiter: str, skip: int, width: int) -> Any:
    names, ragged = list(map(str, range(width))), []

    def judge(row: Any) -> str:
        if not row.text.replace(delimiter, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    # Arrow's threads would call `judge` while the interpreter exits, so it parses on this one.
    reading = {"use_threads": False, "block_size": max(2**22, 2000 * width), "encoding": encoding}
    try:
        with _open(path) as file:
            return pyarrow.csv.read_csv(
                file,
                pyarrow.csv.ReadOptions(column_names=names, skip_rows=skip, **reading),
                pyarrow.csv.ParseOptions(
                    delimiter=delimiter, newlines_in_values=True, invalid_row_handler=judge
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
    except pa.ArrowInvalid as error:
        if ragged:
            raise ValueError(
                f"Rows of {path} have {width} cells separated by {delimiter!r}, but this one has "
                f"{ragged[0].actual_columns}: {ragged[0].text[:60]!r}. Mend or remove it, or "
                "name another --delimiter."
            ) from None
        if "UTF8" in str(error):
            raise UnicodeError from None
        raise ValueError(f"{path} is not a table: {error}") from None
