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
    return re.sub(
        r'^#include "(.+)"$',
        lambda include: (_KERNELS / include[1]).read_text(encoding="utf-8"),
        (_KERNELS / f"{topic}.cu").read_text(encoding="utf-8"),
        flags=re.MULTILINE,
    )
