"""Time a fit without k on each kind of input, in CPU seconds.

python -m bench.inputs
"""

import time
import warnings

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

from bench.tables import as_text, with_gaps
from coassoc import ConsensusClustering

MOST_DISTANCES = 10_000  # rows


def inputs(n):
    X, rng = (
        make_blobs(n, 30, centers=25, cluster_std=3, random_state=0)[0],
        np.random.default_rng(0),
    )
    yield "array", X, "euclidean"
    yield "correlation", X, "correlation"
    yield "spearman", X, "spearman"
    yield "two blocks", {"a": X[:, :20], "b": X[:, 20:]}, "euclidean"
    yield "table", with_gaps(as_text(pd.DataFrame(X).add_prefix("x"), 5), rng), "euclidean"
    some = X[:MOST_DISTANCES]
    yield f"distances of {len(some):,}", cdist(some, some), "precomputed"


def main():
    warnings.simplefilter("ignore")
    for n, repeats in ((500, 3), (100_000, 1)):
        for name, X, metric in inputs(n):
            times = []
            for _ in range(repeats):
                start = time.process_time()
                model = ConsensusClustering(metric=metric, backend="cpu", random_state=0).fit(X)
                times.append(time.process_time() - start)
            print(f"{n:>7,} rows, {name:20} {min(times):6.2f} s, {model.n_clusters_} clusters")


if __name__ == "__main__":
    main()
