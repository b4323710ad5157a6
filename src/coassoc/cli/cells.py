"""Named columns, and reading their cells as numbers, text or labels."""

from __future__ import annotations

import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from coassoc.validation import plain_text

MISSING = ("", "#n/a", "<na>", "n/a", "na", "nan", "none", "null")
NUMBER = r"(?i)^[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity)$"


@dataclass(frozen=True, eq=False)
class Column:
    """A column as its file has it. Text that may be an id stays text, and so keeps its zeros."""

    name: str  # empty if it has none
    position: int  # from 1
    cells: Any  # a pyarrow array
    decimal: str = "."
    is_index: bool = False  # the file marks it as the rows' names

    def __str__(self) -> str:
        return repr(self.name) if self.name else str(self.position)

    @property
    def option(self) -> str:
        return shlex.quote(self.name or str(self.position))

    @cached_property
    def is_numeric(self) -> bool:
        return pa.types.is_floating(kind := self.cells.type) or pa.types.is_integer(kind)

    @cached_property
    def has_text(self) -> bool:
        return not self.is_numeric and bool(self.numbers[1].any())

    @cached_property
    def is_whole(self) -> bool:
        """Whether no cell is a fraction. The first rows settle that for most columns."""
        parts = self.numbers[0][:100], self.numbers[0][100:]
        return not any(len(part) and np.count_nonzero(part > np.floor(part)) for part in parts)

    @cached_property
    def is_distinct(self) -> bool:
        if not self.is_numeric:
            return np.bincount(self.spellings[1]).max() == 1
        head = self.numbers[0][:100].tolist()
        return len(set(head)) == len(head) and len(self.cells.unique()) == len(self.cells)

    def text(self) -> Any:
        try:
            return pc.cast(self.cells, pa.large_string()).fill_null("")
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            raise ValueError(
                f"Column {self} holds {self.cells.type}. Pass --ignore {self.option}."
            ) from None

    def unpacked(self) -> list[Column]:
        """Return a column for each place of a column of vectors, as embeddings are saved."""
        kind = self.cells.type
        if not (hasattr(kind, "value_field") and pa.types.is_floating(kind.value_type)):
            return [self]
        lengths = pc.list_value_length(self.cells).fill_null(0).to_numpy()
        if (is_odd := lengths != lengths.max()).any():
            raise ValueError(
                f"Column {self} holds vectors of {lengths.max():,} numbers, but that of data row "
                f"{is_odd.argmax() + 1:,} has {lengths[is_odd][0]:,}. Mend it, or pass "
                f"--ignore {self.option}."
            )
        places = pc.list_flatten(self.cells).to_numpy().reshape(len(lengths), -1).T
        return [
            Column(f"{self.name}_{at}", self.position, pa.array(cells))
            for at, cells in enumerate(places, 1)
        ]

    @cached_property
    def spellings(self) -> tuple[Any, np.ndarray]:
        """The distinct texts, trimmed, and each row's place among them."""
        is_coded = pa.types.is_dictionary(self.cells.type) and not self.cells.null_count
        coded = self.cells if is_coded else self.text().dictionary_encode()
        coded = coded.combine_chunks() if isinstance(coded, pa.ChunkedArray) else coded
        return pc.utf8_trim_whitespace(coded.dictionary.cast(pa.string())), coded.indices.to_numpy()

    @cached_property
    def numbers(self) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's value, NaN where it is missing or text, and whether it is text."""
        if self.is_numeric:
            values = self.cells.to_numpy(zero_copy_only=False)
            kind = np.float32 if values.dtype == np.float32 else np.float64
            return values.astype(kind, copy=False), np.zeros(len(values), bool)
        texts, at = self.spellings
        values, is_text = _parse(texts, self.decimal)
        return values.take(at), is_text.take(at)

    def is_blank(self) -> np.ndarray:
        if self.is_numeric or pa.types.is_nested(self.cells.type):
            return np.asarray(self.cells.is_null())
        texts, at = self.spellings
        return (np.asarray(pc.binary_length(texts)) == 0)[at]

    def matches(self, pattern: str) -> np.ndarray:
        texts, at = self.spellings
        return np.asarray(pc.match_substring_regex(texts, pattern))[at]

    def words(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the sorted texts that a reader tells apart, and each row's place among them."""
        texts, at = self.spellings
        plain = list(map(plain_text, texts.to_pylist()))
        keys = [text.casefold() if len(text) > 2 else text for text in plain]  # Aa is not AA
        commonest = {keys[i]: plain[i] for i in np.bincount(at).argsort(kind="stable").tolist()}
        alike = list(map(commonest.get, keys, plain))
        words, places = np.unique(np.array(alike, object), return_inverse=True)
        return words, places.astype(np.int32)[at]

    def labels(self) -> np.ndarray:
        """Keep whole numbers, and rank anything else. Gaps and negative numbers give -1."""
        values, is_text = self.numbers
        values = np.fmax(values, -1)
        if not is_text.any() and values.max() < 2**31 and (values == np.floor(values)).all():
            return values.astype(np.int32)
        is_label = (values >= 0) | is_text & ~self.matches(r"^-\d+,\d+$")
        return np.where(is_label, self.words()[1], np.int32(-1))


def _parse(cells: Any, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    try:
        pc.cast((plain := _with_points(cells, decimal))[:100], pa.float64())  # slow to fail on many
        return np.asarray(pc.cast(plain, pa.float64())), np.zeros(len(cells), bool)
    except pa.ArrowInvalid:
        cells = pc.if_else(pc.match_substring_regex(cells, r"\pL \pL"), "words", cells)  # shorter
        cells = pc.utf8_lower(pc.replace_substring(cells, "−", "-"))
    # 1,234.5 and 1,234,567 show that a column marks thousands, but 1,234 alone does not.
    mark = r"[.'\pZ]" if decimal == "," else r"[,'\pZ]"
    start, group, end = r"^[+-]?\d{1,3}", rf"({mark}\d{{3}})", rf"([{decimal}]\d+)"
    if pc.any(pc.match_substring_regex(cells[:9999], f"{start}{group}+({group}|{end})$")).as_py():
        is_grouped = pc.match_substring_regex(cells, f"{start}{group}+{end}?$")
        cells = pc.if_else(is_grouped, pc.replace_substring_regex(cells, mark, ""), cells)
    cells = _with_points(cells, decimal)
    is_number = pc.match_substring_regex(cells, NUMBER)
    values = np.asarray(pc.cast(pc.if_else(is_number, cells, None), pa.float64()))
    if np.isin(values[~np.isnan(values)], (0, 1)).all():  # among other numbers, True is a slip
        values = np.fmax(values, np.asarray(pc.index_in(cells, pa.array(["false", "true"]))))
    return values, np.isnan(values) & ~np.asarray(pc.is_in(cells, pa.array(MISSING)))


def _with_points(cells: Any, decimal: str) -> Any:
    """Beside decimal commas a point marks thousands, so it must not read as a decimal."""
    if decimal == ".":
        return cells
    return pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")


def find_columns(columns: list[Column], wanted: Iterable[str]) -> list[Column]:
    """Look each up by name, in any case, by position, as a list, and last as a pattern."""
    found = []
    for name in wanted:
        matches = (
            [c for c in columns if c.name == name]
            or [c for c in columns if c.name.casefold() == name.casefold()]
            or [c for c in columns if str(c.position) == name]
            or find_columns(columns, map(str.strip, name.split(",") if "," in name else ()))
            or [c for c in columns if fnmatchcase(c.name.casefold(), name.casefold())]
        )
        if not matches:
            raise ValueError(f"There is no column {name!r}. The columns are: {listed(columns)}.")
        found += matches
    return found


def listed(columns: Iterable[object]) -> str:
    names = list(map(str, columns))
    return ", ".join(names[:12]) + (f" and {len(names) - 12:,} more" if len(names) > 12 else "")
