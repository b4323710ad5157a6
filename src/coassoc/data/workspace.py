"""The rows that a fit learns from, and the work on them that its steps share."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from coassoc.backends import get_backend
from coassoc.backends.base import Array, Backend, Points
from coassoc.data.form import Form
from coassoc.data.frame import Frame, normalise
from coassoc.data.projection import Projection, leading_components, projected
from coassoc.data.rows import MemoryRows, Rows, Step
from coassoc.storage.parts import stored


@stored("reduction")
class Reduction(NamedTuple):
    """Puts new rows beside `Workspace.reduced` points."""

    frame: Frame
    projection: Projection | None

    def apply(self, backend: Backend, X: Any) -> Array:
        return projected(backend, self.frame.apply(backend, X), self.projection)


class Workspace:
    """Checked data `X` in this process: all of `rows`, or a sample if they are too many."""

    def __init__(self, backend: Backend, X: Any, rows: Rows | None = None) -> None:
        self.backend, self.X, self.n_rows = backend, X, X.shape[0]
        self.rows = rows or MemoryRows(backend.name, Form(), X)
        self.is_sample = not self.rows.in_memory and self.n_rows < self.rows.shape[0]
        self.form = self.rows.form if self.rows.in_memory else Form()  # of results for X
        self._reduced: tuple[Array, Reduction] | None = None

    @staticmethod
    def of(rows: Rows, rng: np.random.Generator) -> Workspace:
        return Workspace(get_backend(rows.backend), rows.sample(rng), rows)

    @property
    def points(self) -> Points:
        return self._normalised[0]

    @property
    def frame(self) -> Frame:
        return self._normalised[1]

    def reduced(self, rng: np.random.Generator) -> tuple[Array, Reduction]:
        """Return dense points: the leading principal components, if there are many features."""
        if self._reduced is None:
            projection = leading_components(self.backend, self.points, rng)
            points = projected(self.backend, self.points, projection)
            if projection is not None:  # `Points` have no entry above 1
                scale = 2.0 ** -int(np.frexp(float(abs(points).max()))[1])
                points *= np.float32(scale)
                projection = projection.times(scale)
            self._reduced = points, Reduction(self.frame, projection)
        return self._reduced

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        """Draw up to `size` distinct rows of X, in ascending order."""
        rows = rng.choice(self.n_rows, min(size, self.n_rows), replace=False)
        return self.backend.asarray(np.sort(rows))

    def then(self, step: Step, known: Any) -> Rows:
        """Return the rows that `step` makes of all rows. `known` is what it makes of X."""
        if self.rows.in_memory:
            return MemoryRows(self.rows.backend, self.form, known)
        return self.rows.then(step)

    def map(self, step: Step, known: Array, name: str | None = None) -> Array:
        """Return `step`'s array for all rows, in the input's form. `known` is the one for X."""
        return self.then(step, known).map(lambda _, piece: piece, name, like=known)

    @cached_property
    def _normalised(self) -> tuple[Points, Frame]:
        backend = self.backend
        if not self.is_sample:
            return normalise(backend, self.X)
        # The fixed-point sums need every row within the frame, sampled or not.
        parts = (self.X, self.rows.extremes)
        if scipy.sparse.issparse(self.X):
            frame = normalise(backend, scipy.sparse.vstack(parts, format="csr"))[1]
            return frame.apply(backend, self.X), frame
        points, frame = normalise(backend, backend.xp.concatenate([*map(backend.asarray, parts)]))
        return points[: self.n_rows], frame
