"""Principal components by subspace iteration (Halko, Martinsson and Tropp 2011)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from coassoc.backends import row_blocks, to_host_together
from coassoc.backends.base import Array, Backend, Points, SparseRows
from coassoc.backends.points import dense_rows, project
from coassoc.backends.threads import one_blas_thread
from coassoc.storage.parts import stored

REDUCED_FEATURES = 50
_SAMPLE = 16_384  # dense rows that the components are learnt from
_SPARE = 14
_ROUNDS = 3


@stored("projection")
class Projection(NamedTuple):
    """x·matrix - shift. Holds host arrays only."""

    matrix: np.ndarray
    shift: np.ndarray
    deviations: np.ndarray  # along each component, descending

    def apply(self, backend: Backend, points: Points) -> Array:
        matrix, shift = (backend.asarray(part, np.float32) for part in self[:2])
        out = backend.xp.empty((points.shape[0], matrix.shape[1]), np.float32)
        for rows in row_blocks(*out.shape):
            out[rows] = project(backend, points, rows, matrix) - shift
        return out

    def times(self, factors: np.ndarray | float) -> Projection:
        """Stretch the components."""
        return Projection(*(part * factors for part in self))


def leading_components(
    backend: Backend, points: Points, rng: np.random.Generator
) -> Projection | None:
    """Return the projection on `REDUCED_FEATURES` components, if there are more features."""
    if points.shape[1] <= REDUCED_FEATURES:
        return None
    return principal_components(backend, points, REDUCED_FEATURES, rng)


def projected(backend: Backend, points: Points, projection: Projection | None) -> Array:
    """Return the points as a dense array, on the components if there are any."""
    if projection is None:
        return dense_rows(backend, points, slice(None))
    return projection.apply(backend, points)


def principal_components(
    backend: Backend,
    points: Points,
    n_components: int,
    rng: np.random.Generator,
    scales: np.ndarray | None = None,
) -> Projection:
    """Find the leading components of the points, their features times `scales`.

    Sparse points are centred implicitly, and stay sparse. Their rows must lie end to end.
    """
    xp, (n, d) = backend.xp, points.shape
    factors = backend.asarray(np.ones(d) if scales is None else scales)[:, None]
    if isinstance(points, SparseRows):
        columns = backend.transpose(points)
        mean = backend.sparse_product(columns, xp.ones((n, 1)))[:, 0] / n

        def covariance(basis: Array) -> Array:
            centred = backend.sparse_product(points, factors * basis) - mean @ (factors * basis)
            return factors * backend.sparse_product(columns, centred) / n
    else:
        sample = points[backend.asarray(np.sort(rng.choice(n, min(n, _SAMPLE), replace=False)))]
        mean = sample.mean(axis=0, dtype=np.float64)
        sample -= mean.astype(np.float32)
        sample *= factors.T.astype(np.float32)

        def covariance(basis: Array) -> Array:
            scores = backend.matmul(sample, basis.astype(np.float32))
            return backend.matmul(sample.T, scores).astype(np.float64) / len(sample)

    if d <= n_components + _SPARE:
        basis = xp.eye(d)
    else:
        basis = backend.asarray(rng.standard_normal((d, min(n, n_components + _SPARE))))
        for _ in range(_ROUNDS):
            basis = covariance(basis)
            with one_blas_thread():
                basis = xp.linalg.qr(basis)[0]
    images = covariance(basis)
    with one_blas_thread():
        small, axes, mean = to_host_together(backend, basis.T @ images, factors * basis, mean)
        variances, rotation = np.linalg.eigh(small)
    leading = np.argsort(-variances)[: min(n_components, n)]
    matrix = axes @ rotation[:, leading]
    return Projection(matrix, mean @ matrix, np.sqrt(variances[leading].clip(0)))
