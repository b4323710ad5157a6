"""The MREC estimator."""

from __future__ import annotations

import math
import warnings
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from coassoc.backends import BackendName, export, get_backend, to_host
from coassoc.backends.base import Array, Backend
from coassoc.consensus.support import Profile, item_consensus
from coassoc.estimators.base import MemberClusterer
from coassoc.estimators.uelm import UELM, point_graph
from coassoc.members.assembly import MemberChoice
from coassoc.members.kmeans import CentreLabeller
from coassoc.members.workspace import Workspace
from coassoc.numerics.kmeans import best_kmeans
from coassoc.numerics.points import framed
from coassoc.numerics.ranges import divide_columns, half_ranges
from coassoc.validation import ConsensusWarning, Seed, check_count, check_data, lies_on_device

_FINEST = 50  # members' cost grows with their clusters, and √n would make it grow faster than n


class MREC(ClassNamePrefixFeaturesOutMixin, TransformerMixin, MemberClusterer):
    """Members with different objectives, a UELM embedding of their ensemble, then k-means.

    Time and memory are linear in n.

    Parameters
    ----------
    n_clusters : int
    members : str, clusterer or list of those
        What makes the partitions; see `members.make_ensemble`. The default is the paper's five.
    n_partitions : int
        The number of members.
    cluster_range : (int, int), optional
        Each member draws its number of clusters from this range, ends included. The default runs
        from n_clusters to min(√n, 50), or to 2·n_clusters if that is more.
    n_components : int, optional
        The embedding's dimension. The default is n_clusters - 1, as in spectral clustering once
        the first eigenvector is dropped.
    n_hidden : int
    regularization : float
        See `UELM`.
    rescale : bool
        Divide each feature by its range first, for the members and the UELM alike. Switch it off
        where the features' relative sizes mean something, as for principal components or term
        counts.
    on_error : {"raise", "skip"}
        Whether a failing member stops the fit, or is recorded in `ensemble_.skipped`.
    backend : {"auto", "cuda", "cpu"}
    random_state : int, Generator or RandomState, optional
    verbose : bool
        Show progress on stderr.

    Attributes
    ----------
    labels_ : array of shape (n,)
    confidence_ : array of shape (n,)
        Each point's mean co-association with the other points of its cluster.
    embedding_ : array of shape (n, n_components)
    n_clusters_ : int
    backend_ : str
        The backend that ran.
    ensemble_ : Ensemble
    uelm_ : UELM
        Fitted on the rescaled features.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        members: MemberChoice = ("kmeans", "dbscan", "cure", "som", "pcluster"),
        n_partitions: int = 30,
        cluster_range: tuple[int, int] | None = None,
        n_components: int | None = None,
        n_hidden: int = 1000,
        regularization: float = 100.0,
        rescale: bool = True,
        on_error: str = "raise",
        backend: BackendName = "auto",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.members = members
        self.n_partitions = n_partitions
        self.cluster_range = cluster_range
        self.n_components = n_components
        self.n_hidden = n_hidden
        self.regularization = regularization
        self.rescale = rescale
        self.on_error = on_error
        self.backend = backend
        self.random_state = random_state
        self.verbose = verbose

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit, and return `embedding_`."""
        return self.fit(X).embedding_.copy()

    def transform(self, X: Any) -> Array:
        """Embed new rows, each on its own."""
        return export(self._embed(X)[1], lies_on_device(X))

    def predict(self, X: Any) -> Array:
        """Label new rows by the nearest centre in the embedding. The members are not asked."""
        backend, embedding = self._embed(X)
        return export(self._labeller(backend, embedding)[0].astype(np.int64), lies_on_device(X))

    @property
    def _n_features_out(self) -> int:
        return self.embedding_.shape[1]

    def _check_settings(self) -> None:
        self._make_uelm(None)._check_settings()

    def _default_cluster_range(self, n_rows: int) -> tuple[int, int]:
        n_clusters = int(self.n_clusters)
        return n_clusters, max(min(math.isqrt(n_rows), _FINEST), 2 * n_clusters)

    def _cluster(self, backend: Backend, X: Any, rng: np.random.Generator, on_device: bool) -> None:
        self._divisors = half_ranges(X) if self.rescale else None
        workspace = Workspace(backend, self._rescaled(X))
        self.ensemble_ = self._make_members(workspace, rng, on_device)
        self.uelm_ = self._make_uelm(int(rng.integers(2**31)))
        self.uelm_._fit(workspace, self.ensemble_)
        embedding = self.uelm_._embed(backend, workspace.points)
        labels = self._split(backend, embedding, rng)
        graph = point_graph(self.ensemble_)
        confidence, _ = item_consensus(graph, Profile.of(graph, labels, self.n_clusters_), labels)
        self.confidence_ = export(confidence, on_device)
        self.embedding_, self.labels_ = export(embedding, on_device), export(labels, on_device)
        self.backend_ = backend.name

    def _make_uelm(self, seed: int | None) -> UELM:
        default = max(1, check_count(self.n_clusters, "n_clusters") - 1)
        return UELM(
            default if self.n_components is None else self.n_components,
            n_hidden=self.n_hidden,
            regularization=self.regularization,
            backend=self.backend,
            random_state=seed,
        )

    def _split(self, backend: Backend, embedding: Array, rng: np.random.Generator) -> Array:
        points, frame = framed(backend, embedding)
        labels, centres = best_kmeans(backend, points, self.n_clusters, rng)
        used, labels = backend.xp.unique(labels, return_inverse=True)
        self.n_clusters_ = len(used)
        self._labeller = CentreLabeller(frame, to_host(centres[used]), np.array([len(used)]))
        if self.n_clusters_ < self.n_clusters:
            message = (
                f"Found {self.n_clusters_} clusters, not n_clusters={self.n_clusters}: "
                "the embedding has too few distinct rows."
            )
            warnings.warn(message, ConsensusWarning, stacklevel=4)
        return labels

    def _rescaled(self, X: Any) -> Any:
        return X if self._divisors is None else divide_columns(X, self._divisors)

    def _embed(self, X: Any) -> tuple[Backend, Array]:
        check_is_fitted(self, "labels_")
        backend, X = get_backend(self.backend), self._rescaled(check_data(X, self, reset=False))
        return backend, self.uelm_._embed(backend, self.uelm_._frame.apply(backend, X))
