"""Reading label tables as users have them."""

from __future__ import annotations

import math
import numbers
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse

from coassoc.backends import is_cudf, is_on_device, require_memory, row_blocks, to_host
from coassoc.backends.base import Array, Backend
from coassoc.data.columns import is_table, positional
from coassoc.validation import check_in_memory, check_same_index, plain_text, warn

_MANY_ROWS = 50
_LAYOUT = "A label table has one row for each point and one column for each partition."
# A blank, or what `astype(str)` makes of noise and of missing values.
_TEXT_ABSTENTION = re.compile(r"|-0*[1-9]\d*(\.0*)?|nan|NaN|None|<NA>")


def read_table(backend: Backend, table: Any) -> tuple[Array, list[np.ndarray]]:
    """Return int32 (partitions, n) labels, and the original label behind each.

    Labels count from 0 in ascending order of the originals; abstentions are -1.
    """
    check_in_memory(table, "The label table")
    # The transposed table, its codes, and the distinct rows twice over.
    needed = 16 * math.prod(getattr(table, "shape", ()))
    advice = "Use fewer partitions, or pass a Dask array to combine or to an estimator."
    if not scipy.sparse.issparse(table):
        require_memory(backend, needed, "Reading the label table", advice)
    columns = _columns(backend, table)
    labels = backend.xp.empty((len(columns), len(columns[0])), np.int32)
    names: list[np.ndarray] = []
    is_whole = not isinstance(columns, list) and columns.dtype.kind in "biu"
    for block in row_blocks(len(labels), labels.shape[1], values=min(2**22, labels.size // 2)):
        if is_whole and (ranked := _rank_without_sorting(backend, columns[block])):
            labels[block] = ranked[0]
            names += ranked[1]
            continue
        for index in range(block.start, block.stop):
            try:
                labels[index], original = _encode(backend, columns[index])
            except ValueError as error:
                raise ValueError(f"Column {index} of the label table {error}") from None
            names.append(original)
    if not any(map(len, names)):
        raise ValueError("The label table has no cluster: every entry is missing or negative.")
    return labels, names


def warn_if_transposed(n_points: int, names: list[np.ndarray]) -> None:
    """Warn of a table wider than tall, unless it is only a little so and its columns look whole."""
    whole = all(
        len(column) > 1 and column.dtype.kind in "iuf" and column[-1] <= len(column)
        for column in names
    )
    if len(names) > n_points * (10 if whole else 1):
        warn(
            f"The label table has {n_points} rows and {len(names)} columns, so it looks "
            f"transposed. {_LAYOUT} If yours has one partition a row, pass its transpose."
        )


def warn_of_id_columns(n_points: int, names: list[np.ndarray]) -> None:
    ids = [index for index, column in enumerate(names) if len(column) == n_points > _MANY_ROWS]
    if ids:
        warn(
            f"Column {ids[0]} of the label table gives every row a label of its own, so it looks "
            "like an id and not a clustering. Drop it, or make it the index."
        )


def _columns(backend: Backend, table: Any) -> list[Any] | Array:
    if scipy.sparse.issparse(table):
        raise TypeError(f"A sparse matrix is not a label table. {_LAYOUT}")
    if isinstance(table, Mapping):
        return _columns_of_dict(table)
    if is_cudf(table):  # its columns may hold text and nulls
        table = table.to_pandas()
    if hasattr(table, "iloc") and table.ndim == 2 and table.size:
        return [table.iloc[:, index] for index in range(table.shape[1])]
    if is_table(table) and all(table.shape):  # NumPy would give all its columns one type
        return [column.to_numpy() for column in positional(table).iter_columns()]
    if not is_on_device(table):
        array = _host_array(table)
    else:  # the members' table comes transposed, and is not copied only to be turned back
        array = table if isinstance(table, backend.xp.ndarray) else backend.asarray(table)
    if array.ndim != 2 or array.size == 0:
        raise ValueError(f"The label table has shape {array.shape}. {_LAYOUT}")
    return backend.asarray(array.T) if array.dtype.kind in "biuf" else list(array.T)


def _columns_of_dict(labelings: Mapping[Any, Any]) -> list[Any]:
    columns = [
        own if hasattr(own, "iloc") else to_host(own) if is_on_device(own) else _host_array(own)
        for own in labelings.values()
    ]
    if not columns:
        raise ValueError("The dict of labelings is empty.")
    for name, column in zip(labelings, columns, strict=True):
        if column.ndim != 1 or not 0 < len(column) == len(columns[0]):
            raise ValueError(
                f"Labeling {name!r} has shape {column.shape}. Each value of the dict must hold "
                "one label for each of the same points."
            )
    check_same_index(labelings, "Labelings")
    return columns


def _host_array(table: Any) -> np.ndarray:
    if np.ma.is_masked(table):
        return np.array(table.tolist(), object)  # masked entries become None
    try:
        array = np.asarray(table)
    except ValueError:
        raise ValueError(
            f"The label table is ragged: its rows differ in length. {_LAYOUT}"
        ) from None
    # Beside a string, NumPy would turn NaN and -1 into text.
    return np.array(table, object) if array.dtype.kind in "SU" else array


def _encode(backend: Backend, column: Any) -> tuple[Array, np.ndarray]:
    if is_on_device(column) or (isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"):
        return rank_numbers(backend, backend.asarray(column))
    if hasattr(column, "factorize"):
        codes, values = column.factorize()
    else:
        seen: dict[Any, int] = {}
        codes, values = np.array([seen.setdefault(value, len(seen)) for value in column]), seen
    # Texts that look the same are one label.
    alike: dict[Any, int] = {}
    spelt = [plain_text(value) if isinstance(value, str) else value for value in values]
    places = np.array([*(alike.setdefault(value, len(alike)) for value in spelt), -1])
    values = list(alike)
    kept = [at for at, value in enumerate(values) if _names_a_cluster(value)]
    kept.sort(
        key=lambda at: (
            (0, values[at]) if isinstance(values[at], numbers.Real) else (1, str(values[at]))
        )
    )
    ranks = np.full(len(values) + 1, -1, np.int32)
    ranks[kept] = np.arange(len(kept))
    return backend.asarray(ranks[places][codes]), np.fromiter((values[at] for at in kept), object)


def is_missing(value: Any) -> bool:
    """Tell None, NaN and pandas NA from a label, without importing pandas."""
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _names_a_cluster(value: Any) -> bool:
    if is_missing(value):
        return False
    if isinstance(value, numbers.Complex):
        _check_whole(number := np.array([value]))
        return bool(number.real[0] >= 0)
    text = value.decode("latin-1") if isinstance(value, bytes) else value
    return not (isinstance(text, str) and _TEXT_ABSTENTION.fullmatch(text.strip()))


def _check_whole(values: Array) -> None:
    if values.dtype.kind in "fc":
        odd = values[(values != values.real.round()) | (abs(values) == np.inf)]
        if len(odd):
            raise ValueError(
                f"holds {odd[0].item()}, which is not a label. Labels are whole numbers or text; "
                "to cluster features, use an estimator such as PCPA."
            )


def rank_numbers(backend: Backend, column: Array) -> tuple[Array, np.ndarray]:
    """Return each whole number's rank, -1 if it is negative, and the numbers ranked."""
    xp = backend.xp
    if column.dtype.kind == "f":
        column = xp.where(xp.isnan(column), -1, column)
        _check_whole(column)
    if ranked := _rank_without_sorting(backend, column[None]):
        return ranked[0][0], ranked[1][0]
    values, codes = xp.unique(column, return_inverse=True)
    values = to_host(values)
    noise = int((values < 0).sum())
    return xp.maximum(codes - noise, -1), values[noise:]


def _rank_without_sorting(
    backend: Backend, columns: Array
) -> tuple[Array, list[np.ndarray]] | None:
    """`rank_numbers` for several columns, if their range is not much wider than their length."""
    xp, highest = backend.xp, int(columns.max())
    if highest > 4 * columns.shape[1]:
        return None
    span = max(highest, 0) + 2  # each column's first slot stands for the negative numbers
    dtype = np.int32 if span * len(columns) < 2**31 else np.int64
    is_signed = columns.dtype.kind in "fi"
    slots = (
        xp.maximum(columns, -1).astype(dtype, copy=False) if is_signed else columns.astype(dtype)
    )
    slots += backend.asarray(1 + span * np.arange(len(columns)), dtype)[:, None]
    present = xp.zeros((len(columns), span), bool)
    present.ravel()[slots] = True
    names = [np.flatnonzero(column[1:]) for column in to_host(present)]
    ranks = np.full(present.shape, -1, np.int32)
    for own, found in zip(ranks, names, strict=True):
        own[found + 1] = np.arange(len(found))
    return backend.asarray(ranks.ravel())[slots], names
