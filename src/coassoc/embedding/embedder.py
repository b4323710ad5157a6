"""Learning the embedding from a graph, and applying it to rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from coassoc.backends import require_memory, to_host
from coassoc.backends.base import Array, Backend, Codes, Points
from coassoc.data.frame import Frame
from coassoc.data.rows import Rows
from coassoc.data.workspace import Workspace
from coassoc.embedding.eigenproblem import Moments, hypergraph_sums, neighbour_moments
from coassoc.embedding.hidden_layer import HiddenLayer
from coassoc.ensemble.hypergraph import Hypergraph
from coassoc.numerics.neighbours import NeighbourIndex
from coassoc.storage.parts import stored


@stored("embedder")
@dataclass(frozen=True)
class Embedder:
    """Embeds rows as Φ·weights (MREC's Eq. 15). Holds host arrays only."""

    frame: Frame
    layer: HiddenLayer
    weights: np.ndarray

    def __call__(self, backend: Backend, X: Any) -> Array:
        return self.embed(backend, self.frame.apply(backend, X))

    def embed(self, backend: Backend, points: Points) -> Array:
        return self.layer.on(backend).times(backend, points, backend.asarray(self.weights))

    def activations(self, backend: Backend, X: Any) -> Array:
        """Return all of Φ."""
        needed = 16 * X.shape[0] * self.layer.n_hidden
        require_memory(backend, needed, "The whole hidden layer", "Pass fewer rows at a time.")
        points = self.frame.apply(backend, X)
        return self.layer.on(backend).activations(backend, points, slice(None))


def moments_on_neighbours(
    workspace: Workspace, layer: HiddenLayer, n_neighbours: int, rng: np.random.Generator
) -> Moments:
    """Sum the moments of the nearest-neighbour graph of the workspace's X."""
    backend = workspace.backend
    hidden = partial(layer.activations, backend, workspace.points)
    index = NeighbourIndex.build(backend, workspace.reduced(rng)[0], rng)
    found = index.search(backend, None, n_neighbours + 1)[1]
    # The nearest is the point itself, or a copy of it.
    neighbours = found[:, 1:] if found.shape[1] > 1 else found
    return neighbour_moments(backend, hidden, layer.n_hidden, neighbours, index.rows)


def moments_on_ensemble(
    workspace: Workspace, layer: HiddenLayer, codes: Rows, sizes: Array
) -> Moments:
    """Sum the moments of a co-association, given all rows' codes and the clusters' sizes."""
    pairs = workspace.then(workspace.frame.apply, workspace.points).beside(codes)
    sums = pairs.sum(partial(_sums, layer.on_host(), sizes))
    gram, reduced = map(workspace.backend.asarray, sums)
    return Moments(gram, reduced.T @ reduced)


def _sums(
    layer: HiddenLayer, sizes: Array, backend: Backend, pair: tuple[Points, Codes]
) -> tuple[np.ndarray, ...]:
    """Each point has a row, since those with equal labels still differ in the hidden layer."""
    points, codes = pair
    rows = Hypergraph.of_points(backend, codes).rows
    degrees = backend.sparse_product(rows, backend.asarray(sizes, np.float64)[:, None])[:, 0]
    hidden = partial(layer.on(backend).activations, backend, points)
    return tuple(map(to_host, hypergraph_sums(backend, hidden, layer.n_hidden, codes, degrees)))
