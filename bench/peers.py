"""What people would use otherwise. Each is imported only when it runs."""

import importlib.util

import numpy as np
import scipy.sparse
from scipy.cluster.hierarchy import fcluster
from scipy.spatial.distance import squareform
from sklearn.cluster import KMeans


def sklearn_loop(X, counts):
    fits = (KMeans(k, n_init=1, random_state=seed).fit(X) for seed, k in enumerate(counts))
    return np.column_stack([fit.labels_ for fit in fits])


def gpu_loop(X, counts):
    """cuML's KMeans if it is installed, else Lloyd's algorithm in plain CuPy."""
    import cupy

    X = cupy.asarray(X)
    if importlib.util.find_spec("cuml"):
        import cuml

        fits = (
            cuml.KMeans(n_clusters=k, n_init=1, random_state=seed) for seed, k in enumerate(counts)
        )
        return cupy.stack([fit.fit_predict(X) for fit in fits], axis=1)
    X = X - X.mean(axis=0)
    return cupy.stack([_cupy_kmeans(cupy, X, k, seed) for seed, k in enumerate(counts)], axis=1)


def _cupy_kmeans(cupy, X, k, seed):
    """k-means++ starts, and the same stopping rule as ours."""
    rng, norms = np.random.default_rng(seed), (X * X).sum(axis=1)
    costs, seeds = cupy.full(len(X), 1e30, np.float32), []
    for _ in range(k):
        running = costs.cumsum(dtype=np.float64)
        seeds.append(X[(running > rng.random() * running[-1]).argmax()])
        costs = cupy.minimum(costs, (norms - 2 * (X @ seeds[-1]) + seeds[-1] @ seeds[-1]).clip(0))
    centres, labels = cupy.stack(seeds), cupy.full(len(X), -1)
    for _ in range(300):
        before, labels = (
            labels,
            ((centres * centres).sum(axis=1) - 2 * (X @ centres.T)).argmin(axis=1),
        )
        if (before != labels).mean() <= 1e-4:
            break
        members = (cupy.arange(k)[:, None] == labels).astype(np.float32)
        centres = members @ X / members.sum(axis=1, keepdims=True).clip(1)
    return labels


def dense_linkage(table, k):
    """The dense H·Hᵀ, and fastcluster's average linkage of it."""
    import fastcluster

    H = np.hstack([np.eye(column.max() + 1, dtype=np.float32)[column] for column in table.T])
    distances = squareform(H @ H.T, checks=False).astype(np.float64)
    np.subtract(table.shape[1], distances, out=distances)
    return fcluster(fastcluster.linkage(distances, "average", preserve_input=False), k, "maxclust")


def cchbgf(table, k):
    from ccHBGF import find_consensus

    return find_consensus(table, n_clusters=k, init="orthogonal", tol=0.1, random_state=0)


def evoc(X):
    """It picks its own number of clusters, and leaves some points as noise."""
    from evoc import EVoC

    return EVoC(random_state=0).fit_predict(X)


def uelm_products(xp, X, n_hidden, dtype):
    """The matrix products that a UELM cannot avoid: X·W in float32, and ΦᵀΦ in `dtype`."""
    X, weights = xp.asarray(X), xp.ones((X.shape[1], n_hidden), np.float32)
    for start in range(0, len(X), 8192):
        hidden = (X[start : start + 8192] @ weights).astype(dtype, copy=False)
        hidden.T @ hidden


def mean_inertia(X, table):
    X, gains = X - X.mean(axis=0, dtype=np.float64), []
    for labels in table.T:
        members = scipy.sparse.csr_array((np.ones(len(X)), (labels, np.arange(len(X)))))
        gains.append((np.square(members @ X).sum(axis=1) / np.bincount(labels).clip(1)).sum())
    return float(np.square(X).sum() - np.mean(gains))
