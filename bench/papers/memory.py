"""The memory that each method takes on a large table."""

import tracemalloc

import numpy as np

from bench import measure, synthetic
from bench.papers.tables import print_table
from coassoc import combine, members
from coassoc.consensus.methods import FEATURE_METHODS, METHODS

SIZES = (17_500, 70_000)


def peaks(data_dir, runs, backend):
    """Trace what `combine` allocates on the host, for 30 k-means members with few equal rows."""
    X = synthetic.images(max(SIZES), 30)[0]
    counts = np.random.default_rng(0).integers(10, 100, 30).tolist()
    settings = {"backend": backend, "random_state": 0}
    table = members.kmeans_ensemble(X, counts, feature_fraction=0.2, tol=0.01, **settings).labels
    rows = []
    for method in (name for name in METHODS | FEATURE_METHODS if name != "hgpa"):
        rows.append([method])
        for n in (200, *SIZES):  # the first call compiles
            features = X[:n] if method in FEATURE_METHODS else None
            tracemalloc.start()
            combine(table[:n], 10, method, X=features, **settings)
            rows[-1].append(f"{tracemalloc.get_traced_memory()[1] / 1e6:.0f}")
            tracemalloc.stop()
        del rows[-1][1]
    print_table("Peak MB", ["Method", *(f"{n:,} rows" for n in SIZES)], rows)
    print(f"\nThe whole process peaked at {measure.peak_memory(backend)[0]:.2f} GB.")
