"""Labelling rows by their nearest vertex of the neighbour graphs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from coassoc.backends import to_host
from coassoc.backends.base import Array, Backend
from coassoc.consensus.results import Consensus
from coassoc.graphs.neighbourhood import Neighbourhood, VertexFinder
from coassoc.members.labeller import MemberLabeller, at_vertices
from coassoc.storage.parts import stored


@stored("by-vertex")
@dataclass(frozen=True)
class VertexLabeller:
    """The nearest vertex decides, so this works whatever the members are.

    If the vertices are a sample, members that see all rows may part a row from its vertex. Such a
    row keeps what the `unrefined` consensus makes of the `members`' labels.
    """

    finder: VertexFinder
    labels: np.ndarray  # (2, vertices): before and after the refinement
    members: MemberLabeller | None = None
    unrefined: Consensus | None = None

    def __call__(self, backend: Backend, X: Any) -> Array:
        vertices = self.finder(backend, X)
        before, after = at_vertices(backend, self.labels, vertices)
        if self.members is None or self.unrefined is None:
            return after
        labels = self.unrefined.assign(backend, self.members(backend, X, vertices))
        return backend.xp.where(labels == before, after, labels)


def follow_vertices(
    core: Consensus,
    members: MemberLabeller,
    neighbourhood: Neighbourhood,
    before: Array,
    after: Array,
) -> tuple[Consensus, VertexLabeller]:
    """Move the rows that had their vertex's label `before` to its label `after`.

    Also returns the labeller that does the same for any row.
    """
    labels, vertices = core.row_labels[core.ensemble.row_of_point], neighbourhood.vertex_of_row
    follows = labels == before[vertices]
    labeller = VertexLabeller(neighbourhood.finder, np.stack([to_host(before), to_host(after)]))
    if not follows.all() and not members.unable:
        labeller = replace(labeller, members=members, unrefined=core)
    return core.amended(neighbourhood.backend.xp.where(follows, after[vertices], labels)), labeller
