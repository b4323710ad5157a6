"""Judging many cuts of one small tree, each from the one before."""

from __future__ import annotations

import numpy as np
import scipy.sparse

from coassoc.graphs.weights import adjusted_rand
from coassoc.numerics.linkage.tree import Merges


def _joins(merges: Merges, n: int, most: int) -> tuple[scipy.sparse.csc_array, np.ndarray]:
    """Return the matrix that sums rows into `most` groups, and the pairs that later merges join.

    The first of a pair goes on to stand for both.
    """
    groups = merges.take(slice(n - most)).pieces(n)
    owners, pairs = np.arange(most), []
    for ends in zip(
        groups[merges.first[n - most :]], groups[merges.second[n - most :]], strict=True
    ):
        kept, lost = owners[list(ends)]
        owners[owners == lost] = kept
        pairs.append((kept, lost))
    pool = scipy.sparse.csc_array((np.ones(n), groups, np.arange(n + 1)))
    return pool, np.array(pairs, np.int64).reshape(-1, 2)


def rand_of_cuts(
    merges: Merges,
    overlaps: list[scipy.sparse.csr_array],
    weights: np.ndarray,
    sizes: np.ndarray,
    ks: np.ndarray,
) -> np.ndarray:
    """Return the weighted mean ARI with the partitions of the cuts into each of ascending `ks`."""
    n, most = len(sizes), int(ks[-1])
    pool, pairs = _joins(merges, n, most)
    table = (pool @ scipy.sparse.hstack(overlaps, format="csc")).astype(np.float32).toarray()
    firsts = np.cumsum([0] + [part.shape[1] for part in overlaps[:-1]])
    labelled = np.add.reduceat(table, firsts, axis=1, dtype=np.float64)

    def joined(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.add.reduceat(a * b, firsts, axis=-1, dtype=np.float64)

    totals, every = table.sum(axis=0, dtype=np.float64), labelled.sum(axis=0)
    both = [(joined(table, table).sum(axis=0) - every) / 2]
    own = [((labelled**2).sum(axis=0) - every) / 2]
    for kept, lost in pairs[: most - ks[0]]:
        both.append(both[-1] + joined(table[kept], table[lost]))
        own.append(own[-1] + labelled[kept] * labelled[lost])
        table[kept] += table[lost]
        labelled[kept] += labelled[lost]
    theirs = (joined(totals, totals) - every) / 2
    rand = adjusted_rand(np.array(both), np.array(own), theirs, every * (every - 1) / 2)
    return (rand @ weights)[most - ks]


def normalised_cuts(merges: Merges, edges: np.ndarray, ks: np.ndarray) -> np.ndarray:
    """Return the clusters' summed shares of edge weight cut, for each of ascending `ks`."""
    n, most = len(edges), int(ks[-1])
    pool, pairs = _joins(merges, n, most)
    edges = pool @ (pool @ edges).T
    volumes = edges.sum(axis=1)
    shares = 1 - edges.diagonal() / volumes
    sums = [shares.sum()]
    for kept, lost in pairs[: most - ks[0]]:
        edges[kept] += edges[lost]
        edges[:, kept] += edges[:, lost]
        volumes[kept] += volumes[lost]
        shares[kept], shares[lost] = 1 - edges[kept, kept] / volumes[kept], 0
        sums.append(shares.sum())
    return np.array(sums)[most - ks]
