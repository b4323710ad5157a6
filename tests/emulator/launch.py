"""``cupy.RawModule`` on the CPU, with the checks of arguments and limits that CuPy leaves out."""

import ctypes
import functools
import math
import re
import subprocess
import threading
from pathlib import Path
from typing import NamedTuple

import numpy as np

from emulator import compiler
from emulator.arrays import ndarray
from emulator.card import card

MAX_GRID = (2**31 - 1, 65_535, 65_535)
MAX_BLOCK = (1024, 1024, 64)
DEFAULT_SHARED_BYTES = 48 * 1024
# What a kernel may opt in to on sm_75, the oldest target.
MAX_SHARED_BYTES = 64 * 1024

_one_launch_at_a_time = threading.Lock()


class KernelError(Exception):
    """A kernel did something that a GPU would refuse or leave undefined."""


class Dim3(ctypes.Structure):
    _fields_ = tuple((axis, ctypes.c_uint) for axis in "xyz")


class Buffer(ctypes.Structure):
    _fields_ = (
        ("start", ctypes.c_void_p),
        ("bytes", ctypes.c_size_t),
        ("item_bytes", ctypes.c_size_t),
        ("name", ctypes.c_char_p),
        ("writable", ctypes.c_bool),
    )


class Parameter(NamedTuple):
    """A kernel parameter, as include/entry.h describes it."""

    passing: str
    kind: str
    item_bytes: int

    def check(self, dtype: np.dtype, label: str) -> None:
        """Refuse another type. Signs are ignored, and vectors and structs take anything."""
        kind = "i" if dtype.kind in "bu" else dtype.kind
        if self.kind != "V" and (kind, dtype.itemsize) != (self.kind, self.item_bytes):
            expected = np.dtype(f"{self.kind}{self.item_bytes}")
            raise KernelError(f"{label} is {dtype}, but the kernel takes {expected}")


@functools.cache
def _runtime() -> ctypes.CDLL:
    runtime = ctypes.CDLL(str(compiler.runtime_library()))
    runtime.emu_launch.restype = ctypes.c_char_p
    runtime.emu_site.restype = ctypes.c_size_t
    return runtime


class RawModule:
    """A CUDA source file, built when its first kernel is asked for."""

    def __init__(self, *, code: str, options: tuple[str, ...] = ()):
        self.code = code
        self.options = options

    @functools.cached_property
    def _path(self) -> Path:
        defines = tuple(option for option in self.options if option.startswith("-D"))
        return compiler.kernel_library(self.code, defines)

    @functools.cached_property
    def _library(self) -> ctypes.CDLL:
        return ctypes.CDLL(str(self._path))

    def compile(self) -> None:
        _ = self._library

    def get_function(self, name: str) -> "RawKernel":
        if not hasattr(self._library, f"emu_call_{name}"):
            raise KernelError(f"There is no kernel named {name}")
        return RawKernel(self, name)

    def _source_at(self, return_address: int) -> str:
        """Quote the source line of the call that returns to an address."""
        maps = Path("/proc/self/maps").read_text().splitlines()
        base = next(int(line.split("-")[0], 16) for line in maps if self._path.name in line)
        command = ["addr2line", "--inlines", "-e", self._path, hex(return_address - 1 - base)]
        frames = subprocess.run(command, text=True, capture_output=True).stdout
        lines = self.code.splitlines()
        numbers = map(int, re.findall(rf"{compiler.SOURCE_NAME}:(\d+)", frames))
        return "".join(f"\n  line {n}: {lines[n - 1].strip()}" for n in numbers if n <= len(lines))


class RawKernel:
    """One ``extern "C" __global__`` function."""

    def __init__(self, module: RawModule, name: str):
        self.name = name
        self.max_dynamic_shared_size_bytes = DEFAULT_SHARED_BYTES
        self._module = module
        self._entry = module._library[f"emu_call_{name}"]
        description = ctypes.create_string_buffer(1024)
        # The memory checks must not take the description's stores for a running kernel's.
        with _one_launch_at_a_time:
            self.max_threads_per_block = module._library[f"emu_describe_{name}"](description)
        fields = description.value
        self._parameters = [
            Parameter(chr(fields[i]), chr(fields[i + 1]), fields[i + 2])
            for i in range(0, len(fields), 3)
        ]

    def __call__(self, grid: tuple, block: tuple, args: tuple, *, shared_mem: int = 0) -> None:
        card.require_present()
        if not all(isinstance(value, tuple) for value in (grid, block, args)):
            raise TypeError("grid, block and args must be tuples")
        grid, block = (*grid, 1, 1)[:3], (*block, 1, 1)[:3]
        self._check_limits(grid, block, shared_mem)
        values, buffers = self._pack(args)
        opted_in = self.max_dynamic_shared_size_bytes > DEFAULT_SHARED_BYTES
        with _one_launch_at_a_time:
            card.launches[self.name] += 1
            error = _runtime().emu_launch(
                self._entry,
                (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values)),
                Dim3(*grid),
                Dim3(*block),
                (Buffer * len(buffers))(*buffers),
                len(buffers),
                ctypes.c_size_t(shared_mem),
                ctypes.c_size_t(MAX_SHARED_BYTES if opted_in else DEFAULT_SHARED_BYTES),
            )
            if error:
                where = self._module._source_at(_runtime().emu_site())
                raise KernelError(f"{self.name}: {error.decode()}{where}")

    def _check_limits(self, grid: tuple, block: tuple, shared_mem: int) -> None:
        sizes = zip(grid + block, MAX_GRID + MAX_BLOCK, strict=True)
        if (
            not all(1 <= size <= limit for size, limit in sizes)
            or math.prod(block) > self.max_threads_per_block
            or not 0 <= shared_mem <= min(self.max_dynamic_shared_size_bytes, MAX_SHARED_BYTES)
        ):
            raise KernelError(f"{self.name}: outside launch limits: {grid=} {block=} {shared_mem=}")

    def _pack(self, args: tuple) -> tuple[list[np.ndarray], list[Buffer]]:
        """Return each argument's bytes, and the arrays that the kernel may touch."""
        if len(args) != len(self._parameters):
            raise KernelError(
                f"{self.name} takes {len(self._parameters)} arguments: {len(args)} given"
            )
        values, buffers = [], []
        for position, (arg, parameter) in enumerate(zip(args, self._parameters, strict=True)):
            name = f"argument {position}"
            label = f"{self.name}: {name}"
            if parameter.passing == "v":
                if not isinstance(arg, int | float | np.generic):
                    raise KernelError(f"{label} must be a host scalar")
                # As in CuPy, Python's numbers are 64 bits wide.
                values.append(np.asarray(arg))
                parameter.check(values[-1].dtype, label)
            elif arg is None or (isinstance(arg, int | np.intp | np.uintp) and arg == 0):
                values.append(np.zeros((), np.uintp))
            elif not isinstance(arg, ndarray) or not arg.flags.c_contiguous:
                raise KernelError(f"{label} must be a C-contiguous device array")
            else:
                parameter.check(arg.dtype, label)
                card.require_current(arg.device.id)
                start, writable = arg.data.ptr, parameter.passing == "w"
                values.append(np.array(start, np.uintp))
                buffers.append(Buffer(start, arg.nbytes, arg.itemsize, name.encode(), writable))
        return values, buffers
