"""Time `describe` beside pandas' groupby and scanpy's t-test: python -m bench.describe

pandas gives means and variances, with and without the rows nearest to each mean. Times are
the least CPU time of three calls; set NUMBA_NUM_THREADS=1 and OMP_NUM_THREADS=1. Needs scanpy.
"""

import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
import scipy.sparse

from coassoc import describe


def dense(rng, labels, width, dtype=np.float32):
    X = rng.standard_normal((len(labels), width), dtype)
    X += rng.standard_normal((labels.max() + 1, width), dtype)[labels]
    return X


def counts(rng, labels, width, per_row):
    n, step = len(labels), width // per_row
    columns = rng.integers(step, size=(n, per_row), dtype=np.int32)
    columns += np.arange(per_row, dtype=np.int32) * step
    data = np.log1p(rng.integers(1, 9, n * per_row, np.int8), dtype=np.float32)
    return scipy.sparse.csr_matrix((data, columns.ravel(), np.arange(n + 1) * per_row), (n, width))


def table(rng, labels):
    X = pd.DataFrame(dense(rng, labels, 12, np.float64)).add_prefix("x")
    words = np.array(["north", "south", "east", "west", "centre"], object)
    return X.assign(**{f"t{at}": rng.choice(words, len(X)) for at in range(4)})


JOBS = {  # rows, clusters, and what makes X
    "150 x 4": (150, 3, partial(dense, width=4)),
    "500 x 20,000": (500, 5, partial(dense, width=20_000)),
    "The same as a DataFrame": (500, 5, lambda *given: pd.DataFrame(dense(*given, 20_000))),
    "70,000 x 784": (70_000, 10, partial(dense, width=784)),
    "100,000 x 384": (100_000, 150, partial(dense, width=384)),
    "5,000,000 x 4": (5_000_000, 20, partial(dense, width=4)),
    "Sparse 50,000 x 20,000, 5 % filled": (50_000, 20, partial(counts, width=20_000, per_row=1000)),
    "Sparse 100,000 x 50,000, 0.1 % filled": (
        100_000,
        150,
        partial(counts, width=50_000, per_row=50),
    ),
    "Table of 1,000,000, 12 numeric and 4 text columns": (1_000_000, 8, table),
}


def with_pandas(X, labels, typical=False):
    if scipy.sparse.issparse(X):
        return None
    X = pd.DataFrame(X)
    numbers, texts = X.select_dtypes("number"), X.select_dtypes(exclude="number")

    def call():
        groups = numbers.groupby(labels)
        shares = [texts[name].groupby(labels).value_counts() for name in texts]
        figures = [groups.size(), groups.mean(), groups.var(), shares]
        if typical:
            offsets = (numbers - groups.transform("mean")) / numbers.std()
            figures.append((offsets**2).sum(axis=1).groupby(labels).nsmallest(3))
        return figures

    return call


def with_scanpy(X, labels):
    import scanpy

    if isinstance(X, pd.DataFrame):
        return None
    cells = scanpy.AnnData(
        X, pd.DataFrame({"cluster": pd.Categorical(labels).rename_categories(str)})
    )
    return partial(scanpy.tl.rank_genes_groups, cells, "cluster", method="t-test", n_genes=5)


def seconds(call):
    times = []
    while call and len(times) < 3 and sum(times) < 10:
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return f"{min(times):.3g}" if times else ""


def main():
    warnings.simplefilter("ignore")  # scanpy expects logarithms of counts
    print("| X | Clusters | `describe` | pandas | pandas, no typical rows | scanpy |")
    print("| --- " * 6 + "|")
    for name, (n, k, make) in JOBS.items():
        rng = np.random.default_rng(0)
        labels = rng.integers(k, size=n)
        X = make(rng, labels)
        peers = with_pandas(X, labels, True), with_pandas(X, labels), with_scanpy(X, labels)
        calls = partial(describe, X, labels), *peers
        print(f"| {name} | {k} | {' | '.join(map(seconds, calls))} |", flush=True)


if __name__ == "__main__":
    main()
