"""Tables 2 and 5 of the BNMI paper."""

import math

import numpy as np
from sklearn.preprocessing import scale

from bench.datasets import load
from bench.papers.runs import larger_entropy_nmi, new_members, nmi_on_pool, score_runs
from bench.papers.tables import print_beside, print_ranks
from coassoc.metrics import accuracy

N_PARTITIONS = 30


def _selecting(measure):
    return {"method": "cesbnmi", "measure": measure}


TABLE_2_METHODS = {
    "EAC": {"method": "eac"},
    "NMI + ItoU": _selecting("nmi"),
    "MAX + ItoU": _selecting("max"),
    "APMM + ItoU": _selecting("apmm"),
    "BNMI": {"method": "cesbnmi", "matrix": "eeac"},
    "BNMI + ItoU": _selecting("bnmi"),
}
TABLE_2 = {
    "wine": (95.17, 96.02, 96.93, 95.43, 96.86, 96.91),
    "breast": (89.33, 88.67, 90.00, 88.00, 89.48, 90.00),
    "bupa": (54.49, 54.78, 54.78, 54.73, 54.33, 56.39),
    "ionosphere": (63.20, 63.42, 64.50, 63.42, 64.98, 65.17),
    "iris": (70.66, 70.09, 71.51, 71.51, 71.51, 71.51),
    "glass": (46.26, 44.86, 44.86, 44.39, 46.11, 46.31),
    "wdbc": (85.63, 88.05, 88.52, 88.49, 89.01, 89.09),
    "yeast": (30.96, 29.85, 29.41, 30.69, 30.89, 31.41),
    "saheart": (70.22, 70.22, 71.35, 70.73, 71.23, 71.35),
    "jain": (74.50, 74.50, 87.25, 74.50, 87.25, 88.17),
    "lymphoma": (66.69, 68.67, 69.07, 69.11, 69.56, 69.58),
    "oq": (69.04, 69.72, 69.75, 69.97, 70.00, 70.37),
    "pima": (65.14, 66.01, 66.37, 66.58, 67.02, 67.15),
    "sonar": (55.18, 58.18, 58.21, 58.33, 58.18, 58.78),
    "mnist_1vs2": (58.52, 68.18, 68.41, 68.84, 71.41, 71.55),
    "aggregation": (79.16, 86.33, 86.92, 87.61, 87.31, 88.10),
    "flame": (65.59, 67.92, 68.92, 68.12, 69.07, 69.58),
    "spiral3": (33.97, 34.17, 34.09, 34.14, 34.37, 34.33),
}
TABLE_2_MNIST = (49.45, 56.22, 55.12, 55.24, 56.41, 56.57)

TABLE_5_METHODS = {
    "CSPA": {"method": "cspa"},
    "HGPA": {"method": "hgpa"},
    "MCLA": {"method": "mcla", "balanced": True},
    "SRS": {"method": "srs"},
    "WEAC": {"method": "weac"},
    "MAX + ItoU": _selecting("max"),
    "APMM + ItoU": _selecting("apmm"),
    "BNMI + ItoU": _selecting("bnmi"),
}
TABLE_5 = {
    "semeion": (53.41, 48.85, 57.39, 62.95, 62.39, 61.78, 61.95, 63.21),
    "mfeat": (60.33, 52.18, 63.45, 62.93, 61.84, 63.98, 61.65, 66.72),
    "segment": (59.43, 48.54, 61.61, 60.25, 59.97, 60.23, 61.24, 61.38),
    "fct": (19.98, 15.56, 21.18, 21.24, 21.68, 21.53, 21.81, 22.14),
    "mnist5000": (51.36, 41.01, 55.76, 59.78, 60.24, 59.37, 60.43, 62.31),
    "optdigits": (71.96, 60.08, 77.02, 79.41, 79.80, 78.41, 79.80, 80.68),
    "landsat": (50.66, 36.20, 53.16, 57.70, 59.74, 60.36, 61.12, 60.53),
    "isolet": (65.30, 61.89, 69.99, 73.62, 72.98, 72.71, 72.75, 73.11),
    "usps": (49.22, 35.75, 53.55, 57.18, 57.93, 57.87, 57.79, 59.19),
    "letter": (32.99, 33.84, 38.41, 40.76, 41.82, 40.86, 41.52, 42.02),
}


def table_2(data_dir, runs, backend):
    ours = np.array([_accuracies(name, data_dir, runs, backend) for name in TABLE_2])
    title = f"Table 2: accuracy in %, mean of {runs} runs"
    print_beside(title, TABLE_2, TABLE_2_METHODS, ours, list(TABLE_2.values()))
    _print_ranks(TABLE_2_METHODS, ours, TABLE_2)


def table_2_mnist(data_dir, runs, backend):
    ours = [_accuracies("mnist", data_dir, runs, backend)]
    title = f"Table 2: accuracy in %, mean of {runs} runs"
    print_beside(title, ["mnist"], TABLE_2_METHODS, ours, [TABLE_2_MNIST])


def table_5(data_dir, runs, backend):
    """On the published pools, whose members have 2 to √n clusters."""
    recipes = TABLE_5_METHODS.values()
    scores = [nmi_on_pool(name, data_dir, N_PARTITIONS, recipes, runs, backend) for name in TABLE_5]
    _print_table_5(100 * np.array(scores), runs)


def table_5_members(data_dir, runs, backend):
    """On new members with k to 2k clusters, as the paper describes them."""
    _print_table_5(100 * np.array([_nmi(name, data_dir, runs, backend) for name in TABLE_5]), runs)


def _print_table_5(scores, runs):
    ours, title = scores.mean(axis=1), f"Table 5: NMI in %, mean of {runs} runs"
    print_beside(title, TABLE_5, TABLE_5_METHODS, ours, list(TABLE_5.values()))
    _print_ranks(TABLE_5_METHODS, ours, TABLE_5)
    worst = dict(zip(TABLE_5, scores[..., -1].min(axis=1).round(1).tolist(), strict=True))
    print(f"\nThe worst run of BNMI + ItoU: {worst}")


def _print_ranks(methods, ours, published):
    theirs = np.array(list(published.values()))
    print_ranks("Mean ranks", methods, {"ours": ours, "from the paper's figures": theirs})


def _accuracies(name, data_dir, runs, backend):
    X, y = _standardised(name, data_dir)
    draw = new_members(X, N_PARTITIONS, 2, math.isqrt(len(y)), backend)
    return 100 * score_runs(draw, y, TABLE_2_METHODS.values(), [accuracy], runs).mean(axis=0)[0]


def _nmi(name, data_dir, runs, backend):
    X, y = load(name, data_dir)
    k = len(np.unique(y))
    draw = new_members(X, N_PARTITIONS, k, 2 * k, backend)
    return score_runs(draw, y, TABLE_5_METHODS.values(), [larger_entropy_nmi], runs)[:, 0]


def _standardised(name, data_dir):
    X, y = load(name.removesuffix("_1vs2"), data_dir)
    rows = slice(60_000)
    if name == "mnist_1vs2":
        rows = np.concatenate([np.flatnonzero(y == digit)[:2000] for digit in (1, 2)])
    return scale(X[rows].astype(np.float64)), y[rows]
