"""RSEC: robust spectral ensemble clustering (Tao et al. 2016)."""

from __future__ import annotations

from types import ModuleType

import numpy as np

from coassoc.backends.base import Array
from coassoc.backends.points import to_unit_length
from coassoc.backends.threads import one_blas_thread
from coassoc.consensus.anchors import dense_coassociation, on_anchors
from coassoc.consensus.problem import Cut, Problem
from coassoc.ensemble.hypergraph import Hypergraph
from coassoc.numerics.kmeans import best_kmeans
from coassoc.validation import check_positive

MOST_ROWS = 256
_BYTES_PER_PAIR = 160
_MAX_ITER, _TOLERANCE = 500, 1e-7
_GROWTH = 1.1
_RANK_CUT = 1e-4  # of the largest singular value


def rsec(problem: Problem, *, rank_penalty: float = 1.0, error_penalty: float = 0.01) -> Cut:
    """Learn a low-rank form of the co-association together with its spectral embedding.

    Where errors cost more, Z becomes the identity on fewer rows than there are base clusters.
    """
    check_positive(rank_penalty, "rank_penalty")
    check_positive(error_penalty, "error_penalty")
    backend, k = problem.H.backend, problem.n_clusters

    def solve(H: Hypergraph) -> Array:
        if k in (1, H.n_rows):
            return backend.xp.arange(H.n_rows) % k
        with one_blas_thread():
            F = robust_embedding(H, k, rank_penalty, error_penalty)
        points = backend.asarray(F / abs(F).max(), np.float32)
        return best_kmeans(backend, points, k, problem.rng, H.counts)[0]

    return on_anchors(problem, MOST_ROWS, _BYTES_PER_PAIR, solve)


def robust_embedding(H: Hypergraph, k: int, rank_penalty: float, error_penalty: float) -> Array:
    """Minimise tr(FᵀLF) + λ₁‖Z‖_* + λ₂‖E‖₂,₁ with A = AZ + E, and return F. O(u³) a round.

    Every iterate is constant over equal rows. So each matrix has a row and a column for each
    distinct row, times the root of its count, which keeps products and singular values.
    """
    xp, roots = H.backend.xp, H.backend.xp.sqrt(H.counts.astype(np.float64))[:, None]
    votes = xp.rint(dense_coassociation(H) * H.n_partitions).astype(np.float64)
    A = votes / H.n_partitions * roots * roots.T
    inverse = xp.linalg.inv(A @ A + xp.eye(len(A)))
    Z = E = Y1 = Y2 = xp.zeros_like(A)
    F, degrees = xp.zeros((len(A), k)), xp.ones_like(roots)
    mu = 1.5 / float(xp.linalg.eigvalsh(A)[-1])
    for _ in range(_MAX_ITER):
        J = _shrunk_singular_values(xp, Z + Y2 / mu, rank_penalty / mu)
        spread = F / xp.sqrt(degrees)
        Z = inverse @ (A @ (A - E + Y1 / mu) + J + (spread @ spread.T - Y2) / mu)
        unexplained = A - A @ Z
        E = unexplained + Y1 / mu
        lengths = xp.sqrt(xp.square(E).sum(axis=0)) / roots[:, 0]
        E *= xp.maximum(1 - error_penalty / mu / xp.maximum(lengths, 1e-300), 0)
        F, degrees = _embedding(xp, (Z + Z.T) / 2 + F @ F.T, roots, k)
        gaps = unexplained - E, Z - J
        if max(float(xp.linalg.norm(gap)) for gap in gaps) < _TOLERANCE:
            break
        Y1, Y2, mu = Y1 + mu * gaps[0], Y2 + mu * gaps[1], mu * _GROWTH
    return F / roots


def _shrunk_singular_values(xp: ModuleType, matrix: Array, amount: float) -> Array:
    left, values, right = xp.linalg.svd(matrix)
    return (left * xp.maximum(values - amount, 0)) @ right


def _embedding(xp: ModuleType, matrix: Array, roots: Array, k: int) -> tuple[Array, Array]:
    """Sharpen a symmetric matrix into a graph; return its spectral embedding and its degrees."""
    values, vectors = xp.linalg.eigh(matrix)
    values = abs(values)
    rows = to_unit_length(xp, vectors * xp.sqrt(values * (values >= _RANK_CUT * values.max())))
    graph = xp.square(xp.square(rows @ rows.T))
    degrees = xp.maximum(graph @ xp.square(roots), 1)
    scales = roots / xp.sqrt(degrees)
    return xp.linalg.eigh(graph * scales * scales.T)[1][:, -k:] / xp.sqrt(degrees), degrees
