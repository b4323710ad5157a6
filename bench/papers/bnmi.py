"""Table 2 and Fig. 12 of the BNMI paper."""

import math

import numpy as np
from sklearn.preprocessing import scale

from bench.datasets import load
from bench.papers.runs import new_members, score_runs
from bench.papers.tables import print_beside, print_ranks, print_t_tests, print_table
from coassoc.metrics import accuracy, f_measure, nmi

N_PARTITIONS = 30
MEASURES = ("nmi", "max", "apmm", "bnmi")


def selecting(measure, matrix="itou"):
    return {"method": "cesbnmi", "measure": measure, "matrix": matrix}


METHODS = {
    "hierarchical": {"method": "eac", "select": "hierarchical"},
    "EAC": {"method": "eac"},
    "adaptive": {"method": "eac", "select": "adaptive"},
    **{measure.upper(): selecting(measure, "eeac") for measure in MEASURES[:3]},
    **{f"{measure.upper()} + ItoU": selecting(measure) for measure in MEASURES[:3]},
    "BNMI": selecting("bnmi", "eeac"),
    "BNMI + ItoU": selecting("bnmi"),
    "BNMI + ItoU, reviewed": selecting("bnmi") | {"literal": False},
}
TABLE_2 = {
    "wine": "95.43 95.17 96.91 95.73 96.49 95.46 96.02 96.93 95.43 96.86 96.91",
    "breast": "88.00 89.33 89.33 76.13 84.87 90.00 88.67 90.00 88.00 89.48 90.00",
    "bupa": "54.73 54.49 54.75 54.33 57.42 55.07 54.78 54.78 54.73 54.33 56.39",
    "ionosphere": "63.42 63.20 56.06 63.36 63.87 63.85 63.42 64.50 63.42 64.98 65.17",
    "iris": "71.51 70.66 70.74 70.60 57.75 70.66 70.09 71.51 71.51 71.51 71.51",
    "glass": "44.39 46.26 45.05 47.76 44.35 45.79 44.86 44.86 44.39 46.11 46.31",
    "wdbc": "88.54 85.63 83.46 87.89 88.12 88.09 88.05 88.52 88.49 89.01 89.09",
    "yeast": "29.69 30.96 29.97 31.27 29.85 30.65 29.85 29.41 30.69 30.89 31.41",
    "saheart": "70.73 70.22 60.95 69.38 70.00 70.23 70.22 71.35 70.73 71.23 71.35",
    "jain": "74.50 74.50 67.70 74.48 74.55 54.00 74.50 87.25 74.50 87.25 88.17",
    "lymphoma": "66.66 66.69 65.37 68.55 68.73 68.85 68.67 69.07 69.11 69.56 69.58",
    "oq": "69.18 69.04 68.86 69.33 69.38 69.81 69.72 69.75 69.97 70.00 70.37",
    "pima": "65.08 65.14 65.22 65.79 66.11 66.13 66.01 66.37 66.58 67.02 67.15",
    "sonar": "54.82 55.18 54.69 58.23 58.15 58.07 58.18 58.21 58.33 58.18 58.78",
    "mnist_1vs2": "59.33 58.52 59.38 67.84 68.22 67.78 68.18 68.41 68.84 71.41 71.55",
    "aggregation": "79.09 79.16 79.07 84.71 85.01 85.61 86.33 86.92 87.61 87.31 88.10",
    "flame": "66.42 65.59 66.77 67.57 68.01 68.15 67.92 68.92 68.12 69.07 69.58",
    "spiral3": "33.97 33.97 33.97 34.12 34.11 34.15 34.17 34.09 34.14 34.37 34.33",
}
TABLE_2_MNIST = "48.57 49.45 49.96 53.96 54.57 55.08 56.22 55.12 55.24 56.41 56.57"


def table_2(data_dir, runs, backend):
    arguments = (METHODS.values(), [accuracy], data_dir, runs, backend)
    scores = np.array([in_percent(name, *arguments)[:, 0] for name in TABLE_2])
    ours, theirs = scores.mean(axis=1), np.array([_published(row) for row in TABLE_2.values()])
    print_beside(f"Accuracy in %, mean of {runs} runs", TABLE_2, METHODS, ours, theirs)
    by_source = {"ours": ours[:, :-1], "from the paper's figures": theirs[:, :-1]}
    print_ranks("Mean ranks", list(METHODS)[:-1], by_source)
    print_t_tests("Paired t-tests", METHODS, scores, "BNMI + ItoU")


def table_2_mnist(data_dir, runs, backend):
    ours = in_percent("mnist", METHODS.values(), [accuracy], data_dir, runs, backend).mean(axis=0)
    title = f"Accuracy in %, mean of {runs} runs"
    print_beside(title, ["mnist"], METHODS, ours, [_published(TABLE_2_MNIST)])


def sweep(data_dir, runs, backend):
    """Fig. 12: the share of the clusters that is kept, over the sets of Table 2."""
    shares, scores = np.arange(1, 11) / 10, {"NMI": nmi, "accuracy": accuracy, "F": f_measure}
    recipes = [selecting(measure) | {"keep": keep} for measure in MEASURES for keep in shares]
    found = [in_percent(s, recipes, scores.values(), data_dir, runs, backend) for s in TABLE_2]
    means = np.mean(found, axis=(0, 1)).reshape(len(scores), len(MEASURES), -1)
    rows = [
        [f"{score}, by {measure.upper()}", *(f"{value:.1f}" for value in means[i, j])]
        for i, score in enumerate(scores)
        for j, measure in enumerate(MEASURES)
    ]
    print_table(f"In %, mean of {runs} runs on each set", ["Share kept", *shares], rows)


def in_percent(name, recipes, scores, data_dir, runs, backend, n_partitions=N_PARTITIONS):
    """Score members with 2 to √n clusters on a standardised set: (runs, scores, recipes)."""
    X, y = standardised(name, data_dir)
    draw = new_members(X, n_partitions, 2, math.isqrt(len(y)), backend)
    return 100 * score_runs(draw, y, recipes, scores, runs, X)


def _published(row):
    return [float(figure) for figure in [*row.split(), row.split()[-1]]]


def standardised(name, data_dir):
    X, y = load(name.removesuffix("_1vs2"), data_dir)
    rows = slice(60_000)
    if name == "mnist_1vs2":
        rows = np.concatenate([np.flatnonzero(y == digit)[:2000] for digit in (1, 2)])
    return scale(X[rows].astype(np.float64)), y[rows]
