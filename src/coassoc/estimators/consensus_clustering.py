"""The estimator to call first: any members, any consensus, and defaults that suit most data."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from coassoc.backends import BackendName, get_backend, to_host
from coassoc.consensus.combination import find_consensus
from coassoc.consensus.methods import Method
from coassoc.data.ranges import ROW_RESCALERS
from coassoc.data.reading import read_input
from coassoc.data.rows import Rows
from coassoc.data.units import warn_of_units
from coassoc.data.workspace import Workspace
from coassoc.ensemble.hypergraph import require_contingency
from coassoc.estimators.all_rows import for_all_rows
from coassoc.estimators.anchor_model import AnchorModel, without_strays
from coassoc.estimators.base import Clusterer, sampled_steps
from coassoc.graphs.given import GivenNeighbourhood
from coassoc.graphs.neighbourhood import Neighbourhood
from coassoc.graphs.refinement import confidence, memberships, random_walk, smoothed
from coassoc.graphs.weights import score_partitions
from coassoc.members.assemble import assemble, draw_cluster_counts, kinds_of, vertex_table
from coassoc.progress import reporting
from coassoc.selection.choice import decide_n_clusters
from coassoc.selection.evidence import with_levels
from coassoc.selection.nesting import nested_levels
from coassoc.selection.null import is_cloud
from coassoc.selection.survey import GRAPH_MEMBERS, voters
from coassoc.storage.parts import stored
from coassoc.typing import (
    ClusterCount,
    Data,
    Features,
    MemberChoice,
    Metric,
    OnError,
    Result,
    Seed,
    StabilityMeasure,
)
from coassoc.validation import check_choice, check_count, check_weights, make_rng

_SHARPNESS = 15  # of the members' weights


@stored("ConsensusClustering", public="coassoc")
class ConsensusClustering(Clusterer):
    """Cluster data by combining members that cut its neighbour graphs.

    Members at every scale show how many clusters there are. Members at that scale are weighed by
    how well they agree and how cleanly they cut, and combined; then a short random walk moves the
    rows that ended on the wrong side of a border. With the default members, time and memory are
    linear in n, and the order of the rows does not matter.

    Parameters
    ----------
    n_clusters : int, "auto" or list of int
        With "auto" or a list of candidates, it is chosen as by `choose_n_clusters`. Under "auto",
        data without cluster structure becomes one cluster, with a warning.
    members : str, clusterer or list of those
        What makes the partitions; see `members.make_ensemble`.
    n_partitions : int
        The number of members.
    cluster_range : (int, int), optional
        Each member draws its number of clusters from this range, ends included. By default the
        members of each kind are spread evenly from n_clusters to 2·n_clusters.
    method : str
        Any method of `combine`. Those with `partition_weights` take the weights from the graphs.
    method_options : dict, optional
        The method's own options.
    keep : float in (0, 1], optional
        Use only this share of the base clusters, the most stable; see `combine`.
    measure : str or callable
        How that stability is scored; see `scores.stability`.
    metric : {"euclidean", "cosine", "correlation", "spearman", "precomputed"}
        "cosine" scales each row to unit length first, which suits embeddings and text. The next
        two compare rows by Pearson's and Spearman's correlation, which suits expression profiles.
        With "precomputed", X holds all distances between the rows, or is a sparse neighbour graph
        of distances or similarities. New rows then come as their distances to the fitted ones.
    refine : bool
        Whether to take the random walk.
    noise : bool
        Give outliers the label -1, in `predict` too. By default every row gets a cluster.
    exact : bool
        Link all distinct label rows, however many; see `combine`.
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
        Consecutive from 0.
    n_clusters_ : int
        Their number.
    levels_ : array of shape (n, n_levels)
        Nested labelings that are worth looking at, coarse to fine. `labels_` is one of them, and
        the only one if `n_clusters` is a number.
    confidence_ : array of shape (n,)
        1 if all members keep a row and its neighbours with its cluster, and 0 at chance. It fades
        for outliers.
    runner_up_ : array of shape (n,)
        The second likeliest cluster, or -1 if there is none.
    cluster_stability_ : array of shape (n_clusters_,)
        The mean confidence in each cluster.
    outlier_score_ : array of shape (n,)
        A row's distance from its neighbours over the usual one: about 1, and higher for rows that
        belong nowhere.
    outlier_threshold_ : float
        The score above which a row is noise.
    evidence_ : Evidence or None
        Why that number of clusters was chosen, if it was not given.
    member_weights_ : ndarray of shape (n_partitions,)
        What each member counted for in the consensus. They sum to 1, and are equal under a method
        that does not weigh partitions.
    preparation_ : str
        What was done to X's text columns, ids and gaps, which a warning says too. Empty if nothing.
    backend_ : str
        The backend that ran.
    ensemble_ : Ensemble
        The members' partitions.
    consensus_ : Consensus
        With the linkage tree.

    See Also
    --------
    choose_n_clusters : The evidence for the number of clusters alone.
    combine : The consensus of labelings that you have.

    References
    ----------
    D. Huang, C.-D. Wang and J.-H. Lai (2018). Locally weighted ensemble clustering. IEEE
    Transactions on Cybernetics 48(5).

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from coassoc import ConsensusClustering, metrics
    >>> X, y = make_blobs(150, centers=[[0, 0], [12, 0], [0, 12]], random_state=0)
    >>> model = ConsensusClustering(random_state=0).fit(X)
    >>> model.n_clusters_, metrics.ari(y, model.labels_)
    (3, 1.0)
    >>> (-model.score_samples([[0, 0], [50, 50]]) > model.outlier_threshold_).tolist()
    [False, True]
    """

    def __init__(
        self,
        n_clusters: ClusterCount = "auto",
        *,
        members: MemberChoice = GRAPH_MEMBERS,
        n_partitions: int = 28,
        cluster_range: tuple[int, int] | None = None,
        method: str = "lwea",
        method_options: dict[str, Any] | None = None,
        keep: float | None = None,
        measure: StabilityMeasure = "bnmi",
        metric: Metric = "euclidean",
        refine: bool = True,
        noise: bool = False,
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
        self.noise = noise
        self.exact = exact
        self.on_error = on_error
        self.backend = backend
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Features, y: object = None, sample_weight: Data | None = None) -> Self:
        """Cluster the rows of X.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n, d), or dict of those
            On the host or the GPU, or a Dask array. Host data is streamed if its working copies
            would not fit in free memory; `consensus_.sampled` then names the steps that saw only
            a sample. A dict holds blocks of features for the same rows, which count equally.
            A pandas, polars or pyarrow table may have text, categorical and yes/no columns, and
            tables and dense arrays may have missing values.
        y : None
            Ignored.
        sample_weight : array of shape (n,), optional
            A row of weight w counts as w copies of it. One of weight 0 is labelled like a new row.
            Members that cut no graph do not see the weights.

        Returns
        -------
        self
            The fitted estimator.
        """
        options, rng = self.method_options or {}, make_rng(self.random_state)
        method = Method(self.method, options, self.keep, self.measure, exact=self.exact)
        metric = check_choice(self.metric, "metric", (*ROW_RESCALERS, "precomputed"))
        with reporting(self.verbose):
            # Data
            data = read_input(X, self, metric, is_cloud)
            row_weights = _sample_weights(sample_weight, data.rows, rng)
            workspace = Workspace.of(data.rows, rng)

            # Graphs, and the number of clusters that they show
            neighbourhood = (
                Neighbourhood(workspace, rng, row_weights)
                if data.links is None
                else GivenNeighbourhood(workspace, rng, data.links)
            )
            k, evidence, other_levels = decide_n_clusters(
                workspace, self.n_clusters, rng, neighbourhood
            )

            # Members
            counts = self._cluster_counts(workspace.n_rows, k, rng)
            if method.name == "lwea":  # refuse now, not once the members have taken their time
                require_contingency(workspace.backend, int(counts.max()), int(counts.sum()))
            ensemble = assemble(workspace, self.members, counts, rng, self.on_error, neighbourhood)

            # Weights
            table = vertex_table(ensemble, neighbourhood)
            scores = score_partitions(neighbourhood, table, ensemble.member_names)
            method = method.weighted(scores.weights(_SHARPNESS) + 1e-12)

            # Consensus
            counted = ensemble if row_weights is None else ensemble.weighted(row_weights)
            core = find_consensus(counted, k, method, rng, evidence)

            # Refinement
            labels = to_host(core.row_labels[ensemble.row_of_point[neighbourhood.row_of_vertex]])
            walk = random_walk(neighbourhood, labels)
            if self.refine:
                labels = smoothed(neighbourhood, walk, labels)
            if self.noise and metric == "cosine" and evidence is not None:
                labels = without_strays(neighbourhood, labels)
            jury = voters(neighbourhood, k, table, scores, self.members, rng)
            votes = memberships(neighbourhood, walk, labels, *jury)
            sureness = confidence(workspace.backend, labels, votes, *jury)
            levels = nested_levels(neighbourhood, labels, other_levels)
            model = AnchorModel.of(
                neighbourhood, labels, levels, votes, sureness, self.noise, metric == "cosine"
            )

            # All rows
            core = replace(core, evidence=with_levels(evidence, levels))
            sampled = sampled_steps(workspace, ensemble, core, consensus=True)
            result, self.outlier_score_, self.levels_ = for_all_rows(
                workspace, neighbourhood, model, core, sampled
            )
        if data.has_own_units:
            warn_of_units(workspace.X, model.labels, neighbourhood.vertex_of_row, data.names)
        assert result.partition_weights is not None
        self.member_weights_, self.outlier_threshold_ = result.partition_weights, model.fence
        self._encoder, self.preparation_ = data.encoder, data.encoder.note
        return self._keep(ensemble, result, model, data.rescale)

    def predict_proba(self, X: Features) -> Result:
        """Give each row's chance of belonging to each cluster, by the members' votes.

        The likeliest is the one that `predict` gives, unless that calls the row noise.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n, d)
            On the host or the GPU, or a Dask array.

        Returns
        -------
        array of shape (n, n_clusters_)
            Each row sums to 1, however far it lies from all clusters; see `score_samples`.
        """
        return self._map(self._model().predict_proba, X)

    def score_samples(self, X: Features) -> Result:
        """Score how well each row fits in: the negative of its outlier score.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n, d)
            On the host or the GPU, or a Dask array.

        Returns
        -------
        array of shape (n,)
            About -1, and lower for rows that belong nowhere.
        """
        return self._map(self._model().score_samples, X, "score")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.allow_nan = self.metric != "precomputed"
        return tags

    def _model(self) -> AnchorModel:
        check_is_fitted(self, "labels_")
        if not isinstance(self._labeller, AnchorModel):
            raise ValueError(
                "This model is from coassoc 0.1.0, which kept no scores. Fit it again."
            )
        return self._labeller

    def _cluster_counts(self, n_rows: int, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
        """By default they are spread, not drawn: each kind needs a member with n_clusters."""
        default = (n_clusters, 2 * n_clusters)
        if self.cluster_range is not None:
            return draw_cluster_counts(self.n_partitions, self.cluster_range, default, n_rows, rng)
        members = np.arange(check_count(self.n_partitions, "n_partitions"))
        shares = np.array_split(members, len(kinds_of(self.members)))
        counts = np.concatenate([np.geomspace(*default, len(share)) for share in shares])
        return np.minimum(counts.round().astype(np.int64), n_rows)


def _sample_weights(given: Data | None, rows: Rows, rng: np.random.Generator) -> np.ndarray | None:
    """Return the checked weights of the rows that `rows.sample(rng)` is about to draw."""
    if given is None:
        return None
    weights = check_weights(get_backend("cpu"), given, "sample_weight", rows.shape[0])
    weights = weights[rows.sampled_rows(deepcopy(rng))]
    if not weights.any():
        raise ValueError("sample_weight must hold at least one non-zero weight.")
    return weights
