"""Moving arrays onto the card, and finding how much room it has."""

from __future__ import annotations

import sys
from typing import Any

import cupy
import numpy as np

from coassoc.backends import is_cudf, is_on_device, row_blocks
from coassoc.backends.base import Array

_MOST_PINNED = 2**22  # bytes; cupy.asarray pins a copy of its input, and keeps that memory


def asarray(array: Any, dtype: Any = None) -> Array:
    if not is_on_device(array):
        array = _upload(np.asarray(array), dtype)
    elif is_cudf(array):
        array = array.to_cupy()
    elif not isinstance(array, cupy.ndarray) and hasattr(array, "__dlpack__"):
        # Only DLPack makes us wait for the owner's stream: PyTorch's array interface names none.
        array = cupy.from_dlpack(array)
    return cupy.asarray(array, dtype, order="C")


def _upload(array: np.ndarray, dtype: Any) -> Array:
    if dtype is None:
        dtype = np.float64 if array.dtype == np.longdouble else array.dtype.newbyteorder("=")
    if array.nbytes <= _MOST_PINNED:
        return cupy.asarray(array.astype(dtype, copy=False))
    if array.flags.fnc:  # the device transposes far faster than the host
        return _upload(array.T, dtype).T
    out = cupy.empty(array.shape, dtype)
    for rows in row_blocks(len(array), array.size // len(array)):
        out[rows].set(np.ascontiguousarray(array[rows], dtype))
    return out


def free_bytes() -> int:
    free, total = cupy.cuda.runtime.memGetInfo()
    if "rmm" in (getattr(cupy.cuda.get_allocator(), "__module__", None) or ""):
        return _free_under_rmm(free, total)
    pool = cupy.get_default_memory_pool()
    free += pool.free_bytes()
    return min(free, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else free


def _free_under_rmm(free: int, total: int) -> int:
    """Add what RMM holds. Without a tracking adaptor its use is unknown, and taken as none."""
    resource, held, used = sys.modules["rmm"].mr.get_current_device_resource(), 0, 0
    while resource is not None:
        if hasattr(resource, "pool_size"):
            held = resource.pool_size()
        elif any(kind in type(resource).__name__ for kind in ("Arena", "Async")):
            held = total - free  # these do not tell their size
        elif hasattr(resource, "get_allocated_bytes"):
            used = resource.get_allocated_bytes()
        resource = getattr(resource, "upstream_mr", None)
    return free + max(0, held - used)
