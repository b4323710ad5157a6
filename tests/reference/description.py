"""A description of clusters, one cluster and one column at a time."""

import statistics

import numpy as np


def _variance(values):
    return statistics.variance(values.tolist()) if len(values) > 1 else 0.0  # exact


def telling_features(X, labels, cluster):
    """Return (column, effect, mean, mean of the others) for the columns that differ, best first."""
    found = []
    for at, column in enumerate(X.T):
        known = ~np.isnan(column)
        own, others = column[known & (labels == cluster)], column[known & (labels != cluster)]
        if not (len(own) and len(others)):
            continue
        means = statistics.mean(own.tolist()), statistics.mean(others.tolist())
        if (gap := means[0] - means[1]) == 0:
            continue
        spread = np.sqrt((_variance(own) + _variance(others)) / 2)
        effect = gap / spread if spread else np.sign(gap) * np.inf
        score = abs(effect) - 2 * np.sqrt(1 / len(own) + 1 / len(others))
        found.append((-score, at, effect, *means))
    return [entry[1:] for entry in sorted(found)]


def atypicality(X, labels, cluster, weights=1):
    """Return it for each row of the cluster. Every column must vary."""
    Z = (X - np.nanmean(X, axis=0)) / np.nanstd(X, axis=0, ddof=1)
    own = Z[labels == cluster]
    gaps, filled = np.isnan(own), np.nan_to_num(own)
    mean = filled.sum(axis=0) / np.maximum((~gaps).sum(axis=0), 1)
    distances = (weights * ((filled - mean) ** 2 + gaps)).sum(axis=1)
    along = (weights * (filled - mean) * mean).sum(axis=1) ** 2
    return distances / distances.sum() + along / along.sum()
