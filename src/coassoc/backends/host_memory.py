"""How much more memory this process may take, under every limit that it has."""

from __future__ import annotations

import ctypes
import functools
import sys
from pathlib import Path

import psutil

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_LIMITS = ("memory.max", "memory.high", "memory.limit_in_bytes")  # v2 twice, then v1
# What a cgroup holds and cannot give back, by v2's names and v1's. Cached files do not count.
_HELD = ("anon", "shmem", "total_rss", "total_shmem")
_NO_LIMIT = 2**62  # v1 writes a number near 2**63 for none
_M_ARENA_MAX = -8  # from malloc.h


def free_bytes() -> int:
    """Return the least that the machine, the cgroups and the address space have left."""
    in_cgroups = [limit - _held_by(file.parent) for file in _limited() if (limit := _limit(file))]
    return max(0, min(psutil.virtual_memory().available, free_address_space(), *in_cgroups))


def free_address_space() -> int:
    """Return what `ulimit -v` and `ulimit -d` leave. They count pages that were never touched."""
    if not hasattr(psutil, "RLIMIT_AS"):  # only Linux and FreeBSD enforce them
        return sys.maxsize
    process, left = psutil.Process(), sys.maxsize
    for kind, used in ((psutil.RLIMIT_AS, "vms"), (psutil.RLIMIT_DATA, "data")):
        if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
            left = min(left, limit - getattr(process.memory_info(), used))
    return max(0, left)


def caps_address_space() -> bool:
    return free_address_space() < 2**40


def spare_address_space() -> None:
    """Under a cap, keep glibc from reserving a heap of 64 MiB for each thread."""
    if caps_address_space() and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)


@functools.cache
def _limited() -> list[Path]:
    """Return the files that set a limit on this process's cgroup, or on one above it.

    A container may see its own cgroup as the root, so that the folders below do not exist.
    """
    files = []
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, name = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            own = Path(name.lstrip("/"))
            folders = [_CGROUPS / controllers / folder for folder in (own, *own.parents)]
            files += [folder / limit for folder in folders for limit in _LIMITS]
    return list(filter(_limit, files))


def _limit(file: Path) -> int | None:
    text = _read(file).strip()
    return int(text) if text.isdigit() and int(text) < _NO_LIMIT else None


def _held_by(cgroup: Path) -> int:
    """Other processes share the limit. Some sandboxes keep no count, so ours is the least."""
    counts = dict(map(str.split, _read(cgroup / "memory.stat").splitlines()))
    own = psutil.Process().memory_info()
    return max(sum(int(counts.get(name, 0)) for name in _HELD), own.rss - own.shared)


def _read(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""
