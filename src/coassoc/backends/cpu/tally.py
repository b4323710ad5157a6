"""The k-means update: only rows that changed cluster are added and removed."""

from __future__ import annotations

import numpy as np

from coassoc.backends.base import HAS_EMPTY, LEFT_OUT, MOVING, Points, Rounds, SparseRows, Tally
from coassoc.backends.compiler import kernel
from coassoc.backends.cpu import simd
from coassoc.backends.cpu.nearest import dense_or_sparse
from coassoc.backends.threads import spread

_BLOCK = 256  # rows that stay in cache while every member moves them
# AVX2 cannot turn a vector of floats to int64. Below 2⁵¹, adding this leaves them in the low bits.
_SHIFT = 1.5 * 2.0**52
_SHIFT_BITS = int(np.float64(_SHIFT).view(np.int64))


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


def end_round(
    tally: Tally,
    moves: np.ndarray,
    rounds: Rounds,
    status: np.ndarray,
    centres: np.ndarray,
    gains: np.ndarray,
) -> np.ndarray:
    status, (offsets, _, features, few, most) = status.copy(), rounds
    arguments = (
        *tally[1:],
        moves,
        offsets,
        features,
        float(few),
        int(most),
        status,
        centres,
        gains,
    )
    spread(_end_round, len(status), centres.size, *arguments)
    return status


@kernel
def _end_round(
    start: int,
    stop: int,
    sums: np.ndarray,
    masses: np.ndarray,
    unit: float,
    moves: np.ndarray,
    offsets: np.ndarray,
    features: np.ndarray | None,
    few: float,
    most: int,
    status: np.ndarray,
    centres: np.ndarray,
    gains: np.ndarray,
) -> None:
    for member in range(start, stop):
        if status[member, 1] != MOVING or status[member, 0] >= most:
            continue
        arrived = flags = 0
        for cluster in range(offsets[member], offsets[member + 1]):
            arrived += moves[0, cluster]
            flags |= HAS_EMPTY * (masses[cluster] == 0)
        flags |= MOVING * (arrived > few)
        status[member, 0] += 1
        status[member, 1] = flags
        goes_on = flags == MOVING and status[member, 0] < most
        for cluster in range(offsets[member], offsets[member + 1]):
            if moves[0, cluster] == 0 and moves[1, cluster] == 0:
                continue
            total, mass, centre = sums[cluster], max(masses[cluster], 1), centres[cluster]
            squares = 0.0
            for j in range(len(total)):
                mean = total[j] / mass
                squares += mean * mean
                if goes_on:
                    centre[j] = mean if features is None else mean * features[member, j]
            gains[cluster] = squares * mass / unit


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
    n = labels.shape[1]
    for at in range(-(-n // _BLOCK) * (stop - start)):
        first, member = at // (stop - start) * _BLOCK, members[start + at % (stop - start)]
        new, old = labels[member, first : first + _BLOCK], held[member, first : first + _BLOCK]
        changed = 0
        for i in range(len(new)):
            changed += (new[i] != old[i]) & (old[i] != LEFT_OUT)
        for i in range(len(new) if changed else 0):
            if new[i] == old[i] or old[i] == LEFT_OUT:
                continue
            for leaving in range(2 if old[i] >= 0 else 1):
                cluster = offsets[member] + (old[i] if leaving else new[i])
                scale = (-unit if leaving else unit) * weights[first + i]
                moves[leaving, cluster] += 1
                masses[cluster] += np.int64(scale)
                if dense is not None:
                    total, row = sums[cluster], dense[first + i]
                    if simd.HAS_AVX512 or unit > 2.0**50:
                        for j in range(len(row)):
                            total[j] += np.int64(scale * row[j])
                    else:
                        for j in range(len(row)):
                            shifted = np.float64(np.trunc(scale * row[j]) + _SHIFT)
                            total[j] += shifted.view(np.int64) - _SHIFT_BITS
                if sparse is not None:
                    for entry in range(sparse.starts[first + i], sparse.stops[first + i]):
                        sums[cluster, sparse.indices[entry]] += np.int64(scale * sparse.data[entry])
            old[i] = new[i]
