"""Writing results: whole or not at all, and never over the input."""

from __future__ import annotations

import csv
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from typing import TextIO

import numpy as np

from coassoc.cli.cells import Column, as_number
from coassoc.cli.messages import say

_RESULT_NAMES = ("cluster", "confidence")
_FORMULA_STARTS = ("=", "+", "-", "@")


def check_paths(source: Path, output: Path, report: Path | None) -> None:
    if output.suffix.lower() not in (".csv", ".tsv", ".txt"):
        raise ValueError(f"The output is text, so give -o a .csv or .tsv file, not {output}.")
    paths = {"the input": source, "-o": output} | ({"--report": report} if report else {})
    for (role, path), (other_role, other) in combinations(paths.items(), 2):
        exist = path.exists() and other.exists()
        if path.resolve() == other.resolve() or (exist and path.samefile(other)):
            raise ValueError(f"{other_role} {other} would overwrite {role}. Choose another name.")


@contextmanager
def drafted(path: Path) -> Iterator[TextIO]:
    """Write beside `path`, and take its place only if the block ends well."""
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise ValueError(f"Cannot write {path}: it is a folder or a device.")
    draft = target.with_name(f".coassoc-{secrets.token_hex(4)}.part")
    try:
        try:
            draft.touch(exist_ok=False)
        except OSError as error:
            raise ValueError(f"Cannot write {path}: {error.strerror}.") from None
        if target.exists():
            draft.chmod(target.stat().st_mode | 0o200)
        with draft.open("w", encoding="utf-8", newline="") as file:
            yield file
        draft.replace(target)
    finally:
        if draft.exists():
            draft.unlink()


def write_rows(
    file: TextIO, path: Path, ids: list[Column], labels: np.ndarray, confidence: np.ndarray
) -> None:
    names = [column.name or ("id" if at == 0 else f"id{at + 1}") for at, column in enumerate(ids)]
    names = [f"input_{name}" if name.lower() in _RESULT_NAMES else name for name in names]
    names, texts = _as_text(names), [_as_text(column.text()) for column in ids]
    # A spreadsheet set to another delimiter would start a new cell inside unquoted text.
    may_split = any(re.search(r"[,;\t\r]", "".join(cells)) for cells in (names, *texts))
    writer = csv.writer(
        file,
        delimiter="\t" if path.suffix.lower() == ".tsv" else ",",
        lineterminator="\n",
        quoting=csv.QUOTE_NONNUMERIC if may_split else csv.QUOTE_MINIMAL,
    )
    writer.writerow([*names, *_RESULT_NAMES])
    figures = labels.tolist(), confidence.round(6).tolist()
    writer.writerows(zip(*texts, *figures, strict=True))


def _as_text(cells: list[str]) -> list[str]:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    safe = [
        f"'{cell}"
        if cell.lstrip().startswith(_FORMULA_STARTS) and as_number(cell) is None
        else cell
        for cell in cells
    ]
    if safe != cells:
        say("warning: text that starts with =, +, - or @ is written after an apostrophe")
    return safe
