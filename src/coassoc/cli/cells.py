"""Named columns, and reading their cells as numbers, text or labels."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING = ("", "#n/a", "<na>", "n/a", "na", "nan", "none", "null")
_BOOLEANS = ("false", "true")
NUMBER = r"(?i)^[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity)$"
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|index|row[\W_]?(name|number)?s?|barcode|unnamed: 0|"
    r"__index_level_\d+__)|.*[a-z]I[Dd]"
)
_SAMPLE_NAME = re.compile(
    r"(?i)\W*(sample|subject|patient|participant|respondent|donor|specimen|replicate|batch)"
    r"[\W_]*(id|no|nr|num|number|code|name)?\W*"
)


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def as_number(cell: str) -> float | None:
    """Read one cell, with either decimal mark."""
    plain = cell.lower().replace(",", ".").replace("−", "-")
    if plain in _BOOLEANS:
        return _BOOLEANS.index(plain)
    return float(plain) if re.match(NUMBER, plain) else None


def names_an_id(name: str) -> bool:
    return _ID_NAME.fullmatch(name) is not None


def names_a_sample(name: str) -> bool:
    """Tell the name of an id that several rows may share."""
    return _SAMPLE_NAME.fullmatch(name) is not None


class Numbers(NamedTuple):
    values: np.ndarray  # NaN where a cell is missing or text
    is_text: np.ndarray


class Column(NamedTuple):
    """A column as its file has it. Text that may be an id stays text, and so keeps its zeros."""

    name: str  # empty if it has none
    position: int  # from 1
    cells: Any  # a pyarrow array; if it is a dictionary array, it has no nulls
    decimal: str = "."
    is_index: bool = False  # the file marks it as the rows' names

    def __str__(self) -> str:
        return repr(self.name) if self.name else str(self.position)

    def text(self) -> Any:
        try:
            return pc.cast(self.cells, pa.large_string()).fill_null("")
        except pa.ArrowException:
            raise ValueError(
                f"Column {self} holds {self.cells.type}, which is neither numbers nor text. "
                "Leave it out with --ignore."
            ) from None

    def cell(self, row: Any) -> str:
        return self.text()[int(row)].as_py()

    def is_distinct(self) -> bool:
        parts = (self._replace(cells=self.cells[:1000]), self)  # the first settles most columns
        return all(part.count_distinct() == len(part.cells) for part in parts)

    def count_distinct(self) -> int:
        return len(pc.unique(self.cells))

    def has_leading_zeros(self) -> bool:
        return bool(pc.any(pc.match_substring_regex(self.text(), r"^\s*0\d")).as_py())

    def is_blank(self) -> np.ndarray:
        if self._is_numeric():
            return np.asarray(self.cells.is_null())
        return np.asarray(pc.equal(pc.utf8_trim_whitespace(self.text()), ""))

    def numbers(self) -> Numbers:
        if self._is_numeric():
            is_single = pa.types.is_float32(self.cells.type)
            values = self.cells if is_single else pc.cast(self.cells, pa.float64(), safe=False)
            return Numbers(np.asarray(values), np.zeros(len(values), bool))
        texts, at = self._texts()
        values, is_text = _parse(texts, self.decimal)
        return Numbers(values[at], is_text[at])

    def labels(self) -> np.ndarray:
        """Number the distinct cells in order; missing cells and negative numbers give -1."""
        texts, at = self._texts()
        values, is_text = _parse(texts, self.decimal)
        ranks = np.asarray(pc.rank(texts, tiebreaker="dense")).astype(np.int32) - 1
        return np.where(is_text | (values >= 0), ranks, -1)[at]

    def _is_numeric(self) -> bool:
        kind = self.cells.type
        return pa.types.is_floating(kind) or pa.types.is_integer(kind) or kind == pa.bool_()

    def _texts(self) -> tuple[Any, Any]:
        """Return trimmed texts and each row's place among them, so that repeats are read once."""
        if not pa.types.is_dictionary(self.cells.type):
            return pc.utf8_trim_whitespace(self.text()), slice(None)
        cells = self.cells.combine_chunks()
        return pc.utf8_trim_whitespace(cells.dictionary), np.asarray(cells.indices).astype(np.intp)


def find_columns(columns: list[Column], wanted: list[str]) -> list[Column]:
    """Look each up by name, then by name in any case, then by position, then as a list."""
    found = []
    for name in wanted:
        parts = [part.strip() for part in name.split(",")]
        matches = (
            [column for column in columns if column.name == name]
            or [column for column in columns if column.name.casefold() == name.casefold()]
            or [column for column in columns if str(column.position) == name]
            or (find_columns(columns, parts) if len(parts) > 1 else [])
        )
        if not matches:
            raise ValueError(f"There is no column {name!r}. The columns are: {listed(columns)}.")
        found += matches
    return found


def listed(columns: Iterable[Column]) -> str:
    names = list(map(str, columns))
    return ", ".join(names[:12]) + (f" and {len(names) - 12:,} more" if len(names) > 12 else "")


def _parse(cells: Any, decimal: str) -> Numbers:
    if decimal == ",":
        # Beside decimal commas a point marks thousands, so it must not read as a decimal.
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
    try:
        pc.cast(cells[:100], pa.float64())  # Arrow is slow to fail on many cells
        return Numbers(np.asarray(pc.cast(cells, pa.float64())), np.zeros(len(cells), bool))
    except pa.ArrowInvalid:
        cells = pc.replace_substring(pc.ascii_lower(cells), "−", "-")
    is_number = pc.match_substring_regex(cells, NUMBER)
    values = np.asarray(pc.cast(pc.if_else(is_number, cells, None), pa.float64()))
    if np.isin(values[~np.isnan(values)], (0, 1)).all():  # among other numbers, True is a slip
        booleans = np.asarray(pc.index_in(cells, pa.array(_BOOLEANS, cells.type)))
        values = np.fmax(values, booleans)
    is_absent = np.asarray(pc.is_in(cells, pa.array(MISSING, cells.type)))
    return Numbers(values, np.isnan(values) & ~is_absent)
