"""Sorting a pandas, polars or pyarrow table's columns into numbers, categories and the rest."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from coassoc.storage.parts import stored
from coassoc.validation import index_of, plain_text

ID_NAME = re.compile(
    r"((?i:(.*[\W_])?(id|uuid)|index|row[\W_]?(name|number)?s?|barcode|unnamed: 0|"
    r"__index_level_\d+__)|.*[a-z]I[Dd])$"
)
NO_IDS = {b"coassoc": b"no ids"}
"""Metadata on an Arrow table's fields, by which the user says that its columns are no ids."""
BLANK = "(blank)"
_KEY_NAME = re.compile(  # an id only if all its values differ
    r"(?i)((account|client|customer|employee|order|patient|product|sample|user)id|"
    r"(.*[\W_])?(no\.?|nr|number|key|code))$"
)
_DATE = re.compile(r"(\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4})([ T]\d\d?:\d\d.*)?")
_AMOUNT = re.compile(r"(?=.*[,$€£%])[-+$€£]* ?\d[\d,. ]*[€%]?")
_SYNONYMS = {
    **dict.fromkeys(("?", "#n/a", "<na>", "n/a", "na", "nan", "null"), ""),
    **dict.fromkeys(("true", "yes"), "yes"),
    **dict.fromkeys(("false", "no"), "no"),
}
_NUMERAL = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?")  # but not 007
_MOST_CATEGORIES = 64  # of a column; its rarer values are one more
_FEW_CATEGORIES, _FEWEST_ROWS = 32, 4  # beyond so many, a category needs so many rows on average
_MOST_TICKED = 0.9  # of the rows
_PHRASE, _SENTENCE = 4, 8  # words
_TELLING_ROWS = 20  # in fewer, whole numbers can be consecutive by chance


def why_not_categories(name: Any, texts: Sequence[str], counts: np.ndarray) -> str | None:
    """Say what a column of text is, if it is no feature, from its distinct texts and their counts.

    Missing cells are left out of both.
    """
    if len(texts) < 2:
        return "constant" if len(texts) else "empty"
    if ID_NAME.match(str(name)):
        return "an id"
    some = slice(None, None, -(-len(texts) // 1000))
    if all(map(_DATE.fullmatch, texts[some])):
        return "times"
    words, rows = np.array([text.count(" ") + 1 for text in texts[some]]), counts.sum()
    if len(texts) > max(2, min(rows / 2, max(_FEW_CATEGORIES, rows / _FEWEST_ROWS))):
        if 2 * len(amounts := [*filter(_AMOUNT.fullmatch, texts[some])]) > len(words):
            return f"numbers written as text, such as {amounts[0][:20]!r}"
        return "free text" if words.mean() >= 3 else "an id"
    # Comments are often a stock answer in most rows, and phrases of their own in the rest.
    n_own = np.count_nonzero((counts[some] == 1) & (words >= _PHRASE))
    is_prose = 2 * n_own > max(len(words), _TELLING_ROWS // 2)
    return "free text" if is_prose or np.average(words, weights=counts[some]) >= _SENTENCE else None


def is_tick_box(name: str, counts: np.ndarray, n_rows: int) -> bool:
    """Tell a column of one text, whose blanks mean no, from a constant with a few gaps."""
    return len(counts) == 1 and counts[0] <= _MOST_TICKED * n_rows and not ID_NAME.match(name)


class Cells(NamedTuple):
    """The columns of a table that are features, on the host."""

    numbers: np.ndarray  # NaN in the gaps
    codes: np.ndarray  # of the categories, the commonest first; -1 in the gaps


@stored("table-layout")
@dataclass(frozen=True)
class Layout:
    """Which of a table's columns, by position, hold numbers and which hold categories."""

    names: list[Any]
    numeric: list[int]
    categories: dict[int, dict[str, int]]  # each text's code
    left_out: dict[int, str]  # and why

    @staticmethod
    def fit(X: Any) -> tuple[Layout, Cells] | None:
        """Return None if X needs no layout, since all its columns are numbers and features."""
        names, table, may_have_ids = _names(X), positional(X), _may_have_ids(X)
        dtypes = _dtypes(table)
        are_numbers = [dtype.is_numeric() for dtype in dtypes]
        left_out = _idle_numbers(table, names, np.flatnonzero(are_numbers), may_have_ids)
        if all(are_numbers) and not left_out:
            return None
        spellings, parsed = {}, {}
        for at in np.flatnonzero(np.logical_not(are_numbers)).tolist():
            if dtypes[at].is_temporal() or dtypes[at].is_nested() or dtypes[at] == nw.Binary:
                left_out[at] = "times" if dtypes[at].is_temporal() else "not single values"
                continue
            cells, is_text = _spellings(table[:, at]), dtypes[at] not in (nw.Categorical, nw.Enum)
            words = [text for text in cells.texts if not (is_text and _NUMERAL.fullmatch(text))]
            name = str(names[at]) if may_have_ids else ""
            if cells.texts and not words and not ID_NAME.match(name):
                parsed[at] = cells.numbers(names[at])
            elif 0 < 10 * len(words) < len(cells.texts):
                left_out[at] = f"numbers mixed with text such as {words[0][:20]!r}"
            elif is_tick_box(name, cells.counts(), len(table)):
                spellings[at] = _Spellings([*cells.texts, BLANK], -cells.places)
            elif reason := why_not_categories(name, cells.texts, cells.counts()):
                left_out[at] = reason
            else:
                spellings[at] = cells
        numeric = [at for at in range(len(names)) if at not in left_out and at not in spellings]
        numbers = _numbers(table, numeric, parsed)
        if spellings:  # beside categories, 0 and 1 stand for no and yes
            is_0, is_1 = numbers == 0, numbers == 1
            is_flag = (is_0 | is_1 | np.isnan(numbers)).all(axis=0) & is_0.any(0) & is_1.any(0)
            spellings |= {at: _spellings(table[:, at]) for at in compress(numeric, is_flag)}
            numeric, numbers = list(compress(numeric, ~is_flag)), numbers[:, ~is_flag]
        categories = {at: spellings[at].by_frequency() for at in sorted(spellings)}
        layout = Layout(names, numeric, categories, dict(sorted(left_out.items())))
        if not (numeric or categories):
            raise ValueError(f"X has no column to cluster: {layout.omissions()}.")
        codes = [spellings[at].codes(known) for at, known in categories.items()]
        return layout, Cells(numbers, _stacked(codes, len(table)))

    def read(self, X: Any) -> Cells:
        """Read new rows. Their columns are found by name, and a new category is a gap."""
        if not is_table(X):
            raise TypeError(f"X must be a table like the fitted one, not a {type(X).__name__}.")
        table, places = positional(X), self._places(_names(X))
        dtypes = _dtypes(table)
        parsed = {
            places[at]: _spellings(table[:, places[at]]).numbers(self.names[at])
            for at in self.numeric
            if not dtypes[places[at]].is_numeric()
        }
        codes = [
            _spellings(table[:, places[at]]).codes(known) for at, known in self.categories.items()
        ]
        numbers = _numbers(table, [places[at] for at in self.numeric], parsed)
        return Cells(numbers, _stacked(codes, len(table)))

    def omissions(self) -> str:
        reasons = [f"{self.names[at]!r} ({why})" for at, why in self.left_out.items()]
        return f"left out {listed(reasons)}"

    def _places(self, names: list[Any]) -> dict[int, int]:
        if names == self.names:
            return dict(enumerate(range(len(names))))
        used, counts = [*self.numeric, *self.categories], Counter(names)
        if lacking := [repr(self.names[at]) for at in used if counts[self.names[at]] != 1]:
            raise ValueError(f"X needs exactly one column named {listed(lacking)}, as in the fit.")
        places = {name: at for at, name in enumerate(names)}
        return {at: places[self.names[at]] for at in used}


def is_table(X: Any) -> bool:
    """Tell a table in the host's memory from an array."""
    is_frame = nw.dependencies.is_into_dataframe(X) or _is_record_batch(X)
    return is_frame and type(X).__module__.partition(".")[0] != "cudf"


def column_names(X: Any) -> Sequence[Any] | None:
    return _names(X) if is_table(X) else None


def listed(items: Sequence[str], most: int = 4) -> str:
    shown = [*items[: most - 1], f"{len(items) - most + 1:,} more"] if len(items) > most else items
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def _names(X: Any) -> list[Any]:
    return X.columns.tolist() if index_of(X) is not None else getattr(X, "column_names", X.columns)


def _is_record_batch(X: Any) -> bool:
    return type(X).__module__ == "pyarrow.lib" and type(X).__name__ == "RecordBatch"


def positional(X: Any) -> nw.DataFrame[Any]:
    """Name the columns by their positions, since pandas and pyarrow let names repeat."""
    positions = list(map(str, range(X.shape[1])))
    if _is_record_batch(X):
        import pyarrow

        X = pyarrow.Table.from_batches([X])
    if index_of(X) is not None:
        X = X.copy(deep=False)
        X.columns = np.array(positions, object)
    elif nw.dependencies.is_pyarrow_table(X):
        X = X.rename_columns(positions)
    return nw.from_native(X, eager_only=True)


def _dtypes(table: nw.DataFrame[Any]) -> list[Any]:
    """narwhals would take a Series for each of pandas' columns, and there may be 20,000."""
    if index_of(native := table.to_native()) is None:
        return table.schema.dtypes()
    number, kinds = nw.Float64(), [dtype.kind for dtype in native.dtypes.tolist()]
    return [number if kind in "iuf" else table[:, at].dtype for at, kind in enumerate(kinds)]


def _may_have_ids(X: Any) -> bool:
    return not (nw.dependencies.is_pyarrow_table(X) and X.field(0).metadata == NO_IDS)


def _idle_numbers(
    table: nw.DataFrame[Any], names: list[Any], numeric: np.ndarray, may_have_ids: bool
) -> dict[int, str]:
    """Find the empty columns, and whole numbers that are named like an id or are keys.

    The first rows rule out most columns.
    """
    first, found = np.sort(_numbers(table.head(_TELLING_ROWS), numeric.tolist(), {}), axis=0), {}
    may_count = ((first == first.round()) & (np.diff(first, axis=0, prepend=-1) > 0)).all(axis=0)
    may_count &= len(table) >= _TELLING_ROWS and len(names) > 1
    is_named = ~(first > np.floor(first)).any(axis=0)
    is_named[is_named] = [bool(ID_NAME.match(str(names[at]))) for at in numeric[is_named]]
    doubtful = ((is_named | may_count) & may_have_ids) | np.isnan(first[0])
    matrix = _numbers(table, numeric[doubtful].tolist(), {})
    for at, named, values in zip(numeric[doubtful], is_named[doubtful], matrix.T, strict=True):
        is_key = np.ptp(values) == len(values) - 1 or _KEY_NAME.match(str(names[at]))
        is_key = is_key and len(np.unique(values)) == len(values)
        if np.isnan(values).all():
            found[int(at)] = "empty"
        elif may_have_ids and (named or is_key) and not (values > np.floor(values)).any():
            found[int(at)] = "an id"
    return found


def _numbers(
    table: nw.DataFrame[Any], positions: list[int], parsed: dict[int, np.ndarray]
) -> np.ndarray:
    """`parsed` holds the columns that were text."""
    numbers = np.empty((len(table), len(positions)), order="F")
    own = [i for i, at in enumerate(positions) if at not in parsed]
    if places := [positions[i] for i in own]:
        if index_of(native := table.to_native()) is not None:  # narwhals would go column by column
            numbers[:, own] = native.iloc[:, places].to_numpy(np.float64, na_value=np.nan)
        else:
            numbers[:, own] = table[:, places].select(nw.all().cast(nw.Float64)).to_numpy()
    for i, at in enumerate(positions):
        if at in parsed:
            numbers[:, i] = parsed[at]
    return numbers


class _Spellings(NamedTuple):
    """A column as its distinct texts, and each cell's place among them or -1."""

    texts: list[str]
    places: np.ndarray

    def counts(self) -> np.ndarray:
        return np.bincount(self.places + 1, minlength=len(self.texts) + 1)[1:]

    def by_frequency(self) -> dict[str, int]:
        ranked = sorted(zip((-self.counts()).tolist(), self.texts, strict=True))
        return {text: min(rank, _MOST_CATEGORIES) for rank, (_, text) in enumerate(ranked)}

    def codes(self, known: dict[str, int]) -> np.ndarray:
        codes = [known.get(text, -1) for text in (*self.texts, BLANK)]
        return np.array(codes, np.int8)[self.places]

    def numbers(self, name: Any) -> np.ndarray:
        try:
            return np.array([*map(float, self.texts), np.nan])[self.places]
        except ValueError as error:
            raise ValueError(f"Column {name!r} held numbers in the fit, but {error}.") from None


def _spellings(column: nw.Series[Any]) -> _Spellings:
    if index_of(native := column.to_native()) is not None:  # it may mix types, unlike Arrow
        try:
            places, values = native.factorize()
        except TypeError:  # of lists, say
            places, values = native.astype(str).factorize()
        values = values.tolist()
    else:
        cells = column.cast(nw.String).to_arrow().dictionary_encode()
        places, values = np.asarray(cells.indices.fill_null(-1)), cells.dictionary.to_pylist()
    seen: dict[str, int] = {}
    merged = [seen.setdefault(text, len(seen)) if text else -1 for text in map(_spelt, values)]
    return _Spellings(list(seen), np.array([*merged, -1], np.int32)[places])


def _spelt(value: Any) -> str:
    """Spell a cell alike whatever its library and type, and a missing one as nothing."""
    text = plain_text(str(value))
    is_whole = text.endswith(".0") and _NUMERAL.fullmatch(text)
    return text[:-2] if is_whole else _SYNONYMS.get(text.lower(), text)


def _stacked(codes: list[np.ndarray], n_rows: int) -> np.ndarray:
    return np.array(codes, np.int8).reshape(len(codes), n_rows).T
