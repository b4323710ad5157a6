"""The one place that launches kernels. CuPy checks no arguments, so this does."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

import cupy
import numpy as np

from coassoc.backends.cuda.sources import compile_options, kernel_source

WARP = 32
BLOCK = 256
FULL_GRID = 256
"""Blocks that give every multiprocessor of a large card work. Fixed, so all cards sum alike."""
_MAX_GRID_Y = 65_535
_DTYPES = {
    "__half": np.float16,
    "float": np.float32,
    "double": np.float64,
    "int": np.int32,
    "int64": np.int64,
    "uint64": np.uint64,
}
_PARAMETER = re.compile(r"(?:const )?(\w+)(\*?)(?: __restrict__)? (\w+)")


@functools.cache
def _module(topic: str) -> Any:
    return cupy.RawModule(code=kernel_source(topic), options=compile_options())


@functools.cache
def _parameters(topic: str, name: str) -> list[tuple[str, str, str]]:
    """Read a kernel's parameters off its source, as (type, "*" or "", name)."""
    (declaration,) = re.findall(
        rf'extern "C" __global__ [^{{]*?\b{name}\(([^)]*)\)', kernel_source(topic)
    )
    return _PARAMETER.findall(" ".join(declaration.split()))


def launch(kernel: str, threads: int, *arguments: Any, grid_y: int = 1, block: int = BLOCK) -> None:
    """Run the kernel named "topic.function" with at least `threads` threads along x.

    Scalars are converted to the declared types. None stands for an array that is never read.
    """
    launcher(kernel, threads, *arguments, grid_y=grid_y, block=block)()


def launcher(
    kernel: str, threads: int, *arguments: Any, grid_y: int = 1, block: int = BLOCK
) -> Callable[..., None]:
    """Check a kernel's first arguments once, for many launches that each add the rest."""
    topic, name = kernel.split(".")
    if grid_y > _MAX_GRID_Y:
        raise ValueError(f"{kernel} takes at most {_MAX_GRID_Y} blocks along y, not {grid_y}.")
    parameters, grid = _parameters(topic, name), (-(-int(threads) // block), int(grid_y))
    first = _checked(kernel, parameters[: len(arguments)], arguments)

    def run(*rest: Any) -> None:
        checked = first + _checked(kernel, parameters[len(first) :], rest)
        if min(grid) > 0:
            _module(topic).get_function(name)(grid, (block,), checked)

    return run


def _checked(
    kernel: str, parameters: list[tuple[str, str, str]], arguments: tuple[Any, ...]
) -> tuple[Any, ...]:
    checked, card = [], cupy.cuda.runtime.getDevice()
    for (kind, pointer, label), value in zip(parameters, arguments, strict=True):
        dtype = _DTYPES[kind]
        if not pointer:
            value = dtype(value.item() if isinstance(value, np.generic) else value)
        elif value is None:
            value = cupy.empty(0, dtype)
        elif not (
            isinstance(value, cupy.ndarray) and value.dtype == dtype and value.flags.c_contiguous
        ):
            raise TypeError(f"{kernel} needs {label} as a contiguous device array of {kind}.")
        elif value.device.id != card:
            raise ValueError(f"{kernel} runs on card {card}, but {label} is on {value.device.id}.")
        checked.append(value)
    return tuple(checked)


def device_ints(values: np.ndarray) -> Any:
    return cupy.asarray(values.astype(np.int32))
