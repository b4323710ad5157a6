"""Time importing, the command line, and the compiling in a first fit, in new processes.

Run from the repository root: python -m bench.first_call
"""

import os
import subprocess
import sys
import tempfile
import time

import numpy as np
from sklearn.datasets import load_iris

_IMPORT = "import time; t = time.perf_counter(); {}; print(time.perf_counter() - t)"
_COMMANDS = (
    "--help",
    "cluster iris.csv -k 3 -o out.csv",
    "combine labels.csv -k 3 -o out.csv",
    "cluster iris.csv -k 3 -o out.csv --report page.html",
)
_FIT = """
import time, sklearn.datasets
from coassoc import {0}
X, times = sklearn.datasets.load_digits().data, []
for _ in range(2):
    start = time.perf_counter()
    {0}(10, random_state=0).fit(X)
    times.append(time.perf_counter() - start)
print(times[0] - times[1])
"""


def seconds(code, **environment):
    return float(
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | environment)
    )


def command_seconds(arguments, folder):
    start = time.perf_counter()
    command = [sys.executable, "-m", "coassoc.cli", *arguments.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    for line in ("import sklearn.cluster", "from coassoc import ConsensusClustering"):
        print(f"{line}: {min(seconds(_IMPORT.format(line)) for _ in range(3)):.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        X = load_iris().data
        np.savetxt(f"{folder}/iris.csv", X, "%g", ",")
        np.savetxt(f"{folder}/labels.csv", X, "%d", ",")
        for arguments in _COMMANDS:
            best = min(command_seconds(arguments, folder) for _ in range(3))
            print(f"coassoc {arguments}: {best:.2f} s")
    for name in ("ConsensusClustering", "PCPA", "CESBNMI", "MREC"):
        with tempfile.TemporaryDirectory() as cache:
            caches = {"NUMBA_CACHE_DIR": cache, "CUPY_CACHE_DIR": cache}
            first, later = (seconds(_FIT.format(name), **caches) for _ in range(2))
        print(f"{name}: {first:.1f} s over a warm fit at first, {later:.2f} s in later processes")
