"""Exact single linkage in linear memory."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import minimum_spanning_tree

from coassoc.backends import to_host
from coassoc.backends.compiler import kernel
from coassoc.numerics.linkage.similarity import Similarity
from coassoc.numerics.linkage.tree import Merges
from coassoc.progress import progress_bar


def spanning_forest(similarity: Similarity) -> Merges:
    """Join each piece to its most similar outsider, until only zeros are left (Borůvka 1926)."""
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
            bar.update(int(before - pieces.max()))
    # Ties can close cycles.
    graph = scipy.sparse.coo_array((-edges.levels, (edges.first, edges.second)), shape=(n, n))
    forest = minimum_spanning_tree(scipy.sparse.csr_matrix(graph)).tocoo()
    return Merges(forest.row, forest.col, -forest.data).strongest_first()


def tree_of_strips(strips: Iterable[np.ndarray], n: int) -> Merges:
    """Return the whole tree, given blocks of rows with their similarities to all earlier rows.

    Each pair is read once (SLINK; Sibson 1973). Negative similarities count as zero.
    """
    partners, levels, first = np.zeros(n, np.int64), np.full(n, -1.0), 0
    for strip in strips:
        _insert_rows(np.ascontiguousarray(strip, np.float64), first, partners, levels)
        first += len(strip)
    return Merges(np.arange(n - 1), partners[:-1], levels[:-1]).strongest_first()


@kernel
def _insert_rows(strip: np.ndarray, first: int, partners: np.ndarray, levels: np.ndarray) -> None:
    """A row is last of its group down to its level, where that joins the group of its partner."""
    for offset in range(len(strip)):
        new, row = first + offset, strip[offset]
        partners[new] = new
        for old in range(new):
            partner, level, offer = partners[old], levels[old], max(row[old], 0.0)
            row[partner] = max(row[partner], min(level, offer))
            if offer >= level:
                partners[old], levels[old] = new, offer
        for old in range(new):
            if levels[old] <= levels[partners[old]]:
                partners[old] = new
