"""The PCPA estimator."""

from __future__ import annotations

from typing import Self

from coassoc.backends import BackendName
from coassoc.consensus.methods import Method
from coassoc.consensus.pcpa import PCPA_ROUTES
from coassoc.data.reading import read_rows
from coassoc.data.workspace import Workspace
from coassoc.estimators.base import Clusterer
from coassoc.estimators.label_consensus import fit_by_labels
from coassoc.progress import reporting
from coassoc.storage.parts import stored
from coassoc.typing import ClusterCount, Data, MemberChoice, OnError, Seed
from coassoc.validation import check_choice, check_positive, make_rng


@stored("PCPA", public="coassoc")
class PCPA(Clusterer):
    """Consensus of many clusterings, weighted by point, cluster and partition.

    Linkage takes O(u²M) time and O(uM) memory for u distinct label rows; the "kmeans" route is
    linear in both.

    Parameters
    ----------
    n_clusters : int, "auto" or list of int
        With "auto" or a list of candidates, `choose_n_clusters` decides.
    members : str, clusterer or list of those
        What makes the partitions; see `members.make_ensemble`.
    n_partitions : int
        The number of members.
    theta : float
        Smaller values give less weight to clusters that other members split.
    cluster_range : (int, int), optional
        Each member draws its number of clusters from this range, ends included. The default is
        the paper's, 2 to 2·n_clusters. It grows if far points use it up.
    weigh_points, weigh_clusters, weigh_partitions : bool
        The three layers of weights, which give the paper's eight cases.
    consensus : {"average", "single", "complete", "kmeans"}
        A linkage of the weighted co-association, or k-means on the weighted hypergraph.
    exact : bool
        Link all distinct label rows, however many; see `combine`.
    literal : bool
        Keep the published procedure's clusters, without a review; see `combine`.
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
        With the linkage tree, the runner-up clusters and each cluster's stability.

    See Also
    --------
    combine : The same consensus of labelings that you have, with ``method="pcpa"``.

    References
    ----------
    Li, Xu, Xu, Xu, Guo and Cai (2024). A point-cluster-partition architecture for weighted
    clustering ensemble. Neural Processing Letters. doi:10.1007/s11063-024-11618-9

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from coassoc import PCPA, metrics
    >>> X, y = make_blobs(150, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    >>> model = PCPA(3, random_state=0).fit(X)
    >>> metrics.ari(y, model.labels_)
    1.0
    >>> model.ensemble_.n_partitions
    100
    """

    def __init__(
        self,
        n_clusters: ClusterCount = 8,
        *,
        members: MemberChoice = "kmeans",
        n_partitions: int = 100,
        theta: float = 0.4,
        cluster_range: tuple[int, int] | None = None,
        weigh_points: bool = True,
        weigh_clusters: bool = True,
        weigh_partitions: bool = True,
        consensus: str = "average",
        exact: bool = False,
        literal: bool = False,
        on_error: OnError = "raise",
        backend: BackendName = "auto",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.members = members
        self.n_partitions = n_partitions
        self.theta = theta
        self.cluster_range = cluster_range
        self.weigh_points = weigh_points
        self.weigh_clusters = weigh_clusters
        self.weigh_partitions = weigh_partitions
        self.consensus = consensus
        self.exact = exact
        self.literal = literal
        self.on_error = on_error
        self.backend = backend
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Data, y: object = None) -> Self:
        options = {
            "theta": check_positive(self.theta, "theta"),
            "weigh_points": self.weigh_points,
            "weigh_clusters": self.weigh_clusters,
            "weigh_partitions": self.weigh_partitions,
            "consensus": check_choice(self.consensus, "consensus", PCPA_ROUTES),
        }
        method = Method("pcpa", options, exact=self.exact, literal=self.literal)
        rng = make_rng(self.random_state)
        workspace = Workspace.of(read_rows(X, self), rng)
        with reporting(self.verbose):
            return self._keep(*fit_by_labels(self, workspace, method, _default_range, rng))


def _default_range(n_rows: int, n_clusters: int) -> tuple[int, int]:
    return 2, 2 * n_clusters
