"""Writing results: whole or not at all, and never over the input."""

from __future__ import annotations

import secrets
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from coassoc.cli.cells import NUMBER, Column
from coassoc.cli.messages import say


def check_paths(source: Path, output: Path, report: Path | None) -> None:
    if output.suffix.lower() not in (".csv", ".tsv", ".txt"):
        raise ValueError(f"The output is text, so give -o a .csv or .tsv file, not {output}.")
    paths = {"the input": source, "-o": output} | ({"--report": report} if report else {})
    for (role, path), (other_role, other) in combinations(paths.items(), 2):
        exist = path.exists() and other.exists()
        if path.resolve() == other.resolve() or (exist and path.samefile(other)):
            raise ValueError(f"{other_role} {other} would overwrite {role}. Choose another name.")
    for path in filter(None, (output, report)):
        if path.exists() and not path.is_file():
            raise ValueError(f"Cannot write {path}: it is a folder or a device.")
        try:  # without a name, so that nothing is left if the process is killed
            tempfile.TemporaryFile(dir=path.resolve().parent).close()
        except OSError as error:
            raise ValueError(f"Cannot write {path}: {error.strerror}.") from None


@contextmanager
def drafted(path: Path) -> Iterator[BinaryIO]:
    """Write beside `path`, and take its place only if the block ends well."""
    target = path.resolve()
    draft = target.with_name(f".coassoc-{secrets.token_hex(4)}.part")
    try:
        draft.touch(exist_ok=False)
        if target.exists():
            draft.chmod(target.stat().st_mode | 0o200)
        with draft.open("wb") as file:
            yield file
        draft.replace(target)
    finally:
        if draft.exists():
            draft.unlink()


def write_rows(
    file: BinaryIO, path: Path, ids: Sequence[Column], results: dict[str, np.ndarray]
) -> None:
    names = [column.name or ("id" if at == 0 else f"id{at + 1}") for at, column in enumerate(ids)]
    names = [f"input_{name}" if name.lower() in results else name for name in names]
    header = _as_text(pa.array([*names, *results]))
    texts = [_as_text(column.text()) for column in ids]
    # A spreadsheet set to another delimiter would start a new cell inside unquoted text.
    may_split = any(_holds(cells, r'[,;"\t\r\n]') for cells in (header, *texts))
    options = pyarrow.csv.WriteOptions(
        include_header=False,  # Arrow would always quote it
        delimiter="\t" if path.suffix.lower() == ".tsv" else ",",
        quoting_style="needed" if may_split else "none",
    )
    top = [header[at : at + 1] for at in range(len(header))]
    numbers = [values.round(6) for values in results.values()]
    for columns in (top, [*texts, *numbers]):
        pyarrow.csv.write_csv(pa.table(columns, names=header.to_pylist()), file, options)


def _holds(cells: Any, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def _as_text(cells: Any) -> Any:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    is_formula = pc.match_substring_regex(cells, r"^[\s\pZ\pC]*[=+@-]")
    if pc.any(is_formula).as_py():
        is_number = pc.match_substring_regex(pc.replace_substring(cells, ",", "."), NUMBER)
        is_formula = pc.and_not(is_formula, is_number)
    if not pc.any(is_formula).as_py():
        return cells
    say("warning: text that starts with =, +, - or @ is written after an apostrophe")
    return pc.if_else(is_formula, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)
