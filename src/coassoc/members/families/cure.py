"""CURE members: hierarchies of scattered representatives (Guha, Rastogi and Shim 1998)."""

from __future__ import annotations

import numpy as np

from coassoc.backends import to_host
from coassoc.backends.compiler import kernel
from coassoc.backends.threads import spread
from coassoc.data.workspace import Workspace
from coassoc.members.families.gaps import TILE, least_gaps, put, tiled
from coassoc.members.families.prototypes import PrototypeLabeller
from coassoc.members.family import Members
from coassoc.progress import progress_bar

REPRESENTATIVES = 10
_SAMPLE = 2000
_UNKNOWN = -1
_TIDY = 32  # merges, after which the slots that fell free are dropped
_SHRINKS = (0.2, 0.7)  # the range in which Guha et al. find the result stable


def cure_members(workspace: Workspace, counts: np.ndarray, rng: np.random.Generator) -> Members:
    """Each member clusters a sample of its own; all rows go to their nearest representative."""
    points, reduction = workspace.reduced(rng)
    size = min(len(points), max(_SAMPLE, 6 * int(counts.max())))
    drawn = workspace.backend.xp.concatenate([workspace.sample(size, rng) for _ in counts])
    samples = np.split(to_host(points[drawn]), len(counts))
    shrinks, found = rng.uniform(*_SHRINKS, len(counts)), {}
    with progress_bar("CURE", len(counts), "member") as bar:

        def run(start: int, stop: int) -> None:
            for member in range(start, stop):
                found[member] = cure(samples[member], int(counts[member]), shrinks[member])
                bar.update()

        spread(run, len(counts), 10 * len(counts) * size**2 * points.shape[1])
    prototypes, clusters = zip(*(found[member] for member in range(len(counts))), strict=True)
    sizes = np.array([len(part) for part in clusters])
    labeller = PrototypeLabeller(
        reduction, np.concatenate(prototypes), sizes, np.concatenate(clusters)
    )
    return labeller.label(workspace.backend, points), labeller


def cure(points: np.ndarray, n_clusters: int, shrink: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the clusters' shrunk representatives, and the cluster of each.

    Takes O(n²d) time and O(nd) memory. Outliers are dropped twice on the way, never leaving fewer
    than `n_clusters`: clusters of one or two points once n/3 are left, and clusters below a
    quarter of the mean size once 2·n_clusters are left.
    """
    shrunk, owners = _agglomerate(np.ascontiguousarray(points), n_clusters, np.float32(shrink))
    kept = owners >= 0
    return shrunk[kept], np.unique(owners[kept], return_inverse=True)[1]


@kernel
def _agglomerate(
    points: np.ndarray, n_clusters: int, shrink: np.float32
) -> tuple[np.ndarray, np.ndarray]:
    """Each point lends one slot to a representative; a merged cluster reuses its parts' slots.

    A cluster that loses its nearest keeps that distance as a lower bound, and looks again only
    once the bound is the lowest of all.
    """
    n = len(points)
    scattered, means, shrunk, tiles = points.copy(), points.copy(), points.copy(), tiled(points)
    owners, sizes, nearest = np.arange(n), np.ones(n, np.int64), np.empty(n, np.int64)
    least, gaps = np.empty(n, np.float32), np.empty(n + TILE, np.float32)
    for cluster in range(n):
        least_gaps(tiles, points[cluster : cluster + 1], gaps)
        nearest[cluster], least[cluster] = _nearest_other(gaps, owners, cluster)
    left, prunings = n, 0
    while left > n_clusters:
        if prunings < 2 and left <= (n // 3 if prunings == 0 else 2 * n_clusters):
            smallest = 3.0 if prunings == 0 else sizes.sum() / (4 * left)
            left, prunings = _prune(sizes, owners, smallest, left, n_clusters), prunings + 1
            for cluster in range(n):
                least[cluster] = least[cluster] if sizes[cluster] else np.inf
            continue
        kept = _lowest(least)
        gone = nearest[kept]
        if gone == _UNKNOWN or sizes[gone] == 0:
            least_gaps(tiles, _representatives(shrunk, owners, kept), gaps)
            nearest[kept], least[kept] = _nearest_other(gaps, owners, kept)
            continue
        share = np.float32(sizes[gone] / (sizes[kept] + sizes[gone]))
        for feature in range(points.shape[1]):
            means[kept, feature] += share * (means[gone, feature] - means[kept, feature])
        sizes[kept], sizes[gone], least[gone], left = sizes[kept] + sizes[gone], 0, np.inf, left - 1
        slots = _scatter(scattered, owners, kept, gone, means[kept])
        least_gaps(tiles, _shrink(scattered, shrunk, tiles, slots, means[kept], shrink), gaps)
        for cluster in range(n):
            nearest[cluster] = _UNKNOWN if nearest[cluster] == kept else nearest[cluster]
        for slot, other in enumerate(owners):
            if other >= 0 and gaps[slot] <= least[np.uint64(other)]:
                nearest[other], least[other] = kept, gaps[slot]
        nearest[kept], least[kept] = _nearest_other(gaps, owners, kept)
        if left % _TIDY == 0:
            count = _tidy(scattered, shrunk, tiles, owners)
            owners, tiles = owners[:count], tiles[: -(-count // TILE)]
    return shrunk[: len(owners)], owners


@kernel
def _lowest(values: np.ndarray) -> int:
    """`argmin` without its test for NaN."""
    best, lowest = 0, values[0]
    for at in range(len(values)):
        if values[at] < lowest:
            best, lowest = at, values[at]
    return best


@kernel
def _tidy(scattered: np.ndarray, shrunk: np.ndarray, tiles: np.ndarray, owners: np.ndarray) -> int:
    """Move the slots that are in use to the front, in their order, and return their number."""
    count = 0
    for slot in range(len(owners)):
        if owners[slot] >= 0:
            if count < slot:
                for feature in range(shrunk.shape[1]):
                    scattered[count, feature] = scattered[slot, feature]
                    shrunk[count, feature] = shrunk[slot, feature]
                put(tiles, count, shrunk[count])
            owners[count], count = owners[slot], count + 1
    return count


@kernel
def _nearest_other(gaps: np.ndarray, owners: np.ndarray, cluster: int) -> tuple[int, np.float32]:
    best, lowest = _UNKNOWN, np.float32(np.inf)
    for slot in range(len(owners)):
        if gaps[slot] < lowest and owners[slot] >= 0 and owners[slot] != cluster:
            best, lowest = owners[slot], gaps[slot]
    return best, lowest


@kernel
def _representatives(shrunk: np.ndarray, owners: np.ndarray, cluster: int) -> np.ndarray:
    points, count = np.empty((REPRESENTATIVES, shrunk.shape[1]), np.float32), 0
    for slot in range(len(owners)):
        if owners[slot] == cluster:
            for feature in range(shrunk.shape[1]):
                points[count, feature] = shrunk[slot, feature]
            count += 1
    return points[:count]


@kernel
def _prune(sizes: np.ndarray, owners: np.ndarray, smallest: float, left: int, least: int) -> int:
    """Drop clusters below `smallest`, the smallest first, and return how many are left."""
    for size in range(1, int(np.ceil(smallest))):
        for cluster in range(len(sizes)):
            if sizes[cluster] == size and left > least:
                sizes[cluster], left = 0, left - 1
    for slot in range(len(owners)):
        if owners[slot] >= 0 and sizes[owners[slot]] == 0:
            owners[slot] = -1
    return left


@kernel
def _scatter(
    scattered: np.ndarray, owners: np.ndarray, kept: int, gone: int, mean: np.ndarray
) -> np.ndarray:
    """Choose among both parts' scattered points: farthest from the mean, then from those chosen."""
    slots, count = np.empty(2 * REPRESENTATIVES, np.int64), 0
    for slot in range(len(owners)):
        if owners[slot] == kept or owners[slot] == gone:
            slots[count], owners[slot], count = slot, -1, count + 1
    chosen, reach = np.empty(min(count, REPRESENTATIVES), np.int64), np.empty(count, np.float32)
    for step in range(len(chosen)):
        anchor = mean if step == 0 else scattered[chosen[step - 1]]
        for at in range(count):
            gap = np.float32(0)
            for feature in range(len(mean)):
                gap += (scattered[slots[at], feature] - anchor[feature]) ** 2
            gap = gap if step <= 1 else min(gap, reach[at])
            reach[at] = -1 if owners[slots[at]] == kept else gap
        chosen[step] = slots[reach.argmax()]
        owners[chosen[step]] = kept
    return chosen


@kernel
def _shrink(
    scattered: np.ndarray,
    shrunk: np.ndarray,
    tiles: np.ndarray,
    slots: np.ndarray,
    mean: np.ndarray,
    shrink: np.float32,
) -> np.ndarray:
    """Draw a cluster's representatives towards its mean, and return them."""
    points = np.empty((len(slots), len(mean)), np.float32)
    for at, slot in enumerate(slots):
        for feature in range(len(mean)):
            value = scattered[slot, feature]
            points[at, feature] = shrunk[slot, feature] = value + shrink * (mean[feature] - value)
        put(tiles, slot, points[at])
    return points
