"""MREC's Tables 3 and 4: our accuracy, and the published one in brackets.

Run from the repository root: python -m bench.papers.mrec --data DIR
"""

import argparse

import numpy as np
from scipy.cluster.hierarchy import linkage
from sklearn.cluster import KMeans
from sklearn.preprocessing import minmax_scale

from bench.datasets import load
from bench.papers.tables import print_beside, print_table
from coassoc import MREC, UELM, combine
from coassoc.metrics import accuracy
from coassoc.numerics.linkage.tree import Merges

LINKAGES = ("single", "complete", "average", "median")
CONSENSUS = {"HCC": "eac", "KCC": "kcc", "SEC": "sec"}
REPRODUCED = (*LINKAGES, "k-means", *CONSENSUS, "MREC")
QUOTED = ("fuzzy c-means", "DBSCAN", "spectral", "RSEC", "F-ESC", "U-EPEC")
PUBLISHED = {  # REPRODUCED, then QUOTED
    "banana": "55.15 53.98 55.15 55.15 56.67 54.28 48.91 48.37 58.60 "
    "56.60 53.65 54.66 57.00 45.49 57.12",
    "banknote": "57.72 57.72 57.72 57.72 61.22 52.87 52.99 53.17 88.25 "
    "60.93 68.51 59.98 56.69 55.41 79.02",
    "breast": "65.37 77.82 96.28 96.10 95.85 94.99 66.35 95.81 96.42 "
    "95.27 95.99 96.18 97.14 90.56 95.13",
    "ionosphere": "64.38 68.66 65.78 61.82 71.22 68.38 63.82 63.53 73.23 "
    "70.94 69.39 70.37 67.52 67.18 70.78",
    "iris": "69.33 77.33 91.33 86.00 89.33 89.33 88.92 96.00 96.00 "
    "89.33 74.69 76.00 97.33 97.33 98.12",
    "leukemia": "65.27 76.38 66.66 63.88 65.27 69.12 60.09 66.99 87.50 "
    "50.00 65.28 55.55 77.65 81.23 69.01",
    "pendigits": "10.49 58.23 56.45 44.35 65.15 74.24 63.97 74.61 72.55 "
    "47.02 63.38 69.08 71.57 69.97 84.17",
    "semeion": "10.92 44.25 55.86 10.94 59.38 45.05 56.03 58.85 62.02 "
    "31.32 48.33 55.05 61.33 55.59 61.44",
    "spiral3": "49.32 43.91 44.23 38.14 34.61 39.56 36.27 34.91 57.69 "
    "33.97 34.61 34.97 43.82 35.51 52.12",
    "wine": "43.25 64.04 67.41 67.41 50.00 50.00 50.49 51.12 70.23 "
    "68.53 66.45 51.12 52.25 51.69 68.17",
    "isolet": "14.32 30.96 39.05 21.00 49.01 41.47 42.08 38.76 55.93 "
    "17.70 49.90 51.23 49.68 42.04 52.12",
}
OTHER_SETS = (
    "aggregation ecoli flame glass jain landsat libras lymphoma mfeat optdigits pima segment "
    "sonar wdbc yeast zoo"
)
REGULARIZATIONS = (0.01, 1, 100, 1e4)
TUNED = "MREC, picked with true labels"
CONTROLS = ("MREC", "MREC, rescale=False", "k-means", "k-means, rescaled")


def k_means(X, k, seed):
    return KMeans(k, n_init=1, random_state=seed).fit_predict(X)


def linkage_labels(X, k, method):
    """Stop after n - k merges; cutting by height fails where median linkage has inversions."""
    pairs = linkage(X, method)[: len(X) - k, :2].astype(int)
    nodes = np.repeat(len(X) + np.arange(len(pairs)), 2)
    merges = Merges.at_level(pairs.ravel(), nodes, 0)
    return merges.pieces(2 * len(X) - k)[: len(X)]


def grid_accuracies(X, y, k, model, seed, backend):
    """Score every λ and dimension on the fitted model's ensemble."""
    dimensions = sorted({1, 2, 3, 5, k - 1, k, 2 * k})
    scores = []
    for regularization in REGULARIZATIONS:
        uelm = UELM(
            dimensions[-1], regularization=regularization, backend=backend, random_state=seed
        )
        embedding = uelm.fit_transform(minmax_scale(X), ensemble=model.ensemble_)
        clusterer = KMeans(k, n_init=10, random_state=seed)
        scores += [accuracy(y, clusterer.fit_predict(embedding[:, :size])) for size in dimensions]
    return scores


def measure(name, data_dir, runs, backend):
    """Return each method's mean accuracy in percent, and MREC's deviation over the runs."""
    X, y = load(name, data_dir)
    k, in_paper, scores, grids = len(np.unique(y)), name in PUBLISHED, [], []
    for seed in range(runs):
        settings = {"backend": backend, "random_state": seed}
        model = MREC(k, **settings).fit(X)
        unscaled = MREC(k, rescale=False, **settings).fit_predict(X)
        controls = model.labels_, unscaled, k_means(X, k, seed), k_means(minmax_scale(X), k, seed)
        found = dict(zip(CONTROLS, controls, strict=True))
        if in_paper:
            for column, method in CONSENSUS.items():
                found[column] = combine(model.ensemble_, k, method, **settings).labels
            grids.append(grid_accuracies(X, y, k, model, seed, backend))
        scores.append({column: 100 * accuracy(y, labels) for column, labels in found.items()})
    means = {column: np.mean([run[column] for run in scores]) for column in scores[0]}
    means["MREC's deviation"] = np.std([run["MREC"] for run in scores])
    if in_paper:
        means[TUNED] = 100 * np.mean(grids, axis=0).max()
        means |= {method: 100 * accuracy(y, linkage_labels(X, k, method)) for method in LINKAGES}
    return means


def published(name):
    return dict(zip(REPRODUCED + QUOTED, map(float, PUBLISHED[name].split()), strict=True))


def print_columns(title, results, names, columns):
    ours = [[results[name][column] for column in columns] for name in names]
    papers = [published(name) if name in PUBLISHED else {} for name in names]
    theirs = [[paper.get(column, np.nan) for column in columns] for paper in papers]
    print_beside(title, names, columns, np.array(ours), theirs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="a folder of NAME.npz")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--backend", choices=["auto", "cuda", "cpu"], default="auto")
    arguments = parser.parse_args()
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    others, ten = OTHER_SETS.split(), list(PUBLISHED)[:10]
    results = {
        name: measure(name, arguments.data, arguments.runs, arguments.backend)
        for name in [*PUBLISHED, *others]
    }
    print_columns("Table 3", results, ten, [*LINKAGES, "k-means", "MREC", TUNED])
    print_columns("Table 4", results, ten, [*CONSENSUS, "MREC", TUNED])
    print_columns("Isolet", results, ["isolet"], [*REPRODUCED, TUNED])
    quoted = [[name, *(published(name)[column] for column in QUOTED)] for name in PUBLISHED]
    print_table("Published only", ["Set", *QUOTED], quoted)
    print_columns("What rescaling adds", results, ten, ["MREC's deviation", *CONTROLS])
    print_columns("Sets outside the paper", results, others, ["MREC's deviation", *CONTROLS])


if __name__ == "__main__":
    main()
