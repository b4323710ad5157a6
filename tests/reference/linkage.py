"""Agglomeration on a dense matrix."""

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform


def scipy_tree(similarity, linkage):
    distances = 1 - similarity / similarity.max()
    return hierarchy.linkage(squareform(distances, checks=False), linkage)


def cut(tree, n_clusters):
    """Return the labels that all but the last merges make."""
    n = len(tree) + 1
    labels = np.arange(n)
    for step, pair in enumerate(tree[: n - n_clusters, :2]):
        labels[np.isin(labels, pair)] = n + step
    return labels


def replay(similarity, pairs, linkage, sizes=None, free_steps=0):
    """Merge the groups of each pair of points, and assert that no two groups were more similar.

    That holds for exact linkage however it breaks ties. The first `free_steps` are not checked.
    Returns each merge's similarity, and the highest similarity that is left.
    """
    s, n = np.array(similarity, float), len(similarity)
    sizes = np.ones(n) if sizes is None else np.array(sizes, float)
    group_of, levels = np.arange(n), []
    np.fill_diagonal(s, -np.inf)
    for step, pair in enumerate(pairs):
        a, b = group_of[list(pair)]
        assert a != b, f"step {step} merges a group with itself"
        assert step < free_steps or s[a, b] >= s.max() * (1 - 1e-5), f"step {step} is not the best"
        levels.append(s[a, b])
        s[a] = s[:, a] = {
            "average": (sizes[a] * s[a] + sizes[b] * s[b]) / (sizes[a] + sizes[b]),
            "single": np.maximum(s[a], s[b]),
            "complete": np.minimum(s[a], s[b]),
        }[linkage]
        s[b] = s[:, b] = s[a, a] = -np.inf
        sizes[a] += sizes[b]
        group_of[group_of == b] = a
    return np.array(levels), max(s.max(), 0)


def assert_exact(tree, similarity, table, linkage):
    """Assert that a SciPy tree joins equal label rows first, and a best pair ever after."""
    assert hierarchy.is_valid_linkage(tree)
    assert hierarchy.is_monotonic(tree)
    points, pairs = list(range(len(table))), []
    for left, right in tree[:, :2].astype(int):
        pairs.append((points[left], points[right]))
        points.append(points[left])
    repeats = len(table) - len(np.unique(table, axis=0))
    assert all((table[a] == table[b]).all() for a, b in pairs[:repeats])
    replay(similarity, pairs, linkage, free_steps=repeats)
