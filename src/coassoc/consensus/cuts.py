"""Consensus by cutting a graph of points, of base clusters, or of both."""

from __future__ import annotations

from functools import partial

import numpy as np

from coassoc.backends import row_blocks, to_host
from coassoc.backends.base import Array, Codes
from coassoc.consensus import balanced as classic
from coassoc.consensus.cluster_graphs import jaccard, require_matrices, weighted_gram
from coassoc.consensus.linkage import eac
from coassoc.consensus.problem import Cut, Problem
from coassoc.ensemble.hypergraph import Hypergraph
from coassoc.numerics.kmeans import best_kmeans
from coassoc.numerics.linkage.tree import Merges
from coassoc.numerics.transfer_cut import TransferCut, by_degrees, spectral_embedding, transfer_cut
from coassoc.scores.weights import cluster_weights, row_weights

_LIGHTEST = 1e-20  # of the heaviest cluster; keeps a row's count over its degree in float32
_FIXED_POINT_RANGE = 2.0**38  # leaves the lightest row 24 bits of `weighted_gram`'s 62
_NEARLY_APART = 1 - 1e-4  # an eigenvalue from which the graph may be disconnected
RESTARTS = 3  # as in the transfer cut's source


def cspa(problem: Problem, *, balanced: bool = False) -> Cut:
    """Cut the co-association graph (Strehl and Ghosh 2002).

    Its normalised form is that of the bipartite graph H·diag(cluster sizes), squared.
    """
    if check_switch(balanced):
        return Cut(classic.cut_coassociation(problem))
    return _cut_rows(problem, problem.H.cluster_sizes, whiten=True)


def hgpa(problem: Problem) -> Cut:
    """Cut as few base clusters as a balanced split allows (Strehl and Ghosh 2002)."""
    return Cut(classic.cut_hyperedges(problem))


def hbgf(problem: Problem, *, balanced: bool = False) -> Cut:
    """Cut the bipartite graph of points and base clusters (Fern and Brodley 2004)."""
    if check_switch(balanced):
        return Cut(classic.cut_bipartite(problem, problem.H.rows))
    return _cut_rows(problem)


def lwgp(problem: Problem, *, theta: float = 0.4) -> Cut:
    """Locally weighted graph partitioning (Huang, Wang and Lai 2018): cut H·diag(ECI)."""
    return _cut_rows(problem, cluster_weights(problem.H, theta))


def mcla(problem: Problem, *, balanced: bool = False) -> Cut:
    """Group the base clusters by Jaccard, and let the groups vote (Strehl and Ghosh 2002)."""
    require_matrices(problem.H, 4)
    return _cut_by_jaccard(problem, problem.H.crossing.table, check_switch(balanced))


def womc(problem: Problem, *, balanced: bool = False) -> Cut:
    """MCLA in which points that are hard to cluster weigh more (Ren et al. 2013)."""
    H = problem.H
    require_matrices(H, 5)
    gram = weighted_gram(H, row_weights(H) * H.counts)
    return _cut_by_jaccard(problem, gram, check_switch(balanced))


def cut_clusters(problem: Problem, affinity: Array) -> Cut:
    """Group the base clusters by a normalised cut of `affinity`, and let the groups vote."""
    backend, k = problem.H.backend, min(problem.n_clusters, len(affinity))
    matrix = by_degrees(backend.xp, affinity)[0]
    embedding, values = spectral_embedding(backend, matrix, k, problem.rng)
    return _free_cut(problem, values) or _vote(
        problem.H, best_kmeans(backend, embedding, k, problem.rng)[0]
    )


def embed_rows(
    H: Hypergraph,
    n_components: int,
    rng: np.random.Generator,
    weights: Array | None = None,
    whiten: bool = False,
) -> TransferCut:
    """Return the transfer cut of H·diag(weights)."""
    lightest = 1.0
    if weights is not None:
        weights = H.backend.xp.maximum(weights / weights.max(), _LIGHTEST)
        lightest = float(weights.min())
    is_countable = H.n_points < _FIXED_POINT_RANGE * lightest
    return transfer_cut(
        H.backend,
        H.rows,
        H.counts,
        n_components,
        rng,
        column_weights=weights,
        gram=partial(weighted_gram, H) if is_countable else None,
        whiten=whiten,
    )


def _cut_rows(problem: Problem, weights: Array | None = None, whiten: bool = False) -> Cut:
    H, k, rng = problem.H, problem.n_clusters, problem.rng
    if k == H.n_rows:
        return Cut(H.backend.xp.arange(k))
    embedding, _, values = embed_rows(H, k, rng, weights, whiten)
    return cut_embedding(problem, embedding, values)


def cut_embedding(problem: Problem, embedding: Array, values: np.ndarray) -> Cut:
    """Group the rows of a spectral embedding that has these eigenvalues."""
    H, k, rng = problem.H, problem.n_clusters, problem.rng
    return _free_cut(problem, values) or Cut(
        best_kmeans(H.backend, embedding, k, rng, H.counts, RESTARTS)[0]
    )


def _cut_by_jaccard(problem: Problem, gram: Array, balanced: bool) -> Cut:
    if balanced:
        return _vote(problem.H, classic.cut_dense(problem, jaccard(gram), gram.diagonal()))
    return cut_clusters(problem, jaccard(gram))


def _vote(H: Hypergraph, groups: Array) -> Cut:
    """Give each row to the group of which the largest share of clusters holds it."""
    backend, xp = H.backend, H.backend.xp
    members = (groups[:, None] == xp.arange(int(groups.max()) + 1)).astype(np.float64)
    sizes = xp.maximum(members.sum(axis=0), 1)
    winners = [
        (backend.sparse_product(H.rows.take(rows), members) / sizes).argmax(axis=1)
        for rows in row_blocks(H.n_rows, len(sizes))
    ]
    return Cut(xp.concatenate(winners))


def _free_cut(problem: Problem, values: np.ndarray) -> Cut | None:
    """Return the cut that severs no edge, if the graph has at least `n_clusters` pieces.

    Eigenvectors cannot choose among such cuts, so pieces are joined as the linkages join them.
    """
    H, backend, xp = problem.H, problem.H.backend, problem.H.backend.xp
    if problem.n_clusters == 1:
        return Cut(xp.zeros(H.n_rows, np.int32))
    if values[-1] < _NEARLY_APART:
        return None
    pieces = backend.asarray(_pieces(H))
    sizes = xp.bincount(pieces, weights=H.counts).astype(np.int64)
    if len(sizes) <= problem.n_clusters:
        return Cut(pieces) if len(sizes) == problem.n_clusters else None
    apart = Codes(xp.arange(len(sizes), dtype=np.int32)[None], np.array([0, len(sizes)]))
    places = xp.where(problem.places >= 0, pieces[problem.places], -1)
    joined = eac(problem._replace(H=Hypergraph(backend, apart, sizes), places=places))
    return Cut(backend.asarray(joined.labels)[pieces])


def _pieces(H: Hypergraph) -> np.ndarray:
    """Number the connected pieces of the rows, by tying each row's clusters to one of them."""
    table = H.codes.table
    anchors = table.max(axis=0).astype(np.int64)
    ties = [
        to_host(H.backend.xp.unique((anchors * H.n_clusters + codes)[codes >= 0]))
        for codes in table
    ]
    first, second = np.divmod(np.concatenate(ties), H.n_clusters)
    return Merges.at_level(first, second, 1).pieces(H.n_clusters)[to_host(anchors)]


def check_switch(balanced: object) -> bool:
    if not isinstance(balanced, bool | np.bool_):
        raise TypeError(f"balanced must be True or False, not {balanced!r}.")
    return bool(balanced)
