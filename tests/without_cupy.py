"""anndata imports parts of CuPy that the emulator lacks, so it must find no CuPy at all."""

import sys

import pytest

with pytest.MonkeyPatch.context() as patch:
    patch.setitem(sys.modules, "cupy", None)
    import anndata

__all__ = ["anndata"]
