"""The newer methods against "lwea", under `combine`'s defaults, on all the pools of LWEA."""

import time

import numpy as np

from bench.datasets import load_pool
from bench.papers.tables import print_beside, print_table, wins_draws_losses
from coassoc import combine
from coassoc.metrics import nmi

POOLS = (
    *("caltech20", "fct", "isolet", "landsat", "letter", "mfeat", "mnist5000", "optdigits"),
    *("pendigits", "segment", "semeion", "steel_plates", "texture", "usps", "vehicle"),
)
N_PARTITIONS = 20


def race(methods, data_dir, runs, backend):
    methods = ["lwea", *methods]
    found = np.array([_on_pool(name, methods, data_dir, runs, backend) for name in POOLS])
    scores, seconds = found[..., 0], found[..., 1].sum(axis=(0, 1))
    print_beside(f"NMI, mean of {runs} runs", POOLS, methods, scores.mean(axis=1), digits=3)
    rows = []
    for at, method in list(enumerate(methods))[1:]:
        gains = (scores[..., at] - scores[..., 0]).mean(axis=0)
        gain = f"{gains.mean():+.4f} ± {gains.std() / max(1, runs - 1) ** 0.5:.4f}"
        tests = wins_draws_losses(scores[..., at], scores[..., 0])
        rows.append([method, gain, tests, f"{seconds[at] / seconds[0]:.2f}"])
    header = ["Method", "Gain in NMI, with standard error", "Wins-draws-losses", "CPU time ratio"]
    print_table("Against lwea", header, rows)


def _on_pool(name, methods, data_dir, runs, backend):
    pool, y = load_pool(f"lwea_{name}", data_dir)
    found = np.empty((runs, len(methods), 2))
    combine(pool[:, :2], 2, backend=backend)  # so that no method pays for loading kernels
    for run in range(runs):
        drawn = np.random.default_rng(run).choice(pool.shape[1], N_PARTITIONS, replace=False)
        for at, method in enumerate(methods):
            start = time.process_time()
            result = combine(pool[:, drawn], y.max() + 1, method, backend=backend, random_state=run)
            found[run, at, 1] = time.process_time() - start
            found[run, at, 0] = nmi(y, result.labels)
    return found
