"""Spreading work over the host's cores, and keeping BLAS's own threads out of the way.

Kernels are serial and release the GIL. Numba's own threading layers either break after fork or
abort on concurrent calls; a plain pool of threads does neither.
"""

from __future__ import annotations

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import joblib
import numba
from threadpoolctl import OpenBLASController, ThreadpoolController

_WORTH_A_THREAD = 500_000
_COST_OF_A_SLICE = 2e9  # short enough for Ctrl-C to be noticed soon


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


def each[Result](function: Callable[[int], Result], count: int, cost: float) -> list[Result]:
    """Return `function(i)` for i in range(count), computed as `spread` would."""
    results = {}

    def run(start: int, stop: int) -> None:
        results.update({at: function(at) for at in range(start, stop)})

    spread(run, count, cost)
    return [results[at] for at in range(count)]


_thread_pools = functools.cache(ThreadpoolController)


class _Limit:
    """The setting belongs to the process: the first one in sets it, the last out undoes it."""

    def __init__(self) -> None:
        self.lock, self.users = threading.Lock(), 0
        self.setting: Any = None


@functools.cache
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
    """BLAS's threads change a product's rounding, and on small ones only wait for each other."""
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
