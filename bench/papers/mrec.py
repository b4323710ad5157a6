"""MREC's Tables 3 and 4, and its significance tests."""

import warnings

import numpy as np
from scipy import stats
from sklearn.preprocessing import minmax_scale

from bench.datasets import load
from bench.papers import single
from bench.papers.tables import print_beside, print_ranks, print_table
from coassoc import MREC, combine, members
from coassoc.metrics import accuracy

LINKAGES = ("single", "complete", "average", "median")
CONSENSUS = {"HCC": "eac", "KCC": "kcc", "SEC": "sec"}
TABLE_3 = (*LINKAGES, "k-means", "fuzzy c-means", "DBSCAN", "spectral")
TABLE_4 = (*CONSENSUS, "RSEC", "F-ESC", "U-EPEC")
FIVE = ("kmeans", "dbscan", "cure", "som", "pcluster")
OURS = ("MREC as published", "MREC")
_ORDER = (*TABLE_3[:5], *CONSENSUS, "MREC", *TABLE_3[5:], *TABLE_4[3:])
PUBLISHED = {  # in _ORDER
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


def compare(data_dir, runs, backend):
    results = {name: _rivals(*load(name, data_dir), runs, backend) for name in PUBLISHED}
    ten = list(PUBLISHED)[:10]
    for title, rivals in [("Table 3", TABLE_3), ("Table 4", TABLE_4)]:
        columns = [*rivals, *OURS]
        ours = np.array([[results[name][column] for column in columns] for name in PUBLISHED])
        theirs = np.array([[_published(name)[column] for column in columns] for name in PUBLISHED])
        heading = f"{title}: accuracy in %, mean of {runs} runs"
        print_beside(heading, ten, columns, ours[:10], theirs[:10])
        print_beside(f"{title}: isolet", ["isolet"], columns, ours[10:], theirs[10:])
        by_source = {name: ours[:, [*range(len(rivals)), at - 2]] for at, name in enumerate(OURS)}
        by_source["from the paper's figures"] = theirs[:, :-1]
        print_ranks(f"{title}: mean ranks", [*rivals, "MREC"], by_source)
        rows = [
            [name, *(f"{stats.wilcoxon(table[:, -1], rival).pvalue:.3f}" for rival in table.T[:-1])]
            for name, table in by_source.items()
        ]
        print_table(f"{title}: Wilcoxon's p over the eleven sets", ["Against", *rivals], rows)


def default_alone(data_dir, runs, backend):
    """Our default at the paper's number of runs, on the ten sets of its mean."""
    names, scores = list(PUBLISHED)[:10], []
    for X, y in (load(name, data_dir) for name in names):
        models = (MREC(len(np.unique(y)), backend=backend, random_state=s) for s in range(runs))
        scores.append([100 * accuracy(y, model.fit_predict(X)) for model in models])
    ours, theirs = np.mean(scores, axis=1)[:, None], [[_published(name)["MREC"]] for name in names]
    print_beside(f"Accuracy in %, mean of {runs} runs", names, ["MREC"], ours, theirs)
    means = np.mean(scores, axis=0)
    error = means.std() / max(1, runs - 1) ** 0.5
    print(f"\nMean: {means.mean():.2f} ± {error:.2f}. By run: {means.round(1)}.")


def other_sets(data_dir, runs, backend):
    names, ours = OTHER_SETS.split(), []
    for X, y in (load(name, data_dir) for name in names):
        k, scores = len(np.unique(y)), []
        for seed in range(runs):
            found = [model.labels_ for model in _models(X, k, seed, backend).values()]
            found.append(single.k_means(minmax_scale(X), k, seed))
            scores.append([100 * accuracy(y, labels) for labels in found])
        ours.append(np.mean(scores, axis=0))
    title = f"Accuracy in %, mean of {runs} runs"
    print_beside(title, names, [*OURS, "k-means, rescaled"], np.array(ours))


def _models(X, k, seed, backend):
    published = {"members": FIVE, "n_partitions": 5, "cluster_range": (k, k), "literal": True}
    return {
        name: MREC(k, backend=backend, random_state=seed, **settings).fit(X)
        for name, settings in zip(OURS, (published, {}), strict=True)
    }


def _rivals(X, y, runs, backend):
    """Return each column's mean accuracy in percent. RSEC, which is slow, has one run."""
    k = len(np.unique(y))
    found = {method: [single.linkage_labels(X, k, method)] for method in LINKAGES}
    found["DBSCAN"] = [single.dbscan(X)]
    for seed in range(runs):
        for column, labels in _one_run(X, k, seed, backend).items():
            found.setdefault(column, []).append(labels)
    return {name: 100 * np.mean([accuracy(y, x) for x in runs]) for name, runs in found.items()}


def _one_run(X, k, seed, backend):
    settings, models = {"backend": backend, "random_state": seed}, _models(X, k, seed, backend)
    found = {name: model.labels_ for name, model in models.items()}
    for column, method in (CONSENSUS | ({} if seed else {"RSEC": "rsec"})).items():
        found[column] = combine(
            models["MREC"].ensemble_, k, method, literal=True, **settings
        ).labels
    fesc = members.make_ensemble(X, "fesc", n_partitions=1, cluster_range=(k, k), **settings)
    uspec = members.make_ensemble(X, "uspec", n_partitions=20, cluster_range=(20, 60), **settings)
    with warnings.catch_warnings(action="ignore"):  # of graphs that fall into pieces
        found["spectral"] = single.spectral(X, k, seed)
    return found | {
        "k-means": single.k_means(X, k, seed),
        "fuzzy c-means": single.fuzzy_c_means(X, k, seed),
        "F-ESC": fesc.labels[:, 0],
        "U-EPEC": combine(uspec, k, "hbgf", literal=True, **settings).labels,
    }


def _published(name):
    figures = dict(zip(_ORDER, map(float, PUBLISHED[name].split()), strict=True))
    return figures | dict.fromkeys(OURS, figures["MREC"])
