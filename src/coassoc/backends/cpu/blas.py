"""BLAS on one thread at a time.

Its own threads change the rounding of a product, and on small problems only wait for each other.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import OpenBLASController, ThreadpoolController

from coassoc.backends.cpu.runtime import spread

_thread_pools = cache(ThreadpoolController)


class _Limit:
    """The setting belongs to the process: the first one in sets it, the last out undoes it."""

    def __init__(self) -> None:
        self.lock, self.users = threading.Lock(), 0
        self.setting: Any = None


@cache
def _limit(process: int) -> _Limit:
    """One a process, because a forked child may inherit a held lock."""
    return _Limit()


@contextmanager
def _from_any_thread() -> Iterator[None]:
    """From 3.8 on, threadpoolctl ignores all threads but the one that it last obeyed."""
    release = getattr(OpenBLASController, "clear_controlling_thread", lambda force: None)
    release(force=True)
    yield
    release(force=True)


@contextmanager
def one_blas_thread(wanted: bool = True) -> Iterator[None]:
    if not wanted:
        yield
        return
    limit = _limit(os.getpid())
    with limit.lock:
        if limit.users == 0:
            with _from_any_thread():
                limit.setting = _thread_pools().limit(limits=1, user_api="blas")
        limit.users += 1
    try:
        yield
    finally:
        with limit.lock:
            limit.users -= 1
            if limit.users == 0:
                with _from_any_thread():
                    limit.setting.restore_original_limits()


def matmul(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Share out blocks of rows whose size depends on the shapes alone."""
    out = np.empty((len(a), b.shape[1]), np.result_type(a, b))
    step = min(1024, max(96, len(a) // 16))

    def multiply(start: int, stop: int) -> None:
        for first in range(start * step, stop * step, step):
            np.matmul(a[first : first + step], b, out=out[first : first + step])

    with one_blas_thread():
        spread(multiply, -(-len(a) // step), a.size * b.shape[1] / 16)
    return out
