"""Similarities between base clusters, as dense K x K matrices."""

from __future__ import annotations

from types import ModuleType

import numpy as np

from coassoc.backends import require_memory, row_blocks, to_host
from coassoc.backends.base import Array, Backend
from coassoc.ensemble.hypergraph import Hypergraph

_NEGLIGIBLE = 1e-12  # products of three such entries are still normal float32 numbers


def require_matrices(H: Hypergraph, count: int) -> None:
    """Refuse a method that holds `count` float64 K x K matrices, if they cannot fit."""
    purpose = f"Comparing {H.n_clusters:,} base clusters with each other"
    advice = "Use method='hbgf' or 'lwgp' with fewer partitions, or smaller ones."
    require_memory(H.backend, 8 * count * H.n_clusters**2, purpose, advice)


def weighted_gram(H: Hypergraph, weights: Array) -> Array:
    """Return Hᵀ·diag(weights)·H over the distinct rows, counted in fixed point."""
    unit = 2.0**62 / (float(weights.sum()) or 1.0)
    whole_numbers = H.backend.xp.rint(weights * unit).astype(np.int64)
    counts = H.backend.contingency(H.codes, H.codes, whole_numbers)
    gram = counts.view(np.float64)  # in place, as the matrix may take much of the memory
    for rows in row_blocks(*gram.shape):
        gram[rows] = counts[rows] / unit
    return gram


def jaccard(gram: Array) -> Array:
    sizes = gram.diagonal().astype(np.float64)
    ratios = sizes[:, None] + sizes
    for rows in row_blocks(*gram.shape):
        ratios[rows] = gram[rows] / (ratios[rows] - gram[rows])
    return ratios


def connected_triples(H: Hypergraph, decay: float, against_all: bool = False) -> Array:
    """Liken two clusters of one partition by their shared neighbours: Σ_c min(J_ac, J_bc).

    Only neighbours that both clusters overlap are visited. The best two sisters get `decay`, or
    with `against_all` the best two clusters of any partitions would.
    """
    require_matrices(H, 6)
    xp, size = H.backend.xp, H.n_clusters
    overlaps = _without_loops(xp, jaccard(H.crossing.table))
    via, ends = xp.nonzero(overlaps)
    strengths = xp.rint(overlaps[via, ends] * 2.0**40).astype(np.int64)
    # Entries that join one neighbour to clusters of one partition lie side by side.
    runs = via * H.n_partitions + H.owners[ends]
    left_in_run = xp.searchsorted(runs, runs, side="right") - xp.arange(len(runs))
    totals, firsts, gap = xp.zeros(size * size, np.int64), xp.arange(len(runs)), 1
    while len(firsts := firsts[left_in_run[firsts] > gap]):
        seconds, gap = firsts + gap, gap + 1
        shared = xp.minimum(strengths[firsts], strengths[seconds])
        xp.add.at(totals, ends[firsts] * size + ends[seconds], shared)
    highest = _best_triples(xp, overlaps) * 2.0**40 if against_all else int(totals.max())
    upper = totals.reshape(size, size) * (decay / max(1, highest))
    return _with_unit_diagonal(xp, upper + upper.T)


def _best_triples(xp: ModuleType, overlaps: Array) -> float:
    """Return the highest Σ_c min(J_ac, J_bc). No pair can exceed the sum of either of its rows."""
    bounds, best = to_host(overlaps.sum(axis=1)), 0.0
    for cluster in np.argsort(-bounds).tolist():
        if bounds[cluster] <= best:
            break
        via = xp.flatnonzero(overlaps[cluster])
        sums = xp.minimum(overlaps[via], overlaps[cluster, via][:, None]).sum(axis=0)
        sums[cluster] = 0
        best = max(best, float(sums.max()))
    return best


def simrank(H: Hypergraph, decay: float, n_iter: int) -> Array:
    """Return the cluster similarities C from which SimRank's last step makes those of the points.

    Points have S = decay·RHCHᵀR + diag(δ), where R divides by a point's votes and δ restores the
    unit diagonal, so HᵀSH needs only K x K products. Each C depends on the C two steps before it.
    """
    require_matrices(H, 7)
    backend, xp, sizes = H.backend, H.backend.xp, H.cluster_sizes

    def from_points(summed: Array) -> Array:
        return _with_unit_diagonal(xp, summed * (decay / sizes)[:, None] / sizes)

    steps = n_iter - 2
    clusters = from_points(H.crossing.table) if steps % 2 else xp.eye(H.n_clusters)
    links = weighted_gram(H, H.counts / H.votes).astype(np.float32)
    for _ in range(steps // 2):
        itself = decay * backend.pair_sums(H.codes, clusters, 0) / H.votes**2
        summed = weighted_gram(H, H.counts * (1 - itself))
        summed += decay * backend.matmul(backend.matmul(links, clusters.astype(np.float32)), links)
        clusters = backend.asarray(from_points(summed))
    return clusters


def trajectory_cosines(H: Hypergraph, n_steps: int) -> Array:
    """Liken clusters by their random walks on the Jaccard graph."""
    require_matrices(H, 6)
    return walk_cosines(H.backend, _without_loops(H.backend.xp, jaccard(H.crossing.table)), n_steps)


def walk_cosines(backend: Backend, edges: Array, n_steps: int) -> Array:
    """Return the cosines between the rows of [P, P², ...], where P walks along a graph's `edges`.

    The sum S(t) of PⁱPⁱᵀ up to t doubles as S(t) + PᵗS(t)Pᵗᵀ, so it takes O(log t) products.
    """
    xp, times = backend.xp, backend.matmul

    def tidy(matrix: Array) -> Array:
        matrix *= matrix > _NEGLIGIBLE
        return matrix

    walk = (edges / xp.maximum(edges.sum(axis=1, keepdims=True), _NEGLIGIBLE)).astype(np.float32)
    power, products, digits = walk, times(walk, walk.T), f"{n_steps:b}"[1:]
    for place, digit in enumerate(digits):
        products = tidy(products + times(times(power, products), power.T))
        if "1" in digits[place:] or place < len(digits) - 1:
            power = tidy(times(power, power))
        if digit == "1":
            power = tidy(times(power, walk))
            products += times(power, power.T)
    norms = xp.sqrt(xp.maximum(products.diagonal().astype(np.float64), _NEGLIGIBLE))
    return _with_unit_diagonal(xp, (products + products.T) / (2 * norms[:, None]) / norms)


def _without_loops(xp: ModuleType, matrix: Array) -> Array:
    xp.fill_diagonal(matrix, 0)
    return matrix


def _with_unit_diagonal(xp: ModuleType, matrix: Array) -> Array:
    xp.fill_diagonal(matrix, 1)
    return matrix
