"""What a job would ask of a card, counted without one.

The CUDA backend's host code runs on the emulator's arrays, and ``mirror`` repeats each array call
on the real CuPy, which ``driver`` has put on a mock of the CUDA driver. CuPy's own logic and NVRTC
run, and no kernel does: ``stand_ins`` has the CPU's primitives supply their results.

The mock must be in place before CuPy is imported, so this needs a process of its own.
"""

import warnings
from collections.abc import Callable

_SECONDS_AN_OPERATION = 10e-6
_SECONDS_A_SYNCHRONISATION = 20e-6
_BYTES_A_SECOND = 5e9


def start(*, compile_kernels: bool) -> None:
    """Take over this process. Without `compile_kernels`, kernels are only counted."""
    from emulator.replay import driver

    driver.install(compile_kernels)
    from emulator.replay import mirror, stand_ins

    mirror.install()
    stand_ins.install()


def measure(job: Callable[[], object]) -> dict:
    """Count a job. A kernel is compiled once in a process, so only its first job starts cold."""
    from coassoc.backends import find_cuda
    from emulator.replay import driver, mirror

    with warnings.catch_warnings(action="ignore"):
        find_cuda.cache_clear()
        driver.events.clear()
        driver.compiles.clear()
        with mirror.recording() as record:
            job()
    events = driver.events
    operations, waits = record.operations.total(), record.synchronisations.total()
    floor = (
        record.host.total()
        + operations * _SECONDS_AN_OPERATION
        + waits * _SECONDS_A_SYNCHRONISATION
        + (events["bytes_to_device"] + events["bytes_to_host"]) / _BYTES_A_SECOND
    )
    return {
        "compile_seconds": sum(seconds for _, seconds in driver.compiles),
        "kernels_compiled": len(driver.compiles),
        "operations": operations,
        "synchronisations": waits,
        "uploads": events["to_device"],
        "bytes_to_device": events["bytes_to_device"],
        "bytes_to_host": events["bytes_to_host"],
        "host_seconds": record.host.total(),
        "floor_seconds": floor,
        "differences": list(record.differences.values()),
        "kernels": [name for name, _ in driver.compiles],
        "by_line": {
            "compile_seconds": _largest(record.compiles),
            "operations": _largest(record.operations),
            "synchronisations": _largest(record.synchronisations),
            "host_seconds": _largest(record.host),
        },
    }


def _largest(counts) -> dict:
    return {line: round(value, 4) for line, value in counts.most_common() if value}
