"""The link-based, trajectory, self-enhanced, robust and feature-based methods, point by point."""

from itertools import combinations

import numpy as np
from scipy.spatial.distance import cdist

from reference import methods, pcpa


def _split_bits(table):
    """Return each cluster's mean entropy under the partitions, which must not abstain."""
    h = pcpa.one_hot(table)
    shares = h.T @ h / h.sum(axis=0)[:, None]
    return -(shares * np.log2(np.where(shares > 0, shares, 1))).sum(axis=1) / table.shape[1]


def _weighted(table, weights=1):
    h = pcpa.one_hot(table)
    return h * weights @ h.T / table.shape[1]


def nwca(table, theta):
    owner = methods.owners(table)
    return _weighted(
        table, np.exp(-_split_bits(table) / theta / np.log2(np.bincount(owner)[owner]))
    )


def trajectories(rows, counts, n_neighbours, n_steps):
    """Return the cosines between the walks of distinct rows."""
    a = _weighted(rows) * (1 - np.eye(len(rows)))
    elite = np.array([row >= np.sort(row)[-n_neighbours] - 1e-12 for row in a])
    walk = a * (elite | elite.T) * counts
    walk /= walk.sum(axis=1, keepdims=True)
    paths = np.hstack([np.linalg.matrix_power(walk, t + 1) for t in range(n_steps)])
    return methods.unit_rows(paths) @ methods.unit_rows(paths).T


def eccms(table, theta=0.4, alpha=0.8, fidelity=0.4):
    n, a = len(table), _weighted(table)
    w, t = _weighted(table, np.exp(-_split_bits(table) / theta)), a * (a >= alpha - 1e-9)
    np.fill_diagonal(w, 1)
    np.fill_diagonal(t, 0)
    laplacian = np.diag(t.sum(axis=1)) - t
    c, e, f, y2, y1 = *np.zeros((4, n, n)), w
    for _ in range(100):
        old = c, e, f, y1, y2
        c = np.linalg.solve(2 * laplacian + 2 * np.eye(n), w - e + y1 + f - y2)
        e = np.where(t > 0, 0, (w - c + y1) / (1 + fidelity))
        f = np.clip((c + y2 + (c + y2).T) / 2, 0, 1)
        y1, y2 = y1 + w - c - e, y2 + c - f
        pairs = zip(old, (c, e, f, y1, y2), strict=True)
        if all(np.linalg.norm(y - x) <= 0.01 * np.linalg.norm(x) for x, y in pairs):
            break
    return (c + c.T) / 2


def rsec(table, k, rank_penalty, error_penalty):
    n, a = len(table), _weighted(table)
    z, e, y1, y2 = np.zeros((4, n, n))
    f, root, mu = np.zeros((n, k)), np.eye(n), 1.5 / np.linalg.norm(a, 2)
    for _ in range(500):
        u, s, vt = np.linalg.svd(z + y2 / mu)
        j = u @ np.diag(np.maximum(s - rank_penalty / mu, 0)) @ vt
        pull = (a @ y1 - y2 + root @ f @ f.T @ root) / mu
        z = np.linalg.solve(a @ a + np.eye(n), a @ a - a @ e + j + pull)
        q = a - a @ z + y1 / mu
        e = q * np.maximum(1 - error_penalty / mu / np.linalg.norm(q, axis=0), 0)
        u, s, _ = np.linalg.svd((z + z.T) / 2 + f @ f.T)
        r = methods.unit_rows((u * np.sqrt(s))[:, s >= 1e-4 * s[0]])
        w = (r @ r.T) ** 4
        root = np.diag(w.sum(axis=1) ** -0.5)
        f = root @ np.linalg.eigh(root @ w @ root)[1][:, -k:]
        if max(np.linalg.norm(a - a @ z - e), np.linalg.norm(z - j)) < 1e-7:
            break
        y1, y2, mu = y1 + mu * (a - a @ z - e), y2 + mu * (z - j), 1.1 * mu
    return f


def refined_memberships(table, decay=0.9):
    """Return H·B of the link-based ensembles."""
    j, owner = methods.jaccard(table), methods.owners(table)
    np.fill_diagonal(j, 0)
    triples = np.minimum(j[:, None], j[None]).sum(axis=2) * (1 - np.eye(len(j)))
    sisters = decay * triples / triples.max() * (owner[:, None] == owner)
    return pcpa.one_hot(table) @ (sisters + np.eye(len(j)))


def soft_memberships(table, X):
    """Return each partition's matrix P of the weighted-object ensembles."""
    a = _weighted(table)
    weights, found, width = 4 * (a * (1 - a)).mean(axis=1) + 0.01, [], None
    for column in table.T:
        centres = [np.average(X[column == c], 0, weights[column == c]) for c in np.unique(column)]
        squares = cdist(X, centres, "sqeuclidean")
        width = width or squares.mean()
        found.append(np.exp(-squares / width) / np.exp(-squares / width).sum(axis=1)[:, None])
    return found


def tme_paths(table, X):
    clusters, layers = [sorted(points) for _, points in pcpa.clusters(table)], []
    for points in clusters:
        distances, layer = cdist(X[points], X[points]), np.zeros((len(X), len(X)))
        layer[np.ix_(points, points)] = 1 - distances / (distances.max() or 1)
        layers.append(layer * (1 - np.eye(len(X))))
    plain = sum(layers)
    means = np.array([np.mean([plain[p] for p in combinations(c, 2)] or 0) for c in clusters])
    s = np.tensordot((means - means.min()) / np.ptp(means), layers, 1)
    s /= s.max()
    for via in range(len(X)):
        s = np.maximum(s, np.minimum.outer(s[:, via], s[via]))
    np.fill_diagonal(s, 1)
    return s


def tme_embedding(paths, k):
    root = np.diag((paths.sum(axis=1) + 1) ** -0.5)
    vectors = np.linalg.eigh(root @ (paths + np.eye(len(paths)) / 2) @ root)[1]
    return methods.unit_rows(methods.unit_rows((root @ vectors[:, -k:]).T).T)


def fesc_embedding(features, k):
    degrees = np.maximum(features @ features.T @ np.ones(len(features)), 1)[:, None]
    return np.linalg.svd(features / np.sqrt(degrees))[0][:, :k] / np.sqrt(degrees)
