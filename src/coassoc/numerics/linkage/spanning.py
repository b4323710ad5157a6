"""Exact single linkage in linear memory, as a maximum spanning forest (Borůvka 1926)."""

from __future__ import annotations

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import minimum_spanning_tree

from coassoc.backends import to_host
from coassoc.numerics.linkage.similarity import Similarity
from coassoc.numerics.linkage.tree import Merges
from coassoc.progress import progress_bar


def spanning_forest(similarity: Similarity) -> Merges:
    """Join each piece to its most similar outsider, until only zero similarities are left."""
    backend, n = similarity.backend, similarity.rows.shape[0]
    edges, pieces, reaches_out = Merges.none(), np.arange(n), np.ones(n, bool)
    with progress_bar("linkage", n - 1, "merge") as bar:
        # The largest piece need not search: the others find their own way to it.
        while len(asking := np.flatnonzero(reaches_out & (pieces != np.bincount(pieces).argmax()))):
            groups, rows = backend.asarray(pieces, np.int32), backend.asarray(asking)
            everyone = similarity.side(backend.xp.arange(n), groups)
            found = similarity.best_neighbours(similarity.side(rows, groups[rows]), everyone)
            values, nearest = map(to_host, found)
            reaches_out[asking] = values > 0
            offers = Merges(asking, nearest, values).take(values > 0).strongest_first()
            best = np.unique(pieces[offers.first], return_index=True)[1]
            edges = Merges.joined([edges, offers.take(best)])
            before, pieces = pieces.max(), edges.pieces(n)
            bar.update(before - pieces.max())
    # Ties can close cycles.
    graph = scipy.sparse.coo_array((-edges.levels, (edges.first, edges.second)), shape=(n, n))
    forest = minimum_spanning_tree(scipy.sparse.csr_matrix(graph)).tocoo()
    return Merges(forest.row, forest.col, -forest.data).strongest_first()
