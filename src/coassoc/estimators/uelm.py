"""The UELM transformer."""

from __future__ import annotations

import warnings
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from coassoc.backends import BackendName, export, get_backend, require_memory
from coassoc.backends.base import Array, Backend, Points
from coassoc.ensemble import Ensemble, as_ensemble
from coassoc.estimators.base import BackendEstimator
from coassoc.hypergraph import Hypergraph
from coassoc.members.workspace import Workspace
from coassoc.numerics.hidden_layer import HiddenLayer
from coassoc.numerics.neighbours import NeighbourIndex
from coassoc.numerics.uelm import Moments, hypergraph_moments, neighbour_moments, output_weights
from coassoc.progress import reporting
from coassoc.validation import (
    ConsensusWarning,
    Seed,
    check_count,
    check_data,
    check_positive,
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
        self._fit(self._workspace(X), ensemble)
        return self

    def fit_transform(self, X: Any, y: Any = None, *, ensemble: Any = None) -> Array:
        """Fit, and return the embedding of X, whose columns are orthonormal."""
        workspace = self._workspace(X)
        self._fit(workspace, ensemble)
        return export(self._embed(workspace.backend, workspace.points), lies_on_device(X))

    def transform(self, X: Any) -> Array:
        """Embed rows, each on its own (Eq. 15): float64 (n, n_components)."""
        return export(self._embed(*self._new_points(X)), lies_on_device(X))

    def hidden_layer(self, X: Any) -> Array:
        """Return all of Φ for these rows: float64 (n, n_hidden)."""
        backend, points = self._new_points(X)
        needed = 16 * points.shape[0] * self._layer.n_hidden
        require_memory(backend, needed, "The whole hidden layer", "Pass fewer rows at a time.")
        layer = self._layer.on(backend).activations(backend, points, slice(None))
        return export(layer, lies_on_device(X))

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    def _check_settings(self) -> None:
        check_count(self.n_hidden, "n_hidden", check_count(self.n_components, "n_components") + 1)
        check_positive(self.regularization, "regularization")
        check_count(self.n_neighbors, "n_neighbors")
        check_positive(self.n_neighbors, "n_neighbors", maximum=_MOST_NEIGHBOURS)

    def _workspace(self, X: Any) -> Workspace:
        self._check_settings()
        return Workspace(get_backend(self.backend), check_data(X, self))

    def _fit(self, workspace: Workspace, ensemble: Any) -> None:
        backend, rng = workspace.backend, make_rng(self.random_state)
        self.n_features_in_ = workspace.X.shape[1]
        if ensemble is not None:
            ensemble = _matching(as_ensemble(ensemble, backend.name), workspace.n_rows)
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
        ensemble: Ensemble | None,
        rng: np.random.Generator,
    ) -> Moments:
        backend = workspace.backend
        hidden = partial(layer.activations, backend, workspace.points)
        if ensemble is not None:
            # A row for every point: those with equal labels still differ in the hidden layer.
            graph = Hypergraph(
                backend, ensemble.by_point(), backend.xp.ones(ensemble.n_points, np.int64)
            )
            sizes = ensemble.graph.cluster_sizes.astype(np.float64)[:, None]
            degrees = backend.sparse_product(graph.rows, sizes)[:, 0]
            return hypergraph_moments(backend, hidden, layer.n_hidden, graph.codes, degrees)
        points = workspace.reduced(rng)[0]
        index = NeighbourIndex.build(backend, points, rng)
        found = index.search(backend, points, self.n_neighbors + 1)[1]
        # The nearest is the point itself, or a copy of it.
        neighbours = found[:, 1:] if found.shape[1] > 1 else found
        return neighbour_moments(backend, hidden, layer.n_hidden, neighbours, index.rows)

    def _new_points(self, X: Any) -> tuple[Backend, Points]:
        check_is_fitted(self, "output_weights_")
        backend = get_backend(self.backend)
        return backend, self._frame.apply(backend, check_data(X, self, reset=False))

    def _embed(self, backend: Backend, points: Points) -> Array:
        return self._layer.on(backend).times(backend, points, backend.asarray(self.output_weights_))


def _matching(ensemble: Ensemble, n_rows: int) -> Ensemble:
    if ensemble.n_points != n_rows:
        raise ValueError(
            f"The ensemble labels {ensemble.n_points} points, but X has {n_rows} rows. "
            "Pass the rows that the ensemble was made from."
        )
    return ensemble
