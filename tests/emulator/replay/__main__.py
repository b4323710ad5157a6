"""Print as JSON the counts of a small fit of each named estimator, and of two known jobs."""

import json
import os
import sys
from functools import partial
from unittest import mock

import numpy as np

from emulator import replay


def main(names: list[str]) -> None:
    replay.start(compile_kernels=False)
    import cupy

    import coassoc
    from emulator import functions

    def planted() -> None:
        with mock.patch.object(functions, "upload", return_value=cupy.empty(3, np.float32)):
            cupy.asarray(np.zeros(3))

    def known() -> None:
        cupy.cos(cupy.cos(cupy.asarray(np.zeros(10)))).get()

    # Enough rows and features for a projection, several launches a seed, and rounds of linkage.
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6, 70))[rng.integers(6, size=2500)] / 2 + rng.normal(size=(2500, 70))
    jobs = {"known": known, "planted": planted}
    for name in names:
        settings = {"n_hidden": 200} if name in ("MREC", "UELM") else {}
        settings |= (
            {}
            if name == "ConsensusClustering"
            else {"n_components" if name == "UELM" else "n_clusters": 6}
        )
        model = getattr(coassoc, name)(backend="cuda", random_state=0, **settings)
        jobs[name] = partial(model.fit, X.astype(np.float32))
    print(json.dumps({name: replay.measure(job) for name, job in jobs.items()}), flush=True)


main(sys.argv[1:])
os._exit(0)  # CuPy's destructors would call a mock that is already gone
