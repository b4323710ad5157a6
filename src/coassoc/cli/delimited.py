"""Reading delimited text, whose rows Arrow parses."""

from __future__ import annotations

import argparse
import csv
import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.csv

from coassoc.cli.cells import Column, as_number, find_columns, names_a_sample, names_an_id
from coassoc.cli.dialect import (
    decimal_mark,
    is_aligned,
    is_one_column,
    single_spaced,
    sniff_delimiter,
)
from coassoc.cli.layout import Row, find_layout

_HEAD_LINES, _HEAD_CHARACTERS, _LEAST_LINES = 1000, 100_000, 8
_TYPED_ROWS = 50
_REPEATING = pa.dictionary(pa.int32(), pa.string())


class _Text(NamedTuple):
    path: Path
    encoding: str
    delimiter: str
    decimal: str
    n_lines_above: int


def read_delimited(path: Path, options: argparse.Namespace, as_labels: bool) -> list[Column]:
    try:
        return _read(path, options, as_labels)
    except UnicodeError:
        raise ValueError(
            f"{path} is not {options.encoding} text. Save it as UTF-8, or name its encoding, "
            "such as --encoding cp1252 or --encoding utf-16."
        ) from None
    except csv.Error as error:
        raise ValueError(f"{path} is not a table ({error}). Look for an unclosed quote.") from None


def _read(path: Path, options: argparse.Namespace, as_labels: bool) -> list[Column]:
    skip = options.skip or 0
    lines = _head(path, options.encoding, skip)
    delimiter = options.delimiter or sniff_delimiter(lines)
    if not (options.delimiter or as_labels) and is_one_column(lines, options.decimal):
        delimiter = ";"
    is_padded = delimiter == " " and is_aligned(lines)
    reader = csv.reader(map(single_spaced, lines) if is_padded else lines, delimiter=delimiter)
    rows = [Row([cell.strip() for cell in cells], skip + reader.line_num) for cells in reader]
    rows = [row for row in rows if any(row.cells)]
    if not rows:
        raise ValueError(f"{path} has no rows.")
    names, n_above, n_index_columns = find_layout(rows, options.header, options.skip)
    body = [row.cells for row in rows if row.line > n_above and len(row.cells) == len(names)]
    decimal = options.decimal or decimal_mark([cell for cells in body for cell in cells])
    columns = [
        Column(name, at + 1, [cells[at] for cells in body], decimal, at < n_index_columns)
        for at, name in enumerate(names)
    ]
    ids = {column.position for column in find_columns(columns, options.id)}
    types = [pa.string() if c.position in ids else _compact_type(c) for c in columns]
    text = _Text(path, options.encoding, delimiter, decimal, n_above)
    with _for_arrow(text, is_padded) as text:
        table = _parse(text, types, path)
    return [c._replace(cells=cells) for c, cells in zip(columns, table.columns, strict=True)]


def _compact_type(head: Column) -> Any:
    """Choose by a column's first cells. Only fractions, which are no ids, lose their spelling."""
    may_be_id = head.is_index or names_an_id(head.name) or names_a_sample(head.name)
    numbers = [as_number(cell) for cell in head.cells[:_TYPED_ROWS] if cell]
    if not may_be_id and None not in numbers and any(number % 1 for number in numbers if number):
        return pa.float64()
    return _REPEATING if 2 * len(set(head.cells)) <= len(head.cells) else pa.string()


def _open(path: Path) -> Any:
    compression = "gzip" if path.suffix.lower() == ".gz" else None
    return pa.input_stream(str(path), compression)


def _lines(path: Path, encoding: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(_open(path), encoding, newline="")


def _head(path: Path, encoding: str, skip: int) -> list[str]:
    lines: list[str] = []
    size = 0
    with _lines(path, encoding) as file:
        for number, line in enumerate(file):
            if "\0" in line:
                raise UnicodeError
            if number >= skip:
                lines.append(line.lstrip("\ufeff"))
                size += len(line)
            if len(lines) >= (_LEAST_LINES if size > _HEAD_CHARACTERS else _HEAD_LINES):
                break
    return lines


@contextmanager
def _for_arrow(text: _Text, is_padded: bool) -> Iterator[_Text]:
    """Make a copy in UTF-8 and without padding, if the text is not so already.

    Arrow splits at every space, and its own decoding deadlocks if a bad row ends the reading.
    """
    if text.encoding == "utf-8" and not is_padded:
        yield text
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "table"
        with _lines(text.path, text.encoding) as lines, copy.open("wb") as file:
            for line in lines:
                file.write(
                    (single_spaced(line.lstrip("\ufeff")) + "\n" if is_padded else line).encode()
                )
        yield text._replace(path=copy, encoding="utf-8")


def _parse(text: _Text, types: list[Any], source: Path) -> Any:
    ragged = []

    def judge(row: Any) -> str:
        if not row.text.replace(text.delimiter, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    # Text among fractions fails the first attempt, and its column may be one to leave out.
    for kinds in (types, [pa.string() if kind == pa.float64() else kind for kind in types]):
        try:
            return _read_rows(text, kinds, judge)
        except pa.ArrowInvalid as error:
            failure = str(error)
        if ragged:
            raise ValueError(
                f"Rows of {source} have {len(types)} cells separated by {text.delimiter!r}, but "
                f"this one has {ragged[0].actual_columns}: {ragged[0].text[:60]!r}. Mend or "
                "remove it, or name another --delimiter."
            )
    if "UTF8" in failure:
        raise UnicodeError
    raise ValueError(f"{source} is not a table: {failure}")


def _read_rows(text: _Text, types: list[Any], handler: Any) -> Any:
    kinds = {str(at): kind for at, kind in enumerate(types)}
    reading = pyarrow.csv.ReadOptions(
        column_names=list(kinds),
        skip_rows=text.n_lines_above,
        block_size=max(2**22, 2000 * len(kinds)),
        use_threads=False,  # they would call the handler while the interpreter exits
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=text.delimiter, newlines_in_values=True, invalid_row_handler=handler
    )
    converting = pyarrow.csv.ConvertOptions(
        column_types=kinds, null_values=[""], decimal_point=text.decimal
    )
    with _open(text.path) as file:
        # `read_csv` would hold the whole text in memory beside the table.
        reader, blocks = pyarrow.csv.open_csv(file, reading, parsing, converting), []
        for block in reader:  # in Python, so that Ctrl-C is noticed
            blocks.append(block)
        return pa.Table.from_batches(blocks, reader.schema)
