"""The kernel files, ready to compile. Needs neither CuPy nor a GPU."""

from __future__ import annotations

import re
from pathlib import Path

_PACKAGE = Path(__file__).parents[2]
# A wheel holds the kernels inside the package; a checkout keeps them beside src.
_KERNELS = _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE / "../../kernels"


def kernel_topics() -> list[str]:
    return sorted(path.stem for path in _KERNELS.glob("*.cu"))


def kernel_source(topic: str) -> str:
    """Return a kernel file with our headers pasted in, since CuPy's cache key omits headers."""
    source = re.sub(
        r'^#include "(.+)"$',
        lambda include: (_KERNELS / include[1]).read_text(encoding="utf-8"),
        (_KERNELS / f"{topic}.cu").read_text(encoding="utf-8"),
        flags=re.MULTILINE,
    )
    # CuPy writes the source to a file in the locale's encoding, which may lack the comments' signs.
    return source.encode("ascii", "replace").decode()


def compile_options() -> tuple[str, ...]:
    """Return the options that NVRTC needs beyond those CuPy adds."""
    from cuda.pathfinder import find_nvidia_header_directory  # comes with CuPy

    # CuPy searches only the runtime's headers, and CUDA 12's wheels keep crt/mma.h in another one.
    runtime, compiler = map(find_nvidia_header_directory, ("cudart", "nvcc"))
    is_apart = runtime and compiler and not Path(runtime, "crt/mma.h").exists()
    return ("--std=c++17", f"-I{compiler}") if is_apart else ("--std=c++17",)
