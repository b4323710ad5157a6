"""The MontiConsensus estimator."""

from __future__ import annotations

from dataclasses import replace
from typing import Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from coassoc.backends import BackendName, get_backend, require_memory
from coassoc.consensus.evidence import Evidence
from coassoc.consensus.monti import Solution, consensus_matrix, solutions
from coassoc.consensus.results import Consensus
from coassoc.data.measured import Measured
from coassoc.estimators.base import Estimator
from coassoc.members.resampling import Resampling
from coassoc.numerics.linkage.dense import LINKAGES
from coassoc.progress import reporting
from coassoc.selection.candidates import check_candidates, is_choice, warn_at_edge
from coassoc.selection.resampled import weigh_solutions
from coassoc.storage.parts import stored
from coassoc.typing import ClusterCount, Count, Features, Member, Result, Seed
from coassoc.validation import check_choice, check_n_clusters, make_rng, warn

_MOST_BY_DEFAULT = 10  # clusters


@stored("MontiConsensus", public="coassoc")
class MontiConsensus(ClusterMixin, Estimator):
    """Cluster many resamples of the rows at each k, and link how often each pair stays together.

    This is the method of ConsensusClusterPlus, with samples in rows. It holds one float32 matrix of
    all pairs at a time, so time and memory grow with n².

    Parameters
    ----------
    n_clusters : int, "auto" or list of int
        The numbers of clusters to try. "auto" tries 2 to 10, and gives one cluster if X shows no
        structure.
    n_resamples : int
        How many resamples are clustered, at most 4,095.
    row_fraction, feature_fraction : float in (0, 1]
        The share of the rows and of the features that each resample draws, without replacement.
    members : "hierarchical", "pam", "kmeans", str or clusterer
        What clusters each resample. "pam" needs the `pam` extra. Other names are those in
        `members.FAMILIES`. A clusterer is cloned, seeded and given each k as its `n_clusters`, or
        a mixture's `n_components`.
    metric : {"correlation", "spearman", "cosine", "euclidean", "precomputed"}
        The first three are 1 less that similarity of two rows; members that take features get the
        rows scaled to match. With "precomputed", X is the square matrix of distances.
    linkage : {"average", "complete", "single", "weighted", "ward", "ward.D"}
        That of the hierarchical members. "ward" is R's ward.D2, and "weighted" its mcquitty.
    final_linkage : str
        One of the same, for the tree of 1 - consensus whose cut gives the labels.
    backend : {"auto", "cuda", "cpu"}
        Where to compute. "auto" takes a usable GPU, and else the CPU. Trees and PAM use the CPU.
    random_state : int, Generator or RandomState, optional
        A seed, for a result that repeats.
    verbose : bool
        Show progress on stderr.

    Attributes
    ----------
    labels_ : array of shape (n,)
        Each row's cluster at the chosen k, consecutive from 0.
    confidence_ : array of shape (n,)
        In [0, 1]: the row's item consensus with its own cluster.
    runner_up_ : array of shape (n,)
        Each row's second-best cluster, or -1.
    cluster_stability_ : array of shape (n_clusters_,)
        The cluster consensus at the chosen k.
    n_clusters_ : int
        The number of clusters found.
    candidates_ : ndarray
        The numbers of clusters that were tried, ascending.
    evidence_ : Evidence or None
        The score, PAC and CDF area of each, and the test for one cloud. None if k was given. The
        score is the least cluster consensus, times the root of the share of pairs that k parts.
    backend_ : str
        The backend that ran.
    ensemble_ : Ensemble
        The resamples' partitions at the chosen k. Rows that were not drawn abstain.
    consensus_ : Consensus
        The result at the chosen k, with its tree.

    See Also
    --------
    ConsensusClustering : Linear in n, and labels new rows.

    References
    ----------
    S. Monti, P. Tamayo, J. Mesirov and T. Golub (2003). Consensus clustering: a resampling-based
    method for class discovery and visualization of gene expression microarray data. Machine
    Learning 52.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from coassoc import MontiConsensus, metrics
    >>> X, y = make_blobs([30, 20, 10], n_features=100, cluster_std=8, random_state=0)
    >>> monti = MontiConsensus(range(2, 7), random_state=0).fit(X)
    >>> monti.n_clusters_, metrics.ari(y, monti.labels_)
    (3, 1.0)
    >>> monti.consensus_matrix(4).shape, monti.item_consensus(4).shape
    ((60, 60), (60, 4))
    """

    def __init__(
        self,
        n_clusters: ClusterCount = "auto",
        *,
        n_resamples: int = 200,
        row_fraction: float = 0.8,
        feature_fraction: float = 1.0,
        members: Member = "hierarchical",
        metric: str = "correlation",
        linkage: str = "average",
        final_linkage: str = "average",
        backend: BackendName = "auto",
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_resamples = n_resamples
        self.row_fraction = row_fraction
        self.feature_fraction = feature_fraction
        self.members = members
        self.metric = metric
        self.linkage = linkage
        self.final_linkage = final_linkage
        self.backend = backend
        self.random_state = random_state
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        tags.input_tags.sparse = tags.input_tags.allow_nan = not tags.input_tags.pairwise
        return tags

    def fit(self, X: Features, y: object = None) -> Self:
        """Cluster the rows of X at each number of clusters, and choose one.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n, d), or dict of those
            A row for each sample, on the host or the GPU. A dict holds blocks of features for the
            same rows, which count equally. Ids, text columns and gaps are treated as
            `ConsensusClustering` treats them.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        fractions = (self.row_fraction, self.feature_fraction)
        resampling = Resampling(self.members, self.linkage, self.n_resamples, *fractions)
        linkage = check_choice(self.final_linkage, "final_linkage", LINKAGES)
        data, rng = Measured.read(X, self, self.metric), make_rng(self.random_state)
        n = data.X.shape[0]
        counts, may_be_one = self._candidates(n, resampling.size(n))
        with reporting(self.verbose):
            tables = resampling.labels(data, counts, rng)
            found = solutions(data.backend, tables, counts, linkage, data.form, rng)
        k, evidence = int(counts[0]), None
        if is_choice(self.n_clusters):
            evidence = weigh_solutions(found, data, rng)
            k = _chosen(evidence, may_be_one, resampling.size(n))
        if k not in found:
            together = np.minimum(tables[:1], 0)
            found |= solutions(data.backend, together, np.array([1]), linkage, data.form, rng)
        self._solutions, self.candidates_, self.evidence_ = found, counts, evidence
        self.consensus_ = result = replace(found[k].consensus, evidence=evidence)
        self.labels_, self.confidence_ = result.labels, result.confidence
        self.runner_up_, self.cluster_stability_ = result.runner_up, result.cluster_stability
        self.n_clusters_, self.ensemble_ = result.n_clusters, result.ensemble
        self.backend_, self._chosen = result.backend, k
        return self

    def labels_for(self, k: Count) -> Result:
        """Return each row's cluster at one of the numbers that were tried.

        A cluster keeps its number from one k to the next, as far as its rows do.

        Parameters
        ----------
        k : int
            The number of clusters.

        Returns
        -------
        array of shape (n,)
            Consecutive from 0. A Series if X was a DataFrame.
        """
        return self.consensus_for(k).labels

    def consensus_for(self, k: Count) -> Consensus:
        """Return the whole result at one k, which the functions in `plot` take.

        Parameters
        ----------
        k : int
            The number of clusters.

        Returns
        -------
        Consensus
            With the labels, confidence, tree and resamples at that k.
        """
        return self.solution(k).consensus

    def consensus_matrix(self, k: Count | None = None) -> Result:
        """Return, for each pair of rows, the share of the resamples with both that join them.

        It is computed on request, and is 0 for a pair that no resample drew.

        Parameters
        ----------
        k : int, optional
            The number of clusters. By default, the chosen one.

        Returns
        -------
        array of shape (n, n)
            In float32. A DataFrame with the rows' names on both sides if X was one.
        """
        ensemble = self.solution(k).consensus.ensemble
        n, advice = (
            ensemble.n_points,
            "Use consensus_for(k).ensemble.coassociation(matrix='monti').",
        )
        require_memory(get_backend("cpu"), 4 * n * n, f"A dense {n:,} x {n:,} matrix", advice)
        return self._table(consensus_matrix(ensemble), ensemble.index)

    def item_consensus(self, k: Count | None = None) -> Result:
        """Return each row's mean consensus with the other rows of each cluster.

        Parameters
        ----------
        k : int, optional
            The number of clusters. By default, the chosen one.

        Returns
        -------
        array of shape (n, k)
            NaN where a row is alone in that cluster. A DataFrame if X was one.
        """
        return self._table(self.solution(k).item_consensus.copy(), None)

    def cluster_consensus(self, k: Count | None = None) -> Result:
        """Return the mean consensus of the pairs within each cluster.

        Parameters
        ----------
        k : int, optional
            The number of clusters. By default, the chosen one.

        Returns
        -------
        array of shape (k,)
            NaN for a cluster of one row.
        """
        return self.solution(k).consensus.cluster_stability

    def solution(self, k: Count | None) -> Solution:
        """Return what was found at one k.

        :meta private:
        """
        check_is_fitted(self, "labels_")
        if k is not None and k not in self._solutions:
            raise ValueError(
                f"k={k!r} was not tried. Use one of {self.candidates_.tolist()}, or fit again with "
                "it in n_clusters."
            )
        return self._solutions[self._chosen if k is None else int(k)]

    def _table(self, values: np.ndarray, columns: object) -> Result:
        if self.ensemble_.index is None:
            return self.ensemble_.export(values)
        import pandas

        return pandas.DataFrame(values, self.ensemble_.index, columns, copy=False)

    def _candidates(self, n_rows: int, n_drawn: int) -> tuple[np.ndarray, bool]:
        """Return the numbers of clusters to try, and whether the answer may be one cluster."""
        if not is_choice(self.n_clusters):
            return np.array([check_n_clusters(self.n_clusters, n_rows)]), False
        counts = check_candidates(self.n_clusters, n_rows)
        if counts is None:
            return np.arange(2, min(_MOST_BY_DEFAULT, max(2, min(n_rows // 2, n_drawn))) + 1), True
        return counts, counts[0] == 1


def _chosen(evidence: Evidence, may_be_one: bool, n_drawn: int) -> int:
    if evidence.has_structure is not False:
        warn_at_edge(evidence.candidates, evidence.best, is_limit=evidence.best == n_drawn)
        return evidence.best
    outcome = (
        "all rows form one cluster. Ask for a number of clusters to split it anyway"
        if may_be_one
        else "the clusters are arbitrary"
    )
    warn(
        f"X shows no cluster structure beyond one cloud (p = {evidence.p_value:.2g}), so {outcome}."
    )
    return 1 if may_be_one else evidence.best
