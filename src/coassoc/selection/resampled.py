"""Choosing the number of clusters from consensus matrices of resamples."""

from __future__ import annotations

import numpy as np
from scipy.special import betainc, gammaln

from coassoc.backends import to_host
from coassoc.backends.threads import one_blas_thread
from coassoc.consensus.evidence import Evidence
from coassoc.consensus.monti import Solution
from coassoc.data.measured import Measured
from coassoc.selection.null import find_structure

_COMPONENTS = 5  # of wide data; the further ones are mostly noise, which would blunt the test
_FEWEST_ROWS = 3  # of a cluster; smaller ones are outliers
_NOTABLE, _NEARLY = 0.8, 0.95  # of the best score
_LEVEL = 1e-3
_FLAT_CLOUD = 0.8  # of the variance; a uniform line's halves explain 0.75, give or take chance


def weigh_solutions(
    solutions: dict[int, Solution], data: Measured, rng: np.random.Generator
) -> Evidence:
    """Score each k by its least stable cluster, times the root of the share of pairs that it parts.

    Averages over all pairs, such as PAC, improve with k even in noise, as ever more pairs are
    always apart. One unstable cluster pulls the first factor down at any k. The second keeps a
    stable cut that says little, such as one around an outlier, from winning.
    """
    candidates, results = np.array(list(solutions)), [s.consensus for s in solutions.values()]
    labelings = [to_host(result.labels) for result in results]
    weakest = np.nan_to_num([np.fmin.reduce(to_host(r.cluster_stability)) for r in results])
    score = weakest * np.sqrt([_parted(labels) for labels in labelings])
    best, beside = int(candidates[score.argmax()]), np.pad(score, 1, constant_values=-1)
    is_peak = (score > beside[:-2]) & (score >= beside[2:]) & (score >= _NOTABLE * score.max())
    close = candidates[is_peak & (score >= _NEARLY * score.max()) & (candidates != best)]

    rows, points = data.outline(_COMPONENTS, rng)
    p_value, has_structure = find_structure(points)
    if has_structure is False:
        p_island = _island_p_value(points, [labels[rows] for labels in labelings])
        if has_structure := p_island < _LEVEL:
            p_value = p_island

    pac, area = np.array([(found.pac, found.cdf_area) for found in solutions.values()]).T
    evidence = Evidence(candidates, score, pac, area, weakest, best, p_value, has_structure)
    if has_structure is False:
        return evidence._replace(levels=(1,))
    levels = tuple(candidates[is_peak].tolist())
    return evidence._replace(levels=levels, rivals=tuple(close.tolist()))


def _parted(labels: np.ndarray) -> float:
    """Return the share of the pairs that lie in two different clusters, neither an outlier."""
    sizes = np.bincount(labels)
    sizes = sizes[sizes >= _FEWEST_ROWS]
    return float(sizes.sum() ** 2 - sizes @ sizes) / (len(labels) * (len(labels) - 1))


def _island_p_value(points: np.ndarray, labelings: list[np.ndarray]) -> float:
    """Bound the chance that a cluster stands so far apart, which the test misses for few rows.

    In a Gaussian cloud, the share of a given group's indicator that the components explain has a
    beta distribution. The clusters were found in the data, so all groups count as tried.
    """
    with one_blas_thread():
        axes, spreads = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[:2]
    axes = axes[:, spreads > 1e-5 * spreads[0]][:, :_COMPONENTS].astype(np.float64)
    (n, d), lowest = axes.shape, 0.0
    for labels in labelings:
        sizes = np.bincount(labels)
        sums = np.column_stack([np.bincount(labels, axis) for axis in axes.T])
        counted = np.minimum(sizes, n - sizes) >= _FEWEST_ROWS
        m = sizes[counted]
        explained = np.minimum(np.square(sums[counted]).sum(axis=1) * n / (m * (n - m)), 1)
        chance = betainc((n - 1 - d) / 2, d / 2, 1 - explained)
        groups = gammaln(n + 1) - gammaln(m + 1) - gammaln(n - m + 1) + np.log(n / 2)
        with np.errstate(divide="ignore"):
            lowest = (np.log(chance) + groups).min(initial=lowest, where=explained > _FLAT_CLOUD)
    return float(np.exp(lowest))
