"""The random hidden layer Φ of an extreme learning machine."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from coassoc.backends import row_blocks, to_host
from coassoc.backends.base import Array, Backend, Points, SparseRows
from coassoc.storage.parts import stored

_SAMPLE = 1024
_SPREAD = 1.0  # of the pre-activations and of the biases: the sigmoid bends but is not flat
_OUTLYING = 0.01  # the farthest rows would otherwise flatten the layer for all the rest
_FEW_FEATURES = 64  # up to here Φ is nearly singular, and float64 products cost little


@stored("hidden-layer")
class HiddenLayer(NamedTuple):
    """Φ = sigmoid(points·weights + biases)."""

    weights: Array
    biases: Array

    @staticmethod
    def draw(
        backend: Backend, points: Points, n_hidden: int, rng: np.random.Generator
    ) -> HiddenLayer:
        """Draw uniform weights, centred and scaled on a sample so that no unit saturates."""
        n, d = points.shape
        dtype = np.float64 if d <= _FEW_FEATURES or isinstance(points, SparseRows) else np.float32
        weights = backend.asarray(rng.uniform(-1, 1, (d, n_hidden)), dtype)
        sample = backend.asarray(rng.choice(n, min(n, _SAMPLE), replace=False))
        products = _products(backend, points, sample, weights)
        radii = backend.xp.square(products - products.mean(axis=0)).sum(axis=1)
        products = products[radii.argsort()[: len(radii) - int(_OUTLYING * len(radii))]]
        means = products.mean(axis=0, dtype=np.float64)
        deviation = float(backend.xp.square(products - means).mean()) ** 0.5
        # What varies by less than this is the products' rounding.
        gain = _SPREAD / deviation if deviation > 1e-6 * float(abs(means).max()) else 1.0
        biases = backend.asarray(rng.normal(0, _SPREAD, n_hidden)) - gain * means
        return HiddenLayer(weights * dtype(gain), biases.astype(dtype))

    @property
    def n_hidden(self) -> int:
        return len(self.biases)

    def on(self, backend: Backend) -> HiddenLayer:
        return HiddenLayer(*map(backend.asarray, self))

    def on_host(self) -> HiddenLayer:
        return HiddenLayer(*map(to_host, self))

    def activations(self, backend: Backend, points: Points, rows: Array | slice) -> Array:
        """Return some rows of Φ, in float64."""
        return backend.activate(_products(backend, points, rows, self.weights), self.biases)

    def times(self, backend: Backend, points: Points, matrix: Array) -> Array:
        """Return Φ·matrix, holding one block of Φ at a time."""
        out = backend.xp.empty((points.shape[0], matrix.shape[1]))
        for rows in row_blocks(len(out), self.n_hidden):
            out[rows] = self.activations(backend, points, rows) @ matrix
        return out


def _products(backend: Backend, points: Points, rows: Array | slice, weights: Array) -> Array:
    if isinstance(points, SparseRows):
        return backend.sparse_product(points.take(rows), weights)
    return backend.matmul(points[rows].astype(weights.dtype, copy=False), weights)
