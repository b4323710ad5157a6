"""Spectral embeddings for normalised cuts, of a bipartite graph or of a small dense one."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from types import ModuleType
from typing import NamedTuple

import numpy as np

from coassoc.backends import require_memory
from coassoc.backends.base import Array, Backend, SparseRows
from coassoc.backends.points import to_unit_length
from coassoc.numerics.eigen import leading_eigenpairs

_NULL = 1e-6  # an eigenvalue below this is the rounding of a float32 weight
_DENSE_ENTRIES_PER_EDGE = 2  # beyond this, two sparse products cost less than a dense one
_DENSE_EDGES_PER_ROW = 128  # beyond this, building W costs more than all the sparse products


class TransferCut(NamedTuple):
    """The embedding of B's rows; `embed(backend, rows, projection)` places further rows."""

    embedding: Array  # float32 (rows, at most k), of unit length
    projection: Array  # float64 (columns, at most k)
    values: np.ndarray  # the k leading eigenvalues: one is 1 for each connected piece


def transfer_cut(
    backend: Backend,
    edges: SparseRows,
    weights: Array | None,
    n_components: int,
    rng: np.random.Generator,
    *,
    column_weights: Array | None = None,
    gram: Callable[[Array], Array] | None = None,
    whiten: bool = False,
) -> TransferCut:
    """Embed the rows of a bipartite graph by solving on its columns (Li, Wu and Chang 2012).

    With B = `edges`, which is not negative and lies end to end, and Dx its row sums, the columns
    form the graph W = BᵀDx⁻¹B with degrees Dy. The embedding is B·Dy^-½·V with rows scaled to unit
    length, V being the leading eigenvectors of Dy^-½·W·Dy^-½. Vectors of eigenvalue 0 say nothing
    about the rows and are dropped. An empty row lies at the origin.

    Parameters
    ----------
    weights : array of shape (rows,), optional
        How many times each row occurs.
    column_weights : array of shape (columns,), optional
        Makes B = edges·diag(column_weights). `embed` still takes the plain edges.
    gram : callable, optional
        A quicker way from `scales` to edgesᵀ·diag(scales)·edges, as a new float64 array.
    whiten : bool
        Divide by the singular values, which gives the eigenvectors of the graph B·Dy⁻¹·Bᵀ.
    """
    xp, (n, p) = backend.xp, edges.shape
    purpose = f"Embedding {n:,} rows in {n_components:,} dimensions"
    advice = "Ask for fewer clusters, or use a linkage such as method='lwea'."
    require_memory(backend, 12 * n * min(n_components, p), purpose, advice)
    weights = xp.ones(n) if weights is None else weights.astype(np.float64)
    factors = xp.ones((p, 1)) if column_weights is None else column_weights[:, None]
    scales = weights * _inverse(xp, backend.sparse_product(edges, factors)[:, 0])
    columns = cache(lambda: backend.transpose(edges))

    @cache
    def normalised() -> tuple[Array, Array]:
        affinity = gram(scales) if gram else _gram(backend, edges, columns(), scales)
        affinity *= factors
        affinity *= factors.T
        return by_degrees(xp, affinity)

    n_edges = len(edges.data)
    is_dense = p * p <= _DENSE_ENTRIES_PER_EDGE * n_edges and n_edges <= _DENSE_EDGES_PER_ROW * n
    if is_dense:
        roots = factors * normalised()[1]
    else:
        degrees = factors * backend.sparse_product(columns(), weights[:, None])
        roots = factors * xp.sqrt(_inverse(xp, degrees))

    def multiply(block: Array) -> Array:
        if is_dense:
            return normalised()[0] @ block
        by_row = backend.sparse_product(edges, roots * block)
        by_row *= scales[:, None]
        return roots * backend.sparse_product(columns(), by_row)

    values, vectors = leading_eigenpairs(
        backend, p, n_components, rng, multiply, lambda: normalised()[0]
    )
    rank = max(1, int((values > _NULL).sum()))
    projection = roots * vectors[:, :rank]
    if whiten:
        projection /= backend.asarray(np.sqrt(values[:rank]))
    return TransferCut(embed(backend, edges, projection), projection, values)


def embed(backend: Backend, edges: SparseRows, projection: Array) -> Array:
    """Place rows, given their edges to the columns of a `transfer_cut`."""
    return to_unit_length(backend.xp, backend.sparse_product(edges, projection)).astype(np.float32)


def spectral_embedding(
    backend: Backend,
    matrix: Array,
    n_components: int,
    rng: np.random.Generator,
    stretch: Callable[[np.ndarray], np.ndarray] | None = None,
) -> tuple[Array, np.ndarray]:
    """Embed a float64 graph, given as D^-½·W·D^-½ (Ng, Jordan and Weiss 2002).

    Returns float32 rows of unit length, and the eigenvalues. `stretch` gives each eigenvector a
    factor from the eigenvalues.
    """
    values, vectors = leading_eigenpairs(
        backend, len(matrix), n_components, rng, lambda block: matrix @ block, lambda: matrix
    )
    if stretch is not None:
        vectors = vectors * backend.asarray(stretch(values))
    return to_unit_length(backend.xp, backend.asarray(vectors)).astype(np.float32), values


def _gram(backend: Backend, edges: SparseRows, columns: SparseRows, scales: Array) -> Array:
    """Row c of Bᵀ·diag(scales)·B is a weighted sum of the rows of B that reach column c."""
    shares = (columns.data * scales[columns.indices]).astype(np.float32)
    bounds = backend.xp.concatenate([columns.starts[:1], columns.stops])
    sums = backend.sum_rows(edges.take(columns.indices), shares, bounds).astype(np.float64)
    return (sums + sums.T) / 2


def by_degrees(xp: ModuleType, affinity: Array) -> tuple[Array, Array]:
    """Turn W into D^-½·W·D^-½ in place; also return D^-½, as a column."""
    roots = xp.sqrt(_inverse(xp, affinity.sum(axis=1, keepdims=True)))
    affinity *= roots
    affinity *= roots.T
    return affinity, roots


def _inverse(xp: ModuleType, values: Array) -> Array:
    return 1 / xp.where(values > 0, values, np.inf)
