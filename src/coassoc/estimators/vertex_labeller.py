"""How a `ConsensusClustering` that was stored by version 0.1.0 labels rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from coassoc.backends.base import Array, Backend
from coassoc.consensus.results import Consensus
from coassoc.graphs.finder import VertexFinder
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
