"""The leading eigenvectors of a symmetric matrix whose eigenvalues lie in [-1, 1]."""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType

import numpy as np

from coassoc.backends import require_memory, to_host
from coassoc.backends.base import Array, Backend
from coassoc.backends.threads import one_blas_thread

_RESIDUAL = 1e-5
_TIE = 1e-9
_SPARE = 6  # vectors beyond those wanted, which widen the gap that sets the rate of convergence
_FEWEST_STEPS = 6
_WORTH_THREADS = 2048  # rows of a matrix


def leading_eigenpairs(
    backend: Backend,
    size: int,
    count: int,
    rng: np.random.Generator,
    multiply: Callable[[Array], Array],
    build: Callable[[], Array],
) -> tuple[np.ndarray, Array]:
    """Return the `count` largest eigenvalues, largest first, and their vectors as columns.

    Block Lanczos runs on `multiply` for as long as that is cheaper than decomposing the whole
    matrix, which `build` returns. Unlike a single-vector solver, it finds every copy of a repeated
    eigenvalue, which agreeing partitions and disconnected graphs produce. A block too wide for
    that is only multiplied, if a gap makes that converge soon. All is in float64.
    """
    count = min(count, size)
    start = backend.asarray(rng.standard_normal((size, count + _SPARE)))
    steps = size // (2 * start.shape[1])
    with one_blas_thread(size < _WORTH_THREADS):
        if steps >= _FEWEST_STEPS:
            _require_vectors(backend, size, 24 * start.shape[1])
            if found := _block_lanczos(backend.xp, multiply, start, count, steps):
                return found
        elif size >= _WORTH_THREADS and steps > 1:
            _require_vectors(backend, size, 8 * start.shape[1])
            # Without more spares, the random block all but misses some of the wanted directions.
            wider = backend.asarray(rng.standard_normal((size, _SPARE + count * 9 // 8)))
            if found := _subspace_iteration(backend.xp, multiply, wider, count, steps):
                return found
        _require_vectors(backend, size, 5 * size)
        return _from_whole_matrix(backend.xp, build(), start, count)


def _require_vectors(backend: Backend, size: int, count: int) -> None:
    purpose = f"The eigenproblem of a graph with {size:,} vertices"
    require_memory(backend, 8 * size * count, purpose, "Use fewer partitions or clusters.")


def _block_lanczos(
    xp: ModuleType, multiply: Callable[[Array], Array], start: Array, count: int, steps: int
) -> tuple[np.ndarray, Array] | None:
    """Grow a basis by the residuals of its best vectors, and restart from the best when full."""
    width = start.shape[1]
    with one_blas_thread():
        basis = xp.linalg.qr(start)[0]
    images = multiply(basis)
    for _ in range(steps):
        with one_blas_thread():
            values, turns = xp.linalg.eigh(basis.T @ images)
            values, turns = values[::-1], xp.ascontiguousarray(turns[:, ::-1])
            vectors = basis @ turns[:, :width]
            block = images @ turns[:, :width] - vectors * values[:width]
            if float(xp.square(block[:, :count]).sum(axis=0).max()) < _RESIDUAL**2:
                return to_host(values[:count]), vectors[:, :count]
            if basis.shape[1] >= 5 * width:
                basis, images = basis @ turns[:, : 2 * width], images @ turns[:, : 2 * width]
            # Twice, because the residual of a vector that has converged is only rounding.
            for _ in range(2):
                block = xp.linalg.qr(block - basis @ (basis.T @ block))[0]
        basis = xp.concatenate([basis, block], axis=1)
        images = xp.concatenate([images, multiply(block)], axis=1)
    return None


def _subspace_iteration(
    xp: ModuleType, multiply: Callable[[Array], Array], block: Array, count: int, steps: int
) -> tuple[np.ndarray, Array] | None:
    """Multiply three times a step, and give up once the rate shows that the steps will not do."""
    probe = xp.ascontiguousarray(block[:, :_SPARE])
    mean = float((probe * multiply(probe)).sum() / xp.square(probe).sum())

    def shifted(vectors: Array) -> Array:
        """Most eigenvalues lie near their mean, so they fade soonest if that is moved to zero."""
        return multiply(vectors) - mean * vectors

    for steps_left in reversed(range(steps)):
        basis = xp.linalg.qr(shifted(shifted(block)))[0]
        block = shifted(basis)
        values, turns = xp.linalg.eigh(basis.T @ block)
        values, turns = values[::-1], xp.ascontiguousarray(turns[:, ::-1][:, :count])
        vectors = basis @ turns
        residual = (
            float(xp.square(block @ turns - vectors * values[:count]).sum(axis=0).max()) ** 0.5
        )
        # The block holds the largest magnitudes, so all that it lacks is below its smallest.
        rest, last = float(abs(values).min()), float(values[count - 1])
        if last <= rest + _TIE or residual * (rest / last) ** (3 * steps_left) > _RESIDUAL:
            break
        if residual <= _RESIDUAL:
            return to_host(values[:count]) + mean, vectors
    return None


def _from_whole_matrix(
    xp: ModuleType, matrix: Array, start: Array, count: int
) -> tuple[np.ndarray, Array]:
    values, vectors = xp.linalg.eigh(matrix)
    values, vectors = to_host(values)[::-1], vectors[:, ::-1]
    tied = np.flatnonzero(np.abs(values - values[count - 1]) < _TIE)
    first, stop = int(tied[0]), int(tied[-1]) + 1
    leading = vectors[:, :count].copy()
    if stop > count:
        # Let the seed, and not the solver, choose among equally good vectors.
        space = xp.ascontiguousarray(vectors[:, first:stop])
        leading[:, first:] = space @ xp.linalg.qr(space.T @ start[:, first:count])[0]
    return values[:count], leading
