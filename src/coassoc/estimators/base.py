"""What the estimators share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from coassoc.backends import BackendName, export, get_backend, is_on_device, to_host
from coassoc.backends.base import Array, Backend
from coassoc.consensus.result import Consensus
from coassoc.ensemble import Ensemble
from coassoc.members.assembly import MemberChoice, assemble, draw_cluster_counts
from coassoc.members.workspace import Workspace
from coassoc.progress import reporting
from coassoc.validation import Seed, check_data, check_n_clusters, lies_on_device, make_rng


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

    n_clusters: int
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
    def _default_cluster_range(self, n_rows: int) -> tuple[int, int]: ...

    @abstractmethod
    def _cluster(self, backend: Backend, X: Any, rng: np.random.Generator, on_device: bool) -> None:
        """Set the fitted attributes, given checked data."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of X: a host or GPU array, a DataFrame or a sparse matrix."""
        self._check_settings()
        backend, rng = get_backend(self.backend), make_rng(self.random_state)
        on_device, X = lies_on_device(X), check_data(X, self)
        check_n_clusters(self.n_clusters, X.shape[0])
        with reporting(self.verbose):
            self._cluster(backend, X, rng, on_device)
        return self

    def _make_members(
        self, workspace: Workspace, rng: np.random.Generator, on_device: bool
    ) -> Ensemble:
        n_rows = workspace.n_rows
        default = self._default_cluster_range(n_rows)
        counts = draw_cluster_counts(self.n_partitions, self.cluster_range, default, n_rows, rng)
        return assemble(workspace, self.members, counts, rng, self.on_error, on_device)


class EnsembleClusterer(MemberClusterer):
    """Makes members, then combines their labels alone. Subclasses say how."""

    @abstractmethod
    def _combine(self, ensemble: Ensemble, rng: np.random.Generator) -> Consensus: ...

    def predict(self, X: Any) -> Array:
        """Label new rows, each on its own, by the labels that the members give it."""
        check_is_fitted(self, "labels_")
        backend, on_device = get_backend(self.backend), lies_on_device(X)
        X, labeller = check_data(X, self, reset=False), self.ensemble_.labeller
        if labeller is None:
            raise ValueError("These members cannot label new rows. Use labels_, or fit again.")
        return export(self.consensus_.assign(backend, labeller(backend, X)), on_device)

    def _cluster(self, backend: Backend, X: Any, rng: np.random.Generator, on_device: bool) -> None:
        result = self._combine(self._make_members(Workspace(backend, X), rng, on_device), rng)
        self.confidence_, self.labels_ = result.confidence, result.labels
        self.consensus_, self.ensemble_ = result, result.ensemble
        self.n_clusters_, self.backend_ = result.n_clusters, result.backend
