"""The CPU's primitives supply the results of the kernels that a replay does not run."""

import contextlib
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numba.core import event

from coassoc.backends import threads
from coassoc.backends.cpu.backend import CPU
from coassoc.cli.shadow import PRIMITIVES
from emulator.arrays import ndarray, store
from emulator.card import card
from emulator.replay.mirror import paused

CORES = 8
"""The host that the estimate assumes."""
_WITHOUT_KERNELS = ("matmul", "transpose", "leading_eigenpairs")


def install() -> None:
    import coassoc
    from coassoc.backends.cuda.backend import CudaBackend

    card.reset(present=True)
    card.total_bytes = 78 << 30
    for name in set(PRIMITIVES) - {*_WITHOUT_KERNELS}:
        wrap = _centre_finder if name == "centre_finder" else _primitive
        setattr(
            CudaBackend, name, staticmethod(wrap(getattr(CudaBackend, name), getattr(CPU, name)))
        )
    _ = coassoc.combine  # loads every module that spreads work
    event.register("numba:compiler_lock", _WhileNumbaCompiles())
    threads.thread_count = lambda: 1
    shared = _shared_among_cores(spread := threads.spread)
    for name, module in list(sys.modules.items()):
        if name.startswith("coassoc") and vars(module).get("spread") is spread:
            module.spread = shared


class _WhileNumbaCompiles(event.Listener):
    """Compiling or loading the host's loops is not counted, as in a process that is warm."""

    def __init__(self) -> None:
        self.pauses = []

    def on_start(self, _: event.Event) -> None:
        self.pauses.append(paused())
        self.pauses[-1].__enter__()

    def on_end(self, _: event.Event) -> None:
        self.pauses.pop().__exit__(None, None, None)


def _shared_among_cores(spread: Callable) -> Callable:
    def call(task: Callable, count: int, cost: float, *arguments: Any) -> None:
        cores = min(CORES, max(count, 1)) if cost > threads._WORTH_A_THREAD else 1
        # Work that stays on one thread may use the card, and is mirrored.
        with paused(share=1 / cores) if cores > 1 else contextlib.nullcontext():
            spread(task, count, cost, *arguments)

    return call


def _each(convert: Callable, kind: type, value: Any) -> Any:
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(_each(convert, kind, part) for part in value)
    return convert(value) if isinstance(value, kind) else value


def _on_host(value: Any) -> Any:
    """Share the memory, so that a primitive can work in place."""
    return _each(lambda array: array._memory, ndarray, value)


def _primitive(on_gpu: Callable, on_cpu: Callable) -> Callable:
    def call(*arguments: Any) -> Any:
        on_gpu(*arguments)
        with paused():
            return _each(lambda array: store(array, "C"), np.ndarray, on_cpu(*_on_host(arguments)))

    return call


def _centre_finder(on_gpu: Callable, on_cpu: Callable) -> Callable:
    def make(points: Any, offsets: np.ndarray) -> Callable:
        gpu = on_gpu(points, offsets)
        with paused():
            cpu = on_cpu(_on_host(points), offsets)

        def find(*arguments: Any) -> ndarray:
            labels = gpu(*arguments)
            with paused():
                labels._memory[...] = cpu(*_on_host(arguments))
            return labels

        return find

    return make
