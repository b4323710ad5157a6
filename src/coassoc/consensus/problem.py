"""What a consensus method is given, and what it returns."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from coassoc.backends.base import Array
from coassoc.ensemble.hypergraph import Hypergraph
from coassoc.numerics.linkage.tree import Merges


class Problem(NamedTuple):
    """Split the rows of `H` into `n_clusters`, at most their number.

    `H` holds the selected clusters; none of its rows or partitions is empty. `whole` is the
    full ensemble, `places` gives each of its rows' place in `H`, or -1, and `partitions` are
    those of its partitions that `H` has. A linkage compresses more than `exact_rows` rows.
    """

    H: Hypergraph
    n_clusters: int
    rng: np.random.Generator
    whole: Hypergraph
    places: Array
    partitions: Array
    exact_rows: float


class Cut(NamedTuple):
    """A label below `n_clusters` for each row of the problem's H, and a tree if there is one.

    A row labelled -1 is placed afterwards by its mean co-association. `partition_weights` are
    those that the method gave the partitions of H, if they did not all count alike.
    """

    labels: Array
    merges: Merges | None = None
    compressed: bool = False
    partition_weights: Array | None = None
