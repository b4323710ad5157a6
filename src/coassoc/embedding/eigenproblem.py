"""The eigenproblem of the unsupervised extreme learning machine (MREC Eqs. 11 to 14).

With L = I - S and S = D^-½·W·D^-½, it needs only ΦᵀΦ and ΦᵀSΦ, which are sums over blocks of rows.
They are float64 throughout: ΦᵀLΦ is their difference, and λ magnifies its rounding.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from coassoc.backends import occurrences, require_memory, row_blocks, to_host
from coassoc.backends.base import Array, Backend, Codes, SparseRows
from coassoc.progress import progress_bar

type Activations = Callable[[Any], Array]
"""Returns the rows of Φ that a slice or an array picks."""

_NULL = 1e-13  # of the trace of ΦᵀΦ: a direction with less is rounding


class Moments(NamedTuple):
    gram: Array  # ΦᵀΦ
    smooth: Array  # ΦᵀSΦ


def hypergraph_sums(
    backend: Backend, hidden: Activations, n_hidden: int, codes: Codes, degrees: Array
) -> tuple[Array, Array]:
    """Sum ΦᵀΦ and YᵀΦ for W = HHᵀ, given the codes and the degree of every point.

    S = YYᵀ with Y = D^-½·H, and YᵀΦ costs O(nM·n_hidden).
    """
    xp, n_clusters = backend.xp, int(codes.offsets[-1])
    purpose = f"The hidden layer's sums over {n_clusters:,} base clusters"
    require_memory(backend, 8 * n_clusters * n_hidden, purpose, "Use fewer hidden units.")
    scales = _inverse_roots(backend, degrees)
    gram, reduced = xp.zeros((n_hidden, n_hidden)), xp.zeros((n_clusters, n_hidden))
    for block in _reported_blocks(len(degrees), n_hidden):
        layer, clusters = hidden(block), codes._replace(table=codes.table[:, block])
        backend.add_to_clusters(clusters, scales[block], layer, reduced)
        gram += layer.T @ layer
    return gram, reduced


def neighbour_moments(
    backend: Backend, hidden: Activations, n_hidden: int, neighbours: Array, order: Array
) -> Moments:
    """Sum the moments for W = A + Aᵀ, where A joins each point to its row of `neighbours`.

    A block also needs Φ for its neighbours, so `order` should keep near points together.
    """
    xp, (n, width) = backend.xp, neighbours.shape
    degrees = width + occurrences(backend, neighbours.ravel(), n)
    scales = _inverse_roots(backend, degrees.astype(np.float64)[:, None])
    gram, one_way = xp.zeros((n_hidden, n_hidden)), xp.zeros((n_hidden, n_hidden))
    for block in _reported_blocks(n, n_hidden):
        rows = order[block]
        wanted = xp.concatenate([rows, neighbours[rows].ravel()])
        needed, places = xp.unique(wanted, return_inverse=True)
        layer = hidden(needed)
        own = layer[places[: len(rows)]]
        layer *= scales[needed]
        ends, bounds = places[len(rows) :].astype(np.int32), width * xp.arange(len(rows) + 1)
        links = SparseRows(
            xp.ones(len(ends), np.float32), ends, bounds[:-1], bounds[1:], len(layer)
        )
        around = backend.sparse_product(links, layer) * scales[rows]
        gram += own.T @ own
        one_way += own.T @ around
    return Moments(gram, one_way + one_way.T)


def output_weights(
    backend: Backend, moments: Moments, regularization: float, n_components: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return γ₂, γ₃, ... of Eq. 13 and the weights β of Eq. 14, on the host.

    ΦᵀΦ is singular in practice, but I + λΦᵀLΦ is positive definite, so this finds the largest
    1/γ. Beyond the rank of Φ, γ is infinite and the weights are zero.
    """
    gram, smooth = moments
    metric = backend.xp.eye(len(gram)) + regularization * (gram - smooth)
    try:
        values, vectors = backend.leading_eigenpairs(gram, metric, n_components + 1)
    except np.linalg.LinAlgError as error:
        raise ValueError(
            f"regularization={regularization:g} is too large to solve in float64. Lower it."
        ) from error
    lengths = to_host((vectors * (gram @ vectors)).sum(axis=0))[1:]
    values, vectors = to_host(values)[1:], to_host(vectors)[:, 1:]
    real = lengths > _NULL * float(gram.trace()) * np.square(vectors).sum(axis=0)
    # A fixed sign makes the backends agree.
    signs = np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(n_components)])
    eigenvalues = np.divide(1, values, out=np.full(n_components, np.inf), where=real)
    return eigenvalues, vectors * signs / np.sqrt(np.where(real, lengths, np.inf))


def _reported_blocks(n_rows: int, n_hidden: int) -> Iterator[slice]:
    with progress_bar("UELM", n_rows, "row") as bar:
        for block in row_blocks(n_rows, n_hidden):
            yield block
            bar.update(block.stop - block.start)


def _inverse_roots(backend: Backend, degrees: Array) -> Array:
    """Degrees are whole numbers. Where one is zero, so is the row of W that it scales."""
    return 1 / backend.xp.sqrt(backend.xp.maximum(degrees, 1))
