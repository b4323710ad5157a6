"""CuPy's top-level functions: NumPy's, within the names and keywords that CuPy has."""

import functools
import inspect
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from emulator import interchange
from emulator.arrays import host_index, ndarray, run_on_device, store, upload
from emulator.card import card
from emulator.signatures import check_call, real_cupy

# Functions whose first argument need not be a device array.
FROM_HOST_VALUES = {
    *("arange", "eye", "full", "identity", "indices", "linspace", "logspace", "ones", "zeros"),
    *("diag_indices", "einsum", "tri", "tril_indices", "triu_indices"),
    *("can_cast", "isscalar", "ndim", "result_type", "shape", "size"),
}
WIDE_INTEGERS = ("int32", "int64", "uint32", "uint64")
SCATTER_DTYPES = {
    "add": (*WIDE_INTEGERS, "float16", "float32", "float64"),
    "subtract": ("int32", "uint32"),
    **dict.fromkeys(("maximum", "minimum"), (*WIDE_INTEGERS, "float32", "float64")),
    **dict.fromkeys(("bitwise_and", "bitwise_or", "bitwise_xor"), WIDE_INTEGERS),
}
UFUNC_METHODS = {
    "at": set(SCATTER_DTYPES),
    "reduce": {"add", "multiply"},
    "accumulate": {"add", "multiply"},
    "reduceat": {"add"},
}


class Ufunc:
    """An element-wise function, with the few methods that CuPy implements for it."""

    def __init__(self, function: np.ufunc):
        self._function = function
        self.__name__ = function.__name__

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if unknown := kwargs.keys() - {"out", "dtype", "casting"}:
            raise TypeError(f"Wrong arguments {unknown}")
        if any(isinstance(arg, list | tuple) for arg in args):
            raise TypeError("Unsupported type: a host sequence on the device")
        return run_on_device(self._function, args, kwargs)

    def outer(self, a: ndarray, b: ndarray) -> ndarray:
        return run_on_device(self._function.outer, (a, b), {})

    def at(self, a: ndarray, indices: Any, b: Any) -> None:
        at = self._method("at")
        if a.dtype.name not in SCATTER_DTYPES[self.__name__]:
            raise TypeError(f"cupy.{self.__name__}.at does not support {a.dtype}")
        index = host_index(indices)
        run_on_device(lambda a, b: at(a, index, np.asarray(b, a.dtype)), (a, b), {})

    def reduce(self, array: ndarray, axis: int = 0, dtype: Any = None) -> ndarray:
        return run_on_device(self._method("reduce"), (array, axis, dtype), {})

    def accumulate(self, array: ndarray, axis: int = 0, dtype: Any = None) -> ndarray:
        return run_on_device(self._method("accumulate"), (array, axis, dtype), {})

    def reduceat(self, array: ndarray, indices: Any, axis: int = 0, dtype: Any = None) -> ndarray:
        return run_on_device(self._method("reduceat"), (array, asarray(indices), axis, dtype), {})

    def _method(self, name: str) -> Callable:
        if self.__name__ not in UFUNC_METHODS[name]:
            raise NotImplementedError(f"`cupy_{self.__name__}.{name}` is not supported yet")
        return getattr(self._function, name)


def forward(function: Callable, real: Callable, order: str = "K") -> Callable:
    """Wrap a NumPy function to take only what the `real` one takes."""
    name = function.__name__

    def call(*args: Any, **kwargs: Any) -> Any:
        check_call(real, len(args), tuple(kwargs))
        if args and name not in FROM_HOST_VALUES:
            first = args[0] if isinstance(args[0], list | tuple) else args[:1]
            if not all(isinstance(array, ndarray) for array in first):
                raise TypeError(f"cupy.{name} takes only device arrays")
        return run_on_device(function, args, kwargs, order)

    call.__name__ = name
    return call


@functools.cache
def look_up(name: str) -> Any:
    """Return ``cupy.<name>``, for a name that is not written out below."""
    real, ours = getattr(real_cupy, name), getattr(np, name)
    if name.startswith("_") or inspect.ismodule(ours):
        raise AttributeError(f"cupy.{name} is not emulated")
    if real is ours or not callable(ours) or isinstance(ours, type):
        return ours
    if isinstance(real, real_cupy.ufunc) and isinstance(ours, np.ufunc):
        return Ufunc(ours)
    return forward(ours, real)


def asarray(a: Any, dtype: Any = None, order: str | None = None, *, copy: Any = None) -> ndarray:
    order = order or "K"
    if isinstance(a, list | tuple) and a and all(isinstance(item, ndarray) for item in a):
        a = look_up("stack")(a)
    if not hasattr(a, "__cuda_array_interface__"):
        return upload(np.asarray(a, dtype), order)
    if not isinstance(a, ndarray):
        a = ndarray(interchange.from_cuda_array_interface(a))
    if a._card != card.current:
        a = store(a._memory)
    return a.astype(a.dtype if dtype is None else dtype, order, copy=bool(copy))


def array(obj: Any, dtype: Any = None, copy: bool = True, order: str = "K") -> ndarray:
    return asarray(obj, dtype, order, copy=copy)


def ascontiguousarray(a: Any, dtype: Any = None) -> ndarray:
    if not hasattr(a, "__cuda_array_interface__"):
        raise TypeError("cupy.ascontiguousarray takes only device arrays")
    return run_on_device(np.ascontiguousarray, (asarray(a), dtype), {})


def asnumpy(a: Any, stream: None = None, order: str = "C", out: Any = None) -> np.ndarray:
    if hasattr(a, "__cuda_array_interface__"):
        return asarray(a).get(stream, order, out)
    return np.asarray(a, order=order)


def from_dlpack(array: Any) -> ndarray:
    if array.__dlpack_device__()[0] != interchange.DLPACK_CUDA:
        raise BufferError("CuPy is built against CUDA, different from the backend of the tensor")
    return ndarray(interchange.from_dlpack(array), array.__dlpack_device__()[1])


def empty(shape: Any, dtype: Any = float, order: str = "C") -> ndarray:
    return ndarray(card.allocate(np.broadcast_shapes(shape), np.dtype(dtype), order))


def empty_like(prototype: ndarray, dtype: Any = None, order: str = "K", shape: Any = None) -> Any:
    if order not in ("C", "F"):
        order = "F" if prototype.flags.fnc else "C"
    dtype = prototype.dtype if dtype is None else dtype
    return empty(prototype.shape if shape is None else shape, dtype, order)


def argsort(a: ndarray, axis: int | None = -1, kind: str | None = None) -> ndarray:
    """Sort stably, as CuPy always does."""
    if kind not in (None, "stable"):
        raise ValueError("kind can only be None or 'stable'")
    return run_on_device(np.argsort, (a, axis, "stable"), {})


def lexsort(keys: ndarray) -> ndarray:
    if not isinstance(keys, ndarray):
        raise TypeError("cupy.lexsort takes one stacked device array")
    return run_on_device(np.lexsort, (keys,), {})


def _device_scalar(function: Callable) -> Callable:
    """Adapt a function for which NumPy returns a Python scalar and CuPy a 0-d array."""
    forwarded = forward(function, getattr(real_cupy, function.__name__))

    @functools.wraps(forwarded)
    def call(*args: Any, **kwargs: Any) -> ndarray:
        result = forwarded(*args, **kwargs)
        return result if isinstance(result, ndarray) else store(np.asarray(result))

    return call


def get_array_module(*args: Any) -> Any:
    return sys.modules["cupy"] if any(isinstance(arg, ndarray) for arg in args) else np


def is_available() -> bool:
    return card.present


WRITTEN_OUT = (
    *(argsort, array, asarray, ascontiguousarray, asnumpy, empty, empty_like, from_dlpack),
    *(get_array_module, is_available, lexsort),
    *map(_device_scalar, (np.allclose, np.array_equal, np.count_nonzero)),
)
