"""Running a method that holds dense u x u matrices on few enough rows."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from coassoc.backends import require_memory, to_host
from coassoc.backends.base import Array
from coassoc.consensus import compression
from coassoc.consensus.linkage import cut_tree, with_followers
from coassoc.consensus.problem import Cut, Problem
from coassoc.ensemble.coassociation import row_similarity
from coassoc.ensemble.hypergraph import Hypergraph
from coassoc.numerics.linkage.tree import Merges


def on_anchors(
    problem: Problem,
    most_rows: int,
    bytes_per_pair: int,
    solve: Callable[[Hypergraph], Array | Merges],
) -> Cut:
    """Cut by `solve`, which gives labels or merges for the distinct rows or their anchors.

    Beyond `most_rows`, unless the problem is exact, each row follows the anchor it is most like.
    """
    H, k, backend = problem.H, problem.n_clusters, problem.H.backend
    anchor_of, n_anchors = np.arange(H.n_rows), max(most_rows * 2 // 3, 4 * k)
    compressed = np.isfinite(problem.exact_rows) and H.n_rows > max(most_rows, n_anchors)
    if compressed:
        anchor_of = compression.gather_rows(H, n_anchors, problem.rng)
    anchors, groups = np.unique(anchor_of, return_inverse=True)
    purpose = f"Comparing {len(anchors):,} label rows with each other"
    advice = "Leave out exact=True, ask for fewer clusters, or use method='nwca'."
    require_memory(backend, bytes_per_pair * len(anchors) ** 2, purpose, advice)
    codes = H.codes._replace(table=backend.xp.take(H.codes.table, backend.asarray(anchors), axis=1))
    counts = backend.asarray(np.bincount(groups, to_host(H.counts)), np.int64)
    found = solve(Hypergraph(backend, codes, counts))
    if isinstance(found, Merges):
        return cut_tree(problem, with_followers(found, anchor_of), bool(compressed))
    return Cut(found[backend.asarray(groups)], compressed=bool(compressed))


def dense_coassociation(H: Hypergraph, cluster_weights: Array | None = None) -> Array:
    """Return H·diag(cluster_weights)·Hᵀ/M over the rows, in float32."""
    every = H.backend.xp.arange(H.n_rows)
    if cluster_weights is None:
        return row_similarity(H).tile(every, every)
    matrix = row_similarity(H, cluster_weights=cluster_weights**0.5).tile(every, every)
    return matrix * np.float32(float(cluster_weights.max()))
