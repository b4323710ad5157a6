"""The MREC estimator."""

from __future__ import annotations

import math
import warnings
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from coassoc.backends import BackendName, export, to_host
from coassoc.backends.base import Array, Backend
from coassoc.consensus.results import Consensus
from coassoc.data.ranges import divide_columns, half_ranges
from coassoc.data.workspace import Workspace
from coassoc.distributed.workspace import ShardedWorkspace
from coassoc.estimators.base import ClusterCount, MemberClusterer
from coassoc.estimators.uelm import UELM
from coassoc.members.assemble import MemberChoice
from coassoc.members.families.kmeans import CentreLabeller
from coassoc.numerics.kmeans import best_kmeans
from coassoc.validation import ConsensusWarning, Seed, is_dask, make_rng

_FINEST = 50  # members' cost grows with their clusters, and √n would make it grow faster than n


class MREC(ClassNamePrefixFeaturesOutMixin, TransformerMixin, MemberClusterer):
    """Members with different objectives, a UELM embedding of their ensemble, then k-means.

    Time and memory are linear in n.

    Parameters
    ----------
    n_clusters : int, "auto" or list of int
        With "auto" or a list of candidates, `choose_n_clusters` decides.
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
    labels_, confidence_, runner_up_ : arrays of shape (n,)
    embedding_ : array of shape (n, n_components)
    cluster_stability_ : array of shape (n_clusters_,)
    n_clusters_ : int
    evidence_ : Evidence or None
        Why that number was chosen, if it was not given.
    backend_ : str
        The backend that ran.
    ensemble_ : Ensemble
    consensus_ : Consensus
    uelm_ : UELM
        Fitted on the rescaled features.
    """

    def __init__(
        self,
        n_clusters: ClusterCount = 8,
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
        check_is_fitted(self, "labels_")
        if is_dask(X):
            return self._lazily("transform", X)
        return self._by_row(self.uelm_._embed_rows, X)

    @property
    def _n_features_out(self) -> int:
        return self.uelm_._n_features_out

    def _check_settings(self) -> None:
        self._make_uelm(2, None)._check_settings()

    def _needs_contingency(self) -> bool:
        return False

    def _default_cluster_range(self, n_rows: int, n_clusters: int) -> tuple[int, int]:
        return n_clusters, max(min(math.isqrt(n_rows), _FINEST), 2 * n_clusters)

    @property
    def _rescales(self) -> bool:
        return self.rescale

    def _prepared(self, X: Any, reset: bool) -> Any:
        if reset:
            self._divisors = half_ranges(X) if self.rescale else None
        return X if self._divisors is None else divide_columns(X, self._divisors)

    def _cluster(
        self, workspace: Workspace, n_clusters: int, rng: np.random.Generator, on_device: bool
    ) -> Consensus:
        ensemble = self._make_members(workspace, n_clusters, rng, on_device)
        uelm = self.uelm_ = self._make_uelm(n_clusters, int(rng.integers(2**31)))
        uelm._fit(workspace, workspace.member_labels(ensemble), make_rng(uelm.random_state))
        embedding = uelm._embed(workspace.backend, workspace.points)
        if isinstance(workspace, ShardedWorkspace):
            self.embedding_ = workspace.shards.map(uelm._embed_rows, float, embedding.shape[1])
        else:
            self.embedding_ = export(embedding, on_device)
        if ensemble.n_distinct_rows < n_clusters:
            embedding = _without_rounding(workspace.backend, embedding, ensemble.row_of_point)
        labels = self._split(workspace.derived(embedding, uelm._embed_rows), n_clusters, rng)
        return Consensus.of_points(ensemble, "mrec", labels)

    def _sampled_steps(self, core: Consensus) -> list[str]:
        return []

    def _label(self, backend: Backend, X: Any) -> Array:
        """The nearest centre in the embedding decides. The members are not asked."""
        return self._labeller(backend, self.uelm_._embed_rows(backend, X))[0].astype(np.int64)

    def _make_uelm(self, n_clusters: int, seed: int | None) -> UELM:
        return UELM(
            max(1, n_clusters - 1) if self.n_components is None else self.n_components,
            n_hidden=self.n_hidden,
            regularization=self.regularization,
            backend=self.backend,
            random_state=seed,
        )

    def _split(self, embedded: Workspace, n_clusters: int, rng: np.random.Generator) -> Array:
        backend, frame = embedded.backend, embedded.frame
        labels, centres = best_kmeans(backend, embedded.points, n_clusters, rng)
        labels, centres = embedded.polished(labels[None], centres, np.array([n_clusters]), rng)
        used, labels = backend.xp.unique(labels[0], return_inverse=True)
        self._labeller = CentreLabeller(frame, to_host(centres[used]), np.array([len(used)]))
        if len(used) < n_clusters:
            message = (
                f"Found {len(used)} clusters, not n_clusters={n_clusters}: "
                "the embedding has too few distinct rows."
            )
            warnings.warn(message, ConsensusWarning, stacklevel=4)
        return labels


def _without_rounding(backend: Backend, embedding: Array, groups: Array) -> Array:
    """Make each group's rows equal if only rounding parts them, or k-means splits copies."""
    firsts = backend.asarray(np.unique(to_host(groups), return_index=True)[1])
    equal = embedding[firsts[groups]]
    return equal if abs(equal - embedding).max() <= 1e-4 * abs(embedding).max() else embedding
