"""F-ESC members: spectral clustering on random Fourier features (He et al. 2019)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import pdist

from coassoc.backends import row_blocks, to_host
from coassoc.backends.base import Array, Backend, Points
from coassoc.backends.points import dense_rows, project, take_points
from coassoc.data.frame import Frame
from coassoc.data.workspace import Workspace
from coassoc.members.family import Members
from coassoc.numerics.kmeans import best_kmeans, nearest_centres
from coassoc.progress import progress_bar
from coassoc.storage.parts import stored

_PAIRS = 500  # of features, that are drawn
_FEATURES = _PAIRS + 1000
_NULL = 1e-12  # of the largest eigenvalue
_SAMPLE = 10_000
_WIDTH_SAMPLE = 256


@stored("fesc-member")
class _Member(NamedTuple):
    frequencies: np.ndarray
    weights: np.ndarray  # from the features to a row's degree, and then to its embedding
    centres: np.ndarray

    def label(self, backend: Backend, points: Points) -> Array:
        frequencies, weights, centres = map(backend.asarray, self)
        blocks = row_blocks(points.shape[0], _FEATURES)
        parts = [
            _embed(backend, _fourier(backend, points, at, frequencies), weights) for at in blocks
        ]
        embedding = backend.xp.concatenate(parts)
        return nearest_centres(backend, embedding, centres, np.array([len(centres)]))


@stored("fesc")
@dataclass(frozen=True)
class FescLabeller:
    frame: Frame
    members: list[_Member]

    def __call__(self, backend: Backend, X: Any) -> Array:
        return self.label(backend, self.frame.apply(backend, X))

    def label(self, backend: Backend, points: Points) -> Array:
        return backend.xp.concatenate([member.label(backend, points) for member in self.members])


def fesc_members(workspace: Workspace, counts: np.ndarray, rng: np.random.Generator) -> Members:
    """Each member cuts a Gaussian kernel, as wide as the mean distance, through its own features.

    With D = 500 it costs O(nD(d + D)) on a sample, and O(nDd) to label all rows.
    """
    backend, points, members = workspace.backend, workspace.points, []
    few = to_host(dense_rows(backend, points, workspace.sample(_WIDTH_SAMPLE, rng)))
    width = float(pdist(few).sum()) / max(1, len(few) * (len(few) - 1) // 2) or 1.0
    with progress_bar("F-ESC", len(counts), "member") as bar:
        for count in counts.tolist():
            sample = take_points(points, workspace.sample(max(_SAMPLE, count), rng))
            drawn = rng.standard_normal((points.shape[1], _FEATURES // 2)) / width
            members.append(_fit(backend, sample, drawn.astype(np.float32), count, rng))
            bar.update()
    labeller = FescLabeller(workspace.frame, members)
    return labeller.label(backend, points), labeller


def _fit(
    backend: Backend, sample: Points, frequencies: np.ndarray, k: int, rng: np.random.Generator
) -> _Member:
    xp = backend.xp
    features = _fourier(backend, sample, slice(None), backend.asarray(frequencies))
    factors = _resampled(backend, features, rng)
    used = xp.flatnonzero(factors)
    kept = features[:, used] * factors[used]
    totals = kept.sum(axis=0)
    roots = xp.sqrt(xp.maximum(kept @ totals, 1))[:, None]
    kept /= roots
    # The eigenvalues of so wide a kernel fall too fast for an iterative solver.
    values, vectors = xp.linalg.eigh(kept.T @ kept)
    rank = min(k, int((values > _NULL * values[-1]).sum()))
    directions = vectors[:, -rank:] / xp.sqrt(values[-rank:])
    directions /= abs(kept @ directions / roots).max()
    weights = xp.zeros((_FEATURES, 1 + directions.shape[1]))
    weights[used] = xp.concatenate([totals[:, None], directions], axis=1) * factors[used, None]
    centres = best_kmeans(backend, _embed(backend, features, weights), k, rng, None, 3)[1]
    return _Member(frequencies, to_host(weights), to_host(centres))


def _fourier(backend: Backend, points: Points, rows: slice, frequencies: Array) -> Array:
    xp, angles = backend.xp, project(backend, points, rows, frequencies)
    waves = xp.stack([xp.cos(angles), xp.sin(angles)], axis=2).reshape(len(angles), -1)
    return waves.astype(np.float64) * (2 / _FEATURES) ** 0.5


def _resampled(backend: Backend, features: Array, rng: np.random.Generator) -> Array:
    """Draw pairs of features by the norm of their Gram matrix, and return each feature's factor."""
    left, right = features[:, : _FEATURES // 2], features[:, _FEATURES // 2 :]
    a, b, c = (
        to_host((x * y).sum(axis=0)) for x, y in [(left, left), (left, right), (right, right)]
    )
    norms = np.sqrt(a * a + 2 * b * b + c * c)
    chances = norms / norms.sum()
    squares = rng.multinomial(_PAIRS, chances) / (_PAIRS * np.maximum(chances, 1e-300))
    return backend.asarray(np.tile(np.sqrt(squares), 2))


def _embed(backend: Backend, features: Array, weights: Array) -> Array:
    products = features @ weights
    return backend.asarray(products[:, 1:] / backend.xp.maximum(products[:, :1], 1), np.float32)
