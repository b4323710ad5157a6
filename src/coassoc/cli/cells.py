"""Named columns, and reading their cells as numbers, text or labels."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING = ("", "#n/a", "<na>", "n/a", "na", "nan", "none", "null")
_NUMBER = r"^[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity)$"
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|index|row[\W_]?(name|number)?s?|barcode|unnamed: 0|"
    r"__index_level_\d+__)|.*[a-z]I[Dd]"
)


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def as_number(cell: str) -> float | None:
    """Read one cell, with either decimal mark."""
    plain = cell.lower().replace(",", ".")
    return float(plain) if re.match(_NUMBER, plain) else None


def names_an_id(name: str) -> bool:
    return _ID_NAME.fullmatch(name) is not None


class Numbers(NamedTuple):
    values: np.ndarray  # NaN where a cell is missing or text
    is_text: np.ndarray


class Column(NamedTuple):
    """A column as its file has it. Cells of delimited text stay text, so that ids keep zeros."""

    name: str  # empty if it has none
    position: int  # from 1
    cells: Any  # a pyarrow array
    decimal: str = "."
    is_index: bool = False  # the file marks it as the rows' names

    def __str__(self) -> str:
        return repr(self.name) if self.name else str(self.position)

    def text(self) -> list[str]:
        return self._strings().to_pylist()

    def cell(self, row: Any) -> str:
        return self._strings()[int(row)].as_py()

    def is_distinct(self) -> bool:
        parts = (self.cells[:1000], self.cells)  # the first settles it for most columns
        return all(pc.count_distinct(part, "all").as_py() == len(part) for part in parts)

    def count_distinct(self) -> int:
        return pc.count_distinct(self.cells, "all").as_py()

    def has_leading_zeros(self) -> bool:
        return bool(pc.any(pc.match_substring_regex(self._strings(), r"^\s*0\d")).as_py())

    def is_blank(self) -> np.ndarray:
        if not pa.types.is_string(self.cells.type):
            return np.asarray(self.cells.is_null())
        return np.asarray(pc.equal(pc.utf8_trim_whitespace(self._strings()), ""))

    def numbers(self) -> Numbers:
        cells, kind = self.cells, self.cells.type
        if pa.types.is_float32(kind):
            return Numbers(np.asarray(cells), np.zeros(len(cells), bool))
        if not (pa.types.is_floating(kind) or pa.types.is_integer(kind) or kind == pa.bool_()):
            cells = self._strings()
            if self.decimal == ",":
                # Beside decimal commas a point marks thousands, so it must not read as a decimal.
                cells = pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")
        try:
            values = pc.cast(cells, pa.float64(), safe=False)
            return Numbers(np.asarray(values), np.zeros(len(cells), bool))
        except pa.ArrowInvalid:
            return _parse_mixed(cells)

    def labels(self) -> np.ndarray:
        """Number the distinct cells in order; missing cells and negative numbers give -1."""
        cells = pc.utf8_trim_whitespace(self._strings())
        names = pc.unique(cells).sort()
        values, is_text = _parse_mixed(names)
        codes = np.where(is_text | (values >= 0), np.arange(len(names)), -1)
        return codes[np.asarray(pc.index_in(cells, names))]

    def _strings(self) -> Any:
        try:
            return pc.cast(self.cells, pa.large_string()).fill_null("")
        except pa.ArrowException:
            raise ValueError(
                f"Column {self} holds {self.cells.type}, which is neither numbers nor text. "
                "Leave it out with --ignore."
            ) from None


def _parse_mixed(cells: Any) -> Numbers:
    cells = pc.ascii_lower(pc.utf8_trim_whitespace(cells))
    is_number = pc.match_substring_regex(cells, _NUMBER)
    values = pc.cast(pc.if_else(is_number, cells, None), pa.float64())
    is_known = pc.or_(is_number, pc.is_in(cells, pa.array(MISSING, cells.type)))
    return Numbers(np.asarray(values), ~np.asarray(is_known))
