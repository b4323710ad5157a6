"""What a family of members is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from coassoc.backends.base import Array
from coassoc.data.workspace import Workspace
from coassoc.ensemble import Labeller

Members: TypeAlias = tuple[Array, Labeller | None]
"""Labels (members, n), negative to abstain, and the way to label new rows if there is one.

With a `VertexLabeller`, the labels are those of the graphs' vertices, and not of all n rows.
"""

Family: TypeAlias = Callable[[Workspace, np.ndarray, np.random.Generator], Members]
"""Makes one member for each of the cluster counts, all at once."""
