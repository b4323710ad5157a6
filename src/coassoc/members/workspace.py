"""What a family of members is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from coassoc.backends.base import Array, Backend, Points
from coassoc.ensemble import Labeller
from coassoc.numerics.points import Frame, framed


class Workspace:
    """Checked data, and the work on it that families share, done when first asked for."""

    def __init__(self, backend: Backend, X: Any) -> None:
        self.backend, self.X, self.n_rows = backend, X, X.shape[0]

    @property
    def points(self) -> Points:
        return self._framed[0]

    @property
    def frame(self) -> Frame:
        return self._framed[1]

    @cached_property
    def _framed(self) -> tuple[Points, Frame]:
        return framed(self.backend, self.X)


Members: TypeAlias = tuple[Array, Labeller | None]
"""Labels (members, n), negative to abstain, and the way to label new rows if there is one."""

Family: TypeAlias = Callable[[Workspace, np.ndarray, np.random.Generator], Members]
"""Makes one member for each of the cluster counts, all at once."""
