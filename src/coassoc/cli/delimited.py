"""Reading delimited text, whose rows Arrow parses."""

from __future__ import annotations

import csv
import io
import re
from argparse import Namespace
from itertools import chain, islice, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.csv

from coassoc.cli.cells import MISSING, Column, find_columns
from coassoc.cli.dialect import PADDING, find_decimal, find_delimiter, is_one_column
from coassoc.cli.ids import SAMPLE_NAME
from coassoc.cli.layout import find_layout
from coassoc.cli.messages import say
from coassoc.cli.room import TABLE_BYTES, TEXT_BYTES, require_room, unpacked_size
from coassoc.data.columns import ID_NAME

_NULLS = {*MISSING, *map(str.upper, MISSING), "NaN", "None"}
_PLAIN_NUMBER = {mark: re.compile(rf"[+-]?(0|[1-9]\d*)([{mark}]\d+)?([eE].?\d+)?") for mark in ".,"}


def read_text(path: Path, options: Namespace) -> list[Column]:
    try:
        return read_delimited(path, options, options.encoding or "utf-8")
    except UnicodeError:
        if options.encoding:
            raise
    import chardet

    with open_bytes(path) as file:
        blocks = iter(lambda: file.read(2**16), b"")
        sample = next((block for block in blocks if not block.isascii() or 0 in block), b"")
    # A table has too few letters to choose among all code pages, so these are Excel's.
    found = chardet.detect(sample, include_encodings=["utf-16", "utf-16-le", "cp1252"])["encoding"]
    if not found:
        raise UnicodeError
    say(f"reading the text as {found}; --encoding overrides that")
    return read_delimited(path, options, found)


def read_delimited(path: Path, options: Namespace, encoding: str) -> list[Column]:
    skip = options.skip or 0
    with _lines(path, encoding) as file:
        lines = [*islice(file, skip, skip + 8)]
        lines += islice(file, min(1000, 800_000 // (1 + len("".join(lines)))))
    if "\0" in (head := "".join(lines)):
        raise UnicodeError
    mark = find_delimiter(lines) if options.delimiter in (None, " ") else options.delimiter
    if not (options.delimiter or options.as_labels) and is_one_column(lines, options.decimal):
        mark = ";"
    mark = " " if options.delimiter == " " and mark != PADDING else mark
    reader = csv.reader(map(_unpadded, lines) if mark == PADDING else lines, delimiter=mark[0])
    numbered = ((skip + reader.line_num, list(map(str.strip, cells))) for cells in reader)
    if not (rows := {line: cells for line, cells in numbered if any(cells)}):
        raise ValueError(f"{options.input} has no rows.")
    names, n_above = find_layout(rows, options.header, options.skip)
    body = [cells for line, cells in rows.items() if line > n_above and len(cells) == len(names)]
    if not body:
        raise ValueError("The table has a header but no rows.")
    # Among labelings, 1,0 and 1,1 name the parts of cluster 1.
    cells = [] if options.as_labels else [cell for row in body for cell in row]
    decimal = options.decimal or find_decimal(cells)
    n_index = len(list(takewhile(lambda name: not name, names))) * any(names)
    heads = enumerate(zip(names, *body, strict=True), 1)
    columns = [Column(name, at, cells, decimal, at <= n_index) for at, (name, *cells) in heads]
    ids = set(columns if options.as_labels else find_columns(columns, options.id))
    types = [_compact_type(column, column in ids) for column in columns]
    texts = (c.cells for c, kind in zip(columns, types, strict=True) if kind == pa.string())
    in_head = TABLE_BYTES * len(names) * len(rows) + TEXT_BYTES * len("".join(chain(*texts)))
    require_room(options, in_head * unpacked_size(path) / len(head.encode(encoding)))
    with TemporaryDirectory() as folder:
        # Arrow splits at every space, and its own decoding deadlocks if a bad row ends the reading.
        if encoding != "utf-8" or mark == PADDING:
            with _lines(path, encoding) as file, open(path := Path(folder, "t"), "wb") as copy:
                copy.writelines(map(str.encode, map(_unpadded, file) if mark == PADDING else file))
        table = _parse(path, n_above, mark[0], decimal, types)
    whole = zip(columns, table.columns, strict=True)
    return [Column(c.name, c.position, cells, decimal, c.is_index) for c, cells in whole]


def open_bytes(path: Path) -> Any:
    return pa.input_stream(str(path), "gzip" if path.suffix.lower() == ".gz" else None)


def _lines(path: Path, encoding: str) -> io.TextIOWrapper:
    file = open_bytes(path)
    return io.TextIOWrapper(file, "utf-8-sig" if encoding == "utf-8" else encoding, newline="")


def _unpadded(line: str) -> str:
    return " ".join(re.findall(r'(?:"[^"]*"|\S)+', line) if '"' in line else line.split()) + "\n"


def _compact_type(head: Column, keeps_spelling: bool) -> Any:
    """Choose by a column's first cells. Numbers that may be ids or labels keep their spelling."""
    is_named = head.is_index or ID_NAME.match(head.name) or SAMPLE_NAME.match(head.name)
    is_first_whole = head.position == 1 and head.decimal not in "".join(head.cells)
    is_number = _PLAIN_NUMBER[head.decimal].fullmatch
    if not (keeps_spelling or is_named or is_first_whole) and all(
        map(is_number, set(head.cells) - _NULLS)
    ):
        return pa.float64()
    repeats = 2 * len(set(head.cells)) <= len(head.cells)
    return pa.dictionary(pa.int32(), pa.string()) if repeats else pa.string()


def _parse(path: Path, n_above: int, mark: str, decimal: str, types: list[Any]) -> Any:
    ragged = []

    def judge(row: Any) -> str:
        if row.text.replace(mark, "").strip():
            ragged.append(f"has {row.actual_columns}: {row.text[:60]!r}")
        return "error" if ragged else "skip"

    kinds = {str(at): kind for at, kind in enumerate(types)}
    # Threads would call `judge` while the interpreter exits.
    reading = pyarrow.csv.ReadOptions(
        use_threads=False,
        block_size=max(2**22, 2000 * len(kinds)),
        skip_rows=n_above,
        column_names=list(kinds),
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=mark, newlines_in_values=True, invalid_row_handler=judge
    )
    converting = pyarrow.csv.ConvertOptions(
        column_types=kinds, null_values=list(_NULLS), decimal_point=decimal
    )
    try:
        with open_bytes(path) as file:
            reader = pyarrow.csv.open_csv(file, reading, parsing, converting)
            return pa.Table.from_batches((block for block in reader), reader.schema)  # for Ctrl-C
    except pa.ArrowInvalid as error:
        if ragged:
            raise ValueError(
                f"Rows have {len(types)} cells separated by {mark!r}, but this one {ragged[0]}. "
                "Mend or remove it, or name another --delimiter."
            ) from None
        if "UTF8" in str(error):
            raise UnicodeError from None
        if pa.float64() not in types:
            raise
    # There is text among fractions, and its column may be one to leave out.
    return _parse(path, n_above, mark, decimal, [pa.string()] * len(types))
