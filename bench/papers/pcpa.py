"""The PCPA paper's eight weighting cases (section 4.2) and its comparison (section 4.3)."""

from functools import partial

import numpy as np
import scipy.sparse
from sklearn.feature_extraction.text import TfidfTransformer

from bench.datasets import load
from bench.papers.runs import new_members, score_runs
from bench.papers.tables import print_beside, print_ranks, print_table
from coassoc import metrics

N_PARTITIONS = 100
SETS = (
    *("ecoli", "libras", "semeion", "landsat", "splice", "optdigits", "zoo"),
    *("tr11", "tr12", "tr31", "tr45"),
)
SCORES = {
    "ARI": metrics.ari,
    "F": metrics.f_measure,
    "pair F": metrics.pair_f_measure,
    "NMI": partial(metrics.nmi, average_method="geometric"),
}
LAYERS = {"Pt": "weigh_points", "Cl": "weigh_clusters", "Pn": "weigh_partitions"}
CASES = {
    name: {"method": "pcpa"} | {option: layer in name for layer, option in LAYERS.items()}
    for name in ("None", "Pt", "Cl", "Pn", "Pt+Cl", "Pt+Pn", "Cl+Pn", "Pt+Cl+Pn")
}
RIVALS = {
    "WOMC": {"method": "womc", "balanced": True},
    "WOHB": {"method": "wohb"},
    "WCT_KM": {"method": "wct-kmeans"},
    "WEAC_AL": {"method": "weac"},
    "WEAC_CL": {"method": "weac", "linkage": "complete"},
    "LWEA": {"method": "lwea"},
}
EXTRAS = {
    "PCPA, reviewed": {"method": "pcpa", "literal": False},
    "WOSP": {"method": "wosp"},
    "LCE": {"method": "lce"},
}


def compare(data_dir, runs, backend):
    scores = np.stack([_scores(name, data_dir, runs, backend) for name in SETS], axis=1)
    scores, extras = np.split(scores, [-len(EXTRAS)], axis=2)
    cases, comparison = scores[..., : len(CASES)], scores[..., len(CASES) - 1 :]
    _report(f"Weighting cases, mean of {runs} runs", list(CASES), cases)
    _report(f"Comparison, mean of {runs} runs", ["PCPA", *RIVALS], comparison)
    _report("Beside the paper's methods", ["PCPA", *EXTRAS], np.dstack([cases[..., -1], extras]))
    rows = []
    for reading, kept in {"F": [0, 1, 3], "pair F": [0, 2, 3]}.items():
        gains = 100 * (cases[kept, :, -1] / cases[kept, :, 0] - 1)
        firsts = int((comparison[kept, :, 0] >= comparison[kept].max(axis=2)).sum())
        rows.append([f"ARI, {reading}, NMI", f"{gains.mean():.1f} %", (gains > 0).sum(), firsts])
    header = ["The 33 scores", "Mean gain of all layers over none", "Improved", "PCPA first"]
    print_table("Summary", header, rows)


def _report(title, columns, scores):
    print_beside(f"{title}: ARI", SETS, columns, scores[0], digits=3)
    print_ranks(f"{title}: mean ranks", columns, dict(zip(SCORES, scores, strict=True)))


def _scores(name, data_dir, runs, backend):
    """Return mean scores, (scores, recipes)."""
    X, y = load(name, data_dir)
    if scipy.sparse.issparse(X):
        X = TfidfTransformer().fit_transform(X)
    draw = new_members(X, N_PARTITIONS, 2, 2 * len(np.unique(y)), backend)
    recipes = (CASES | RIVALS | EXTRAS).values()
    return score_runs(draw, y, recipes, SCORES.values(), runs, X).mean(axis=0)
