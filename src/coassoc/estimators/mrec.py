"""The MREC estimator."""

from __future__ import annotations

import math
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from coassoc.backends import BackendName, to_host
from coassoc.backends.base import Array, Backend
from coassoc.consensus.extension import ConsensusLabeller, extend
from coassoc.consensus.results import Consensus
from coassoc.consensus.review import reviewed
from coassoc.consensus.support import complete_labels
from coassoc.data.kmeans import finish_kmeans
from coassoc.data.ranges import UnitRanges
from coassoc.data.reading import read_rows
from coassoc.data.rows import Rows, Step
from coassoc.data.wild_values import tame_extremes
from coassoc.data.workspace import Workspace
from coassoc.embedding.embedder import Embedder
from coassoc.ensemble.shards import labels_of_all
from coassoc.estimators.base import Clusterer, sampled_steps
from coassoc.estimators.label_consensus import draw_members, sees_small_groups
from coassoc.estimators.uelm import UELM
from coassoc.members.assemble import MemberEnsemble
from coassoc.members.families.kmeans import CentreLabeller
from coassoc.numerics.kmeans import best_kmeans
from coassoc.progress import reporting
from coassoc.selection.choice import decide_n_clusters
from coassoc.storage.parts import stored
from coassoc.typing import ClusterCount, Data, MemberChoice, OnError, Result, Seed
from coassoc.validation import make_rng, warn

_FINEST = 50  # members' cost grows with their clusters, and √n would make it grow faster than n


@stored("MREC", public="coassoc")
class MREC(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Clusterer):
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
        The number of hidden units.
    regularization : float
        The weight of smoothness on the ensemble's graph; see `UELM`.
    rescale : bool
        Divide each feature by its range first, for the members and the UELM alike. Values beyond a
        wide gap do not count towards it. Switch it off where the features' relative sizes mean
        something, as for principal components or term counts.
    literal : bool
        Keep the published procedure's clusters, without a review (see `combine`), and rescale by
        the whole ranges.
    on_error : {"raise", "skip"}
        Whether a failing member stops the fit, or is recorded in `ensemble_.skipped`.
    backend : {"auto", "cuda", "cpu"}
        Where to compute. "auto" takes a usable GPU, and else the CPU.
    random_state : int, Generator or RandomState, optional
        A seed, for a result that repeats.
    verbose : bool
        Show progress on stderr.

    Attributes
    ----------
    labels_ : array of shape (n,)
        Each row's cluster, consecutive from 0.
    confidence_ : array of shape (n,)
        In [0, 1]: the row's mean co-association with the other rows of its cluster.
    runner_up_ : array of shape (n,)
        Each row's second-best cluster.
    embedding_ : array of shape (n, n_components)
        The training rows in the embedding.
    cluster_stability_ : array of shape (n_clusters_,)
        The mean confidence in each cluster.
    n_clusters_ : int
        The number of clusters found.
    evidence_ : Evidence or None
        Why that number was chosen, if it was not given.
    backend_ : str
        The backend that ran.
    ensemble_ : Ensemble
        The members' partitions.
    consensus_ : Consensus
        The whole result.
    uelm_ : UELM
        Fitted on the rescaled features.

    See Also
    --------
    UELM : The embedding alone.

    References
    ----------
    Manifold regularization ensemble clustering with many objectives using unsupervised extreme
    learning machines (the MREC paper).

    Huang, Song, Gupta and Wu (2014). Semi-supervised and unsupervised extreme learning machines.
    IEEE Transactions on Cybernetics 44(12), 2405–2417.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from coassoc import MREC, metrics
    >>> X, y = make_blobs(150, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    >>> model = MREC(3, random_state=0).fit(X)
    >>> metrics.ari(y, model.labels_)
    1.0
    >>> model.transform(X[:5]).shape
    (5, 2)
    """

    def __init__(
        self,
        n_clusters: ClusterCount = 8,
        *,
        members: MemberChoice = ("kmeans", "dbscan", "cure", "som", "pcluster"),
        n_partitions: int = 60,
        cluster_range: tuple[int, int] | None = None,
        n_components: int | None = None,
        n_hidden: int = 1000,
        regularization: float = 1000.0,
        rescale: bool = True,
        literal: bool = False,
        on_error: OnError = "raise",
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
        self.literal = literal
        self.on_error = on_error
        self.backend = backend
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Data, y: object = None) -> Self:
        self._make_uelm(2, None)._check_settings()
        rng = make_rng(self.random_state)
        with reporting(self.verbose):
            # Data
            rows = read_rows(X, self, is_rescaled=self.rescale)
            rescale = self._ranges(rows, rng) if self.rescale else None
            workspace = Workspace.of(rows.then(rescale), rng)
            backend, rows, n = workspace.backend, workspace.rows, workspace.n_rows
            n_clusters, evidence, _ = decide_n_clusters(workspace, self.n_clusters, rng)

            # Members
            default = (n_clusters, max(min(math.isqrt(n), _FINEST), 2 * n_clusters))
            ensemble = draw_members(self, workspace, n_clusters, default, self.literal, rng)

            # Embedding
            uelm = self._make_uelm(n_clusters, int(rng.integers(2**31)))
            uelm._fit(workspace, labels_of_all(rows, ensemble), make_rng(uelm.random_state))
            embedder = uelm._embedder
            embedding = points = embedder.embed(backend, workspace.points)

            # Consensus
            if ensemble.n_distinct_rows < n_clusters:
                points = _without_rounding(backend, embedding, ensemble.row_of_point)
            embedded = Workspace(backend, points, workspace.then(embedder, points))
            labels, centres = _split(embedded, n_clusters, rng)
            core = Consensus.of_points(ensemble, "mrec", labels, evidence)
            labeller: Step = _EmbeddingLabeller(embedder, centres)

            # Review
            better = None if self.literal else _reviewed(ensemble, labels, n_clusters)
            if better is not None:
                core = Consensus(ensemble, "mrec", better, core.selected, evidence=evidence)
                labeller = ConsensusLabeller(ensemble.labeller, core)

            # All rows
            sampled = sampled_steps(workspace, ensemble, core, consensus=False)
            result = extend(core, rows, ensemble.labeller, labeller, sampled)
            self.embedding_: Result = workspace.map(embedder, embedding)
        self.uelm_ = uelm
        return self._keep(ensemble, result, labeller, rescale)

    def fit_transform(self, X: Data, y: object = None) -> Result:
        """Fit, and return `embedding_`.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n, d)
            On the host or the GPU, or a Dask array.
        y : None
            Ignored.

        Returns
        -------
        array of shape (n, n_components)
            A copy of `embedding_`.
        """
        return self.fit(X).embedding_.copy()

    def transform(self, X: Data) -> Result:
        """Embed new rows, each on its own.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n, d)
            Rows with the features that were fitted. A Dask array gives a lazy result.

        Returns
        -------
        array of shape (n, n_components)
            The rows in the embedding.
        """
        check_is_fitted(self, "labels_")
        return self._map(self.uelm_._embedder, X)

    @property
    def _n_features_out(self) -> int:
        return self.uelm_._n_features_out

    def _ranges(self, rows: Rows, rng: np.random.Generator) -> UnitRanges:
        if self.literal:
            return UnitRanges.of(rows.extremes)
        return UnitRanges.of(tame_extremes(rows.sample(deepcopy(rng)), rows.extremes))

    def _make_uelm(self, n_clusters: int, seed: int | None) -> UELM:
        return UELM(
            max(1, n_clusters - 1) if self.n_components is None else self.n_components,
            n_hidden=self.n_hidden,
            regularization=self.regularization,
            backend=self.backend,
            random_state=seed,
        )


@stored("by-embedding")
@dataclass(frozen=True)
class _EmbeddingLabeller:
    """The nearest centre in the embedding decides. The members are not asked."""

    embedder: Embedder
    centres: CentreLabeller

    def __call__(self, backend: Backend, X: Any) -> Array:
        return self.centres(backend, self.embedder(backend, X))[0].astype(np.int64)


def _split(
    embedded: Workspace, n_clusters: int, rng: np.random.Generator
) -> tuple[Array, CentreLabeller]:
    labels, centres = best_kmeans(embedded.backend, embedded.points, n_clusters, rng)
    labels, centres = finish_kmeans(embedded, labels[None], centres, np.array([n_clusters]), rng)
    used, labels = embedded.backend.xp.unique(labels[0], return_inverse=True)
    if len(used) < n_clusters:
        warn(
            f"Found {len(used)} clusters, not n_clusters={n_clusters}: "
            "the embedding has too few distinct rows."
        )
    return labels, CentreLabeller(embedded.frame, to_host(centres[used]), np.array([len(used)]))


def _reviewed(ensemble: MemberEnsemble, labels: Array, n_clusters: int) -> Array | None:
    """Return labels for the distinct rows, if the embedding lost a class that the members have.

    The members must then label new rows too, so there is no review if some cannot.
    """
    if ensemble.labeller.unable:
        return None
    H, of_rows = ensemble.H, np.empty(ensemble.H.n_rows, np.int64)
    of_rows[to_host(ensemble.row_of_point)] = to_host(labels)
    weights = sees_small_groups(ensemble).astype(np.float64)
    better = reviewed(H, of_rows, n_clusters, weights, only_if_clear=True)
    return None if better is None else complete_labels(H, H.backend.asarray(better))


def _without_rounding(backend: Backend, embedding: Array, groups: Array) -> Array:
    """Make each group's rows equal if only rounding parts them, or k-means splits copies."""
    firsts = backend.asarray(np.unique(to_host(groups), return_index=True)[1])
    equal = embedding[firsts[groups]]
    return equal if abs(equal - embedding).max() <= 1e-4 * abs(embedding).max() else embedding
