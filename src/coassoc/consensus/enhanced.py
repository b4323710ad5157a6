"""EC-CMS: a co-association that its own confident entries enhance (Jia et al. 2023)."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from coassoc.backends import to_host
from coassoc.backends.base import Array, Backend
from coassoc.backends.points import as_sparse_rows
from coassoc.consensus.anchors import dense_coassociation, on_anchors
from coassoc.consensus.problem import Cut, Problem
from coassoc.ensemble.hypergraph import Hypergraph
from coassoc.numerics.linkage.agglomeration import agglomerate_matrix
from coassoc.numerics.linkage.tree import Merges
from coassoc.scores.weights import log_eci
from coassoc.validation import check_positive

MOST_ROWS = 1536
_BYTES_PER_PAIR = 64
_MAX_ITER, _TOLERANCE = 100, 0.01  # as in the authors' code
_SPARSE = 0.05  # the share of entries up to which a sparse product is the quicker


def eccms(
    problem: Problem, *, theta: float = 0.4, alpha: float = 0.8, fidelity: float = 0.4
) -> Cut:
    """Smooth LWEA's matrix over the pairs with a co-association of `alpha` or more, and link it."""
    check_positive(alpha, "alpha", maximum=1)
    check_positive(fidelity, "fidelity")
    eci = problem.H.backend.xp.exp(log_eci(problem.H, theta))

    def solve(H: Hypergraph) -> Merges:
        return agglomerate_matrix(to_host(enhanced(H, eci, alpha, fidelity)), to_host(H.counts))

    return on_anchors(problem, MOST_ROWS, _BYTES_PER_PAIR, solve)


def enhanced(H: Hypergraph, eci: Array, alpha: float, fidelity: float) -> Array:
    """Minimise tr(CᵀLC) + fidelity/2·‖W - C‖² by ADMM, with C = W on the confident pairs.

    L is the Laplacian of those pairs. Costs at most O(u³) a round.
    """
    backend, xp, counts = H.backend, H.backend.xp, H.counts.astype(np.float32)
    W, confident = dense_coassociation(H, eci), dense_coassociation(H)
    confident *= confident >= alpha - 1e-6
    # The diagonal of a row that several points share stands for the pairs among them.
    single = xp.flatnonzero(H.counts == 1)
    W[single, single], confident[single, single] = 1, 0
    edges = confident.astype(np.float64) * H.counts
    smooth = _times(backend, xp.linalg.inv(2 * (xp.diag(edges.sum(axis=1) + 1) - edges)))
    free = (confident == 0) * np.float32(1 / (1 + fidelity))

    def norm(matrix: Array) -> float:
        return float(counts @ xp.square(matrix) @ counts) ** 0.5

    C = E = F = Y2 = xp.zeros_like(W)
    Y1 = W
    for _ in range(_MAX_ITER):
        before, pulled = (C, E, F, Y1, Y2), W + Y1
        C = smooth(pulled - E + F - Y2)
        pulled -= C
        E, pushed = pulled * free, C + Y2
        F = xp.clip((pushed + pushed.T) / 2, 0, 1)
        Y1, Y2 = pulled - E, pushed - F
        pairs = zip(before, (C, E, F, Y1, Y2), strict=True)
        if all(norm(new - old) <= _TOLERANCE * norm(old) for old, new in pairs):
            break
    return xp.maximum((C + C.T) / 2, 0)


def _times(backend: Backend, matrix: Array) -> Callable[[Array], Array]:
    """The inverse has a block for each connected piece of the confident pairs, often small."""
    matrix = (matrix * (matrix > 1e-20)).astype(np.float32)
    if int(backend.xp.count_nonzero(matrix)) > _SPARSE * matrix.size:
        return partial(backend.matmul, backend.asarray(matrix))
    rows = as_sparse_rows(backend, matrix)
    return lambda dense: backend.sparse_product(rows, dense).astype(np.float32)
