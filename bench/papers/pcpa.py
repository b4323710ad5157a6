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
    "NMI": partial(metrics.nmi, average_method="geometric"),
}
LAYERS = {"Pt": "weigh_points", "Cl": "weigh_clusters", "Pn": "weigh_partitions"}
CASES = {
    name: {"method": "pcpa"} | {option: layer in name for layer, option in LAYERS.items()}
    for name in ("None", "Pt", "Cl", "Pn", "Pt+Cl", "Pt+Pn", "Cl+Pn", "Pt+Cl+Pn")
}
RIVALS = {
    "WOMC": {"method": "womc", "balanced": True},
    "WCT, average linkage": {"method": "wct"},
    "WEAC_AL": {"method": "weac"},
    "WEAC_CL": {"method": "weac", "linkage": "complete"},
    "LWEA": {"method": "lwea"},
}


def compare(data_dir, runs, backend):
    scores = np.stack([_scores(name, data_dir, runs, backend) for name in SETS], axis=1)
    cases, comparison = scores[..., : len(CASES)], scores[..., len(CASES) - 1 :]
    _report(f"Weighting cases, mean of {runs} runs", list(CASES), cases)
    gains = 100 * (cases[..., -1] / cases[..., 0] - 1)
    summary = [f"{gains.mean():.1f} %", f"{np.median(gains):.1f} %", int((gains > 0).sum())]
    header = ["Scores", "Mean gain", "Median gain", "Improved"]
    print_table("All three layers against none", header, [[gains.size, *summary]])
    _report(f"Comparison, mean of {runs} runs", ["PCPA", *RIVALS], comparison)
    firsts = int((comparison[..., 0] >= comparison.max(axis=2)).sum())
    print(f"\nPCPA is first in {firsts} of {gains.size} scores.")


def _report(title, columns, scores):
    by_metric = dict(zip(SCORES, scores, strict=True))
    for metric, table in by_metric.items():
        print_beside(f"{title}: {metric}", SETS, columns, table, digits=3)
    print_ranks(f"{title}: mean ranks", columns, by_metric)


def _scores(name, data_dir, runs, backend):
    """Return mean scores, (scores, recipes)."""
    X, y = load(name, data_dir)
    if scipy.sparse.issparse(X):
        X = TfidfTransformer().fit_transform(X)
    draw = new_members(X, N_PARTITIONS, 2, 2 * len(np.unique(y)), backend)
    return score_runs(draw, y, (CASES | RIVALS).values(), SCORES.values(), runs).mean(axis=0)
