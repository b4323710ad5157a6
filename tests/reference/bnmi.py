"""The BNMI paper's equations on sets of points. In a label table, -1 abstains."""

from math import log

import numpy as np


def partitions(table):
    return [
        [set(np.flatnonzero(column == label).tolist()) for label in np.unique(column[column >= 0])]
        for column in table.T
    ]


def nmi(left, right, n):
    """Eq. 1, with 0/0 taken as 1."""
    shared = sum(
        len(a & b) * log(len(a & b) * n / (len(a) * len(b))) for a in left for b in right if a & b
    )
    own = sum(len(c) * log(len(c) / n) for c in [*left, *right] if c)
    return -2 * shared / own if own else 1.0


def _nmi(cluster, partition, reference, points):
    """Eqs. 3 and 4."""
    union = set().union(*(r for r in reference if len(r & cluster) / len(r) > 0.5))
    return nmi([cluster, points - cluster], [union, points - union], len(points))


def _max(cluster, partition, reference, points):
    """Eq. 5, with the reference cluster of the largest overlap."""
    best = max(reference, key=lambda r: len(r & cluster))
    return nmi([cluster, points - cluster], [best, points - best], len(points))


def _apmm(cluster, partition, reference, points):
    """Eqs. 6 and 7."""
    return nmi([cluster], [r & cluster for r in reference], len(points))


def _bnmi(cluster, partition, reference, points):
    """Eqs. 8 to 10."""
    met = [r for r in reference if r & cluster]
    union = set().union(*met)
    return nmi([c & union for c in partition], met, len(union))


MEASURES = {"nmi": _nmi, "max": _max, "apmm": _apmm, "bnmi": _bnmi}


def stability(table, measure="bnmi", reference=None):
    """Eq. 11. Two partitions are compared on the points that both label."""
    references, scores = partitions(table if reference is None else reference), []
    for partition in partitions(table):
        for cluster in partition:
            values = []
            for other in references:
                points = set().union(*partition) & set().union(*other)
                if cluster & points:
                    sides = ([c & points for c in p if c & points] for p in (partition, other))
                    values.append(MEASURES[measure](cluster & points, *sides, points))
            scores.append(np.mean(values) if values else 0.0)
    return np.array(scores)


def selected_table(table, selected):
    """Make each partition abstain on its clusters that are not selected."""
    table, flags = table.copy(), iter(selected)
    for column, partition in zip(table.T, partitions(table), strict=True):
        for cluster in partition:
            if not next(flags):
                column[sorted(cluster)] = -1
    return table


def coassociation(table, matrix):
    """Eqs. 12 to 14, Monti's matrix and the plain mean."""
    a, b = table[:, None], table[None]
    together = ((a == b) & (a >= 0)).sum(axis=2)
    clusters_of_each = (a >= 0).sum(axis=2) + (b >= 0).sum(axis=2)
    divisor = {
        "mean": table.shape[1],
        "eac": ((a >= 0) | (b >= 0)).sum(axis=2),
        "eeac": clusters_of_each,
        "itou": clusters_of_each - together,
        "monti": ((a >= 0) & (b >= 0)).sum(axis=2),
    }[matrix]
    return together / np.maximum(divisor, 1)


def support(table, point, others):
    """Return the share of the votes on pairs of `point` with `others` that join them."""
    cast = (table[others] >= 0) & (table[point] >= 0)
    return (cast & (table[others] == table[point])).sum() / max(cast.sum(), 1)
