"""The estimator to call first: any members, any consensus, and defaults that suit most data."""

from __future__ import annotations

from typing import Any

import numpy as np

from coassoc.backends import BackendName, to_host
from coassoc.backends.base import Array, Backend
from coassoc.consensus.methods import find_method
from coassoc.consensus.results import Consensus
from coassoc.data.ranges import unit_rows
from coassoc.data.workspace import Workspace
from coassoc.ensemble import Ensemble
from coassoc.estimators.base import ClusterCount, MemberClusterer
from coassoc.estimators.combination import combine
from coassoc.graphs.neighbourhood import neighbourhood_of
from coassoc.graphs.refinement import smoothed, weigh_members
from coassoc.members.assemble import MemberChoice, StackedLabeller, kinds_of
from coassoc.scores.selection import StabilityMeasure, check_measure
from coassoc.validation import Seed, check_choice, check_count, check_positive

DEFAULT_MEMBERS = ("spectral", "community", "spectral-scaled", "community-scaled", "kmeans-scaled")


class ConsensusClustering(MemberClusterer):
    """Cluster data by combining neighbour-graph members and k-means members.

    Members are weighed by how few neighbours they part, and combined; then a short random walk
    over the neighbour graphs moves the points that ended on the wrong side of a border. With the
    default members, time and memory are linear in n.

    Parameters
    ----------
    n_clusters : int, "auto" or list of int
        With "auto" or a list of candidates, `choose_n_clusters` decides. Under "auto", data
        without cluster structure becomes one cluster, with a warning.
    members : str, clusterer or list of those
        What makes the partitions; see `members.make_ensemble`.
    n_partitions : int
        The number of members.
    cluster_range : (int, int), optional
        Each member draws its number of clusters from this range, ends included. By default the
        members of each kind are spread evenly from n_clusters to 2·n_clusters.
    method : str
        Any method of `combine`. Only "lwea" uses the members' weights.
    method_options : dict, optional
        The method's own options.
    keep : float in (0, 1], optional
    measure : str or callable
        Selection of the most stable clusters; see `combine`.
    metric : {"euclidean", "cosine"}
        "cosine" scales each row to unit length first, which suits embeddings and text.
    refine : bool
        Whether to take the random walk.
    on_error : {"raise", "skip"}
        Whether a failing member stops the fit, or is recorded in `ensemble_.skipped`.
    backend : {"auto", "cuda", "cpu"}
    random_state : int, Generator or RandomState, optional
    verbose : bool
        Show progress on stderr.

    Attributes
    ----------
    labels_, confidence_, runner_up_ : arrays of shape (n,)
    cluster_stability_ : array of shape (n_clusters_,)
    n_clusters_ : int
    evidence_ : Evidence or None
        Why that number was chosen, if it was not given.
    member_weights_ : ndarray of shape (n_partitions,)
        They sum to 1.
    backend_ : str
        The backend that ran.
    ensemble_ : Ensemble
    consensus_ : Consensus
    """

    def __init__(
        self,
        n_clusters: ClusterCount = "auto",
        *,
        members: MemberChoice = DEFAULT_MEMBERS,
        n_partitions: int = 35,
        cluster_range: tuple[int, int] | None = None,
        method: str = "lwea",
        method_options: dict[str, Any] | None = None,
        keep: float | None = None,
        measure: StabilityMeasure = "bnmi",
        metric: str = "euclidean",
        refine: bool = True,
        on_error: str = "raise",
        backend: BackendName = "auto",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.members = members
        self.n_partitions = n_partitions
        self.cluster_range = cluster_range
        self.method = method
        self.method_options = method_options
        self.keep = keep
        self.measure = measure
        self.metric = metric
        self.refine = refine
        self.on_error = on_error
        self.backend = backend
        self.random_state = random_state
        self.verbose = verbose

    def _check_settings(self) -> None:
        find_method(self.method, self.method_options or {})
        check_choice(self.metric, "metric", ("euclidean", "cosine"))
        if self.keep is not None:
            check_positive(self.keep, "keep", maximum=1)
        check_measure(self.measure)

    @property
    def _rescales(self) -> bool:
        return self.metric == "cosine"

    def _prepared(self, X: Any, reset: bool) -> Any:
        return unit_rows(X) if self._rescales else X

    def _needs_contingency(self) -> bool:
        """Other methods refuse for themselves, if they need it."""
        return self.method == "lwea"

    def _default_cluster_range(self, n_rows: int, n_clusters: int) -> tuple[int, int]:
        return n_clusters, 2 * n_clusters

    def _cluster_counts(self, n_rows: int, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
        """Spread, not drawn: each kind needs a member with exactly n_clusters."""
        if self.cluster_range is not None:
            return super()._cluster_counts(n_rows, n_clusters, rng)
        members = np.arange(check_count(self.n_partitions, "n_partitions"))
        low, high = self._default_cluster_range(n_rows, n_clusters)
        shares = np.array_split(members, len(kinds_of(self.members)))
        counts = np.concatenate([np.geomspace(low, high, len(share)) for share in shares])
        return np.minimum(counts.round().astype(np.int64), n_rows)

    def _cluster(
        self, workspace: Workspace, n_clusters: int, rng: np.random.Generator, on_device: bool
    ) -> Consensus:
        xp, neighbourhood = workspace.backend.xp, neighbourhood_of(workspace, rng)
        ensemble = self._make_members(workspace, n_clusters, rng, on_device)
        verdict = weigh_members(neighbourhood, ensemble)
        self.member_weights_ = verdict.partitions / verdict.partitions.sum()
        options = {"partition_weights": self.member_weights_} if self.method == "lwea" else {}
        options |= {"keep": self.keep, "measure": self.measure, **(self.method_options or {})}
        result = combine(ensemble, n_clusters, self.method, random_state=rng, **options)

        labels, vertex = result.row_labels[ensemble.row_of_point], neighbourhood.vertex_of_row
        before = after = labels[neighbourhood.row_of_vertex]
        follows = labels == before[vertex]
        # Members that see all rows may part a row from its vertex, if the vertices are a sample.
        self._unrefined = result if not follows.all() and _can_label(ensemble) else None
        if self.refine:
            after = smoothed(neighbourhood, before, verdict.views)
            result = result.amended(xp.where(follows, after[vertex], labels))
        self._finder = neighbourhood.finder
        self._vertex_labels = np.stack([to_host(before), to_host(after)])
        return result

    def _label(self, backend: Backend, X: Any) -> Array:
        """The nearest vertex decides, so this works whatever the members are."""
        vertex = self._finder(backend, X)
        before, after = backend.xp.take(backend.asarray(self._vertex_labels), vertex, axis=1)
        if self._unrefined is None:
            return after
        assert isinstance(self.ensemble_.labeller, StackedLabeller)
        labels = self._unrefined.assign(backend, self.ensemble_.labeller(backend, X, vertex))
        return backend.xp.where(labels == before, after, labels)


def _can_label(ensemble: Ensemble) -> bool:
    assert isinstance(ensemble.labeller, StackedLabeller)
    return not ensemble.labeller.unable
