"""The n x n co-association matrix, as an operator."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any, get_args

import numpy as np
from numpy.typing import DTypeLike

from coassoc.backends import export, get_backend, is_on_device, require_memory, row_blocks, to_host
from coassoc.backends.base import Array, Measure, SparseRows
from coassoc.ensemble.hypergraph import Hypergraph
from coassoc.numerics.linkage.similarity import Similarity
from coassoc.storage.parts import stored
from coassoc.storage.state import Stored
from coassoc.typing import CoAssociationKind, Data, Result, Vector
from coassoc.validation import check_choice, check_count, check_weights

MATRICES = get_args(CoAssociationKind.__value__)
_RADIX = 4096  # two counts below it pack exactly into one float32


def row_similarity(
    H: Hypergraph,
    matrix: str = "mean",
    row_weights: Array | None = None,
    cluster_weights: Array | None = None,
) -> Similarity:
    """Return the co-association of distinct rows. Weights are scaled to a maximum of 1."""
    check_choice(matrix, "matrix", MATRICES)
    backend, xp = H.backend, H.backend.xp
    if matrix == "mean":
        rows = H.scaled_rows(None if row_weights is None else _relative(row_weights))
        squares = (
            xp.ones(H.n_clusters) if cluster_weights is None else _relative(cluster_weights) ** 2
        )
        factors = (squares / H.n_partitions).astype(np.float32)
        return Similarity(backend, rows, lambda dense: xp.multiply(dense, factors, out=dense))
    if row_weights is not None or cluster_weights is not None:
        raise ValueError(f"matrix={matrix!r} takes no weights. Only matrix='mean' does.")
    ratio = partial(Similarity, backend, H.rows, totals=H.votes.astype(np.float32))
    if matrix == "eeac":
        return ratio(measure=Measure(total=1))
    if matrix == "itou":
        return ratio(measure=Measure(total=1, product=-1))
    if not H.has_abstentions:
        return row_similarity(H)
    if H.n_partitions >= _RADIX:
        raise ValueError(
            f"matrix={matrix!r} takes at most {_RADIX - 1} partitions with abstentions."
        )
    membership = (H.owners[:, None] == xp.arange(H.n_partitions)).astype(np.float32)

    def mark_partitions(dense: Array) -> Array:
        """Make each partition that labels both points add _RADIX to their product."""
        return dense + np.float32(_RADIX) * (dense @ membership)[:, H.owners]

    measure = Measure(total=1, shared=-1) if matrix == "eac" else Measure(shared=1)
    return ratio(mark_partitions, measure._replace(radix=_RADIX))


def _relative(weights: Array) -> Array:
    return weights / (float(weights.max()) or 1.0)


@stored("CoAssociation", omit=("_on_device",), public="coassoc")
class CoAssociation(Stored):
    """The n x n co-association of an ensemble, never stored unless you ask for it.

    Get one from `Ensemble.coassociation`. It works with `@` and with
    `scipy.sparse.linalg.aslinearoperator`. Entries come from float32 tiles, and are right to about
    seven digits.

    Attributes
    ----------
    shape : (int, int)
        (n, n).
    dtype : numpy.dtype
        float64.

    References
    ----------
    Fred and Jain (2005). Combining multiple clusterings using evidence accumulation. IEEE
    Transactions on Pattern Analysis and Machine Intelligence 27(6), 835–850.

    Examples
    --------
    >>> from coassoc import Ensemble
    >>> matrix = Ensemble([[0, 0], [0, 0], [0, 1], [1, 1]]).coassociation()
    >>> matrix.tile(0).tolist()
    [[1.0, 1.0, 0.5, 0.0]]
    >>> (matrix @ [1, 1, 1, 1]).tolist()
    [2.5, 2.5, 2.5, 1.5]
    """

    __array_ufunc__ = None  # so that `array @ operator` reaches __rmatmul__
    dtype = np.dtype(np.float64)
    _on_device = False

    def __init__(
        self,
        H: Hypergraph,
        row_of_point: Array,
        on_device: bool,
        point_weights: Any,
        cluster_weights: Any,
        matrix: str,
    ) -> None:
        self._H, self._row_of_point, self._on_device = H, row_of_point, on_device
        n, self._matrix = len(row_of_point), matrix
        self._point_weights = check_weights(H.backend, point_weights, "point_weights", n)
        self._cluster_weights = check_weights(
            H.backend, cluster_weights, "cluster_weights", H.n_clusters
        )
        is_weighted = point_weights is not None or cluster_weights is not None
        self._similarity = row_similarity(
            H, matrix, None, self._cluster_weights if is_weighted else None
        )

    def _placed_like(self) -> Array:
        return self._row_of_point

    @property
    def shape(self) -> tuple[int, int]:
        return len(self._row_of_point), len(self._row_of_point)

    def __matmul__(self, other: Vector | Data) -> Result:
        """Multiply a vector or a matrix: in O(nM) a column, or O(n²M) for a ratio.

        Parameters
        ----------
        other : array of shape (n,) or (n, c)
            On the host or the GPU.

        Returns
        -------
        array
            The product, with the shape of `other` and where it lies.
        """
        H, backend, xp = self._H, self._H.backend, self._H.backend.xp
        right = backend.asarray(other, np.float64)
        if right.ndim not in (1, 2) or len(right) != self.shape[0]:
            raise ValueError(f"Cannot multiply shapes {self.shape} and {right.shape}.")
        columns = right.reshape(len(right), -1)
        if self._similarity.measure.is_ratio:
            blocks = row_blocks(*self.shape)
            result = xp.concatenate([self._tile(rows, slice(None)) @ columns for rows in blocks])
        else:
            weights = self._point_weights[:, None]
            by_row = backend.sparse_product(self._points_by_row, columns * weights)
            by_cluster = backend.sparse_product(H.columns, by_row)
            by_cluster *= (self._cluster_weights**2 / H.n_partitions)[:, None]
            result = backend.sparse_product(H.rows, by_cluster)[self._row_of_point] * weights
        return export(result.reshape(right.shape), is_on_device(other))

    matvec = rmatvec = matmat = rmatmat = __matmul__

    def __rmatmul__(self, other: Vector | Data) -> Result:
        left = get_backend("cuda" if is_on_device(other) else "cpu").asarray(other)
        return (self @ left.T).T

    def tile(
        self, rows: slice | int | Vector, columns: slice | int | Vector = slice(None)
    ) -> Result:
        """Return the entries at some rows and columns.

        Parameters
        ----------
        rows, columns : slice, int, indices or mask
            The points along each side. By default, all columns.

        Returns
        -------
        array
            The entries, in two dimensions.
        """
        return export(self._tile(rows, columns), self._on_device)

    def tiles(self, size: int = 2048) -> Iterator[tuple[slice, slice, Result]]:
        """Yield tiles that cover the whole matrix.

        Parameters
        ----------
        size : int
            The most rows and columns of a tile.

        Yields
        ------
        rows, columns : slice
            Where the tile lies.
        entries : array
            The tile.
        """
        n, size = self.shape[0], check_count(size, "size")
        spans = [slice(start, min(start + size, n)) for start in range(0, n, size)]
        for rows in spans:
            for columns in spans:
                yield rows, columns, self.tile(rows, columns)

    def to_dense(self, dtype: DTypeLike = np.float64) -> Result:
        """Return the whole matrix, or raise MemoryError at once if it cannot fit.

        Parameters
        ----------
        dtype : data type
            The type of the entries.

        Returns
        -------
        array of shape (n, n)
            The co-association of every pair of points.
        """
        n = self.shape[0]
        home = get_backend("cuda" if self._on_device else "cpu")
        needed = n * n * np.dtype(dtype).itemsize
        require_memory(home, needed, f"A dense {n:,} x {n:,} matrix", "Use `@` or `tiles` instead.")
        out = home.xp.empty(self.shape, dtype)
        for rows in row_blocks(n, n, multiple=128):
            out[rows] = self.tile(rows)
        return out

    @cached_property
    def _similarity(self) -> Similarity:
        """A stored operator makes it again."""
        weights = self._cluster_weights if self._matrix == "mean" else None
        return row_similarity(self._H, self._matrix, None, weights)

    @cached_property
    def _points_by_row(self) -> SparseRows:
        """The matrix that adds up the points of each distinct row."""
        backend, n = self._H.backend, self.shape[0]
        bounds, rows = backend.xp.arange(n + 1), self._row_of_point.astype(np.int32)
        ones = backend.xp.ones(n, np.float32)
        return backend.transpose(SparseRows(ones, rows, bounds[:-1], bounds[1:], self._H.n_rows))

    def _tile(self, rows: Any, columns: Any) -> Array:
        backend = self._H.backend
        left, right = self._points(rows), self._points(columns)
        needed = 12 * len(left) * len(right)
        require_memory(backend, needed, "This tile", "Ask for fewer rows or columns.")
        entries = self._similarity.tile(self._row_of_point[left], self._row_of_point[right])
        scale = self._cluster_weights.max() ** 2
        result = entries * (scale * self._point_weights[left][:, None])
        result *= self._point_weights[right]
        return result

    def _points(self, index: Any) -> Array:
        backend, n = self._H.backend, self.shape[0]
        if isinstance(index, slice):
            return backend.xp.arange(*index.indices(n))
        # On the host, where an index out of range is an error and does not wrap.
        index = to_host(index)
        if index.ndim > 1:
            raise ValueError(f"A tile's rows and columns must be 1-D, not of shape {index.shape}.")
        return backend.asarray(np.atleast_1d(np.arange(n)[index if index.size else []]))
