"""Time importing, and the compiling in a first fit of the digits, in new processes.

Run from the repository root: python -m bench.first_call
"""

import os
import subprocess
import sys
import tempfile

_IMPORT = "import time; t = time.perf_counter(); import {}; print(time.perf_counter() - t)"
_FIT = """
import time, coassoc, sklearn.datasets
X, times = sklearn.datasets.load_digits().data, []
for _ in range(2):
    start = time.perf_counter()
    coassoc.{}(10, random_state=0).fit(X)
    times.append(time.perf_counter() - start)
print(times[0] - times[1])
"""


def seconds(code, **environment):
    return float(
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | environment)
    )


if __name__ == "__main__":
    for module in ("sklearn.cluster", "coassoc"):
        print(f"import {module}: {min(seconds(_IMPORT.format(module)) for _ in range(3)):.2f} s")
    for name in ("ConsensusClustering", "PCPA", "CESBNMI", "MREC"):
        with tempfile.TemporaryDirectory() as cache:
            caches = {"NUMBA_CACHE_DIR": cache, "CUPY_CACHE_DIR": cache}
            first, later = (seconds(_FIT.format(name), **caches) for _ in range(2))
        print(f"{name}: {first:.1f} s over a warm fit at first, {later:.2f} s in later processes")
