"""Six indices of how well a partition fits the features, all from distances to centroids."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
from scipy.spatial.distance import cdist

from coassoc.backends import to_host
from coassoc.backends.base import Array, Points
from coassoc.consensus.features import centroids, distance_strips
from coassoc.ensemble.hypergraph import Hypergraph

_TINY = 1e-30


def validity_indices(H: Hypergraph, points: Points) -> np.ndarray:
    """Return (partitions, 6) indices, higher for better, and -inf for fewer than two clusters.

    They are the simplified silhouette, its form as a ratio, Calinski-Harabasz, PBM, the negative
    of Davies-Bouldin, and Dunn's with centroids. H has a row for each point. Costs O(nKd).
    """
    centres = centroids(H, points, H.backend.xp.ones(H.n_rows))
    indices = np.full((H.n_partitions, 6), -np.inf)
    for at, (start, stop) in enumerate(pairwise(H.codes.offsets.tolist())):
        if stop - start > 1:
            indices[at] = _indices(H, points, centres[start:stop], H.codes.table[at] - start)
    return indices


def _indices(H: Hypergraph, points: Points, centres: Array, labels: Array) -> list[float]:
    backend, xp, k = H.backend, H.backend.xp, len(centres)
    voted, own = to_host(labels >= 0), to_host(labels[labels >= 0])
    sizes, means = np.bincount(own), to_host(centres)
    middle, parts = sizes @ means / sizes.sum(), []
    both = xp.concatenate([centres, backend.asarray(middle[None])])
    for rows, squares in distance_strips(backend, points, both):
        is_own, to_centres = labels[rows, None] == xp.arange(k), squares[:, :k]
        nearest = xp.where(is_own, np.inf, to_centres).min(axis=1)
        parts.append(xp.stack([(to_centres * is_own).sum(axis=1), nearest, squares[:, k]]))
    inner, outer, overall = np.sqrt(to_host(xp.concatenate(parts, axis=1)))[:, voted] + _TINY
    spreads, gaps, apart = (
        np.bincount(own, inner) / sizes,
        cdist(means, means),
        ~np.eye(k, dtype=bool),
    )
    between = sizes @ np.square(means - middle).sum(axis=1)
    return [
        np.mean((outer - inner) / np.maximum(outer, inner)),
        np.mean(outer / (inner + 1e-6 * overall.mean())),
        between / np.square(inner).sum() * (len(own) - k) / (k - 1),
        (overall.sum() / inner.sum() * gaps.max() / k) ** 2,
        -np.mean((apart * (spreads[:, None] + spreads) / (gaps + _TINY)).max(axis=1)),
        gaps[apart].min() / (2 * spreads.max()),
    ]
