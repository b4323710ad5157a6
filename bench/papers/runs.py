"""Scoring methods over repeated ensembles. Run r has seed r, and all its methods share members."""

from functools import partial

import numpy as np

from bench.datasets import load_pool
from coassoc import Ensemble, combine, members
from coassoc.metrics import nmi

larger_entropy_nmi = partial(nmi, average_method="max")


def score_runs(draw, y, recipes, scores, runs):
    """Return (runs, scores, recipes). A recipe holds the arguments of `combine`."""
    k, found = len(np.unique(y)), []
    for run in range(runs):
        ensemble = draw(np.random.default_rng(run))
        results = [combine(ensemble, k, random_state=run, **recipe) for recipe in recipes]
        found.append([[score(y, result.labels) for result in results] for score in scores])
    return np.array(found)


def new_members(X, n_partitions, fewest, most, backend):
    def draw(rng):
        counts = rng.integers(fewest, most + 1, n_partitions)
        return members.kmeans_ensemble(X, counts, backend=backend, random_state=rng)

    return draw


def nmi_on_pool(name, data_dir, n_partitions, recipes, runs, backend):
    """Score ensembles drawn from a pool of Huang, Wang and Lai (2018): (runs, recipes)."""
    pool, y = load_pool(f"lwea_{name}", data_dir)

    def draw(rng):
        drawn = rng.choice(pool.shape[1], n_partitions, replace=False)
        return Ensemble(pool[:, drawn], backend=backend)

    return score_runs(draw, y, recipes, [larger_entropy_nmi], runs)[:, 0]
