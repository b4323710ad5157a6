"""What a family of members is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from coassoc.backends.base import Array
from coassoc.data.workspace import Workspace
from coassoc.ensemble import Labeller
from coassoc.graphs.neighbourhood import Neighbourhood

type Members = tuple[Array, Labeller | None]
"""Labels (members, n), negative to abstain, and the way to label new rows if there is one."""

type Family = Callable[[Workspace, np.ndarray, np.random.Generator], Members]
"""Makes one member for each of the cluster counts, all at once."""


type GraphFamily = Callable[[Neighbourhood, np.ndarray, np.random.Generator], Array]
"""Likewise, but gives labels (members, vertices). Each row follows its nearest vertex."""
