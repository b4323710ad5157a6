"""What the estimators share."""

from __future__ import annotations

import copy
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
from coassoc.consensus.evidence import Evidence
from coassoc.consensus.results import Consensus
from coassoc.data.workspace import Workspace
from coassoc.distributed.result import ShardedConsensus
from coassoc.distributed.shards import Shards, Step
from coassoc.distributed.streaming import HostShards
from coassoc.distributed.tables import merged_ensemble
from coassoc.distributed.workspace import ShardedWorkspace, labeller_of
from coassoc.ensemble import Ensemble
from coassoc.ensemble.hypergraph import require_contingency
from coassoc.members.assemble import MemberChoice, assemble, draw_cluster_counts
from coassoc.progress import reporting
from coassoc.selection.candidates import is_choice
from coassoc.selection.resampling import weigh_candidates
from coassoc.validation import (
    ConsensusWarning,
    Seed,
    check_data,
    check_n_clusters,
    index_of,
    is_dask,
    lies_on_device,
    make_rng,
    with_index,
)

ClusterCount: TypeAlias = int | str | Iterable[int]


class BackendEstimator(BaseEstimator):
    """Takes sparse data and Dask arrays, streams large data, and may hold arrays on the GPU."""

    backend: BackendName

    def __getstate__(self) -> dict[str, Any]:
        """Pickle host arrays only, so that a machine without a GPU can load the model.

        Lazy results are left out, because they would take the data along.
        """
        return {
            name: None if is_dask(value) else to_host(value) if is_on_device(value) else value
            for name, value in super().__getstate__().items()
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def _rescales(self) -> bool:
        """Whether `_prepared` makes a copy."""
        return False

    def _prepared(self, X: Any, reset: bool) -> Any:
        """Return checked data as the members should see it; `reset` is set when fitting.

        What it learns must follow from each column's extremes, which stand for data in shards.
        """
        return X

    def _workspace(self, X: Any, rng: np.random.Generator) -> Workspace:
        backend = get_backend(self.backend)
        shards: Shards
        if is_dask(X):
            shards = Shards.of_data(X, self.backend)
            extremes = check_data(shards.extremes, self)
        else:
            X = check_data(X, self)
            streamed = HostShards.if_too_large(X, backend, self._rescales)
            if streamed is None:
                return Workspace(backend, self._prepared(X, reset=True))
            warnings.warn(
                f"{streamed.cause}, so X is streamed, and some steps learn from a sample of "
                f"{streamed.sample_size:,} rows. With more free memory, the result may differ.",
                ConsensusWarning,
                stacklevel=3,
            )
            shards, extremes = streamed, streamed.extremes
        if self._prepared(extremes, reset=True) is not extremes:
            model = copy.copy(self)
            shards = shards.then(lambda _, rows: model._prepared(rows, reset=False))
        return ShardedWorkspace(backend, shards, shards.sample(rng))

    def _by_row(self, step: Step, X: Any) -> Array:
        """Check and prepare new rows, and apply a step that takes each on its own."""
        backend, rows = get_backend(self.backend), check_data(X, self, reset=False)
        if shards := HostShards.if_too_large(rows, backend, self._rescales):
            return shards.then(lambda _, piece: self._prepared(piece, reset=False)).map(step)
        return export(step(backend, self._prepared(rows, reset=False)), lies_on_device(X))

    def _lazily(self, method: str, X: Any) -> Array:
        """Apply a method to the blocks of a Dask array. A later fit leaves the result as it is."""
        shards, apply = Shards.of(X, self.backend), getattr(copy.copy(self), method)
        # One row shows the result's form, and raises now what every block would raise later.
        example = to_host(apply(np.zeros((1, shards.shape[1]))))
        return shards.map(lambda _, rows: apply(rows), example.dtype, *example.shape[1:])


class MemberClusterer(ClusterMixin, BackendEstimator, ABC):
    """Clusters data with the help of members."""

    n_clusters: ClusterCount
    members: MemberChoice
    n_partitions: int
    cluster_range: tuple[int, int] | None
    on_error: str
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

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of X: a host, GPU or Dask array, a DataFrame or a sparse matrix.

        Host data, memory-mapped or not, is streamed if its working copies would not fit in
        free memory. `consensus_.sampled` then names the steps that saw only a sample.
        """
        self._check_settings()
        rng, on_device, index = make_rng(self.random_state), lies_on_device(X), index_of(X)
        workspace = self._workspace(X, rng)
        with reporting(self.verbose):
            n_clusters, evidence = self._decide(workspace, rng)
            result = self._cluster(workspace, n_clusters, rng, on_device)
        if isinstance(workspace, ShardedWorkspace):
            result = self._extended(workspace, result, index)
        else:
            self.ensemble_.index = result.ensemble.index = index
        self.consensus_, self.evidence_, result.evidence = result, evidence, evidence
        self.confidence_, self.runner_up_ = result.confidence, result.runner_up
        self.n_clusters_, self.cluster_stability_ = result.n_clusters, result.cluster_stability
        self.labels_, self.backend_ = result.labels, result.backend
        return self

    def predict(self, X: Any) -> Array:
        """Label new rows, each on its own."""
        check_is_fitted(self, "labels_")
        if is_dask(X):
            return self._lazily("predict", X)
        return with_index(self._by_row(self._label, X), index_of(X), "cluster")

    def _extended(self, workspace: ShardedWorkspace, core: Consensus, index: Any) -> Consensus:
        """Extend a consensus to all shards, and record which steps saw only the sample."""
        labeller = labeller_of(self.ensemble_)
        result = ShardedConsensus(core, workspace.shards, labeller, self._own_labels(), index)
        if workspace.is_sample:
            chosen = ["n_clusters"] if is_choice(self.n_clusters) else []
            summed = "kmeans" if workspace.passes > 1 else None
            members = [name for name in self.ensemble_.member_names if name != summed]
            result.sampled = tuple(dict.fromkeys(chosen + members + self._sampled_steps(core)))
        return result

    def _own_labels(self) -> Step | None:
        """Return the way to label prepared rows, unless the members' labels decide."""
        return copy.copy(self)._label

    def _sampled_steps(self, core: Consensus) -> list[str]:
        return ["consensus"]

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

    def _needs_contingency(self) -> bool:
        return True

    def _cluster_counts(self, n_rows: int, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
        default = self._default_cluster_range(n_rows, n_clusters)
        return draw_cluster_counts(self.n_partitions, self.cluster_range, default, n_rows, rng)

    def _make_members(
        self, workspace: Workspace, n_clusters: int, rng: np.random.Generator, on_device: bool
    ) -> Ensemble:
        counts = self._cluster_counts(workspace.n_rows, n_clusters, rng)
        if self._needs_contingency():  # refuse now, not once the members have taken their time
            require_contingency(workspace.backend, int(counts.max()), int(counts.sum()))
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
        ensemble = self._make_members(workspace, n_clusters, rng, on_device)
        if isinstance(workspace, ShardedWorkspace) and workspace.is_sample:
            tables = workspace.member_labels(ensemble)
            ensemble = merged_ensemble(workspace.backend, tables) or ensemble
        return self._combine(ensemble, n_clusters, rng)

    def _own_labels(self) -> Step | None:
        return None

    def _sampled_steps(self, core: Consensus) -> list[str]:
        return ["consensus"] if core.ensemble is self.ensemble_ else []

    def _label(self, backend: Backend, X: Any) -> Array:
        assert self.ensemble_.labeller is not None  # it names any member that cannot label new rows
        return self.consensus_.assign(backend, self.ensemble_.labeller(backend, X))
