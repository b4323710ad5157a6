"""MREC's equations and its members, densely and literally."""

import numpy as np
import scipy.linalg
from scipy.spatial.distance import cdist


def cooccurrence(labels):
    """Eq. 7. Negative labels abstain."""
    return sum((column[:, None] == column) & (column >= 0) for column in labels.T).astype(float)


def neighbour_graph(X, n_neighbours):
    links = np.zeros((len(X), len(X)))
    for row, order in enumerate(np.argsort(cdist(X, X))):
        links[row, order[1 : n_neighbours + 1]] = 1
    return links + links.T


def laplacian(W):
    """Eqs. 8 and 11."""
    root = np.diag([degree**-0.5 if degree else 0 for degree in W.sum(axis=1)])
    return np.eye(len(W)) - root @ W @ root


def embed(hidden, W, regularization, n_components):
    """Eqs. 13 to 15: γ₂, γ₃, ... and the embedding. Needs HᵀH to be well conditioned."""
    A = np.eye(hidden.shape[1]) + regularization * hidden.T @ laplacian(W) @ hidden
    values, vectors = scipy.linalg.eigh(A, hidden.T @ hidden)
    embedding = hidden @ vectors[:, 1 : n_components + 1]
    return values[1 : n_components + 1], embedding / np.linalg.norm(embedding, axis=0)


def embed_singular(hidden, W, regularization, n_components):
    """The same within the row space of H, where every finite γ lies."""
    _, singular, basis = np.linalg.svd(hidden, full_matrices=False)
    kept = singular > 1e-6 * singular[0]
    U = hidden @ basis[kept].T / singular[kept]
    A = np.diag(singular[kept] ** -2) + regularization * U.T @ laplacian(W) @ U
    values, vectors = np.linalg.eigh(A)
    return values[1 : n_components + 1], U @ vectors[:, 1 : n_components + 1]


def cure(X, n_clusters, shrink, n_representatives=10):
    """Return each cluster's representatives."""
    clusters = [{"rows": [row], "scattered": X[[row]], "shrunk": X[[row]]} for row in range(len(X))]
    prunings = [len(X) // 3, 2 * n_clusters]
    while len(clusters) > n_clusters:
        if prunings and len(clusters) <= prunings[0]:
            sizes = [len(cluster["rows"]) for cluster in clusters]
            smallest = 3 if len(prunings) == 2 else np.mean(sizes) / 4
            weakest = np.argsort(sizes, kind="stable")[: len(clusters) - n_clusters]
            dropped = [at for at in weakest if sizes[at] < smallest]
            clusters = [cluster for at, cluster in enumerate(clusters) if at not in dropped]
            prunings.pop(0)
            continue
        _, a, b = min(
            (cdist(clusters[a]["shrunk"], clusters[b]["shrunk"]).min(), a, b)
            for b in range(len(clusters))
            for a in range(b)
        )
        rows = clusters[a]["rows"] + clusters[b]["rows"]
        mean = X[rows].mean(axis=0)
        pool = np.vstack([clusters[a]["scattered"], clusters.pop(b)["scattered"]])
        chosen = [cdist(pool, [mean]).argmax()]
        while len(chosen) < min(len(pool), n_representatives):
            chosen.append(cdist(pool, pool[chosen]).min(axis=1).argmax())
        shrunk = pool[chosen] + shrink * (mean - pool[chosen])
        clusters[a] = {"rows": rows, "scattered": pool[chosen], "shrunk": shrunk}
    return [cluster["shrunk"] for cluster in clusters]


def batch_som(X, units, grid, radii):
    for radius in radii:
        winners = cdist(X, units).argmin(axis=1)
        pull = np.exp(-cdist(grid, grid[winners], "sqeuclidean") / (2 * radius**2))
        units = pull @ X / pull.sum(axis=1, keepdims=True)
    return units


def largest_pscore(block):
    """The largest |(x_a - x_b) - (y_a - y_b)| over all rows x, y and columns a, b."""
    steps = block[:, :, None] - block[:, None, :]
    return np.abs(steps[:, None] - steps[None]).max()
