"""Fits among threads, processes, interrupts and read-only folders."""

import os
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest

FIT = """
import hashlib
import numpy as np
from coassoc import CESBNMI, PCPA

def fit():
    X = np.random.default_rng(0).random((1500, 70))
    models = [make(5, n_partitions=6, backend="cpu", random_state=0) for make in (PCPA, CESBNMI)]
    results = [model.fit(X).consensus_ for model in models]
    arrays = [array for r in results for array in (r.labels, r.confidence, r.tree)]
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()
"""

FORK_JOBLIB_AND_CTRL_C = """
import multiprocessing, signal, threading, joblib
print(fit())
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply(fit))
print(*joblib.Parallel(2, backend="multiprocessing")(joblib.delayed(fit)() for _ in range(2)))

signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).random((20_000, 50))
threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
try:
    PCPA(20, n_partitions=300, backend="cpu").fit(X)
except KeyboardInterrupt:
    print(fit())
"""


@pytest.fixture(scope="module")
def fit():
    names = {}
    exec(FIT, names)
    return names["fit"]


def run_with_threads(count, script):
    limits = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS")
    environment = os.environ | dict.fromkeys(limits, str(count))
    command = [sys.executable, "-c", FIT + script]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_one_thread_gives_the_same_bits(fit):
    assert [fit()] == run_with_threads(1, "print(fit())")


def test_fits_repeat_after_fork_inside_joblib_and_after_ctrl_c(fit):
    assert [fit()] * 5 == run_with_threads(4, FORK_JOBLIB_AND_CTRL_C)


def test_concurrent_fits_from_threads(fit):
    with ThreadPoolExecutor(3) as pool:
        results = [pool.submit(fit) for _ in range(3)]
    assert {result.result() for result in results} == {fit()}


def test_kernels_compile_where_no_cache_can_be_written(tmp_path, monkeypatch):
    # A file in a folder's place stops even root, which ignores permissions.
    (blocked := tmp_path / "__pycache__").touch()
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(blocked))
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    (source := tmp_path / "doubling.py").write_text(
        "from coassoc.backends.cpu.runtime import kernel\n@kernel\ndef double(x): return 2 * x"
    )
    assert runpy.run_path(str(source))["double"](np.int64(4)) == 8
    assert sorted(tmp_path.iterdir()) == [blocked, source]
