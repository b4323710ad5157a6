"""The UELM transformer."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from coassoc.backends import BackendName, require_memory
from coassoc.data.reading import read_rows
from coassoc.data.workspace import Workspace
from coassoc.embedding.eigenproblem import output_weights
from coassoc.embedding.embedder import Embedder, moments_on_ensemble, moments_on_neighbours
from coassoc.embedding.hidden_layer import HiddenLayer
from coassoc.ensemble import Ensemble
from coassoc.ensemble.shards import codes_beside
from coassoc.estimators.base import Estimator
from coassoc.progress import reporting
from coassoc.storage.parts import stored
from coassoc.typing import Data, LabelTable, Result, Seed
from coassoc.validation import check_count, check_positive, make_rng, warn

_MOST_NEIGHBOURS = 63


@stored("UELM", public="coassoc")
class UELM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Embed points with an unsupervised extreme learning machine.

    A random sigmoid layer Φ is followed by the weights that make the embedding smoothest on a
    graph: an ensemble's co-association, or else the nearest neighbours. Takes O(n·h·(d + h) + h³)
    time for h hidden units. Φ is streamed, so memory beyond the data is O(h² + (d + K)·h).

    Parameters
    ----------
    n_components : int
        The embedding's dimension.
    n_hidden : int
        The number of hidden units.
    regularization : float
        λ, the weight of smoothness on the graph against the size of the output weights.
    n_neighbors : int
        For the graph that is used without an ensemble. At most 63.
    backend : {"auto", "cuda", "cpu"}
        Where to compute. "auto" takes a usable GPU, and else the CPU.
    random_state : int, Generator or RandomState, optional
        A seed, for a result that repeats.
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

    See Also
    --------
    MREC : Members, this embedding of their ensemble, then k-means.

    References
    ----------
    Huang, Song, Gupta and Wu (2014). Semi-supervised and unsupervised extreme learning machines.
    IEEE Transactions on Cybernetics 44(12), 2405–2417.

    Manifold regularization ensemble clustering with many objectives using unsupervised extreme
    learning machines (the MREC paper).

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from coassoc import UELM
    >>> X, y = make_blobs(150, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    >>> UELM(2, n_hidden=100, random_state=0).fit_transform(X).shape
    (150, 2)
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

    def fit(
        self, X: Data, y: object = None, *, ensemble: Ensemble | LabelTable | None = None
    ) -> Self:
        """Learn the embedding.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n, d)
            On the host or the GPU, or a Dask array.
        y : None
            Ignored.
        ensemble : Ensemble or label table, optional
            Partitions of X, whose co-association is the graph. By default neighbours are joined.

        Returns
        -------
        self
            The fitted transformer.
        """
        self._read_and_fit(X, ensemble)
        return self

    def fit_transform(
        self, X: Data, y: object = None, *, ensemble: Ensemble | LabelTable | None = None
    ) -> Result:
        """Fit, and return the embedding of X.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n, d)
            On the host or the GPU, or a Dask array.
        y : None
            Ignored.
        ensemble : Ensemble or label table, optional
            Partitions of X, whose co-association is the graph. By default neighbours are joined.

        Returns
        -------
        array of shape (n, n_components)
            Its columns are orthonormal.
        """
        workspace = self._read_and_fit(X, ensemble)
        embedding = self._embedder.embed(workspace.backend, workspace.points)
        return workspace.map(self._embedder, embedding)

    def transform(self, X: Data) -> Result:
        """Embed rows, each on its own (MREC's Eq. 15).

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n, d)
            Rows with the features that were fitted. A Dask array gives a lazy result.

        Returns
        -------
        array of shape (n, n_components)
            The rows in the embedding, in float64.
        """
        check_is_fitted(self, "output_weights_")
        return self._map(self._embedder, X)

    def hidden_layer(self, X: Data) -> Result:
        """Return the hidden layer's activations.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n, d)
            Rows with the features that were fitted. A Dask array gives a lazy result.

        Returns
        -------
        array of shape (n, n_hidden)
            All of Φ for these rows, in float64.
        """
        check_is_fitted(self, "output_weights_")
        return self._map(self._embedder.activations, X)

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    def _check_settings(self) -> None:
        check_count(self.n_hidden, "n_hidden", check_count(self.n_components, "n_components") + 1)
        check_positive(self.regularization, "regularization")
        check_count(self.n_neighbors, "n_neighbors")
        check_positive(self.n_neighbors, "n_neighbors", maximum=_MOST_NEIGHBOURS)

    def _read_and_fit(self, X: Data, ensemble: Any) -> Workspace:
        self._check_settings()
        rng = make_rng(self.random_state)
        workspace = Workspace.of(read_rows(X, self), rng)
        with reporting(self.verbose):
            self._fit(workspace, ensemble, rng)
        return workspace

    def _fit(self, workspace: Workspace, ensemble: Any, rng: np.random.Generator) -> None:
        backend, n_features, n_hidden = workspace.backend, workspace.X.shape[1], int(self.n_hidden)
        needed = 8 * n_hidden * (7 * n_hidden + 2 * n_features)
        require_memory(backend, needed, f"n_hidden={n_hidden}", "Use fewer hidden units.")
        layer = HiddenLayer.draw(backend, workspace.points, n_hidden, rng)
        if ensemble is None:
            moments = moments_on_neighbours(workspace, layer, self.n_neighbors, rng)
        else:
            moments = moments_on_ensemble(workspace, layer, *codes_beside(workspace.rows, ensemble))
        self.eigenvalues_, self.output_weights_ = output_weights(
            backend, moments, self.regularization, int(self.n_components)
        )
        self._embedder = Embedder(workspace.frame, layer.on_host(), self.output_weights_)
        self.sampled_ = ("graph",) if ensemble is None and workspace.is_sample else ()
        self.n_features_in_, self.backend_ = n_features, backend.name
        if missing := int(np.isinf(self.eigenvalues_).sum()):
            warn(
                f"The last {missing} of {self.n_components} components are zero: "
                "X has too few distinct rows or features for more."
            )
