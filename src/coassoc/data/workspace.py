"""What a family of members is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from coassoc.backends.base import Array, Backend, Points
from coassoc.backends.points import dense_rows
from coassoc.data.frame import Frame, normalise
from coassoc.data.projection import Projection, project_points

REDUCED_FEATURES = 50


class View(NamedTuple):
    """Puts new rows beside `Workspace.reduced` points. Holds host arrays only, so it pickles."""

    frame: Frame
    projection: Projection | None

    def apply(self, backend: Backend, X: Any) -> Array:
        points = self.frame.apply(backend, X)
        if self.projection is None:
            return dense_rows(backend, points, slice(None))
        return self.projection.apply(backend, points)


class Workspace:
    """Checked data, and the work on it that families share, done when first asked for."""

    is_sample = False

    def __init__(self, backend: Backend, X: Any) -> None:
        self.backend, self.X, self.n_rows = backend, X, X.shape[0]
        self._reduced: tuple[Array, View] | None = None

    @property
    def points(self) -> Points:
        return self._normalised[0]

    @property
    def frame(self) -> Frame:
        return self._normalised[1]

    def reduced(self, rng: np.random.Generator) -> tuple[Array, View]:
        """Return dense points: the leading principal components, if there are many features."""
        if self._reduced is None:
            if self.points.shape[1] <= REDUCED_FEATURES:
                points, projection = dense_rows(self.backend, self.points, slice(None)), None
            else:
                points, projection = project_points(
                    self.backend, self.points, REDUCED_FEATURES, rng
                )
            self._reduced = points, View(self.frame, projection)
        return self._reduced

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        """Draw up to `size` distinct rows, in ascending order."""
        rows = rng.choice(self.n_rows, min(size, self.n_rows), replace=False)
        return self.backend.asarray(np.sort(rows))

    def derived(self, X: Array, step: Callable[[Backend, Any], Array]) -> Workspace:
        """Return a workspace for X, which `step` made from this one's rows."""
        return Workspace(self.backend, X)

    def member_labels(self, ensemble: Any) -> Any:
        """Return the members' labels for all rows, given their ensemble of `X`."""
        return ensemble

    def polished(
        self, labels: Array, centres: Array, counts: np.ndarray, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Carry on k-means runs over any rows that lie beyond `X`. Here there are none."""
        return labels, centres

    @cached_property
    def _normalised(self) -> tuple[Points, Frame]:
        return normalise(self.backend, self.X)
