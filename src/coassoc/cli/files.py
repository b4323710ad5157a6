"""Reading an input file, by its suffix."""

from __future__ import annotations

import csv
import math
import re
import zipfile
from argparse import Namespace
from collections.abc import Callable, Collection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse

from coassoc.cli.cells import Column, find_columns
from coassoc.cli.columns import Matrix, arrange
from coassoc.cli.delimited import open_bytes, read_delimited, read_text
from coassoc.cli.messages import require_extra, say
from coassoc.cli.npy import open_npy
from coassoc.cli.room import TABLE_BYTES, TEXT_BYTES, require_room, unpacked_size

_FORMATS = "delimited text, .xlsx, .parquet, .npy, .npz, .mtx, .mat and .h5ad"
_UNREAD = re.compile(
    r"\.(7z|arff|arrow|bz2|db|docx|dta|fcs|feather|h5|h5mu|hdf5|html|jsonl?|loom|numbers|orc|pdf|"
    r"pickle|pkl|pt|rda|rdata|rds|safetensors|sas7bdat|sav|sqlite|tar|tgz|xml|xz|ya?ml|zip|zst)"
)
_UNREAD_TEXT = {
    "JSON": rb'\s*(\[\s*[\[{]|\{\s*")',
    "XML or HTML": rb"(?i)\s*<(\?xml|!doctype|html|table)",
    "ARFF": rb"(?i)(\s*%.*\n)*+\s*@relation",
    "LIBSVM text": rb"[-+\d.]+( \d+:[-+\d.e]+){2}",
}


def read_file(options: Namespace) -> Matrix:
    path = options.input
    if path.stat() and not path.is_file():
        raise ValueError(f"{path} is a folder or a pipe. Give the path of a file.")
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    try:
        contents = _reader(path, suffix, options)(path, options)
    except UnicodeError:
        raise ValueError(
            f"{path} is not {options.encoding or 'UTF-8, UTF-16 or cp1252'} text. Name its "
            f"--encoding, or save it in a format that is read: {_FORMATS}."
        ) from None
    except (EOFError, OSError, csv.Error, pa.ArrowInvalid, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} cannot be read as {suffix or 'text'}: {error}") from None
    matrix = contents if isinstance(contents, Matrix) else arrange(contents, options)
    return matrix.transposed() if options.transpose else matrix


def _reader(path: Path, suffix: str, options: Namespace) -> Callable[[Path, Namespace], Any]:
    with open_bytes(path) as file:
        start = file.read(2**16)
    reader = (
        _read_market if start.startswith(b"%%MatrixMarket") else _READERS.get(suffix, read_text)
    )
    unread = [name for name, sign in _UNREAD_TEXT.items() if re.match(sign, start)]
    if _UNREAD.fullmatch(suffix) or (unread and reader is read_text):
        kind = unread[0] if unread else f"a {suffix} file"
        raise ValueError(f"{path} is {kind}, which is not read. These are: {_FORMATS}.")
    if path.suffix.lower() == ".gz" and reader not in (read_text, _read_market):
        raise ValueError(f"{path} is compressed. Unpack it first.")
    if options.key and reader in (read_text, _read_market, _read_parquet):
        raise ValueError(f"--key picks an array or a sheet, and {path} has only one.")
    return reader


def _read_workbook(path: Path, options: Namespace) -> list[Column]:
    """A sheet has the titles and gaps of text, so it is read as text."""
    from python_calamine import CalamineError, CalamineWorkbook

    require_room(options, 3 * unpacked_size(path))
    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = book.sheet_names
            name = _choose(options, sheets, default=sheets[0])
            rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python()
    except CalamineError as error:
        raise OSError(error) from None
    with TemporaryDirectory() as folder:
        with open(copy := Path(folder, "sheet"), "w", encoding="utf-8", newline="") as file:
            whole = ([int(c) if type(c) is float and c % 1 == 0 else c for c in r] for r in rows)
            csv.writer(file, delimiter="\t").writerows(whole)
        return read_delimited(copy, Namespace(**vars(options) | {"delimiter": "\t"}), "utf-8")


def _read_parquet(path: Path, options: Namespace) -> list[Column]:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        about = file.metadata
        width = sum(4 if kind == pa.float32() else 8 for kind in file.schema_arrow.types)
        stored = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
        in_cells = about.num_rows * width
        require_room(options, 2 * in_cells + TEXT_BYTES * max(stored - in_cells, 0))
        table = file.read()
    indexes = (table.schema.pandas_metadata or {}).get("index_columns", [])
    named = zip(table.column_names, table.columns, strict=True)
    columns = [
        Column(n, at, cells, is_index=n in indexes) for at, (n, cells) in enumerate(named, 1)
    ]
    # pandas stores an evenly spaced index as metadata, not as a column.
    for index in (index for index in indexes if isinstance(index, dict)):
        cells = pa.array(np.arange(index["start"], index["stop"], index["step"]))
        is_default = (index["name"], index["start"], index["step"]) == (None, 0, 1)
        if not is_default and len(cells) == len(table):
            columns.append(Column(str(index["name"] or ""), len(columns) + 1, cells, is_index=True))
    return columns


def _read_numpy(path: Path, options: Namespace) -> Matrix | list[Column]:
    try:
        if not zipfile.is_zipfile(path):
            return _from_array(open_npy(path, options.transpose), options)
        with np.load(path) as archive:
            if {"format", "shape", "data"} <= set(archive):
                require_room(options, unpacked_size(path))
                return _from_array(scipy.sparse.load_npz(path), options)
            key = _choose(options, archive)
            require_room(options, archive.zip.getinfo(f"{key}.npy").file_size)
            return _from_array(archive[key], options)
    except ValueError as error:
        if not re.search("pickle|Python objects", str(error)):
            raise
        raise OSError("it holds no numbers or text, and pickles are not loaded.") from None


def _read_market(path: Path, options: Namespace) -> Matrix | list[Column]:
    import scipy.io

    try:
        n_rows, n_columns, n_entries, layout, _, symmetry = scipy.io.mminfo(str(path))
        entry_bytes = 8 if layout == "array" else 28 if symmetry == "general" else 56
        require_room(options, n_entries * entry_bytes + 8 * (n_rows + n_columns))
        values = scipy.io.mmread(str(path), spmatrix=False)
    except ValueError as error:
        raise OSError(error) from None
    return _from_array(values, options)


def _read_matlab(path: Path, options: Namespace) -> Matrix | list[Column]:
    import scipy.io

    try:
        found = {name: (shape, kind) for name, shape, kind in scipy.io.whosmat(path)}
    except NotImplementedError:
        raise OSError("version 7.3 is not read. Save it with save(..., '-v7').") from None
    except (IndexError, ValueError, scipy.io.matlab.MatReadError) as error:
        raise OSError(error) from None
    matrices = [name for name, (shape, _) in found.items() if len(shape) == 2 and min(shape) > 1]
    key = _choose(options, found, default=matrices[0] if len(matrices) == 1 else None)
    shape, kind = found[key]
    require_room(options, 4 * path.stat().st_size if kind == "sparse" else 8 * math.prod(shape))
    return _from_array(scipy.io.loadmat(path, variable_names=[key], spmatrix=False)[key], options)


def _read_h5ad(path: Path, options: Namespace) -> Matrix | list[Column]:
    require_extra("anndata", "anndata", "Reading .h5ad")
    import anndata.io
    import h5py

    read_elem: Callable[[Any], Any] = anndata.io.read_elem
    with h5py.File(path, "r") as file:
        if "obs" not in file:
            raise ValueError(f"{path} has no obs table, so it is not an AnnData file.")
        obs = read_elem(file["obs"])
        names = Column(obs.index.name or "obs_names", 0, pa.array(obs.index), is_index=True)
        columns = [Column(n, at, pa.array(obs[n].astype("string"))) for at, n in enumerate(obs, 1)]
        if options.as_labels and not options.key:
            if not options.columns:
                raise ValueError(f"Name the labelings with --columns. obs has: {', '.join(obs)}.")
            return [names, *columns]
        arrays = {k: file[g][k] for g in ("layers", "obsp", "obsm") for k in file.get(g, ())}
        arrays |= {"X": file["X"]} if "X" in file else {}
        array = arrays[_choose(options, arrays, default="X")]
        parts = array.values() if isinstance(array, h5py.Group) else [array]
        require_room(options, sum(getattr(part, "nbytes", 0) for part in parts))
        values, has_genes = read_elem(array), array.parent.name in ("/", "/layers")
        genes = list(read_elem(file["var"]).index) if has_genes else []
    ids = find_columns(columns, options.id) or [names]
    return _whole(Matrix(values, ids, genes, [c for c in columns if c not in ids]), options)


def _from_array(array: Any, options: Namespace) -> Matrix | list[Column]:
    if array.ndim != 2 or 0 in array.shape or array.dtype.kind not in "biufU":
        raise ValueError(
            f"{options.input} holds {array.dtype} of shape {array.shape}. "
            "It must be 2-D, with one row for each point."
        )
    if scipy.sparse.issparse(array):
        return _whole(Matrix(array.tocsr()), options)
    head = array[:1000]
    if options.as_labels:  # each column repeats, and is numbered without gaps
        is_plain = array.dtype.kind in "biu" and head.max() < len(head) // 2
    else:
        is_plain = array.dtype.kind != "U" and not (np.diff(np.asarray(head[:, 0])) == 1).all()
    if is_plain and not (options.id or options.ignore or options.columns):
        return Matrix(array)  # it has no id column, and so needs no copy
    require_room(options, TABLE_BYTES * array.size)
    return [Column("", at, pa.array(cells)) for at, cells in enumerate(np.asarray(array).T, 1)]


def _whole(matrix: Matrix, options: Namespace) -> Matrix:
    if options.ignore or options.columns or (options.id and not matrix.ids):
        raise ValueError("This matrix is used whole, so its columns cannot be picked or left out.")
    return matrix


def _choose(options: Namespace, keys: Collection[str], default: str | None = None) -> str:
    key = options.key or (next(iter(keys)) if len(keys) == 1 else default)
    if key is None or key not in keys:
        problem = "holds several arrays" if key is None else f"has no {key!r}"
        raise ValueError(f"{options.input} {problem}. Give --key one of: {', '.join(keys)}.")
    if not options.key and len(keys) > 1:
        say(f"reading {key}; --key picks from: {', '.join(keys)}")
    return key


_READERS: dict[str, Callable[[Path, Namespace], Any]] = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), _read_workbook),
    **dict.fromkeys((".parquet", ".pq"), _read_parquet),
    **dict.fromkeys((".npy", ".npz"), _read_numpy),
    ".mtx": _read_market,
    ".mat": _read_matlab,
    ".h5ad": _read_h5ad,
}
