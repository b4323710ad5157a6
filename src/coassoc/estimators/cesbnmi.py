"""The CESBNMI estimator."""

from __future__ import annotations

from typing import Self

from coassoc.backends import BackendName
from coassoc.consensus.cesbnmi import CESBNMI_ROUTES
from coassoc.consensus.methods import Method
from coassoc.data.reading import read_rows
from coassoc.data.workspace import Workspace
from coassoc.ensemble.coassociation import MATRICES
from coassoc.estimators.base import Clusterer
from coassoc.estimators.label_consensus import fit_by_labels
from coassoc.members.assemble import root_of
from coassoc.progress import reporting
from coassoc.storage.parts import stored
from coassoc.typing import (
    ClusterCount,
    CoAssociationKind,
    Data,
    MemberChoice,
    OnError,
    Seed,
    StabilityMeasure,
)
from coassoc.validation import check_choice, check_positive, make_rng


@stored("CESBNMI", public="coassoc")
class CESBNMI(Clusterer):
    """Consensus of the most stable clusters of many clusterings.

    The defaults are the paper's choice. Points that no selected cluster covers join the cluster
    with which their mean co-association in the full ensemble is highest. Linkage takes O(u²M)
    time and O(uM) memory for u distinct label rows.

    Parameters
    ----------
    n_clusters : int, "auto" or list of int
        With "auto" or a list of candidates, `choose_n_clusters` decides.
    members : str, clusterer or list of those
        What makes the partitions; see `members.make_ensemble`.
    n_partitions : int
        The number of members.
    cluster_range : (int, int), optional
        Each member draws its number of clusters from this range, ends included. The default is
        2 to min(√n, 362), or to 2·n_clusters if that is more. It grows if far points use it up.
    measure : {"bnmi", "nmi", "max", "apmm"} or callable
        How a cluster's stability is scored; see `scores.stability`.
    keep : float in (0, 1]
        The share of the base clusters to select.
    consensus : {"average", "single", "complete", "cspa", "hgpa", "mcla", "kmeans", "fcm"}
        A linkage, a graph cut or a centroid method, on the selected clusters.
    matrix : {"itou", "eeac", "eac", "mean", "monti"}
        The co-association that a linkage links; see `Ensemble.coassociation`.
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
        With the selected clusters, the linkage tree and each cluster's stability.

    See Also
    --------
    coassoc.scores.select_clusters : The selection alone.

    References
    ----------
    Wang, Parvin, Qasem, Tuan and Pho (2020). Cluster ensemble selection using balanced normalized
    mutual information. Journal of Intelligent & Fuzzy Systems 39. doi:10.3233/JIFS-191531

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from coassoc import CESBNMI, metrics
    >>> X, y = make_blobs(150, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    >>> model = CESBNMI(3, random_state=0).fit(X)
    >>> metrics.ari(y, model.labels_)
    1.0
    >>> bool(model.consensus_.selected.all())
    False
    """

    def __init__(
        self,
        n_clusters: ClusterCount = 8,
        *,
        members: MemberChoice = "kmeans",
        n_partitions: int = 30,
        cluster_range: tuple[int, int] | None = None,
        measure: StabilityMeasure = "bnmi",
        keep: float = 0.5,
        consensus: str = "average",
        matrix: CoAssociationKind = "itou",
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
        self.cluster_range = cluster_range
        self.measure = measure
        self.keep = keep
        self.consensus = consensus
        self.matrix = matrix
        self.exact = exact
        self.literal = literal
        self.on_error = on_error
        self.backend = backend
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Data, y: object = None) -> Self:
        options = {
            "consensus": check_choice(self.consensus, "consensus", CESBNMI_ROUTES),
            "matrix": check_choice(self.matrix, "matrix", MATRICES),
        }
        keep = check_positive(self.keep, "keep", maximum=1)
        method = Method(
            "cesbnmi", options, keep, self.measure, exact=self.exact, literal=self.literal
        )
        rng = make_rng(self.random_state)
        workspace = Workspace.of(read_rows(X, self), rng)
        with reporting(self.verbose):
            return self._keep(*fit_by_labels(self, workspace, method, self._default_range, rng))

    def _default_range(self, n_rows: int, n_clusters: int) -> tuple[int, int]:
        """k-means with just n_clusters often leaves two of many classes in one."""
        return 2, max(root_of(n_rows), n_clusters if self.literal else 2 * n_clusters)
