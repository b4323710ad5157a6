"""Refusing input that cannot fit in memory, before it is parsed."""

from __future__ import annotations

import gzip
import zipfile
from argparse import Namespace
from pathlib import Path

from coassoc.backends import get_backend, host_memory, require_memory

TABLE_BYTES = 16
"""For each cell: a float64 as it was parsed, and another in the matrix."""
TEXT_BYTES = 6
"""For each letter of text that seldom repeats: as parsed, coded and trimmed, and spare buffers."""


def require_room(options: Namespace, size: float) -> None:
    """`size` is the most bytes that reading holds at once."""
    # The fit needs some too. Its threads and BLAS reserve far more addresses than they use.
    for_the_fit = min(size, 2**29 if host_memory.caps_address_space() else 2**27)
    advice = "Allow it more memory, or save the features as .npy, which is streamed."
    require_memory(get_backend("cpu"), size + for_the_fit, f"{options.input}", advice)


def unpacked_size(path: Path) -> float:
    if path.suffix.lower() == ".gz":  # its own count wraps at 4 GiB, so go by its start
        with path.open("rb") as file:
            return len(gzip.open(file).read(2**22)) / max(file.tell(), 1) * path.stat().st_size
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return sum(member.file_size for member in archive.infolist())
    return path.stat().st_size
