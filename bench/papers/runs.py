"""Scoring methods over repeated ensembles. Run r has seed r, and all its methods share members."""

from functools import partial

import numpy as np

from bench.datasets import load, load_pool
from coassoc import Ensemble, combine, members
from coassoc.consensus.methods import FEATURE_METHODS
from coassoc.metrics import nmi

larger_entropy_nmi = partial(nmi, average_method="max")


def score_runs(draw, y, recipes, scores, runs, X=None):
    """Return (runs, scores, recipes). A recipe holds the arguments of `combine`.

    It is literal unless it says otherwise. A slow one has `"share"` of the runs, and NaN in the
    others, as has one that needs the features where there are none.
    """
    k, recipes, scores = len(np.unique(y)), list(recipes), list(scores)
    found = np.full((runs, len(scores), len(recipes)), np.nan)
    for run in range(runs):
        ensemble = draw(np.random.default_rng(run))
        for at, recipe in enumerate(recipes):
            settings = {"literal": True} | recipe
            needs_features = recipe["method"] in FEATURE_METHODS or "validity" in recipe.values()
            if run >= settings.pop("share", 1) * runs or (needs_features and X is None):
                continue
            features = X if needs_features else None
            labels = combine(ensemble, k, X=features, random_state=run, **settings).labels
            found[run, :, at] = [score(y, labels) for score in scores]
    return found


def new_members(X, n_partitions, fewest, most, backend):
    def draw(rng):
        counts = rng.integers(fewest, most + 1, n_partitions)
        return members.kmeans_ensemble(X, counts, backend=backend, random_state=rng)

    return draw


def from_pool(pool, n_partitions, backend):
    def draw(rng):
        drawn = rng.choice(pool.shape[1], n_partitions, replace=False)
        return Ensemble(pool[:, drawn], backend=backend)

    return draw


def nmi_on_pool(name, data_dir, n_partitions, recipes, runs, backend):
    """Score ensembles drawn from a published pool: (runs, [larger, mean entropy], recipes)."""
    (pool, y), X = load_pool(name, data_dir), None
    # The pool of segment has its rows in another order than the features.
    if any(recipe["method"] in FEATURE_METHODS for recipe in recipes) and "segment" not in name:
        X = load(name.partition("_")[2], data_dir)[0]
    draw = from_pool(pool, n_partitions, backend)
    return score_runs(draw, y, recipes, [larger_entropy_nmi, nmi], runs, X)
