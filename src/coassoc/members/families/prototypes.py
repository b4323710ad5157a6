"""Labelling rows by their nearest prototype."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from coassoc.backends.base import Array, Backend
from coassoc.data.workspace import Reduction
from coassoc.numerics.kmeans import nearest_centres
from coassoc.storage.parts import stored


@stored("prototypes")
@dataclass(frozen=True)
class PrototypeLabeller:
    """Each member has `counts` of the stacked prototypes, and each prototype has a cluster."""

    reduction: Reduction
    prototypes: np.ndarray
    counts: np.ndarray
    clusters: np.ndarray

    def __call__(self, backend: Backend, X: Any) -> Array:
        return self.label(backend, self.reduction.apply(backend, X))

    def label(self, backend: Backend, points: Array) -> Array:
        nearest = nearest_centres(backend, points, backend.asarray(self.prototypes), self.counts)
        nearest += backend.asarray(np.cumsum(self.counts) - self.counts, np.int32)[:, None]
        return backend.asarray(self.clusters, np.int32)[nearest]
