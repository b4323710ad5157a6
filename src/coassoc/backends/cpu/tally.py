"""The k-means update: only rows that changed cluster are added and removed."""

from __future__ import annotations

import numpy as np

from coassoc.backends.base import LEFT_OUT, Points, SparseRows, Tally
from coassoc.backends.compiler import kernel
from coassoc.backends.cpu.nearest import dense_or_sparse
from coassoc.backends.threads import spread


def move_rows(
    points: Points,
    weights: np.ndarray,
    labels: np.ndarray,
    offsets: np.ndarray,
    members: np.ndarray,
    tally: Tally,
) -> np.ndarray:
    moves = np.zeros((2, offsets[-1]), np.int32)
    arguments = (*dense_or_sparse(points), weights, labels, offsets, members, *tally, moves)
    spread(_move, len(members), 4 * len(members) * points.shape[0], *arguments)
    return moves


def write_means(tally: Tally, clusters: np.ndarray, centres: np.ndarray) -> None:
    cost = len(clusters) * centres.shape[1]
    spread(_divide, len(clusters), cost, clusters, tally.sums, tally.masses, centres)


@kernel
def _divide(
    start: int,
    stop: int,
    clusters: np.ndarray,
    sums: np.ndarray,
    masses: np.ndarray,
    out: np.ndarray,
) -> None:
    for at in range(start, stop):
        total, mass, mean = sums[clusters[at]], masses[clusters[at]], out[clusters[at]]
        for j in range(len(mean)):
            mean[j] = total[j] / mass


@kernel
def _move(
    start: int,
    stop: int,
    dense: np.ndarray | None,
    sparse: SparseRows | None,
    weights: np.ndarray,
    labels: np.ndarray,
    offsets: np.ndarray,
    members: np.ndarray,
    held: np.ndarray,
    sums: np.ndarray,
    masses: np.ndarray,
    unit: float,
    moves: np.ndarray,
) -> None:
    for at in range(start, stop):
        member = members[at]
        new, old = labels[member], held[member]
        for i in range(len(new)):
            if new[i] == old[i] or old[i] == LEFT_OUT:
                continue
            for leaving in range(2 if old[i] >= 0 else 1):
                cluster = offsets[member] + (old[i] if leaving else new[i])
                scale = (-unit if leaving else unit) * weights[i]
                moves[leaving, cluster] += 1
                masses[cluster] += np.int64(scale)
                if dense is not None:
                    total, row = sums[cluster], dense[i]
                    for j in range(len(row)):
                        total[j] += np.int64(scale * row[j])
                if sparse is not None:
                    for entry in range(sparse.starts[i], sparse.stops[i]):
                        sums[cluster, sparse.indices[entry]] += np.int64(scale * sparse.data[entry])
            old[i] = new[i]
