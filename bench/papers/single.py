"""The single clusterers that the papers compare with. None of their settings sees the classes."""

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN, KMeans, SpectralClustering
from sklearn.neighbors import NearestNeighbors

from coassoc.numerics.linkage.tree import Merges


def k_means(X, k, seed):
    return KMeans(k, n_init=1, random_state=seed).fit_predict(X)


def linkage_labels(X, k, method):
    """Stop after n - k merges; cutting by height fails where median linkage has inversions."""
    pairs = linkage(X, method)[: len(X) - k, :2].astype(int)
    nodes = np.repeat(len(X) + np.arange(len(pairs)), 2)
    merges = Merges.at_level(pairs.ravel(), nodes, 0)
    return merges.pieces(2 * len(X) - k)[: len(X)]


def fuzzy_c_means(X, k, seed):
    """Bezdek's algorithm at m = 2 from random memberships, also where its centres collapse."""
    masses, before = np.random.default_rng(seed).dirichlet(np.ones(k), len(X)) ** 2, np.inf
    for _ in range(100):
        centres = masses.T @ X / masses.sum(axis=0)[:, None]
        squares = np.maximum(cdist(X, centres, "sqeuclidean"), 1e-12)
        masses = (1 / squares / (1 / squares).sum(axis=1, keepdims=True)) ** 2
        if abs(before - (before := (masses * squares).sum())) < 1e-5:
            break
    return masses.argmax(axis=1)


def dbscan(X):
    """Nine rows in ten are core points at five neighbours. Noise is one more cluster."""
    reach = NearestNeighbors(n_neighbors=5).fit(X).kneighbors(X)[0][:, -1]
    return DBSCAN(np.quantile(reach, 0.9), min_samples=5).fit_predict(X)


def spectral(X, k, seed):
    """On the graph of ten nearest neighbours."""
    settings = {"affinity": "nearest_neighbors", "eigen_solver": "lobpcg", "random_state": seed}
    return SpectralClustering(k, **settings).fit_predict(X)
