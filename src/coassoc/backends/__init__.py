"""Choosing a backend, and moving arrays between host and device."""

from __future__ import annotations

import functools
import math
import warnings
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from coassoc.backends.base import Array, Backend
from coassoc.backends.cards import installation_advice

type BackendName = Literal["auto", "cuda", "cpu"]

SMALL_ROWS, SMALL_VALUES = 10_000, 1_000_000
"""Under "auto", host data below both stays on the CPU, which ends before a card has warmed up."""
MEMORY_ADVICE = "Free memory that other programs hold, or use fewer rows or clusters."
_DLPACK_CUDA_DEVICES = (2, 13)  # kDLCUDA and kDLCUDAManaged


class GpuUnavailableError(RuntimeError):
    """The CUDA backend was asked for and cannot run.

    The message gives the reason, and says what to install.

    Examples
    --------
    >>> from coassoc import Ensemble, GpuUnavailableError
    >>> try:
    ...     ensemble = Ensemble([[0], [0], [1]], backend="cuda")
    ... except GpuUnavailableError:
    ...     ensemble = Ensemble([[0], [0], [1]], backend="cpu")
    >>> ensemble.n_points
    3
    """


@functools.cache
def find_cuda() -> Backend | str:
    """Return the CUDA backend once it has run a kernel, or else the reason why it cannot."""
    try:
        from coassoc.backends.cuda.backend import CudaBackend

        return CudaBackend()
    # A missing module, library, header or driver each raise a type of their own.
    except Exception as error:
        return f"{type(error).__name__}: {str(error).strip()}"


@functools.cache
def _warn_about_idle_card(reason: str) -> None:
    if advice := installation_advice():
        warnings.warn(f"Running on the CPU: CuPy is not usable ({reason}). {advice}", stacklevel=4)


def get_backend(name: str = "auto", data: Any = None) -> Backend:
    """Return the named backend; "auto" is CUDA if it is usable, unless `data` is small."""
    if name not in ("auto", "cuda", "cpu"):
        raise ValueError(f"backend={name!r} is unknown. Use 'auto', 'cuda' or 'cpu'.")
    if name == "cuda" or (name == "auto" and not _is_small_on_host(data)):
        found = find_cuda()
        if not isinstance(found, str):
            return found
        if name == "cuda":
            advice = installation_advice() or "No NVIDIA card was found. Use backend='cpu'."
            raise GpuUnavailableError(f"backend='cuda' needs a usable GPU ({found}). {advice}")
        _warn_about_idle_card(found)
    from coassoc.backends.cpu.backend import CPU

    return CPU


def _is_small_on_host(data: Any) -> bool:
    if type(data).__module__.startswith(("cupyx", "dask")) or is_on_device(data):
        return False
    shape: tuple[int, ...] = getattr(data, "shape", ())
    if isinstance(data, Sequence) and len(data):
        shape = (len(data), len(data[0]) if isinstance(data[0], Sequence | np.ndarray) else 1)
    elif not shape:
        return False
    return shape[0] < SMALL_ROWS and getattr(data, "nnz", math.prod(shape)) < SMALL_VALUES


def is_cudf(table: Any) -> bool:
    return type(table).__module__.partition(".")[0] == "cudf" and hasattr(table, "to_cupy")


def is_on_device(array: Any) -> bool:
    """Tell whether an array or a frame, of any library, lies in GPU memory."""
    if isinstance(array, np.ndarray):
        return False
    if hasattr(array, "__dlpack_device__"):
        return array.__dlpack_device__()[0] in _DLPACK_CUDA_DEVICES
    return is_cudf(array) or hasattr(array, "__cuda_array_interface__")


def to_host(array: Any) -> np.ndarray:
    """Return a NumPy array with the same values."""
    if not is_on_device(array):
        return np.asarray(array)
    cuda = get_backend("cuda")
    return (array if isinstance(array, cuda.xp.ndarray) else cuda.asarray(array)).get()


def to_host_together(backend: Backend, *arrays: Array) -> list[np.ndarray]:
    """Return arrays of any types and shapes, waiting for a GPU only once."""
    if backend.xp is np or not arrays:
        return list(arrays)
    raw = [backend.xp.ascontiguousarray(array).ravel().view(np.uint8) for array in arrays]
    parts = np.split(to_host(backend.xp.concatenate(raw)), np.cumsum([*map(len, raw)])[:-1])
    return [  # copies, since values must be aligned
        part.copy().view(array.dtype).reshape(array.shape)
        for part, array in zip(parts, arrays, strict=True)
    ]


def export(array: Array, on_device: bool) -> Array:
    """Return a result where the caller's input lay."""
    return get_backend("cuda").asarray(array) if on_device else to_host(array)


def require_memory(backend: Backend, needed: float, purpose: str, advice: str) -> None:
    """Refuse work that cannot fit, before any of it is allocated."""
    # Asking the system costs more than a small job does.
    if needed > 2**26 and needed > (free := backend.free_bytes()):
        raise MemoryError(
            f"{purpose} needs {needed / 2**30:,.2f} GiB, but the {backend.name} backend has "
            f"{free / 2**30:,.2f} GiB free. {advice}"
        )


def out_of_memory(backend: Backend, step: str, least: str, error: MemoryError) -> MemoryError:
    """Explain that a step failed even on the least that it can take at a time."""
    return MemoryError(
        f"{step} ran out of memory even with {least} at a time, and the {backend.name} backend "
        f"has {backend.free_bytes() / 2**20:,.0f} MiB free. {MEMORY_ADVICE} ({error})"
    )


def occurrences(backend: Backend, values: Array, size: int, weights: Array = 1) -> Array:
    """Count whole numbers below `size`. CuPy's bincount would copy all bins for each block."""
    counts = backend.xp.zeros(size, np.int64)
    backend.xp.add.at(counts, values, weights)
    return counts


def any_true(mask: Array) -> bool:
    """`mask.any()`. CuPy would compile that for seconds, and comes with `max` built."""
    return bool(mask.size and mask.view(np.uint8).max())


def row_blocks(n_rows: int, row_size: int, multiple: int = 1, values: int = 2**22) -> list[slice]:
    """Cut rows into blocks of about so many `values`, to bound temporary arrays."""
    step = max(1, values // max(1, row_size) // multiple) * multiple
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]
