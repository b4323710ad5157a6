"""The compared methods, on dense matrices with one row a point. In a label table, -1 abstains."""

import numpy as np

from reference import pcpa


def owners(table):
    return np.array([m for m, _ in pcpa.clusters(table)])


def jaccard(table, point_weights=None):
    weights = np.ones(len(table)) if point_weights is None else point_weights
    sets = [points for _, points in pcpa.clusters(table)]
    return np.array(
        [[weights[list(a & b)].sum() / weights[list(a | b)].sum() for b in sets] for a in sets]
    )


def weac(table, beta=2):
    nmi = pcpa.pairwise_nmi(table, "max")
    crowd = np.array([np.delete(row, m).mean() for m, row in enumerate(nmi)])
    weights = (crowd / crowd.max()) ** beta
    return ((table[:, None] == table[None]) & (table >= 0)) @ weights / weights.sum()


def _mean_over_partitions(table, relations):
    h, total = pcpa.one_hot(table), 0
    for m in range(table.shape[1]):
        own = owners(table) == m
        total = total + h[:, own] @ relations[np.ix_(own, own)] @ h[:, own].T
    return total / table.shape[1]


def wct(table, decay=0.8):
    j, owner = jaccard(table), owners(table)
    np.fill_diagonal(j, 0)
    triples = np.minimum(j[:, None], j[None]).sum(axis=2) * (owner[:, None] == owner)
    np.fill_diagonal(triples, 0)
    return _mean_over_partitions(table, decay * triples / triples.max() + np.eye(len(j)))


def srs(table, decay=0.8, n_iter=5):
    h = pcpa.one_hot(table)
    votes, sizes = h.sum(axis=1), h.sum(axis=0)
    points, clusters = np.eye(len(votes)), np.eye(len(sizes))
    for _ in range(n_iter - 1):
        points, clusters = (
            decay * h @ clusters @ h.T / np.outer(votes, votes),
            decay * h.T @ points @ h / np.outer(sizes, sizes),
        )
        np.fill_diagonal(points, 1)
        np.fill_diagonal(clusters, 1)
    return points


def trajectory_cosines(table, n_steps=20):
    j = jaccard(table)
    np.fill_diagonal(j, 0)
    walk = j / j.sum(axis=1, keepdims=True)
    paths = unit_rows(np.hstack([np.linalg.matrix_power(walk, t + 1) for t in range(n_steps)]))
    return paths @ paths.T


def ecpcs(table, n_steps=20):
    return _mean_over_partitions(table, trajectory_cosines(table, n_steps))


def unit_rows(matrix):
    return matrix / np.linalg.norm(matrix, axis=1, keepdims=True)


def _leading(affinity, k):
    degrees = affinity.sum(axis=1)
    return np.linalg.eigh(affinity / np.sqrt(np.outer(degrees, degrees)))[1][:, -k:]


def spectral_embedding(affinity, k):
    return unit_rows(_leading(affinity, k))


def transfer_cut(b, k):
    by_row = np.diag(1 / b.sum(axis=1))
    w = b.T @ by_row @ b
    return unit_rows(by_row @ b @ np.diag(w.sum(axis=1) ** -0.5) @ _leading(w, k))


def vote(table, groups):
    """Return each point's mean membership of the clusters of each group."""
    h = pcpa.one_hot(table)
    return np.column_stack([h[:, groups == g].mean(axis=1) for g in np.unique(groups)])


def distances_to_means(points, masses):
    """Return squared distances to means, given each point's mass in each cluster."""
    means = masses.T @ points / masses.sum(axis=0)[:, None]
    return np.square(points[:, None] - means).sum(axis=2)


def kcc_distances(table, labels, utility):
    """Return each point's distance to each cluster's centroid."""
    distances = np.zeros((len(table), labels.max() + 1))
    for column in table.T:
        voted = column >= 0
        h = pcpa.one_hot(column[voted, None])
        for cluster in range(labels.max() + 1):
            mean = h[labels[voted] == cluster].mean(axis=0)
            distances[voted, cluster] += {
                "category": np.square(h - mean).sum(axis=1),
                "entropy": -np.log2(h @ mean + np.finfo(float).eps),
                "cosine": 1 - h @ mean / np.linalg.norm(mean),
            }[utility]
    return distances


def fuzzy_memberships(points, labels, fuzziness, rounds=200):
    memberships = np.eye(labels.max() + 1)[labels]
    for _ in range(rounds):
        distances = np.sqrt(distances_to_means(points, memberships**fuzziness))
        ratios = distances[:, :, None] / distances[:, None, :]
        memberships = 1 / (ratios ** (2 / (fuzziness - 1))).sum(axis=2)
    return memberships
