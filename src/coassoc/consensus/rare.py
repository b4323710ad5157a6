"""Finding rare classes: the same few points, set apart by partitions that can ill afford it.

A partition spends a cluster on far fewer points than its others hold only if they lie far from the
rest. Coarser partitions put them with any part of a large class. That blurs their border, so its
worth does not show them.
"""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from coassoc.backends import to_host
from coassoc.consensus.borders import Borders

_RARE = 5  # times as many points in a partition's mean cluster
_FEWEST_POINTS = 3  # times the most strays
_FEWEST_PARTITIONS = 3


def rare_classes(borders: Borders) -> list[tuple[np.ndarray, float]]:
    """Return each one's rows and the share of the partitions that have it, the highest first.

    It must be rare on average over all partitions, of which those without it count as zero.
    """
    H, owners, has_say = borders.H, borders.owners, borders.weights > 0
    sizes = to_host(H.cluster_sizes)
    rarities = np.bincount(owners, sizes)[owners] / np.bincount(owners)[owners] / sizes
    is_candidate = (rarities > _RARE) & (sizes > _FEWEST_POINTS * borders.few) & has_say[owners]
    candidates = np.flatnonzero(is_candidate)
    # Equal clusters have equal sizes, which rules out nearly all before their rows are read.
    _, alike, copies = np.unique(sizes[candidates], return_inverse=True, return_counts=True)
    least = _RARE * has_say.sum()
    may_do = (copies >= _FEWEST_PARTITIONS) & (np.bincount(alike, rarities[candidates]) > least)
    if not may_do.any():
        return []
    found, table = defaultdict(list), to_host(H.codes.table)
    for cluster in candidates[may_do[alike]].tolist():
        rows = np.flatnonzero(table[owners[cluster]] == cluster)
        found[rows.tobytes()].append(rarities[cluster])
    return [
        (np.frombuffer(rows, np.intp), len(votes) / has_say.sum())
        for rows, votes in sorted(found.items(), key=lambda item: -len(item[1]))
        if len(votes) >= _FEWEST_PARTITIONS and sum(votes) > least
    ]
