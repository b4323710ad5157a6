"""A consensus extended to every row of some shards."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from coassoc.backends import to_host
from coassoc.backends.base import Array, Backend
from coassoc.consensus.results import Consensus, confidence_sums, mean_confidence
from coassoc.consensus.support import Profile, item_consensus
from coassoc.distributed.shards import Shards, Step
from coassoc.distributed.streaming import HostShards
from coassoc.ensemble.hypergraph import Hypergraph
from coassoc.validation import ConsensusWarning, is_dask, with_index

_OF_ALL_ROWS = ("labels", "confidence", "runner_up", "cluster_stability")
_Described: TypeAlias = Callable[[Backend, Any], tuple[Hypergraph, Array]]


class ShardedConsensus(Consensus):
    """Extends a consensus of some rows to all. Confidence is measured against every row.

    `members` gives a piece's (partitions, rows) labels. `label` gives its clusters; by default
    they follow from the members' labels. Results are lazy for a Dask array. For a streamed one
    they are NumPy arrays, or Series with `index`.
    """

    def __init__(
        self,
        core: Consensus,
        shards: Shards,
        members: Step,
        label: Step | None = None,
        index: Any = None,
    ) -> None:
        super().__init__(core.ensemble, core.method, core.row_labels)
        self.selected, self.compressed = core.selected, core.compressed
        self.evidence, k = core.evidence, core.n_clusters
        describe = partial(_describe, core, members, label)
        inside, unplaced = shards.total(partial(_count, describe, k))
        if unplaced and core.ensemble.n_points < shards.shape[0]:
            message = f"{unplaced:,} points lie in no base cluster of the sample, and get label -1."
            warnings.warn(message, ConsensusWarning, stacklevel=3)
        inside = inside.astype(np.float64)
        H = core.ensemble.H
        labelled = H.partition_sums(H.backend.asarray(inside))[H.owners]
        judge = partial(_judge, describe, Profile(inside, to_host(labelled)))
        if isinstance(shards, HostShards):
            self._judge_now(shards, judge, index)
        else:
            self._judge_lazily(shards, judge, label or partial(_assign, core, members))

    def _judge_now(self, shards: HostShards, judge: Step, index: Any) -> None:
        labels, confidence, runner_up = shards.map_several(judge)
        self.labels = with_index(labels, index, "cluster")
        self.confidence = with_index(confidence, index, "confidence")
        self.runner_up = with_index(runner_up, index, "runner_up")
        sums = confidence_sums(self.n_clusters, labels, confidence)
        self.cluster_stability = mean_confidence(*sums)

    def _judge_lazily(self, shards: Shards, judge: Step, label: Step) -> None:
        import dask.array

        k = self.n_clusters
        self.labels = shards.map(label, np.int64)
        self.confidence = shards.map(lambda *piece: judge(*piece)[1], np.float64)
        self.runner_up = shards.map(lambda *piece: judge(*piece)[2], np.int64)
        sums = shards.delayed_total(lambda *piece: confidence_sums(k, *judge(*piece)[:2]))
        stability = dask.delayed(mean_confidence)(sums[0], sums[1])
        self.cluster_stability = dask.array.from_delayed(stability, (k,), np.float64)

    def __getstate__(self) -> dict[str, Any]:
        """These results cannot be derived again, but lazy ones would take the data along."""
        results = {name: getattr(self, name) for name in _OF_ALL_ROWS}
        kept = {name: None if is_dask(value) else value for name, value in results.items()}
        return super().__getstate__() | kept


def _assign(core: Consensus, members: Step, backend: Backend, rows: Any) -> Array:
    return core.assign(backend, members(backend, rows))


def _describe(
    core: Consensus, members: Step, label: Step | None, backend: Backend, rows: Any
) -> tuple[Hypergraph, Array]:
    table = members(backend, rows)
    labels = core.assign(backend, table) if label is None else label(backend, rows)
    codes = core.ensemble.encode(backend, table)
    return Hypergraph(backend, codes, backend.xp.ones(len(labels), np.int64)), labels


def _count(describe: _Described, k: int, backend: Backend, rows: Any) -> tuple[np.ndarray, int]:
    H, labels = describe(backend, rows)
    return to_host(H.count_by(labels, k)), int((labels < 0).sum())


def _judge(
    describe: _Described, profile: Profile, backend: Backend, rows: Any
) -> tuple[Array, Array, Array]:
    H, labels = describe(backend, rows)
    return labels, *item_consensus(H, profile.on(backend), labels)
