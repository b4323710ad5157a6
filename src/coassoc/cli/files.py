"""Reading an input file, by its suffix."""

from __future__ import annotations

import argparse
import importlib.util
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import scipy.sparse

from coassoc.cli.cells import Column
from coassoc.cli.messages import say


class Matrix(NamedTuple):
    """Values that need no sorting into ids and features."""

    values: Any
    ids: list[Column]


type Contents = list[Column] | Matrix


def read_file(path: Path, options: argparse.Namespace, as_labels: bool) -> Contents:
    path.stat()
    if not path.is_file():
        raise ValueError(f"{path} is a folder or a pipe. Give the path of a file.")
    suffix = path.suffix.lower()
    if options.key and suffix not in (".npz", ".h5ad"):
        raise ValueError("--key picks an array of an .npz or .h5ad file, and this is neither.")
    if suffix in (".xls", ".xlsx", ".ods"):
        raise ValueError(f"{path} is a workbook. Save its sheet as CSV first.")
    if suffix in (".zip", ".bz2", ".xz", ".zst"):
        raise ValueError(f"{path} is compressed, and only .gz is read. Unpack it first.")
    try:
        return _READERS.get(suffix, _read_text)(path, options, as_labels)
    except (EOFError, OSError, pa.ArrowInvalid, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} cannot be read as {suffix or 'text'}: {error}") from None


def require_extra(module: str, extra: str, purpose: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise ImportError(f"{purpose} needs {module}. Run: pip install 'coassoc[{extra}]'")


def _read_text(path: Path, options: argparse.Namespace, as_labels: bool) -> Contents:
    from coassoc.cli.delimited import read_delimited

    return read_delimited(path, options, as_labels)


def _read_parquet(path: Path, options: argparse.Namespace, as_labels: bool) -> Contents:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        table = file.read()
    columns, indexes = [], (table.schema.pandas_metadata or {}).get("index_columns", [])
    for at, (name, cells) in enumerate(zip(table.column_names, table.columns, strict=True)):
        if pa.types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
        columns.append(Column(name, at + 1, cells, is_index=name in indexes))
    # pandas stores an evenly spaced index as metadata, not as a column.
    for index in indexes:
        if not isinstance(index, dict):
            continue
        if index["name"] is not None or (index["start"], index["step"]) != (0, 1):
            name = "" if index["name"] is None else str(index["name"])
            cells = pa.array(np.arange(index["start"], index["stop"], index["step"]))
            if len(cells) == len(table):
                columns.append(Column(name, len(columns) + 1, cells, is_index=True))
    return columns


def _read_numpy(path: Path, options: argparse.Namespace, as_labels: bool) -> Contents:
    try:
        array = np.load(path, allow_pickle=False)
        if isinstance(array, np.lib.npyio.NpzFile):
            with array as archive:
                if {"format", "shape", "data"} <= set(archive):
                    return _whole(scipy.sparse.load_npz(path), [], options)
                array = archive[_choose(options.key, list(archive), path)]
    except ValueError as error:
        if "pickle" not in str(error):
            raise
        raise ValueError(
            f"{path} is not an array of numbers or text; pickles are not loaded."
        ) from None
    if array.ndim != 2 or array.size == 0 or array.dtype.kind not in "biufU":
        raise ValueError(
            f"{path} holds {array.dtype} of shape {array.shape}. "
            "It must be 2-D, with one row for each point."
        )
    if _picks_columns(options) or not _is_plain(array, as_labels):
        return [Column("", at + 1, pa.array(cells)) for at, cells in enumerate(array.T)]
    return Matrix(array, [])


def _is_plain(array: np.ndarray, as_labels: bool) -> bool:
    """Tell an array that plainly has no id column, and so needs no copy."""
    if as_labels:
        head = np.sort(array[:1000], axis=0)
        return array.dtype.kind in "biu" and bool((head[1:] == head[:-1]).any(axis=0).all())
    return array.dtype.kind != "U" and not (np.diff(array[:, 0]) == 1).all()


def _read_h5ad(path: Path, options: argparse.Namespace, as_labels: bool) -> Contents:
    require_extra("anndata", "anndata", "Reading .h5ad")
    import h5py
    from anndata.io import read_elem

    with h5py.File(path, "r") as file:
        if "obs" not in file:
            raise ValueError(f"{path} has no obs table, so it is not an AnnData file.")
        obs: Any = read_elem(file["obs"])
        names = Column(obs.index.name or "obs_names", 0, pa.array(obs.index), is_index=True)
        columns = [
            Column(name, at + 1, pa.array(obs[name].astype("string")))
            for at, name in enumerate(obs)
        ]
        if as_labels and not options.key:
            if not options.columns:
                raise ValueError(f"Name the labelings with --columns. obs has: {', '.join(obs)}.")
            return [names, *columns]
        arrays = {key: file["obsm"][key] for key in file.get("obsm", ())}
        arrays |= {"X": file["X"]} if "X" in file else {}
        if not options.key and "X" in arrays and len(arrays) > 1:
            say(f"clustering X; --key picks from: {', '.join(arrays)}")
        values = read_elem(arrays[_choose(options.key or "X", list(arrays), path)])
    by_name = {column.name: column for column in columns}
    ids = [by_name[_choose(name, list(by_name), path, "--id")] for name in options.id]
    return _whole(values, ids or [names], options)


def _picks_columns(options: argparse.Namespace) -> bool:
    return bool(options.id or options.ignore or options.columns)


def _whole(values: Any, ids: list[Column], options: argparse.Namespace) -> Matrix:
    if options.ignore or options.columns or (options.id and not ids):
        raise ValueError("This matrix is used whole, so its columns cannot be picked or left out.")
    return Matrix(values, ids)


def _choose(key: str | None, keys: list[str], path: Path, option: str = "--key") -> str:
    if key is None and len(keys) == 1:
        return keys[0]
    if key is None or key not in keys:
        problem = "holds several arrays" if key is None else f"has no {key!r}"
        raise ValueError(f"{path} {problem}. Give {option} one of: {', '.join(keys)}.")
    return key


_READERS: dict[str, Callable[[Path, argparse.Namespace, bool], Contents]] = {
    ".h5ad": _read_h5ad,
    ".npy": _read_numpy,
    ".npz": _read_numpy,
    ".parquet": _read_parquet,
    ".pq": _read_parquet,
}
