"""Assembles the emulated ``cupy`` and ``cupyx`` packages, and puts them in the real ones' place."""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

import numpy as np
import scipy.special

from emulator import cuda_api, functions, linear_algebra
from emulator.arrays import ndarray
from emulator.card import CUDARuntimeError, OutOfMemoryError
from emulator.compiler import CompileException
from emulator.launch import RawKernel, RawModule
from emulator.signatures import real_cupy

SPECIAL_FUNCTIONS = ("entr", "expit", "gammaln", "rel_entr", "xlogy")


def _by_name(*members: object) -> dict[str, object]:
    return {member.__name__: member for member in members}


# Parents come before their submodules.
CONTENTS = {
    "cupy": {
        **_by_name(ndarray, RawKernel, RawModule, *functions.WRITTEN_OUT),
        "get_default_memory_pool": cuda_api.MemoryPool,
        "__version__": real_cupy.__version__,
        "__getattr__": functions.look_up,
    },
    "cupy.cuda": {
        **_by_name(cuda_api.Device, cuda_api.get_allocator, functions.is_available),
        "get_current_stream": cuda_api.Stream,
    },
    "cupy.cuda.compiler": _by_name(CompileException),
    "cupy.cuda.memory": _by_name(OutOfMemoryError),
    "cupy.cuda.runtime": _by_name(CUDARuntimeError, *cuda_api.RUNTIME_FUNCTIONS),
    "cupy.linalg": {"LinAlgError": np.linalg.LinAlgError, "__getattr__": linear_algebra.look_up},
    "cupyx": _by_name(linear_algebra.errstate),
    "cupyx.scipy": {},
    "cupyx.scipy.linalg": _by_name(linear_algebra.solve_triangular),
    "cupyx.scipy.sparse": _by_name(linear_algebra.csr_matrix, linear_algebra.issparse),
    "cupyx.scipy.special": {
        name: functions.Ufunc(getattr(scipy.special, name)) for name in SPECIAL_FUNCTIONS
    },
}


def install() -> None:
    """Make ``import cupy`` give the emulated package for the rest of the process."""
    for name in list(sys.modules):
        if name.partition(".")[0] in ("cupy", "cupyx"):
            del sys.modules[name]
    for name, contents in CONTENTS.items():
        module = sys.modules[name] = ModuleType(name)
        vars(module).update(contents, __path__=[], __spec__=ModuleSpec(name, None))
        parent, _, child = name.rpartition(".")
        if parent:
            setattr(sys.modules[parent], child, module)
