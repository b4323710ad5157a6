"""Compiling kernels and spreading them over the cores.

Kernels are serial and release the GIL. Numba's own threading layers either break after fork or
abort on concurrent calls; a plain pool of threads does neither.
"""

from __future__ import annotations

import functools
import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import joblib
import numba
import numpy as np

_WORTH_A_THREAD = 500_000
_COST_OF_A_SLICE = 2e9  # short enough for Ctrl-C to be noticed soon


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function on first use, and keep the result on disk where a folder is writable."""
    compile_ = functools.partial(numba.njit, nogil=True, error_model="numpy")
    try:
        return compile_(cache=True)(function)
    except RuntimeError:
        return compile_()(function)


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that only kernels call, into their bodies."""
    return numba.njit(
        error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True
    )(function)


@functools.cache
def thread_count() -> int:
    """Return the cores that this process may use, at most NUMBA_NUM_THREADS."""
    return min(joblib.cpu_count(), numba.config.NUMBA_NUM_THREADS)


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool a process, because a forked child inherits no threads."""
    return ThreadPoolExecutor(thread_count(), thread_name_prefix="coassoc")


def spread(task: Callable[..., None], count: int, cost: float, *arguments: Any) -> None:
    """Call `task(start, stop, *arguments)` on slices of range(count), on all cores.

    `cost` is a rough count of operations. Results must not depend on where the slices fall.
    """
    threads = thread_count() if cost > _WORTH_A_THREAD else 1
    n_slices = min(count, max(1 if threads == 1 else 4 * threads, int(cost / _COST_OF_A_SLICE)))
    waiting = deque((count * i // n_slices, count * (i + 1) // n_slices) for i in range(n_slices))

    def work() -> None:
        while True:
            try:
                start, stop = waiting.popleft()
            except IndexError:
                return
            task(start, stop, *arguments)

    others = [_pool(os.getpid()).submit(work) for _ in range(min(threads, n_slices) - 1)]
    try:
        work()
    finally:
        waiting.clear()
        for other in others:
            if not other.cancel():
                other.result()


def aligned_zeros(*shape: int) -> np.ndarray:
    """Return float32 zeros that start on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape))
    buffer = np.zeros(size + 16, np.float32)
    start = -buffer.ctypes.data % 64 // 4
    return buffer[start : start + size].reshape(shape)
