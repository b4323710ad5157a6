"""PCPA's equations. In a label table, -1 abstains."""

import numpy as np
from sklearn.metrics import normalized_mutual_info_score


def clusters(table):
    """List (partition, set of points) for every base cluster."""
    return [
        (m, set(np.flatnonzero(column == label).tolist()))
        for m, column in enumerate(table.T)
        for label in np.unique(column[column >= 0])
    ]


def one_hot(table):
    return np.array([[i in c for i in range(len(table))] for _, c in clusters(table)], float).T


def point_weights(table):
    """Eqs. 1 to 7."""
    a = ((table[:, None] == table[None]) & (table >= 0)).mean(axis=2)
    weights = (4 / len(table) * (a * (1 - a)).sum(axis=1) + 0.01) / 1.01
    return weights / weights.sum()


def eci(table, theta=0.4):
    """Eqs. 8 to 11, over the partitions that label any of the cluster."""
    scores = []
    for _, cluster in clusters(table):
        entropies = []
        for column in table[sorted(cluster)].T:
            if len(labelled := column[column >= 0]):
                p = np.unique(labelled, return_counts=True)[1] / len(labelled)
                entropies.append(-(p * np.log2(p)).sum())
        scores.append(np.exp(-sum(entropies) / (theta * len(entropies))))
    return np.array(scores)


def pairwise_nmi(table, average="geometric"):
    def nmi(a, b):
        both = (a >= 0) & (b >= 0)
        if not both.any():
            return 0.0
        return normalized_mutual_info_score(a[both], b[both], average_method=average)

    return np.array([[nmi(a, b) for b in table.T] for a in table.T])


def partition_weights(table, theta=0.4):
    """Eqs. 12 to 14."""
    u, nmi = eci(table, theta), pairwise_nmi(table)
    owners = np.array([m for m, _ in clusters(table)])
    v = [(u / u.sum())[owners == m].sum() * np.delete(nmi[m], m).sum() for m in range(len(nmi))]
    return np.array(v) / sum(v)


def weighted_hypergraph(table, theta=0.4, by_point=True, by_cluster=True, by_partition=True):
    """Eqs. 15 to 20."""
    h = one_hot(table)
    if by_point:
        h = np.diag(point_weights(table)) @ h
    if by_cluster:
        h = h @ np.diag(eci(table, theta) / eci(table, theta).sum())
    if by_partition:
        h = h @ np.diag(partition_weights(table, theta)[[m for m, _ in clusters(table)]])
    return h


def coassociation(table, *settings):
    """Eq. 21."""
    h = weighted_hypergraph(table, *settings)
    return h @ h.T / table.shape[1]
