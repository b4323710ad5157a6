"""Repeating each call of the emulated CuPy on the real one, and comparing what they return."""

import contextlib
import dataclasses
import functools
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import cupyx.scipy.linalg
import numpy as np

from emulator import arrays, cuda_api, functions, launch, linear_algebra, modules
from emulator.arrays import ndarray
from emulator.replay import driver
from emulator.signatures import real_cupy

_METHODS = (
    *("astype", "get", "set", "item", "tolist"),
    *(f"__{name}__" for name in ("bool", "int", "float", "getitem", "setitem")),
    *(f"__{name}__" for name in arrays.OTHER_OPERATORS),
    *(f"__{side}{name}__" for name in arrays.BINARY_OPERATORS for side in ("", "r", "i")),
)
_PLUMBING = ("backends/__init__.py", "cuda/launch.py", "cuda/memory.py")


@dataclasses.dataclass
class Record:
    """Figures by the line of the package that caused them."""

    operations: Counter = dataclasses.field(default_factory=Counter)
    synchronisations: Counter = dataclasses.field(default_factory=Counter)
    compiles: Counter = dataclasses.field(default_factory=Counter)
    host: Counter = dataclasses.field(default_factory=Counter)  # seconds until the next call
    differences: dict[tuple, str] = dataclasses.field(default_factory=dict)
    line: str = "start"
    since: float = dataclasses.field(default_factory=time.thread_time)


_record: Record | None = None
_dropped: list[np.ndarray] = []  # giving these back takes the host's time, which a card's would not
_real_modules: dict[str, ModuleType] = {}
_emulated_modules: dict[str, ModuleType] = {}


@contextlib.contextmanager
def recording() -> Iterator[Record]:
    global _record
    _record = record = Record()
    yield record
    record.host[record.line] += time.thread_time() - record.since
    _record = None


@contextlib.contextmanager
def paused(share: float = 0.0) -> Iterator[Record | None]:
    """Mirror nothing inside, and count only a share of its time as the host's."""
    global _record
    record, _record, start = _record, None, time.thread_time()
    try:
        yield record
    finally:
        _record = record
        if record:
            record.since += (1 - share) * (time.thread_time() - start)


def install() -> None:
    everything = {n: m for n, m in sys.modules.items() if n.partition(".")[0] in ("cupy", "cupyx")}
    real_solve = cupyx.scipy.linalg.solve_triangular
    modules.install()
    _emulated_modules.update({name: sys.modules[name] for name in modules.CONTENTS})
    _real_modules.update(
        {name: everything[name] for name in modules.CONTENTS if name in everything}
    )
    sys.modules.update(everything | _emulated_modules)
    cupy = sys.modules["cupy"]
    for function in functions.WRITTEN_OUT:
        if (name := function.__name__) not in ("from_dlpack", "get_array_module", "is_available"):
            setattr(cupy, name, _mirrored(name, function, getattr(real_cupy, name)))
    cupy.__getattr__ = _looking_up(functions.look_up, real_cupy)
    cupy.linalg.__getattr__ = _looking_up(linear_algebra.look_up, real_cupy.linalg)
    sys.modules["cupyx.scipy.linalg"].solve_triangular = _mirrored(
        "solve_triangular", linear_algebra.solve_triangular, real_solve
    )
    cuda_api.Device.synchronize = _mirrored(
        "synchronize", cuda_api.Device.synchronize, lambda _: real_cupy.cuda.Device().synchronize()
    )
    cupy.RawModule = _RawModule
    _mirror_methods()


def _mirror_methods() -> None:
    def real_method(name: str) -> Callable:
        return lambda array, *args, **kwargs: getattr(array, name)(*args, **kwargs)

    def real_ufunc(name: str) -> Callable:
        return lambda ufunc, *a, **k: getattr(getattr(real_cupy, ufunc.__name__), name)(*a, **k)

    for name in _METHODS:
        setattr(ndarray, name, _mirrored(name, getattr(ndarray, name), real_method(name)))
    for name in ("__call__", "outer", *functions.UFUNC_METHODS):
        emulated = getattr(functions.Ufunc, name)
        setattr(functions.Ufunc, name, _mirrored(name, emulated, real_ufunc(name)))
    look_up = ndarray.__getattr__

    def attribute(array: ndarray, name: str) -> Any:
        with paused():
            found = look_up(array, name)
        if not callable(found):
            return found
        method = _mirrored(name, lambda _, *a, **k: found(*a, **k), real_method(name))
        return functools.partial(method, array)

    ndarray.__getattr__ = attribute
    ndarray.__del__ = lambda array: _record and _dropped.append(array._memory)


def _looking_up(look_up: Callable, real: ModuleType) -> Callable:
    @functools.cache
    def find(name: str) -> Any:
        found = look_up(name)
        is_plain = not callable(found) or isinstance(found, type | functions.Ufunc)
        if is_plain or found is getattr(real, name):
            return found
        return _mirrored(name, found, getattr(real, name))

    return find


class _RawModule(launch.RawModule):
    """Launches go to the real CuPy alone: emulating them at full size would take hours."""

    def get_function(self, name: str) -> Callable:
        return _mirrored(name, lambda *_: None, lambda *a: self._real.get_function(name)(*a))

    @functools.cached_property
    def _real(self) -> Any:
        return real_cupy.RawModule(code=self.code, options=self.options)


def _mirrored(name: str, emulated: Callable, real: Callable) -> Callable:
    def call(*args: Any, **kwargs: Any) -> Any:
        if _record is None:
            return emulated(*args, **kwargs)
        with paused() as record:
            now = time.thread_time()
            record.host[record.line] += now - record.since
            record.line, record.since = _calling_line(), now
            _dropped.clear()
            result = emulated(*args, **kwargs)
            if result is not NotImplemented:
                _repeat(record, name, real, args, kwargs, result)
            return result

    call.__name__ = name
    return call


def _calling_line() -> str:
    frame = sys._getframe(2)
    while frame:
        if frame.f_globals.get("__name__", "").startswith("coassoc."):
            path = frame.f_code.co_filename.rpartition("/coassoc/")[2]
            if not path.endswith(_PLUMBING):
                return f"{path}:{frame.f_lineno}"
        frame = frame.f_back
    return "outside"


def _repeat(
    record: Record, name: str, real: Callable, args: tuple, kwargs: dict, result: Any
) -> None:
    driver.answer.value = _scalar_read(name, args, result)
    before, compiled = driver.events.copy(), len(driver.compiles)
    sys.modules.update(_real_modules)  # CuPy imports parts of itself as it runs
    try:
        found = real(*_twin(args), **{key: _twin(value) for key, value in kwargs.items()})
        problems = [
            _difference(ours, theirs, None if "out" in kwargs else args[0] if args else None)
            for ours, theirs in zip(_leaves(result), _leaves(found), strict=False)
            if isinstance(ours, ndarray)
        ]
    except Exception as error:  # whatever CuPy raises, the emulator did not
        problems = [f"CuPy raises {type(error).__name__}: {error}"]
    finally:
        sys.modules.update(_emulated_modules)
    for problem in filter(None, problems):
        record.differences.setdefault((record.line, name), f"{record.line} {name}: {problem}")
    for kind in ("operations", "synchronisations"):
        getattr(record, kind)[record.line] += driver.events[kind] - before[kind]
    for kernel, seconds in driver.compiles[compiled:]:
        record.compiles[f"{record.line} {kernel}"] += seconds


def _twin(value: Any) -> Any:
    """Return real CuPy arrays with the addresses, types and strides of emulated ones."""
    if isinstance(value, ndarray):
        if not value.size:
            return real_cupy.empty(value.shape, value.dtype)
        memory = real_cupy.cuda.UnownedMemory(value.data.ptr, 1 << 44, None, 0)
        pointer = real_cupy.cuda.MemoryPointer(memory, 0)
        return real_cupy.ndarray(value.shape, value.dtype, pointer, value.strides)
    if isinstance(value, slice):
        return arrays.host_index(value)
    return type(value)(map(_twin, value)) if type(value) in (tuple, list) else value


def _leaves(value: Any) -> list:
    return [x for item in value for x in _leaves(item)] if type(value) in (tuple, list) else [value]


def _scalar_read(name: str, args: tuple, result: Any) -> int:
    """Return the number that CuPy reads back to size this call's result."""
    if name in ("unique", "flatnonzero", "nonzero"):
        return _leaves(result)[0].size
    if name == "bincount":
        return int(args[0]._memory.max(initial=0))
    if name == "repeat":
        return result.size
    if name in ("__getitem__", "__setitem__"):
        masks = (i for i in _leaves(args[1]) if isinstance(i, ndarray) and i.dtype == bool)
        return next((int(mask._memory.sum()) for mask in masks), 0)
    return 0


def _difference(ours: ndarray, theirs: Any, source: Any) -> str | None:
    if not isinstance(theirs, real_cupy.ndarray):
        return f"CuPy returns a {type(theirs).__name__}"
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        return f"CuPy returns {theirs.dtype}{theirs.shape}, not {ours.dtype}{ours.shape}"
    if ours.flags.c_contiguous and not theirs.flags.c_contiguous:
        return "CuPy's result is not C-contiguous"
    if ours.size and isinstance(source, ndarray):
        is_view = theirs.data.ptr < driver.FIRST_ADDRESS
        if is_view != np.may_share_memory(ours._memory, source._memory):
            return f"CuPy returns a {'view' if is_view else 'copy'}"
    return None
