"""``cupy.ndarray``: a NumPy array that will not mix with host arrays."""

import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from emulator import interchange
from emulator.card import card
from emulator.cuda_api import Device
from emulator.signatures import check_call, real_cupy

# Attributes that describe an array without reading it.
METADATA = ("dtype", "flags", "itemsize", "nbytes", "ndim", "shape", "size", "strides")
BINARY_OPERATORS = (
    *("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul"),
    *("and", "or", "xor", "lshift", "rshift"),
)
OTHER_OPERATORS = ("lt", "le", "eq", "ne", "gt", "ge", "neg", "pos", "abs", "invert", "divmod")


def store(values: np.ndarray, order: str = "K") -> "ndarray":
    """Copy values into new device memory."""
    if order not in ("C", "F"):
        order = "F" if values.flags.fnc else "C"
    memory = card.allocate(values.shape, values.dtype, order)
    memory[...] = values
    return ndarray(memory)


def upload(values: np.ndarray, order: str = "K") -> "ndarray":
    """Copy a host array to the device, and count it."""
    card.to_device.count(values.nbytes)
    card.pinned_bytes = max(card.pinned_bytes, 1 << (values.nbytes - 1).bit_length())
    return store(values, order)


def run_on_device(function: Callable, args: tuple, kwargs: dict, order: str = "K") -> Any:
    """Call a NumPy function on device arrays, and put its results on the device."""
    inputs: list[ndarray] = []
    args = _unwrap(args, inputs)
    kwargs = {name: _unwrap(value, inputs) for name, value in kwargs.items()}
    # A GPU does not warn of overflow or division by zero.
    with np.errstate(all="ignore"):
        return _wrap(function(*args, **kwargs), inputs, order)


def _unwrap(value: Any, inputs: list["ndarray"]) -> Any:
    if isinstance(value, ndarray):
        inputs.append(value)
        return value._memory
    if isinstance(value, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>: a host array on the device")
    if type(value) in (tuple, list):
        return type(value)(_unwrap(item, inputs) for item in value)
    return value


def _wrap(result: Any, inputs: list["ndarray"], order: str) -> Any:
    if isinstance(result, tuple | list):
        items = [_wrap(item, inputs, order) for item in result]
        return items if isinstance(result, list) else tuple(items)
    if isinstance(result, np.generic):
        result = np.asarray(result)
    if not isinstance(result, np.ndarray):
        return result
    for array in inputs:
        if result is array._memory:
            return array
    for array in inputs:
        if np.may_share_memory(result, array._memory):
            return ndarray(result, array._card)
    for array in inputs:
        if array.size:
            card.require_current(array._card)
    return store(result, order)


def host_index(index: Any) -> Any:
    """Return an index for NumPy. As in CuPy, a host array in it is copied to the device."""
    if isinstance(index, tuple):
        return tuple(host_index(part) for part in index)
    if isinstance(index, slice):
        bounds = (index.start, index.stop, index.step)
        return slice(*(int(bound) if isinstance(bound, ndarray) else bound for bound in bounds))
    if isinstance(index, np.ndarray | list):
        card.to_device.count(np.asarray(index).nbytes)
    return index._memory if isinstance(index, ndarray) else index


def _has_integer_array(index: Any) -> bool:
    parts = index if isinstance(index, tuple) else (index,)
    return any(np.ndim(part) and np.asarray(part).dtype != bool for part in parts)


class ndarray:
    """An array on the emulated card. Methods not written here are NumPy's, if CuPy has them."""

    __slots__ = ("__weakref__", "_card", "_memory")
    __array_priority__ = 100
    __hash__ = None

    def __init__(self, memory: np.ndarray, on: int | None = None):
        self._memory, self._card = memory, card.current if on is None else on

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        real = getattr(real_cupy.ndarray, name)
        if not callable(real):
            return _wrap(getattr(self._memory, name), [self], "K")

        def method(*args: Any, **kwargs: Any) -> Any:
            check_call(real, 1 + len(args), tuple(kwargs))
            if name == "argsort":
                kwargs["kind"] = "stable"
            return run_on_device(getattr(np.ndarray, name), (self, *args), kwargs)

        return method

    @property
    def data(self) -> SimpleNamespace:
        return SimpleNamespace(ptr=self._memory.ctypes.data if self.size else 0)

    @property
    def device(self) -> Device:
        return Device(self._card)

    @property
    def base(self) -> None:
        raise NotImplementedError("ndarray.base is not emulated")

    def astype(self, dtype: Any, order: str = "K", *, copy: bool = True) -> "ndarray":
        return run_on_device(np.ndarray.astype, (self, dtype, order), {"copy": copy})

    def get(self, stream: None = None, order: str = "C", out: np.ndarray | None = None) -> Any:
        card.to_host.count(self.nbytes)
        if out is None:
            return self._memory.copy(order)
        np.copyto(out, self._memory, casting="no")
        return out

    def set(self, arr: np.ndarray) -> None:
        if not self.flags.forc:
            raise RuntimeError("Cannot set to non-contiguous array")
        if arr.shape != self.shape:
            raise ValueError(f"Shape mismatch. Old shape: {self.shape}, new shape: {arr.shape}")
        card.to_device.count(arr.nbytes)
        np.copyto(self._memory, arr, casting="no")

    def item(self) -> Any:
        return self.get().item()

    def tolist(self) -> Any:
        return self.get().tolist()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.get())

    def __float__(self) -> float:
        return float(self.get())

    def __repr__(self) -> str:
        return repr(self._memory)

    def __format__(self, spec: str) -> str:
        return format(self.get(), spec)

    def __len__(self) -> int:
        return len(self._memory)

    def __iter__(self) -> Any:
        return (self[i] for i in range(len(self)))

    def __reduce__(self) -> tuple:
        return upload, (self.get(order="A"),)

    def __deepcopy__(self, memo: dict | None = None) -> "ndarray":
        return store(self._memory)

    __copy__ = __deepcopy__

    def __getitem__(self, index: Any) -> "ndarray":
        index = host_index(index)
        result = self._memory[index]
        if isinstance(result, np.generic):
            # One element is a view too.
            result = self._memory[(*index, ...) if isinstance(index, tuple) else (index, ...)]
        return _wrap(result, [self], "C")

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(value, list | tuple):
            raise TypeError("A host sequence cannot be assigned to a device array")
        card.require_current(self._card)
        index = host_index(index)
        with np.errstate(all="ignore"):
            value = np.array(_unwrap(value, []), self.dtype)
        self._memory[index] = value
        if _has_integer_array(index):
            kept = self._memory[index]
            if ((kept != value) & (kept == kept)).any():
                raise IndexError("Assigning different values through one index is undefined")

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`.")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **kwargs: Any) -> Any:
        # A comparison hands its NumPy scalar over as a 0-d array.
        args = [a[()] if isinstance(a, np.ndarray) and not a.ndim else a for a in args]
        return getattr(getattr(sys.modules["cupy"], ufunc.__name__), method)(*args, **kwargs)

    def __array_function__(self, function: Callable, types: Any, args: tuple, kwargs: dict) -> Any:
        module = sys.modules.get(function.__module__.replace("numpy", "cupy"))
        emulated = getattr(module, function.__name__, function)
        return NotImplemented if emulated is function else emulated(*args, **kwargs)

    @property
    def __cuda_array_interface__(self) -> dict:
        return interchange.cuda_array_interface(self._memory)

    def __dlpack__(self, *, stream: Any = None, **options: Any) -> Any:
        return interchange.to_dlpack(self._memory)

    def __dlpack_device__(self) -> tuple[int, int]:
        return interchange.DLPACK_CUDA, self._card


def _operator(name: str) -> Callable:
    def apply(self: ndarray, *others: Any) -> Any:
        if any(isinstance(other, list | tuple) for other in others):
            raise TypeError("Unsupported type: a host sequence on the device")
        if not all(
            isinstance(other, ndarray | np.ndarray) or np.isscalar(other) for other in others
        ):
            return NotImplemented
        return run_on_device(getattr(np.ndarray, name), (self, *others), {})

    return apply


def _add_forwarded_attributes() -> None:
    for name in METADATA:
        setattr(ndarray, name, property(lambda self, name=name: getattr(self._memory, name)))
    binary = [prefix + name for name in BINARY_OPERATORS for prefix in ("", "r", "i")]
    for name in (*binary, *OTHER_OPERATORS):
        setattr(ndarray, f"__{name}__", _operator(f"__{name}__"))


_add_forwarded_attributes()
