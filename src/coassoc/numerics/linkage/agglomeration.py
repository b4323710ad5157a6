"""Exact average and complete linkage in linear memory.

Neither linkage ever makes a merged group more similar to a third than the closer of its parts
was. So a group's last known best similarity stays an upper bound, and two groups that are each
other's best may merge at once, whatever happens elsewhere.

Each round takes the block of groups with the highest bounds and compares it with all groups on
the backend. The host then runs the nearest-neighbour chain (Benzécri 1982) on the block's own
small matrix, and makes every merge that no group outside the block could beat.
"""

from __future__ import annotations

import numpy as np

from coassoc.backends import out_of_memory
from coassoc.backends.base import Backend, Pooling
from coassoc.backends.compiler import kernel
from coassoc.numerics.linkage.groups import MeanGroups, PooledGroups
from coassoc.numerics.linkage.similarity import Similarity
from coassoc.numerics.linkage.tree import Merges
from coassoc.progress import progress_bar

_TIE = 1e-6  # float32 similarities this close, relatively, count as equal
_LEAST_BLOCK = 16
_OPEN, _STUCK, _GONE = 0, 1, 2


def agglomerate(similarity: Similarity, sizes: np.ndarray, pooling: Pooling) -> Merges:
    """Merge rows of the given `sizes` for as long as two groups have a positive similarity."""
    n = most = len(sizes)
    sizes = sizes.astype(np.float64)
    store: MeanGroups | PooledGroups
    if pooling == Pooling.MEAN and not similarity.measure.is_ratio:
        store = MeanGroups(similarity)
    else:
        store = PooledGroups(similarity, sizes.copy(), pooling)
    live, group_of, nearest = np.arange(n), np.arange(n), np.arange(n)
    bounds, heights = np.full(n, np.inf, np.float32), np.full(n, np.inf, np.float32)
    rounds = [Merges.none()]
    with progress_bar("linkage", n - 1, "merge") as bar:
        while len(live) > 1:
            size = min(store.block_size(live), most)
            block = _next_block(live, bounds, group_of, nearest, size)
            others = np.delete(live, np.searchsorted(live, block))
            try:
                inside, outside, nearest_outside = store.compare(block, others, group_of)
            except MemoryError as error:
                most = _smaller_block(similarity.backend, len(block), error)
                continue
            targets = np.append(others, 0)[nearest_outside]
            new_sizes, new_heights, into = sizes[block], heights[block], np.arange(len(block))
            state = (inside, outside, targets, new_sizes, new_heights, into)
            pairs, levels = _merge_block(block, *state, pooling == Pooling.MEAN)
            if len(levels):
                touched = np.unique(pairs)
                if len(others):
                    store.merge(block[touched], block[into[touched]], sizes[block[touched]])
                renamed = np.arange(n)
                renamed[block] = block[into]
                group_of = renamed[group_of]
                rounds.append(Merges(block[pairs[:, 0]], block[pairs[:, 1]], levels))
            sizes[block], heights[block] = new_sizes, new_heights
            bounds[block], nearest[block] = outside, targets
            live = live[bounds[live] > 0]
            bar.update(len(levels))
    return Merges.joined(rounds).strongest_first()


def _smaller_block(backend: Backend, size: int, error: MemoryError) -> int:
    if size <= _LEAST_BLOCK:
        raise out_of_memory(backend, "The linkage", f"{size} groups", error) from error
    return size // 2


def agglomerate_matrix(
    similarities: np.ndarray, sizes: np.ndarray, scales: np.ndarray | None = None
) -> Merges:
    """Average linkage of a small matrix on the host, while similarities are positive.

    Its rows and its columns are first multiplied by `scales`.
    """
    n = len(sizes)
    inside = _symmetric(np.asarray(similarities, float), np.ones(n) if scales is None else scales)
    state = (np.zeros(n, np.float32), np.zeros(n, np.int64), sizes.astype(np.float64))
    heights = np.full(n, np.inf, np.float32)
    pairs, levels = _merge_block(np.arange(n), inside, *state, heights, np.arange(n), True)
    return Merges(pairs[:, 0], pairs[:, 1], levels).strongest_first()


@kernel
def _symmetric(matrix: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Take the larger of two roundings, in strips whose columns stay in the cache."""
    n = len(matrix)
    out = np.empty((n, n), np.float32)
    for first in range(0, n, 16):
        for b in range(first, n):
            for a in range(first, min(first + 16, b + 1)):
                out[a, b] = out[b, a] = max(matrix[a, b], matrix[b, a]) * scales[a] * scales[b]
    return out


def _next_block(
    live: np.ndarray, bounds: np.ndarray, group_of: np.ndarray, nearest: np.ndarray, size: int
) -> np.ndarray:
    """Pick the groups with the highest bounds, each with its last known best neighbour."""
    if len(live) <= size:
        return live
    values = bounds[live]
    top = live[values >= np.partition(values, -size)[-size]]
    top = top[np.argsort(-bounds[top], kind="stable")[:size]]
    wanted = np.column_stack([top, group_of[nearest[top]]]).ravel()
    wanted = wanted[bounds[wanted] > 0]
    return np.sort(wanted[np.sort(np.unique(wanted, return_index=True)[1])[:size]])


@kernel
def _merge_block(
    block: np.ndarray,
    inside: np.ndarray,
    outside: np.ndarray,
    targets: np.ndarray,
    sizes: np.ndarray,
    heights: np.ndarray,
    into: np.ndarray,
    average: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs merged and their similarities.

    Leaves in `outside` and `targets` each survivor's bound and best neighbour (0 for a group that
    is gone), and in `into` the survivor that holds each group.
    """
    n = len(block)
    pairs, levels, count = np.empty((n, 2), np.int64), np.empty(n, np.float32), 0
    states, chain = np.zeros(n, np.int64), np.empty(n, np.int64)
    # The bits of floats that are not negative order as integers, whose maximum vectorises.
    bits = inside.view(np.int32)
    for a in range(n):
        inside[a, a] = 0
    for start in range(n):
        depth = 0
        while depth > 0 or states[start] == _OPEN:
            if depth == 0:
                chain[0], depth = start, 1
            a, highest, b = chain[depth - 1], np.int32(0), 0
            row = bits[a]
            for c in range(n):
                highest = max(highest, row[c])
            is_mutual = depth > 1 and row[chain[depth - 2]] == highest
            if is_mutual:
                b = chain[depth - 2]
            else:
                while row[b] != highest:
                    b += 1
            best = inside[a, b]
            if best == 0 or best < outside[a] * (1 - _TIE) or states[b] == _STUCK:
                states[a], depth = _STUCK, depth - 1
                if best >= outside[a]:
                    outside[a], targets[a] = best, block[b]
            elif not is_mutual:
                chain[depth], depth = b, depth + 1
            else:
                a, b, depth = min(a, b), max(a, b), depth - 2
                share = sizes[b] / (sizes[a] + sizes[b])
                kept, lost = inside[a], inside[b]
                for c in range(n):
                    x, y = np.float64(kept[c]), np.float64(lost[c])
                    kept[c] = x + share * (y - x) if average else min(x, y)
                kept[a] = kept[b] = 0
                for c in range(n):
                    if states[c] == _OPEN:
                        inside[c, a], inside[c, b] = kept[c], 0
                x, y = np.float64(outside[a]), np.float64(outside[b])
                if y > x:
                    targets[a] = targets[b]
                outside[a], outside[b] = x + share * (y - x) if average else min(x, y), 0
                # Rounding must not put a merge ahead of those that made its parts.
                heights[a] = levels[count] = min(best, heights[a], heights[b])
                pairs[count, 0], pairs[count, 1], count = a, b, count + 1
                sizes[a], states[b], into[b] = sizes[a] + sizes[b], _GONE, a
    for a in range(n):
        into[a] = into[into[a]]
    return pairs[:count], levels[:count]
