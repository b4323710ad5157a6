"""A workspace that holds a sample, and reaches the other rows through sums."""

from __future__ import annotations

from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy.sparse

from coassoc.backends.base import Array, Backend, Points
from coassoc.data.frame import Frame, normalise
from coassoc.data.workspace import Workspace
from coassoc.distributed.kmeans import SummedBatch
from coassoc.distributed.shards import Shards, Step
from coassoc.ensemble import Ensemble, Labeller
from coassoc.members.assemble import MemberError, StackedLabeller
from coassoc.numerics.kmeans import KMeansSettings, kmeans

_PASSES = 10  # the centres have converged on the sample already


class ShardedWorkspace(Workspace):
    """`X` holds some rows of `shards`, or all of them if they are few."""

    def __init__(self, backend: Backend, shards: Shards, X: Any) -> None:
        super().__init__(backend, X)
        self.shards = shards
        self.is_sample = self.n_rows < shards.shape[0]
        self.passes = shards.setting("kmeans-passes", _PASSES, 1)

    def derived(self, X: Array, step: Step) -> Workspace:
        return ShardedWorkspace(self.backend, self.shards.then(step), X)

    def polished(
        self, labels: Array, centres: Array, counts: np.ndarray, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        if not self.is_sample or self.passes == 1:
            return labels, centres
        batch = partial(SummedBatch, self.shards.then(self.frame.apply))
        settings = KMeansSettings(max_iter=self.passes)
        return kmeans(self.backend, self.points, counts, rng, None, settings, centres, batch)[:2]

    def member_labels(self, ensemble: Ensemble) -> Shards:
        labeller = labeller_of(ensemble)
        return self.shards.then(lambda backend, X: labeller(backend, X).T)

    @cached_property
    def _normalised(self) -> tuple[Points, Frame]:
        if not self.is_sample:
            return normalise(self.backend, self.X)
        # The fixed-point sums need every row within the frame, sampled or not.
        xp, parts = self.backend.xp, (self.X, self.shards.extremes)
        if scipy.sparse.issparse(self.X):
            frame = normalise(self.backend, scipy.sparse.vstack(parts, format="csr"))[1]
            return frame.apply(self.backend, self.X), frame
        points, frame = normalise(
            self.backend, xp.concatenate(list(map(self.backend.asarray, parts)))
        )
        return points[: self.n_rows], frame


def labeller_of(ensemble: Ensemble) -> Labeller:
    """Return the members' way to label the rows outside the sample."""
    assert isinstance(ensemble.labeller, StackedLabeller)
    if name := ensemble.labeller.unable:
        raise MemberError(
            f"{name} cannot label new rows, and members see only a sample of a Dask array "
            "or of streamed data. Choose members that have a predict method."
        )
    return ensemble.labeller
