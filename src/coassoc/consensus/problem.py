"""What a consensus method is given, and what it returns."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from coassoc.backends.base import Array
from coassoc.hypergraph import Hypergraph
from coassoc.numerics.tree import Merges


class Problem(NamedTuple):
    """Split the rows of `graph` into `n_clusters`, at most their number.

    `graph` holds the selected clusters; none of its rows or partitions is empty. `whole` is the
    full ensemble, `places` gives each of its rows' place in `graph`, or -1, and `partitions` are
    those of its partitions that `graph` has. A linkage compresses more than `exact_rows` rows.
    """

    graph: Hypergraph
    n_clusters: int
    rng: np.random.Generator
    whole: Hypergraph
    places: Array
    partitions: Array
    exact_rows: float


class Cut(NamedTuple):
    """A label below `n_clusters` for each row of the problem's graph, and a tree if there is one.

    A row labelled -1 is placed afterwards by its mean co-association.
    """

    labels: Array
    merges: Merges | None = None
    compressed: bool = False
