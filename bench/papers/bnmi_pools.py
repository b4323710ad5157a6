"""Table 5 of the BNMI paper."""

import numpy as np

from bench.datasets import load, load_pool
from bench.papers.bnmi import N_PARTITIONS, selecting
from bench.papers.runs import larger_entropy_nmi, new_members, nmi_on_pool, score_runs
from bench.papers.tables import print_beside, print_ranks, print_t_tests
from coassoc import Ensemble, combine
from coassoc.metrics import nmi

METHODS = {
    "CSPA": {"method": "cspa"},
    "HGPA": {"method": "hgpa", "share": 0.2},
    "MCLA": {"method": "mcla", "balanced": True, "share": 0.2},
    "SRS": {"method": "srs", "share": 0.2},
    "WEAC": {"method": "weac"},
    "TME": {"method": "tme", "share": 0.2},
    "MAX + ItoU": selecting("max"),
    "APMM + ItoU": selecting("apmm"),
    "BNMI + ItoU": selecting("bnmi"),
}
TABLE_5 = {
    "semeion": (53.41, 48.85, 57.39, 62.95, 62.39, 58.82, 61.78, 61.95, 63.21),
    "mfeat": (60.33, 52.18, 63.45, 62.93, 61.84, 68.44, 63.98, 61.65, 66.72),
    "segment": (59.43, 48.54, 61.61, 60.25, 59.97, 55.91, 60.23, 61.24, 61.38),
    "fct": (19.98, 15.56, 21.18, 21.24, 21.68, 20.85, 21.53, 21.81, 22.14),
    "mnist5000": (51.36, 41.01, 55.76, 59.78, 60.24, 56.98, 59.37, 60.43, 62.31),
    "optdigits": (71.96, 60.08, 77.02, 79.41, 79.80, 79.72, 78.41, 79.80, 80.68),
    "landsat": (50.66, 36.20, 53.16, 57.70, 59.74, 49.81, 60.36, 61.12, 60.53),
    "isolet": (65.30, 61.89, 69.99, 73.62, 72.98, 69.17, 72.71, 72.75, 73.11),
    "usps": (49.22, 35.75, 53.55, 57.18, 57.93, 58.44, 57.87, 57.79, 59.19),
    "letter": (32.99, 33.84, 38.41, 40.76, 41.82, 40.43, 40.86, 41.52, 42.02),
}


def table_5(data_dir, runs, backend):
    """On the published pools, whose members have 2 to √n clusters."""
    arguments = (data_dir, N_PARTITIONS, METHODS.values(), runs, backend)
    _report(100 * np.array([nmi_on_pool(f"lwea_{name}", *arguments) for name in TABLE_5]), runs)


def table_5_members(data_dir, runs, backend):
    """On new members with k to 2k clusters, as the paper describes them."""
    _report(100 * np.array([_nmi(name, data_dir, runs, backend) for name in TABLE_5]), runs)


def cesbnmi_alone(data_dir, runs, backend):
    """The paper's own method at its number of runs, also with other partitions as references."""
    columns = ["literal", "reviewed", "literal, separate references"]
    scores = np.array([_variants(name, data_dir, runs, backend) for name in TABLE_5])
    theirs = [[row[-1]] * len(columns) for row in TABLE_5.values()]
    title = f"NMI in % by the mean entropy (Eq. 1), mean of {runs} runs"
    print_beside(title, TABLE_5, columns, scores.mean(axis=1), theirs)
    means = scores.mean(axis=0)
    errors = means.std(axis=0) / max(1, runs - 1) ** 0.5
    print(f"\nMeans: {means.mean(axis=0).round(2)}. Standard errors: {errors.round(2)}.")


def _variants(name, data_dir, runs, backend):
    (pool, y), scores = load_pool(f"lwea_{name}", data_dir), []
    for run in range(runs):
        rng = np.random.default_rng(run)
        drawn = rng.choice(pool.shape[1], N_PARTITIONS, replace=False)
        others = rng.permutation(np.delete(np.arange(pool.shape[1]), drawn))[:N_PARTITIONS]
        ensemble = Ensemble(pool[:, drawn], backend=backend)
        variants = [{"literal": True}, {}, {"literal": True, "reference": pool[:, others]}]
        results = [combine(ensemble, y.max() + 1, "cesbnmi", **settings) for settings in variants]
        scores.append([100 * nmi(y, result.labels) for result in results])
    return scores


def _nmi(name, data_dir, runs, backend):
    X, y = load(name, data_dir)
    k = len(np.unique(y))
    draw = new_members(X, N_PARTITIONS, k, 2 * k, backend)
    return score_runs(draw, y, METHODS.values(), [larger_entropy_nmi, nmi], runs, X)


def _report(scores, runs):
    """`scores` are (sets, runs, [larger, mean entropy], methods)."""
    ours = np.ma.masked_invalid(scores).mean(axis=1).filled(np.nan)
    theirs = np.array(list(TABLE_5.values()))
    for at, entropy in [(1, "mean entropy (Eq. 1)"), (0, "larger entropy")]:
        title = f"NMI in % by the {entropy}, mean of {runs} runs"
        print_beside(title, TABLE_5, METHODS, ours[:, at], theirs)
    whole = np.flatnonzero(~np.isnan(ours[:, 1]).any(axis=0))
    by_source = {"ours": ours[:, 1, whole], "from the paper's figures": theirs[:, whole]}
    print_ranks("Mean ranks by Eq. 1", np.array(list(METHODS))[whole], by_source)
    print_t_tests("Paired t-tests by Eq. 1", METHODS, scores[:, :, 1], "BNMI + ItoU")
