"""Compare linkage on anchors with the exact linkage, on tables just past the limit.

Run from the repository root: python -m bench.compression [--data DIR]
"""

import argparse
from functools import partial

import numpy as np

from bench import datasets, measure, synthetic
from bench.papers.tables import print_table
from coassoc import combine, members, metrics


def tables(data_dir):
    yield "noisy copies, 75,000 x 30", *synthetic.noisy_labels(75_000, 30, 10)
    X, y = datasets.load("mnist", data_dir)
    # Members that stop early and see few features leave almost no two rows alike.
    counts = np.random.default_rng(0).integers(10, 100, 30).tolist()
    ensemble = members.kmeans_ensemble(X, counts, feature_fraction=0.2, tol=0.01, random_state=0)
    yield "k-means on MNIST, 70,000 x 30", ensemble.labels, y


def rows(data_dir):
    for name, table, y in tables(data_dir):
        for method in ("lwea", "pcpa", "cesbnmi"):
            run = partial(combine, table, 10, method, literal=True, random_state=0)
            (short, quick, _), (exact, slow, _) = (
                measure.timed(partial(run, exact=exact), "auto") for exact in (False, True)
            )
            yield [
                name,
                method + ("" if short.compressed else " (not compressed)"),
                f"{metrics.ari(exact.labels, short.labels):.3f}",
                f"{metrics.nmi(y, short.labels):.3f} / {metrics.nmi(y, exact.labels):.3f}",
                f"{quick:.1f} / {slow:.1f}",
            ]


def choices(data_dir):
    made = (
        (f"{k} classes, noise {noise}", *synthetic.noisy_labels(30_000, 30, k, noise))
        for k, noise in ((3, 0.5), (10, 0.3), (10, 0.6), (100, 0.3))
    )
    for name, table, _ in (*made, *tables(data_dir)):
        run = partial(combine, table[:30_000], method="hbgf", random_state=0)
        yield [name, *(run(exact=exact).evidence.best for exact in (False, True))]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="a folder with mnist.npz; else OpenML")
    header = ["Table", "Method", "ARI between them", "NMI: anchors / exact", "Seconds"]
    print_table("Linkage on anchors", header, rows(folder := parser.parse_args().data))
    print_table("k chosen from 30,000 rows", ["Table", "Anchors", "Exact"], choices(folder))
