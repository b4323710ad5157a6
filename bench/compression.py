"""Compare linkage on anchors with the exact linkage, in quality and at its limit of rows.

Run from the repository root: python -m bench.compression [--data DIR]
"""

import argparse
import bisect
from functools import partial

import numpy as np

from bench import datasets, measure, synthetic
from bench.papers.tables import print_table
from coassoc import combine, members, metrics
from coassoc.consensus.compression import MAX_AVERAGED_ROWS

_DEFAULTS = ("nwca", "pcpa", "cesbnmi")  # of combine, PCPA and CESBNMI


def tables(data_dir):
    yield "noisy copies, 30,000 x 30", *synthetic.noisy_labels(30_000, 30, 10)
    X, y = datasets.load("mnist", data_dir)
    # Members that stop early and see few features leave almost no two rows alike.
    counts = np.random.default_rng(0).integers(10, 100, 30).tolist()
    ensemble = members.kmeans_ensemble(X, counts, feature_fraction=0.2, tol=0.01, random_state=0)
    yield "k-means on MNIST, 70,000 x 30", ensemble.labels, y


def rows(inputs):
    for name, table, y in inputs:
        for method in _DEFAULTS:
            run = partial(combine, table, 10, method, random_state=0)
            (short, quick, _), (exact, slow, _) = (
                measure.timed(partial(run, exact=exact), "auto") for exact in (False, True)
            )
            yield [
                name,
                method,
                f"{metrics.ari(exact.labels, short.labels):.3f}",
                f"{metrics.nmi(y, short.labels):.3f} / {metrics.nmi(y, exact.labels):.3f}",
                f"{quick:.1f} / {slow:.1f}",
            ]


def at_the_limit(inputs):
    """Time the most rows that are linked exactly, and 64 more."""
    for name, table, _ in inputs:
        for method in _DEFAULTS:

            def run(n, table=table, method=method):
                return combine(table[:n], 10, method, random_state=0)

            sizes = range(MAX_AVERAGED_ROWS, 2 * MAX_AVERAGED_ROWS, 64)
            at = bisect.bisect(sizes, False, key=lambda n, run=run: run(n).compressed)
            under, over = (
                min(measure.timed(partial(run, rows), "auto")[1] for _ in range(3))
                for rows in sizes[at - 1 : at + 1]
            )
            yield [name, method, f"{under:.2f}", f"{over:.2f}", f"{under / over:.1f}"]


def choices(inputs):
    made = (
        (f"{k} classes, noise {noise}", *synthetic.noisy_labels(30_000, 30, k, noise))
        for k, noise in ((3, 0.5), (10, 0.3), (10, 0.6), (100, 0.3))
    )
    for name, table, _ in (*made, *inputs[1:]):
        run = partial(combine, table[:30_000], method="hbgf", random_state=0)
        yield [name, *(run(exact=exact).evidence.best for exact in (False, True))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="a folder with mnist.npz; else OpenML")
    inputs = list(tables(parser.parse_args().data))
    header = ["Table", "Method", "ARI between them", "NMI: anchors / exact", "Seconds"]
    print_table("Linkage on anchors", header, rows(inputs))
    header = ["Table", "Method", "Seconds just under", "Just over", "Ratio"]
    print_table("At the limit", header, at_the_limit(inputs))
    print_table("k chosen from 30,000 rows", ["Table", "Anchors", "Exact"], choices(inputs))
