"""The UELM transformer."""

from __future__ import annotations

import warnings
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from coassoc.backends import BackendName, export, require_memory, to_host
from coassoc.backends.base import Array, Backend, Codes, Points
from coassoc.data.workspace import Workspace
from coassoc.distributed.shards import Shards
from coassoc.distributed.tables import coded, tables_for
from coassoc.distributed.workspace import ShardedWorkspace
from coassoc.embedding.eigenproblem import (
    Moments,
    hypergraph_sums,
    neighbour_moments,
    output_weights,
)
from coassoc.embedding.hidden_layer import HiddenLayer
from coassoc.ensemble import Ensemble, as_ensemble
from coassoc.ensemble.hypergraph import Hypergraph
from coassoc.estimators.base import BackendEstimator
from coassoc.numerics.neighbours import NeighbourIndex
from coassoc.progress import reporting
from coassoc.validation import (
    ConsensusWarning,
    Seed,
    check_count,
    check_positive,
    is_dask,
    lies_on_device,
    make_rng,
)

_MOST_NEIGHBOURS = 63


class UELM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BackendEstimator):
    """Embed points with an unsupervised extreme learning machine (Huang et al. 2014).

    A random sigmoid layer Φ is followed by the weights that make the embedding smoothest on a
    graph: an ensemble's co-association, or else the nearest neighbours. Takes O(n·h·(d + h) + h³)
    time for h hidden units. Φ is streamed, so memory beyond the data is O(h² + (d + K)·h).

    Parameters
    ----------
    n_components : int
    n_hidden : int
    regularization : float
        λ, the weight of smoothness on the graph against the size of the output weights.
    n_neighbors : int
        For the graph that is used without an ensemble. At most 63.
    backend : {"auto", "cuda", "cpu"}
    random_state : int, Generator or RandomState, optional
    verbose : bool
        Show progress on stderr.

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (n_components,)
        γ₂, γ₃, ... of MREC's Eq. 13, ascending. The first eigenvector is dropped.
    output_weights_ : ndarray of shape (n_hidden, n_components)
        β of Eq. 14: `transform(X)` is `hidden_layer(X) @ output_weights_`.
    sampled_ : tuple of str
        ("graph",) if the neighbour graph held only a sample of a Dask array or streamed data.
    backend_ : str
        The backend that ran.
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        n_hidden: int = 1000,
        regularization: float = 100.0,
        n_neighbors: int = 10,
        backend: BackendName = "auto",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.n_hidden = n_hidden
        self.regularization = regularization
        self.n_neighbors = n_neighbors
        self.backend = backend
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, *, ensemble: Any = None) -> Self:
        """Learn the embedding, on the graph of an `Ensemble` or label table of X if given."""
        self._fitted_workspace(X, ensemble)
        return self

    def fit_transform(self, X: Any, y: Any = None, *, ensemble: Any = None) -> Array:
        """Fit, and return the embedding of X, whose columns are orthonormal."""
        workspace = self._fitted_workspace(X, ensemble)
        if isinstance(workspace, ShardedWorkspace):
            return self.transform(X)
        return export(self._embed(workspace.backend, workspace.points), lies_on_device(X))

    def transform(self, X: Any) -> Array:
        """Embed rows, each on its own (Eq. 15): float64 (n, n_components)."""
        if is_dask(X):
            return self._lazily("transform", X)
        check_is_fitted(self, "output_weights_")
        return self._by_row(self._embed_rows, X)

    def hidden_layer(self, X: Any) -> Array:
        """Return all of Φ for these rows: float64 (n, n_hidden)."""
        if is_dask(X):
            return self._lazily("hidden_layer", X)
        check_is_fitted(self, "output_weights_")
        return self._by_row(self._activations, X)

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    def _check_settings(self) -> None:
        check_count(self.n_hidden, "n_hidden", check_count(self.n_components, "n_components") + 1)
        check_positive(self.regularization, "regularization")
        check_count(self.n_neighbors, "n_neighbors")
        check_positive(self.n_neighbors, "n_neighbors", maximum=_MOST_NEIGHBOURS)

    def _fitted_workspace(self, X: Any, ensemble: Any) -> Workspace:
        self._check_settings()
        rng = make_rng(self.random_state)
        workspace = self._workspace(X, rng)
        self._fit(workspace, ensemble, rng)
        return workspace

    def _fit(self, workspace: Workspace, ensemble: Any, rng: np.random.Generator) -> None:
        backend, self.n_features_in_ = workspace.backend, workspace.X.shape[1]
        self.sampled_ = ("graph",) if ensemble is None and workspace.is_sample else ()
        if ensemble is not None:
            ensemble = _matching(ensemble, workspace)
        n_hidden = int(self.n_hidden)
        needed = 8 * n_hidden * (7 * n_hidden + 2 * self.n_features_in_)
        require_memory(backend, needed, f"n_hidden={n_hidden}", "Use fewer hidden units.")
        layer = HiddenLayer.draw(backend, workspace.points, n_hidden, rng)
        with reporting(self.verbose):
            moments = self._moments(workspace, layer, ensemble, rng)
        self.eigenvalues_, self.output_weights_ = output_weights(
            backend, moments, self.regularization, int(self.n_components)
        )
        self._frame, self._layer, self.backend_ = workspace.frame, layer.on_host(), backend.name
        if missing := int(np.isinf(self.eigenvalues_).sum()):
            message = (
                f"The last {missing} of {self.n_components} components are zero: "
                "X has too few distinct rows or features for more."
            )
            warnings.warn(message, ConsensusWarning, stacklevel=3)

    def _moments(
        self,
        workspace: Workspace,
        layer: HiddenLayer,
        ensemble: Ensemble | Shards | None,
        rng: np.random.Generator,
    ) -> Moments:
        backend = workspace.backend
        if ensemble is not None:
            gram, reduced = map(backend.asarray, _ensemble_sums(workspace, layer, ensemble))
            return Moments(gram, reduced.T @ reduced)
        hidden = partial(layer.activations, backend, workspace.points)
        points = workspace.reduced(rng)[0]
        index = NeighbourIndex.build(backend, points, rng)
        found = index.search(backend, None, self.n_neighbors + 1)[1]
        # The nearest is the point itself, or a copy of it.
        neighbours = found[:, 1:] if found.shape[1] > 1 else found
        return neighbour_moments(backend, hidden, layer.n_hidden, neighbours, index.rows)

    def _activations(self, backend: Backend, X: Any) -> Array:
        needed = 16 * X.shape[0] * self._layer.n_hidden
        require_memory(backend, needed, "The whole hidden layer", "Pass fewer rows at a time.")
        points = self._frame.apply(backend, X)
        return self._layer.on(backend).activations(backend, points, slice(None))

    def _embed(self, backend: Backend, points: Points) -> Array:
        return self._layer.on(backend).times(backend, points, backend.asarray(self.output_weights_))

    def _embed_rows(self, backend: Backend, X: Any) -> Array:
        return self._embed(backend, self._frame.apply(backend, X))


def _ensemble_sums(
    workspace: Workspace, layer: HiddenLayer, ensemble: Ensemble | Shards
) -> tuple[Array, ...]:
    if isinstance(ensemble, Ensemble):
        # A row for every point: those with equal labels still differ in the hidden layer.
        sizes, codes = ensemble.H.cluster_sizes, ensemble.by_point()
        return _sums(layer, sizes, workspace.backend, workspace.points, codes)
    assert isinstance(workspace, ShardedWorkspace)
    all_codes, sizes = coded(ensemble)
    pairs = workspace.shards.then(workspace.frame.apply).beside(all_codes)
    of_piece = partial(_sums, layer.on_host(), sizes)
    return pairs.total(lambda at, pair: tuple(map(to_host, of_piece(at, *pair))))


def _sums(
    layer: HiddenLayer, sizes: Array, backend: Backend, points: Points, codes: Codes
) -> tuple[Array, Array]:
    H = Hypergraph(backend, codes, backend.xp.ones(points.shape[0], np.int64))
    degrees = backend.sparse_product(H.rows, backend.asarray(sizes, np.float64)[:, None])
    hidden = partial(layer.on(backend).activations, backend, points)
    return hypergraph_sums(backend, hidden, layer.n_hidden, codes, degrees[:, 0])


def _matching(ensemble: Any, workspace: Workspace) -> Ensemble | Shards:
    if isinstance(workspace, ShardedWorkspace):
        ensemble = tables_for(workspace.shards, ensemble)
        n_points, n_rows = ensemble.shape[0], workspace.shards.shape[0]
    else:
        ensemble = as_ensemble(ensemble, workspace.backend.name)
        n_points, n_rows = ensemble.n_points, workspace.n_rows
    if n_points != n_rows:
        raise ValueError(
            f"The ensemble labels {n_points} points, but X has {n_rows} rows. "
            "Pass the rows that the ensemble was made from."
        )
    return ensemble
