"""CURE members: hierarchies of scattered representatives (Guha, Rastogi and Shim 1998)."""

from __future__ import annotations

import numpy as np

from coassoc.backends import get_backend, require_memory, to_host
from coassoc.backends.compiler import kernel, squared_distances
from coassoc.backends.threads import spread, thread_count
from coassoc.data.workspace import Workspace
from coassoc.members.families.prototypes import PrototypeLabeller
from coassoc.members.family import Members
from coassoc.progress import progress_bar

REPRESENTATIVES = 10
_SAMPLE = 2000
_SHRINKS = (0.2, 0.7)  # the range in which Guha et al. find the result stable


def cure_members(workspace: Workspace, counts: np.ndarray, rng: np.random.Generator) -> Members:
    """Each member clusters a sample of its own; all rows go to their nearest representative."""
    points, reduction = workspace.reduced(rng)
    size = min(len(points), max(_SAMPLE, 6 * int(counts.max())))
    needed = 4 * size**2 * min(thread_count(), len(counts))
    require_memory(get_backend("cpu"), needed, "CURE's sample", "Ask for fewer clusters a member.")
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

    Takes O(n²d) time and O(n²) memory. Outliers are dropped twice on the way, never leaving fewer
    than `n_clusters`: clusters of one or two points once n/3 are left, and clusters below a
    quarter of the mean size once 2·n_clusters are left.
    """
    shrunk, owners = _agglomerate(points, n_clusters, np.float32(shrink))
    kept = owners >= 0
    return shrunk.T[kept], np.unique(owners[kept], return_inverse=True)[1]


@kernel
def _agglomerate(
    points: np.ndarray, n_clusters: int, shrink: np.float32
) -> tuple[np.ndarray, np.ndarray]:
    """Each point lends one slot to a representative; a merged cluster reuses its parts' slots."""
    n = len(points)
    scattered, means, shrunk = points.copy(), points.copy(), points.T.copy()
    owners, sizes = np.arange(n), np.ones(n, np.int64)
    gaps, nearest = np.empty((n, n), np.float32), np.empty(n, np.int64)
    least = np.empty(n, np.float32)
    for cluster in range(n):
        squared_distances(shrunk, points[cluster], gaps[cluster])
        gaps[cluster, cluster] = np.inf
        _find_nearest(gaps, sizes, cluster, nearest, least)
    left, prunings = n, 0
    while left > n_clusters:
        if prunings < 2 and left <= (n // 3 if prunings == 0 else 2 * n_clusters):
            smallest = 3.0 if prunings == 0 else sizes.sum() / (4 * left)
            left, prunings = _prune(sizes, owners, smallest, left, n_clusters), prunings + 1
            for cluster in range(n):
                _find_nearest(gaps, sizes, cluster, nearest, least)
            continue
        kept = int(least.argmin())
        gone = nearest[kept]
        share = np.float32(sizes[gone] / (sizes[kept] + sizes[gone]))
        for feature in range(points.shape[1]):
            means[kept, feature] += share * (means[gone, feature] - means[kept, feature])
        sizes[kept], sizes[gone], least[gone], left = sizes[kept] + sizes[gone], 0, np.inf, left - 1
        slots = _scatter(scattered, owners, kept, gone, means[kept])
        _measure(scattered, shrunk, owners, slots, means[kept], shrink, gaps[kept])
        gaps[kept, kept] = np.inf
        for other in range(n):
            if sizes[other] > 0 and other != kept:
                gap = gaps[other, kept] = gaps[kept, other]
                if gap <= least[other]:
                    nearest[other], least[other] = kept, gap
                elif nearest[other] == kept or nearest[other] == gone:
                    _find_nearest(gaps, sizes, other, nearest, least)
        _find_nearest(gaps, sizes, kept, nearest, least)
    return shrunk, owners


@kernel
def _find_nearest(
    gaps: np.ndarray, sizes: np.ndarray, cluster: int, nearest: np.ndarray, least: np.ndarray
) -> None:
    best, lowest = cluster, np.float32(np.inf)
    if sizes[cluster] > 0:
        for other in range(len(sizes)):
            if gaps[cluster, other] < lowest and sizes[other] > 0:
                best, lowest = other, gaps[cluster, other]
    nearest[cluster], least[cluster] = best, lowest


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
def _measure(
    scattered: np.ndarray,
    shrunk: np.ndarray,
    owners: np.ndarray,
    slots: np.ndarray,
    mean: np.ndarray,
    shrink: np.float32,
    out: np.ndarray,
) -> None:
    """Shrink a cluster's representatives, and find its least distance to every cluster."""
    n = len(owners)
    point, gaps = np.empty(len(mean), np.float32), np.empty(n, np.float32)
    closest = np.full(n, np.inf, np.float32)
    for slot in slots:
        for feature in range(len(mean)):
            value = scattered[slot, feature]
            point[feature] = shrunk[feature, slot] = value + shrink * (mean[feature] - value)
        squared_distances(shrunk, point, gaps)
        for at in range(n):
            closest[at] = min(closest[at], gaps[at])
    out[:] = np.inf
    for at in range(n):
        if owners[at] >= 0:
            out[owners[at]] = min(out[owners[at]], closest[at])
