"""Fits among threads, processes, interrupts and read-only folders."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from threadpoolctl import threadpool_info

import coassoc

FIT = """
import hashlib
import numpy as np
from coassoc import CESBNMI, MREC, PCPA, ConsensusClustering

def fit():
    X = np.random.default_rng(0).random((1500, 70))
    kinds = (PCPA, CESBNMI, ConsensusClustering, MREC)
    models = [make(5, n_partitions=6, backend="cpu", random_state=0) for make in kinds]
    results = [model.fit(X).consensus_ for model in models]
    arrays = [a for r in results for a in (r.labels, r.confidence, r.tree) if a is not None]
    return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()
"""

FORK_JOBLIB_AND_CTRL_C = """
import multiprocessing, signal, threading, joblib
print(fit())
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply(fit))
for kind in (multiprocessing.get_context("fork"), "loky"):
    print(*joblib.Parallel(2, backend=kind)([joblib.delayed(fit)()]))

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
    expected, limits = fit(), threadpool_info()
    with ThreadPoolExecutor(3) as pool:
        results = [pool.submit(fit) for _ in range(3)]
    assert {result.result() for result in results} == {expected}
    assert threadpool_info() == limits


def test_a_fit_runs_where_nothing_can_be_written(tmp_path, monkeypatch):
    package, ignore = tmp_path / "coassoc", shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(coassoc.__file__).parent, package, ignore=ignore)
    # A file in a folder's place stops even root, which ignores permissions.
    for module in package.rglob("__init__.py"):
        (module.parent / "__pycache__").touch()
    for name in ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"):
        monkeypatch.setenv(name, str(package / "__pycache__"))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    before = sorted(tmp_path.rglob("*"))
    script = """
import coassoc
model = PCPA(2, n_partitions=3, cluster_range=(2, 2), backend="cpu").fit([[0], [1], [8], [9], [9]])
print(coassoc.__file__, sorted(np.bincount(model.labels_).tolist()) == [2, 3])
"""
    assert run_with_threads(1, script) == [str(package / "__init__.py"), "True"]
    assert sorted(tmp_path.rglob("*")) == before
