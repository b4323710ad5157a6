"""A mock of the CUDA driver and libraries under the real CuPy, which counts what they are asked.

CuPy's Cython modules call each other through the capsules in ``__pyx_capi__``. Those of its two
lowest modules are swapped before the others are imported.
"""

import collections
import ctypes
import itertools
import os
import sys
import time
from collections.abc import Callable
from types import ModuleType, SimpleNamespace

import numpy as np

FIRST_ADDRESS = 1 << 50
"""Mock allocations lie above every real address."""

events = collections.Counter()
compiles: list[tuple[str, float]] = []
"""The name and CPU seconds of each kernel that NVRTC was given."""
answer = SimpleNamespace(value=0)
"""What the next scalar read from the card gives: CuPy sizes some of its results by one."""

_TO_DEVICE, _TO_HOST = 1, 2
# By cudaDeviceAttr: an H100's threads, shared memory, warp, multiprocessors and compute capability.
_ATTRIBUTES = {1: 1024, 8: 49_152, 10: 32, 16: 132, 75: 9, 76: 0, 97: 232_448, 115: 1}
_kept_alive = []

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))


def install(compile_kernels: bool) -> None:
    if "cupy" in sys.modules:
        raise RuntimeError("The mock driver must be installed before CuPy is imported.")
    os.environ["CUPY_CACHE_IN_MEMORY"] = "1"  # start cold, and leave the user's cache alone
    from cupy_backends.cuda import libs
    from cupy_backends.cuda.api import driver, runtime

    for module, functions in ((runtime, _runtime_api(runtime)), (driver, _driver_api())):
        for name, body in functions.items():
            _replace(module, name, body)
    for name in ("cublas", "cusolver"):
        sys.modules[f"{libs.__name__}.{name}"] = library = _Library(name)
        setattr(libs, name, library)
    import cupyx

    sys.modules["cupyx.cusolver"] = cupyx.cusolver = _Library("cusolver")
    _replace_prebuilt_kernels()
    _watch_compiler(compile_kernels)


def _c_type(declaration: str) -> type:
    declaration = declaration.strip()
    if declaration.startswith(("PyObject *", "struct __pyx_obj")):
        return ctypes.py_object
    is_wide = "*" in declaration or declaration.startswith(("intptr_t", "size_t", "uintmax_t"))
    return ctypes.c_size_t if is_wide else ctypes.c_int


def _replace(module: ModuleType, name: str, body: Callable) -> None:
    """Replace a function for Python's callers and for Cython's. A capsule's name is its C type."""
    setattr(module, name, body)
    if name not in module.__pyx_capi__:
        return
    signature = _capsule_name(module.__pyx_capi__[name])
    result, _, listed = signature.decode().rstrip(")").partition("(")
    parameters = [part for part in listed.split(",") if part.strip() != "void"]
    count = len(list(itertools.takewhile(lambda part: "skip_dispatch" not in part, parameters)))
    kind = ctypes.CFUNCTYPE(_c_type(result), *map(_c_type, parameters))
    function = kind(lambda *arguments: body(*arguments[:count]))
    _kept_alive.append((function, signature))
    module.__pyx_capi__[name] = _new_capsule(
        ctypes.cast(function, ctypes.c_void_p), signature, None
    )


def _gives(value: object) -> Callable:
    return lambda *_, **__: value


def _counts(*names: str) -> Callable:
    return lambda *_, **__: events.update(names)


def _copy(target: int, source: int, size: int, kind: int, stream: int = 0) -> None:
    if kind == _TO_DEVICE:
        events.update(to_device=1, bytes_to_device=size)
    elif kind == _TO_HOST:
        events.update(synchronisations=1, bytes_to_host=size)
        if size <= 8:
            ctypes.memmove(target, (answer.value if size >= 4 else 0).to_bytes(8, "little"), size)
    else:
        events["operations"] += 1


def _pin(size: int, flags: int) -> int:
    _kept_alive.append(buffer := np.empty(size, np.uint8))
    return buffer.ctypes.data


def _runtime_api(runtime: ModuleType) -> dict[str, Callable]:
    addresses = itertools.count(FIRST_ADDRESS, 1 << 38)
    ignored = (
        *("_ensure_context", "free", "freeHost", "setDevice", "streamSynchronize"),
        *("eventDestroy", "eventRecord", "eventSynchronize", "streamWaitEvent"),
    )
    return {
        **dict.fromkeys(ignored, _gives(None)),
        **dict.fromkeys(("getDevice", "streamIsCapturing", "eventQuery"), _gives(0)),
        **dict.fromkeys(("getDeviceCount", "eventCreate", "eventCreateWithFlags"), _gives(1)),
        **dict.fromkeys(("driverGetVersion", "runtimeGetVersion"), _gives(13_000)),
        **dict.fromkeys(("memcpy", "memcpyAsync"), _copy),
        **dict.fromkeys(("memset", "memsetAsync"), _counts("operations")),
        "deviceSynchronize": _counts("synchronisations"),
        "deviceGetAttribute": lambda attribute, device: _ATTRIBUTES.get(attribute, 0),
        "getDeviceProperties": _gives({"name": b"mock", "major": 9, "minor": 0, "warpSize": 32}),
        "memGetInfo": _gives((78 << 30, 80 << 30)),
        "malloc": lambda size: next(addresses),
        "hostAlloc": _pin,
        "pointerGetAttributes": lambda pointer: runtime.PointerAttributes(0, 0, 0, 0),
        "pointerGetMemoryType": _gives(0),
    }


def _driver_api() -> dict[str, Callable]:
    return {
        **dict.fromkeys(("moduleLoadData", "moduleGetFunction", "ctxGetCurrent"), _gives(1)),
        "moduleUnload": _gives(None),
        "ctxGetDevice": _gives(0),
        "funcGetAttribute": _gives(1024),
        "launchKernel": _counts("operations"),
    }


class _Library(ModuleType):
    """cuBLAS or cuSOLVER. Each routine counts as one operation, whatever it does inside."""

    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        if name.isupper():
            return 0
        if name == "xsyevd_bufferSize":
            return _gives((1, 1))
        if "version" in name.lower():
            return _gives((12, 0, 0) if name == "_getVersion" else 130_000)
        is_work = not any(
            word in name for word in ("ufferSize", "reate", "estroy", "Mode", "Stream")
        )

        def routine(*_: object, **__: object) -> int:
            events["operations"] += is_work
            return 1

        routine.__name__ = name
        return routine


def _replace_prebuilt_kernels() -> None:
    """CUB's and Thrust's kernels are linked into CuPy, and would call the real driver."""
    import cupy
    from cupy.cuda import cub, thrust

    def reduce(x, op, reduce_axis, out_axis, out=None, keepdims=False, contiguous_size=0):
        if not x.size and op not in (cub.CUPY_CUB_SUM, cub.CUPY_CUB_PROD):
            raise ValueError("zero-size array to reduction operation")
        events["operations"] += 1
        kept = [axis for axis in range(x.ndim) if keepdims or axis in out_axis]
        shape = tuple(x.shape[axis] if axis in out_axis else 1 for axis in kept)
        dtype = np.int64 if op in (cub.CUPY_CUB_ARGMIN, cub.CUPY_CUB_ARGMAX) else x.dtype
        order = "C" if x.flags.c_contiguous else "F"
        return cupy.ndarray(shape, dtype, order=order) if out is None else out

    def returning(position: int) -> Callable:
        return lambda *arguments: events.update(["operations"]) or arguments[position]

    cub.device_reduce = cub.device_segmented_reduce = reduce
    cub.device_scan, cub.device_histogram = returning(0), returning(1)
    thrust.sort = thrust.argsort = thrust.lexsort = _counts("operations", "synchronisations")


def _watch_compiler(compile_kernels: bool) -> None:
    from cupy.cuda.compiler import _NVRTCProgram

    real = _NVRTCProgram.compile

    def compile_(program, *arguments, **options):
        if "__global__" not in program.src:  # CuPy asks for the version with an empty program
            return real(program, *arguments, **options)
        name = program.src.rpartition("__global__")[2].partition("(")[0].split()[-1]
        start = time.thread_time()
        result = real(program, *arguments, **options) if compile_kernels else (b"skipped", {})
        compiles.append((name, time.thread_time() - start))
        return result

    _NVRTCProgram.compile = compile_
