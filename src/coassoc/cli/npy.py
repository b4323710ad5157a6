"""Opening a .npy file of any size: loaded, mapped, or read a block at a time."""

from __future__ import annotations

import math
from argparse import Namespace
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from coassoc.backends import get_backend, host_memory
from coassoc.cli.messages import require_extra, say
from coassoc.data.shards import default_sample_size
from coassoc.validation import is_dask

_BLOCK_BYTES = 2**24
_SAMPLED_ROW_BYTES = 2**13  # its graphs and labels, with room to spare


def open_npy(path: Path, is_transposed: bool) -> Any:
    """Return the array as the file has it. Its blocks, if it has any, hold whole points."""
    size = path.stat().st_size
    if size <= get_backend("cpu").free_bytes() // 4:
        return np.load(path)
    # `ulimit -v` counts the whole of a map, and the fit needs addresses too.
    if size <= host_memory.free_address_space() // 2:
        return np.load(path, "r")
    require_extra("dask", "dask", f"{path} is too large to map under `ulimit -v`. Streaming it")
    import dask.array

    with path.open("rb") as file:
        is_first = np.lib.format.read_magic(file) == (1, 0)
        header = getattr(np.lib.format, f"read_array_header_{1 if is_first else 2}_0")
        (shape, is_by_column, dtype), start = header(file), file.tell()
    if dtype.hasobject or len(shape) != 2 or start + math.prod(shape) * dtype.itemsize > size:
        raise OSError(f"it is cut short, or its {dtype} of shape {shape} is no matrix of numbers.")
    if is_transposed:
        shape, is_by_column = shape[::-1], not is_by_column
    n_rows = max(1, _BLOCK_BYTES // (shape[1] * dtype.itemsize))
    points = dask.array.map_blocks(
        partial(_read_block, path, start, shape, dtype, is_by_column),
        chunks=dask.array.core.normalize_chunks((n_rows, -1), shape),
        meta=np.empty((0, 0), dtype),
    )
    return points.T if is_transposed else points


def in_blocks(X: Any, options: Namespace) -> AbstractContextManager[Any]:
    """Work on such blocks one at a time, and with a sample that fits."""
    if not is_dask(X):
        return nullcontext()
    import dask

    needs_all = {
        "--report": options.report,
        "--standardize": getattr(options, "standardize", False),
        "--method monti": options.method == "monti",
        "--metric precomputed": options.metric == "precomputed",
    }
    if option := next(filter(needs_all.get, needs_all), None):
        raise MemoryError(f"{option} needs all of {options.input} at once. Raise `ulimit -v`.")
    fitting = get_backend("cpu").free_bytes() // (_SAMPLED_ROW_BYTES + 64 * X.shape[1])
    # A power of two, so that small changes in free memory seldom change the result.
    n_rows = min(default_sample_size(X.shape[1]), 1 << max(8, fitting.bit_length() - 1))
    say(
        f"warning: X is streamed, and some steps learn from a sample of {n_rows:,} rows. "
        "With more free memory, the result may differ."
    )
    return dask.config.set({"scheduler": "synchronous", "coassoc.sample-rows": n_rows})


def _read_block(
    path: Path, start: int, shape: Any, dtype: Any, is_by_column: bool, block_info: Any
) -> np.ndarray:
    (first, stop), (n_rows, width) = block_info[None]["array-location"][0], shape

    def read(at: int, count: int) -> np.ndarray:
        return np.fromfile(path, dtype, count, offset=start + at * dtype.itemsize)

    if is_by_column:
        return np.column_stack([read(at * n_rows + first, stop - first) for at in range(width)])
    return read(first * width, (stop - first) * width).reshape(-1, width)
