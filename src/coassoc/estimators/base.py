"""What the estimators share: taking new rows, and the attributes of a fit."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Self

from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from coassoc.backends import BackendName
from coassoc.consensus.results import Consensus
from coassoc.data.reading import Encoder, read_new_rows
from coassoc.data.rows import Step
from coassoc.data.workspace import Workspace
from coassoc.members.assemble import MemberEnsemble
from coassoc.storage.state import Stored
from coassoc.typing import ClusterCount, Data, Features, MemberChoice, OnError, Result, Seed


class Estimator(Stored, BaseEstimator):
    """Takes sparse data and Dask arrays, streams large data, and may hold arrays on the GPU."""

    backend: BackendName
    _encoder: Encoder | None = None
    _rescale: Step | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _map(self, step: Step, X: Features, name: str | None = None) -> Result:
        """Check and rescale new rows of any kind, and apply a step that takes each on its own."""
        return read_new_rows(X, self, self._encoder, self._rescale).map(step, name)


class Clusterer(ClusterMixin, Estimator, ABC):
    """Clusters data with the help of members."""

    n_clusters: ClusterCount
    members: MemberChoice
    n_partitions: int
    cluster_range: tuple[int, int] | None
    on_error: OnError
    random_state: Seed
    verbose: bool

    @abstractmethod
    def fit(self, X: Data, y: object = None) -> Self:
        """Cluster the rows of X.

        Host data, memory-mapped or not, is streamed if its working copies would not fit in
        free memory. `consensus_.sampled` then names the steps that saw only a sample.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n, d)
            On the host or the GPU, or a Dask array.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """

    def predict(self, X: Features) -> Result:
        """Label new rows, each on its own.

        Parameters
        ----------
        X : array, DataFrame or sparse matrix of shape (n, d)
            Rows with the features that were fitted. A Dask array gives a lazy result.

        Returns
        -------
        array of shape (n,)
            Each row's cluster, in the form that X has.
        """
        check_is_fitted(self, "labels_")
        return self._map(self._labeller, X, "cluster")

    def _keep(
        self,
        ensemble: MemberEnsemble,
        result: Consensus,
        labeller: Step,
        rescale: Step | None = None,
    ) -> Self:
        """Set the attributes of a fit. `labeller` takes rows after `rescale`."""
        self.labels_, self.confidence_ = result.labels, result.confidence
        self.runner_up_, self.cluster_stability_ = result.runner_up, result.cluster_stability
        self.n_clusters_, self.evidence_ = result.n_clusters, result.evidence
        self.ensemble_, self.consensus_, self.backend_ = ensemble, result, result.backend
        self._labeller, self._rescale = labeller, rescale
        return self


def sampled_steps(
    workspace: Workspace, ensemble: MemberEnsemble, core: Consensus, *, consensus: bool
) -> list[str]:
    """Name the steps that saw only a sample; `consensus` says whether the consensus is one."""
    if not workspace.is_sample:
        return []
    summed = "kmeans" if workspace.rows.kmeans_passes > 1 else None
    steps = [] if core.evidence is None else ["n_clusters"]
    steps += [name for name in ensemble.member_names if name != summed]
    return [*steps, "consensus"] if consensus else steps
