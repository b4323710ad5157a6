"""How often `n_clusters="auto"` is right on generated data: python bench/choosing_k.py [part]."""

import argparse
import warnings
from collections import Counter

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from sklearn.metrics.cluster import contingency_matrix

from coassoc import ConsensusClustering, ConsensusWarning, choose_n_clusters, combine
from coassoc.members import make_ensemble

COUNTS = (2, 3, 5, 8, 12, 20, 30)
DIMENSIONS = (1, 2, 10, 50)


def separated_blobs(k, d, rng):
    """Unit Gaussians of 30 to 150 rows, with centres at least 10 apart."""
    centres, reach = np.zeros((1, d)), 10 / d**0.5
    while len(centres) < k:
        centre = reach * rng.normal(size=(1, d))
        if cdist(centre, centres).min() >= 10:
            centres = np.vstack([centres, centre])
        else:
            reach *= 1.02
    truth = np.repeat(np.arange(k), rng.integers(30, 151, k))
    return centres[truth] + rng.normal(size=(len(truth), d)), truth


def tally(name, found):
    """Print the hits among (true, found) pairs, and the misses."""
    misses = Counter(f"{true} as {got}" for true, got in found if true != got)
    print(f"{name}: {len(found) - misses.total()} of {len(found)}", dict(misses), flush=True)


def blobs(seeds):
    for d in DIMENSIONS:
        found = []
        for k in COUNTS:
            for seed in seeds:
                X = separated_blobs(k, d, np.random.default_rng([seed, k, d]))[0]
                evidence = choose_n_clusters(X, random_state=seed)
                found.append((k, evidence.best if evidence.has_structure else 1))
        tally(f"blobs, {d} features", found)


def noise(seeds):
    for d in DIMENSIONS:
        found = []
        for n in (50, 200, 600):
            for seed in seeds:
                rng = np.random.default_rng([seed, n, d])
                for mixing in (np.eye(d), rng.normal(size=(d, d))):
                    X = rng.normal(size=(n, d)) @ mixing
                    evidence = choose_n_clusters(X, n_resamples=2, random_state=seed)
                    found.append((1, evidence.best if evidence.has_structure else 1))
        tally(f"no structure in Gaussian noise, {d} features", found)


def tables(seeds):
    noisy, of_kmeans = [], []
    for k in COUNTS:
        for seed in seeds:
            rng = np.random.default_rng([seed, k])
            X, truth = separated_blobs(k, 10, rng)
            shape = (len(X), 20)
            table = np.where(rng.random(shape) < 0.3, rng.integers(k, size=shape), truth[:, None])
            noisy.append((k, combine(table, random_state=seed).n_clusters))
            ensemble = make_ensemble(X, cluster_range=(k, 2 * k), random_state=seed)
            of_kmeans.append((k, combine(ensemble, random_state=seed).n_clusters))
    tally("combine, 20 copies with 30 % of labels redrawn", noisy)
    tally("combine, 30 k-means runs with k to 2k clusters", of_kmeans)


def confidence(seeds):
    X, truth = load_digits(return_X_y=True)
    figures = []
    for seed in seeds:
        model = ConsensusClustering(10, random_state=seed).fit(X)
        wrong = contingency_matrix(truth, model.labels_).argmax(axis=0)[model.labels_] != truth
        low, high = np.split(wrong[np.argsort(model.confidence_)], [len(X) // 10])
        figures.append((low.mean(), high.mean(), roc_auc_score(wrong, -model.confidence_)))
    low, high, area = np.mean(figures, axis=0)
    print(f"digits: {low:.1%} wrong in the least confident tenth, {high:.1%} else; AUC {area:.2f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (blobs, noise, tables, confidence)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, help="all of them by default")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConsensusWarning)
    for part in [parts[arguments.part]] if arguments.part else parts.values():
        part(range(arguments.first_seed, arguments.first_seed + arguments.seeds))
