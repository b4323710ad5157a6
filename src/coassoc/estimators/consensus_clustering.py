"""The estimator to call first: any members, any consensus, and defaults that suit most data."""

from __future__ import annotations

from typing import Any, Literal, Self

import numpy as np

from coassoc.backends import BackendName
from coassoc.consensus.combination import find_consensus
from coassoc.consensus.extension import extend
from coassoc.consensus.methods import Method
from coassoc.data.ranges import UnitRows
from coassoc.data.reading import read_rows
from coassoc.data.workspace import Workspace
from coassoc.ensemble.hypergraph import require_contingency
from coassoc.estimators.base import Clusterer, sampled_steps
from coassoc.estimators.vertex_labeller import follow_vertices
from coassoc.graphs.neighbourhood import Neighbourhood
from coassoc.graphs.refinement import smoothed, weigh_members
from coassoc.members.assemble import assemble, draw_cluster_counts, kinds_of
from coassoc.progress import reporting
from coassoc.selection.resampling import decide_n_clusters
from coassoc.storage.parts import stored
from coassoc.typing import ClusterCount, Data, MemberChoice, OnError, Seed, StabilityMeasure
from coassoc.validation import check_choice, check_count, make_rng

DEFAULT_MEMBERS = ("spectral", "community", "spectral-scaled", "community-scaled", "kmeans-scaled")


@stored("ConsensusClustering", public="coassoc")
class ConsensusClustering(Clusterer):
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
        Any method of `combine`. Only "lwea" takes the weights from the graphs.
    method_options : dict, optional
        The method's own options.
    keep : float in (0, 1], optional
    measure : str or callable
        Selection of the most stable clusters; see `combine`.
    metric : {"euclidean", "cosine"}
        "cosine" scales each row to unit length first, which suits embeddings and text.
    refine : bool
        Whether to take the random walk.
    exact : bool
        Link all distinct label rows, however many; see `combine`.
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
        What each member counted for in the consensus. They sum to 1, and are equal under a method
        that does not weigh partitions.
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
        metric: Literal["euclidean", "cosine"] = "euclidean",
        refine: bool = True,
        exact: bool = False,
        on_error: OnError = "raise",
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
        self.exact = exact
        self.on_error = on_error
        self.backend = backend
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Data, y: object = None) -> Self:
        options, rng = self.method_options or {}, make_rng(self.random_state)
        method = Method(self.method, options, self.keep, self.measure, exact=self.exact)
        is_cosine = check_choice(self.metric, "metric", ("euclidean", "cosine")) == "cosine"
        with reporting(self.verbose):
            # Data
            rescale = UnitRows() if is_cosine else None
            rows = read_rows(X, self, is_rescaled=is_cosine).then(rescale)
            workspace = Workspace.of(rows, rng)
            n_clusters, evidence = decide_n_clusters(workspace, self.n_clusters, rng)

            # Graphs
            neighbourhood = Neighbourhood(workspace, rng)

            # Members
            counts = self._cluster_counts(workspace.n_rows, n_clusters, rng)
            if method.name == "lwea":  # refuse now, not once the members have taken their time
                require_contingency(workspace.backend, int(counts.max()), int(counts.sum()))
            ensemble = assemble(workspace, self.members, counts, rng, self.on_error, neighbourhood)

            # Weights
            weights = weigh_members(neighbourhood, ensemble)

            # Consensus
            method = method.weighted(weights.partitions)
            core = find_consensus(ensemble, n_clusters, method, rng, evidence)

            # Refinement
            before = after = core.row_labels[ensemble.row_of_point[neighbourhood.row_of_vertex]]
            if self.refine:
                after = smoothed(neighbourhood, before, weights.views)
            core, labeller = follow_vertices(core, ensemble.labeller, neighbourhood, before, after)

            # All rows
            sampled = sampled_steps(workspace, ensemble, core, consensus=True)
            result = extend(core, rows, ensemble.labeller, labeller, sampled)
        assert result.partition_weights is not None
        self.member_weights_ = result.partition_weights
        return self._keep(ensemble, result, labeller, rescale)

    def _cluster_counts(self, n_rows: int, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
        """By default they are spread, not drawn: each kind needs a member with n_clusters."""
        default = (n_clusters, 2 * n_clusters)
        if self.cluster_range is not None:
            return draw_cluster_counts(self.n_partitions, self.cluster_range, default, n_rows, rng)
        members = np.arange(check_count(self.n_partitions, "n_partitions"))
        shares = np.array_split(members, len(kinds_of(self.members)))
        counts = np.concatenate([np.geomspace(*default, len(share)) for share in shares])
        return np.minimum(counts.round().astype(np.int64), n_rows)
