"""Free memory is the least that any of the process's limits leaves."""

import sys

import psutil
import pytest

from coassoc.backends import get_backend, host_memory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="These limits are Linux's.")
GIB, MIB = 2**30, 2**20
LIMIT, HELD = 1000 * GIB, 1000 * GIB - 5 * MIB
V2_COUNTS = f"anon {HELD - MIB}\nfile {GIB}\nshmem {MIB}\n"
V1_COUNTS = f"rss 1\nshmem 0\ntotal_cache {GIB}\ntotal_rss {HELD - MIB}\ntotal_shmem {MIB}\n"


@pytest.fixture
def free_under(tmp_path, monkeypatch):
    def free_under(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}")
        host_memory._limited.cache_clear()
        return get_backend("cpu").free_bytes()

    monkeypatch.setattr(host_memory, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(host_memory, "_CGROUPS", tmp_path)
    yield free_under
    host_memory._limited.cache_clear()


@pytest.mark.parametrize(
    ("membership", "folder", "name", "counts"),
    [
        ("0::/", ".", "memory.max", V2_COUNTS),
        ("0::/job/step", "job/step", "memory.high", V2_COUNTS),
        ("0::/job/step", "job", "memory.max", V2_COUNTS),
        ("5:cpu:/\n4:memory:/job/step\n0::/", "memory/job", "memory.limit_in_bytes", V1_COUNTS),
        ("4:memory:/docker/1f", "memory", "memory.limit_in_bytes", V1_COUNTS),
    ],
)
def test_a_cgroup_leaves_what_its_processes_do_not_hold(
    free_under, membership, folder, name, counts
):
    files = {f"{folder}/{name}": f"{LIMIT}\n", f"{folder}/memory.stat": counts}
    assert free_under(membership, files) == 5 * MIB


def test_without_counts_the_process_itself_is_held(free_under):
    assert free_under("0::/", {"memory.max": 64 * MIB}) < 64 * MIB


def test_no_limit_and_the_limits_of_others_do_not_count(free_under):
    files = {"job/memory.max": "max\n", "other/memory.max": 1}
    files |= {"memory/memory.limit_in_bytes": 2**63 - 4096}
    assert free_under("4:memory:/\n0::/job", files) > 64 * MIB


@pytest.mark.parametrize(("kind", "used"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_ulimit_counts(kind, used):
    process, kind, cpu = psutil.Process(), getattr(psutil, kind), get_backend("cpu")
    before = process.rlimit(kind)
    process.rlimit(kind, (getattr(process.memory_info(), used) + 200 * MIB, before[1]))
    try:
        free = cpu.free_bytes()
    finally:
        process.rlimit(kind, before)
    assert free == pytest.approx(200 * MIB, rel=0.1)
