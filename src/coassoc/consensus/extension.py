"""Extending a consensus of some rows to all rows, and to new ones."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from coassoc.backends import get_backend, to_host
from coassoc.backends.base import Array, Backend
from coassoc.consensus.results import Consensus, Extension, confidence_sums, mean_confidence
from coassoc.consensus.support import Profile, item_consensus
from coassoc.data.rows import Rows, Step
from coassoc.ensemble import Labeller
from coassoc.ensemble.hypergraph import Hypergraph
from coassoc.storage.parts import stored
from coassoc.validation import warn

_NAMES = ("cluster", "confidence", "runner_up")
_LIKE = tuple(np.empty(0, dtype) for dtype in (np.int64, np.float64, np.int64))


@stored("by-members")
@dataclass(frozen=True)
class ConsensusLabeller:
    """Labels rows by what the members make of them."""

    members: Labeller
    consensus: Consensus

    def __call__(self, backend: Backend, X: Any) -> Array:
        return self.consensus.assign(backend, self.members(backend, X))


def extend(
    core: Consensus,
    rows: Rows,
    members: Labeller,
    label: Step | None = None,
    sampled: Iterable[str] = (),
) -> Consensus:
    """Extend the consensus of a sample, or of the distinct label rows, to all `rows`.

    `label` gives a piece's clusters; by default they follow from the `members`' labels. Confidence
    is measured against every row. `sampled` names the steps that saw only the sample.
    """
    if rows.in_memory:
        return core
    describe, k = partial(_describe, core, members, label), core.n_clusters
    inside, unplaced = rows.sum(partial(_count, describe, k))
    if unplaced and core.ensemble.n_points < rows.shape[0]:
        warn(f"{unplaced:,} points lie in no base cluster of the sample, and get label -1.")
    profile = Profile.of_counts(core.ensemble.H, inside).on(get_backend("cpu"))
    results = rows.map_several(partial(_results, describe, profile), _NAMES, _LIKE)
    stability = rows.summarise(results[:2], partial(confidence_sums, k), mean_confidence, k)
    extension = Extension._make([*results, stability])
    return replace(core, linked=None, extension=extension, sampled=tuple(dict.fromkeys(sampled)))


def _describe(
    core: Consensus, members: Labeller, label: Step | None, backend: Backend, piece: Any
) -> Iterator[Any]:
    """Yield the rows' clusters, and then their hypergraph, which lazy labels do without."""
    if label is None:
        table = members(backend, piece)
        yield core.assign(backend, table)
    else:
        yield label(backend, piece)
        table = members(backend, piece)
    yield Hypergraph.of_points(backend, core.ensemble.encode(backend, table))


def _count(describe: Step, k: int, backend: Backend, piece: Any) -> tuple[np.ndarray, int]:
    labels, H = describe(backend, piece)
    return to_host(H.count_by(labels, k)), int((labels < 0).sum())


def _results(describe: Step, profile: Profile, backend: Backend, piece: Any) -> Iterator[Array]:
    described = describe(backend, piece)
    yield (labels := next(described))
    yield from item_consensus(next(described), profile.on(backend), labels)
