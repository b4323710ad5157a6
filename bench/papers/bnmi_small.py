"""Tables 3 and 4 and Fig. 14 of the BNMI paper."""

import math

import numpy as np

from bench.papers.bnmi import MEASURES, N_PARTITIONS, in_percent, selecting, standardised
from bench.papers.runs import new_members, score_runs
from bench.papers.single import k_means, linkage_labels
from bench.papers.tables import print_beside, print_t_tests, print_table
from coassoc import combine
from coassoc.metrics import accuracy, f_measure, nmi

LINKAGES = ("single", "average", "complete")
TABLE_3 = {  # LINKAGES, k-means, its ensemble, the full ensemble, MEASURES
    "wine": (37.64, 38.76, 83.71, 93.63, 93.63, 94.08, 95.75, 96.27, 95.31, 97.13),
    "breast": (65.15, 70.13, 88.73, 89.37, 89.46, 89.10, 77.75, 84.89, 90.56, 89.91),
    "yeast": (24.38, 25.11, 28.91, 28.20, 30.46, 30.47, 31.23, 29.27, 30.50, 31.62),
    "glass": (36.45, 37.85, 40.65, 45.28, 47.01, 47.83, 50.76, 49.35, 50.79, 51.97),
    "bupa": (57.68, 57.10, 55.94, 54.64, 54.49, 55.83, 54.33, 57.42, 55.07, 58.64),
}
RULES = ("validity", "hierarchical", "joint", "grouped")
TABLE_4 = {  # Naldi et al., Akbari et al., BNMI
    "wine": (97.26, 98.93, 98.89),
    "breast": (96.09, 96.18, 96.52),
    "yeast": (36.08, 42.72, 43.14),
    "glass": (49.63, 52.41, 53.03),
    "bupa": (58.11, 58.69, 60.47),
}


def table_3(data_dir, runs, backend):
    recipes, ours = [{"method": "eac"}, *map(selecting, MEASURES)], []
    for name in TABLE_3:
        X, y = standardised(name, data_dir)
        k = len(np.unique(y))
        alone = [accuracy(y, linkage_labels(X, k, method)) for method in LINKAGES]
        alone.append(np.mean([accuracy(y, k_means(X, k, seed)) for seed in range(runs)]))
        at_k = score_runs(new_members(X, 100, k, k, backend), y, recipes[:1], [accuracy], runs)
        combined = in_percent(name, recipes, [accuracy], data_dir, runs, backend, 100)
        ours.append([*100 * np.append(alone, at_k.mean()), *combined.mean(axis=0)[0]])
    columns = [*LINKAGES, "k-means", "EAC at k", "EAC", *map(str.upper, MEASURES)]
    title = f"Accuracy in %, mean of {runs} runs"
    print_beside(title, TABLE_3, columns, np.array(ours), list(TABLE_3.values()))


def table_4(data_dir, runs, backend):
    recipes = {rule: {"method": "cspa", "select": rule} for rule in RULES}
    recipes["BNMI + ItoU"] = selecting("bnmi")
    arguments = (recipes.values(), [f_measure], data_dir, runs, backend)
    scores = np.array([in_percent(name, *arguments)[:, 0] for name in TABLE_4])
    theirs = [(a, b, np.nan, np.nan, c) for a, b, c in TABLE_4.values()]
    print_beside(f"F in %, mean of {runs} runs", TABLE_4, recipes, scores.mean(axis=1), theirs)
    print_t_tests("Paired t-tests", recipes, scores, "BNMI + ItoU")


def noise(data_dir, runs, backend):
    """Fig. 14: rows drawn evenly from the range of wine are added. Only wine's rows are scored."""
    (X, y), rates = standardised("wine", data_dir), np.arange(6) / 10
    recipes = {measure.upper(): selecting(measure) | {"literal": True} for measure in MEASURES}
    recipes["BNMI, reviewed"] = selecting("bnmi")
    scores = np.zeros((len(recipes), len(rates)))
    for column, run in np.ndindex(len(rates), runs):
        rng, shape = np.random.default_rng(run), (round(rates[column] * len(X)), X.shape[1])
        noisy = np.vstack([X, rng.uniform(X.min(axis=0), X.max(axis=0), shape)])
        ensemble = new_members(noisy, N_PARTITIONS, 2, math.isqrt(len(noisy)), backend)(rng)
        for row, recipe in enumerate(recipes.values()):
            labels = combine(ensemble, y.max() + 1, random_state=run, **recipe).labels
            scores[row, column] += 100 * nmi(y, labels[: len(y)]) / runs
    rows = [[name, *(f"{x:.1f}" for x in row)] for name, row in zip(recipes, scores, strict=True)]
    print_table(f"NMI in %, mean of {runs} runs", ["Noise added", *rates], rows)
