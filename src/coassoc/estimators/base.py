"""What the estimators share."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from coassoc.backends import BackendName, export, get_backend, is_on_device, to_host
from coassoc.backends.base import Array, Backend
from coassoc.consensus.evidence import Evidence, is_choice
from coassoc.consensus.resampling import weigh_candidates
from coassoc.consensus.result import Consensus
from coassoc.ensemble import Ensemble
from coassoc.members.assembly import MemberChoice, assemble, draw_cluster_counts
from coassoc.members.workspace import Workspace
from coassoc.progress import reporting
from coassoc.validation import (
    ConsensusWarning,
    Seed,
    check_data,
    check_n_clusters,
    index_of,
    lies_on_device,
    make_rng,
    with_index,
)

ClusterCount: TypeAlias = int | str | Iterable[int]


class BackendEstimator(BaseEstimator):
    """Takes sparse data, and may hold arrays on the GPU."""

    def __getstate__(self) -> dict[str, Any]:
        """Pickle host arrays only, so that a machine without a GPU can load the model."""
        state = super().__getstate__()
        return {
            name: to_host(value) if is_on_device(value) else value for name, value in state.items()
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class MemberClusterer(ClusterMixin, BackendEstimator, ABC):
    """Clusters data with the help of members."""

    n_clusters: ClusterCount
    members: MemberChoice
    n_partitions: int
    cluster_range: tuple[int, int] | None
    on_error: str
    backend: BackendName
    random_state: Seed
    verbose: bool

    @abstractmethod
    def _check_settings(self) -> None:
        """Refuse bad settings before the members take their time."""

    @abstractmethod
    def _default_cluster_range(self, n_rows: int, n_clusters: int) -> tuple[int, int]: ...

    @abstractmethod
    def _cluster(
        self, workspace: Workspace, n_clusters: int, rng: np.random.Generator, on_device: bool
    ) -> Consensus: ...

    @abstractmethod
    def _label(self, backend: Backend, X: Any) -> Array:
        """Label prepared rows."""

    def _prepared(self, X: Any, reset: bool) -> Any:
        """Return checked data as the members should see it; `reset` is set when fitting."""
        return X

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of X: a host or GPU array, a DataFrame or a sparse matrix."""
        self._check_settings()
        backend, rng = get_backend(self.backend), make_rng(self.random_state)
        on_device, index = lies_on_device(X), index_of(X)
        workspace = Workspace(backend, self._prepared(check_data(X, self), reset=True))
        with reporting(self.verbose):
            n_clusters, evidence = self._decide(workspace, rng)
            result = self._cluster(workspace, n_clusters, rng, on_device)
        self.ensemble_.index = result.ensemble.index = index
        self.consensus_, self.evidence_, result.evidence = result, evidence, evidence
        self.confidence_, self.runner_up_ = result.confidence, result.runner_up
        self.n_clusters_, self.cluster_stability_ = result.n_clusters, result.cluster_stability
        self.labels_, self.backend_ = result.labels, result.backend
        return self

    def predict(self, X: Any) -> Array:
        """Label new rows, each on its own."""
        check_is_fitted(self, "labels_")
        rows = self._prepared(check_data(X, self, reset=False), reset=False)
        labels = export(self._label(get_backend(self.backend), rows), lies_on_device(X))
        return with_index(labels, index_of(X), "cluster")

    def _decide(
        self, workspace: Workspace, rng: np.random.Generator
    ) -> tuple[int, Evidence | None]:
        if not is_choice(self.n_clusters):
            return check_n_clusters(self.n_clusters, workspace.n_rows), None
        evidence = weigh_candidates(workspace, self.n_clusters, rng)
        if evidence.has_structure is not False:
            return evidence.best, evidence
        may_be_one = isinstance(self.n_clusters, str) or evidence.candidates[0] == 1
        outcome = "all rows form one cluster" if may_be_one else "the clusters are arbitrary"
        warnings.warn(
            f"X shows no cluster structure beyond a Gaussian cloud (p = {evidence.p_value:.2g}), "
            f"so {outcome}. To split it anyway, pass a number as n_clusters.",
            ConsensusWarning,
            stacklevel=3,
        )
        return (1 if may_be_one else evidence.best), evidence

    def _cluster_counts(self, n_rows: int, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
        default = self._default_cluster_range(n_rows, n_clusters)
        return draw_cluster_counts(self.n_partitions, self.cluster_range, default, n_rows, rng)

    def _make_members(
        self, workspace: Workspace, n_clusters: int, rng: np.random.Generator, on_device: bool
    ) -> Ensemble:
        counts = self._cluster_counts(workspace.n_rows, n_clusters, rng)
        self.ensemble_ = assemble(workspace, self.members, counts, rng, self.on_error, on_device)
        return self.ensemble_


class EnsembleClusterer(MemberClusterer):
    """Makes members, then combines their labels alone. Subclasses say how."""

    @abstractmethod
    def _combine(
        self, ensemble: Ensemble, n_clusters: int, rng: np.random.Generator
    ) -> Consensus: ...

    def _cluster(
        self, workspace: Workspace, n_clusters: int, rng: np.random.Generator, on_device: bool
    ) -> Consensus:
        return self._combine(
            self._make_members(workspace, n_clusters, rng, on_device), n_clusters, rng
        )

    def _label(self, backend: Backend, X: Any) -> Array:
        assert self.ensemble_.labeller is not None  # it names any member that cannot label new rows
        return self.consensus_.assign(backend, self.ensemble_.labeller(backend, X))
