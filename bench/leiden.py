"""Cluster scanpy's own neighbour graph, beside scanpy's Leiden on the same graph.

    python -m bench.leiden --data DIR    # DIR/NAME.npz: principal components X, and cell types y
    python -m bench.leiden --cells 100000    # simulated cells

It needs scanpy and igraph, which the project does not depend on. Times are CPU seconds.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import scanpy
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from coassoc.annotated import cluster_obsp


def leiden(cells, seed):
    scanpy.tl.leiden(cells, flavor="igraph", n_iterations=2, key_added="found", random_state=seed)


def ours(key):
    return lambda cells, seed: cluster_obsp(cells, key, key_added="found", random_state=seed)


TOOLS = {"Leiden": leiden, "distances": ours("distances"), "connectivities": ours("connectivities")}


def compare(name, X, types, n_seeds):
    cells = scanpy.AnnData(X.astype(np.float32))
    scanpy.pp.neighbors(cells, use_rep="X", transformer="sklearn")  # exact at every size
    for tool, cluster in TOOLS.items():
        for seed in range(n_seeds):
            start = time.process_time()
            cluster(cells, seed)
            seconds, found = time.process_time() - start, cells.obs["found"]
            yield name, tool, adjusted_rand_score(types, found), found.nunique(), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--cells", type=int, default=20_000)
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.data:
        files = {path.stem: np.load(path) for path in sorted(options.data.glob("*.npz"))}
        sets = {
            name: (file["X"], file["y"].reshape(len(file["X"]), -1)[:, 0])
            for name, file in files.items()
        }
    else:
        sets = {
            "simulated": make_blobs(options.cells, 30, centers=25, cluster_std=6, random_state=0)
        }
    rows = [row for name, data in sets.items() for row in compare(name, *data, options.seeds)]
    runs = pd.DataFrame(rows, columns=["set", "tool", "ARI", "k", "seconds"])
    summary = {"ARI": "mean", "k": "median", "seconds": "median"}
    print(runs.groupby(["set", "tool"], sort=False).agg(summary).round(3).to_string())
    print(runs.groupby("tool", sort=False)["ARI"].mean().round(3).to_string())


if __name__ == "__main__":
    main()
