"""The CUDA array interface and DLPack, over memory that is really the host's."""

import ctypes
from types import SimpleNamespace
from typing import Any

import numpy as np

DLPACK_CPU, DLPACK_CUDA = 1, 2

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def cuda_array_interface(memory: np.ndarray) -> dict:
    return {**memory.__array_interface__, "data": (memory.ctypes.data, False), "stream": 1}


def from_cuda_array_interface(owner: Any) -> np.ndarray:
    """View another library's device array, keeping it alive."""
    return _view(owner.__cuda_array_interface__, owner)


def to_dlpack(memory: np.ndarray) -> Any:
    """Export a capsule that says CUDA, so that NumPy refuses it."""
    return _relabel(memory.view().__dlpack__(), DLPACK_CUDA)


def from_dlpack(owner: Any) -> np.ndarray:
    """View the memory of an object that exports CUDA capsules."""
    capsule = _relabel(owner.__dlpack__(stream=1), DLPACK_CPU)
    read_only = np.from_dlpack(SimpleNamespace(__dlpack__=lambda **options: capsule))
    return _view(cuda_array_interface(read_only), read_only)


def _view(interface: dict, owner: Any) -> np.ndarray:
    return np.asarray(SimpleNamespace(__array_interface__={**interface, "version": 3}, owner=owner))


def _relabel(capsule: Any, device_type: int) -> Any:
    # A DLTensor starts with its data pointer, then the device type.
    address = _capsule_pointer(capsule, b"dltensor") + ctypes.sizeof(ctypes.c_void_p)
    ctypes.c_int32.from_address(address).value = device_type
    return capsule
