"""Making the levels nest around the final labels."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from coassoc.graphs.crossing import commonest, renumbered
from coassoc.graphs.neighbourhood import Neighbourhood


def nested_levels(
    neighbourhood: Neighbourhood, labels: np.ndarray, others: Iterable[np.ndarray]
) -> np.ndarray:
    """Return the anchors' (anchors, levels) labels, coarse to fine, with `labels` as they are.

    A level that nesting makes the same as its neighbour, or one cluster, is left out.
    """
    anchors, others = slice(neighbourhood.n_anchors), sorted(others, key=np.max)
    levels, k = [labels[anchors]], labels.max()
    for coarse in reversed([other[anchors] for other in others if other.max() < k]):
        merged = _numbered(commonest(levels[0], coarse), labels[anchors])
        if 0 < merged.max() < levels[0].max():
            levels.insert(0, merged)
    for fine in (other for other in others if other.max() > k):
        split = _numbered(_split(neighbourhood, levels[-1], fine), labels[anchors])
        if split.max() > levels[-1].max():
            levels.append(split)
    return np.stack(levels, axis=1).astype(np.int32)


def _split(
    neighbourhood: Neighbourhood, parents: np.ndarray, of_vertices: np.ndarray
) -> np.ndarray:
    """Give each fine cluster one parent. Its anchors in others follow their closest neighbour."""
    fine = of_vertices[: len(parents)]
    is_home = commonest(fine, parents) == parents
    split, strays = np.where(is_home, fine, -1), np.flatnonzero(~is_home)
    links = neighbourhood.edges_from(strays, of_vertices)[:, : len(parents)].tocoo()
    links.data *= is_home[links.col] & (parents[links.col] == parents[strays[links.row]])
    order = np.argsort(links.data, kind="stable")[np.count_nonzero(links.data == 0) :]
    split[strays[links.row[order]]] = fine[links.col[order]]  # the last, and strongest, counts
    split = np.where(split >= 0, split, commonest(parents, split))
    return split + (fine.max() + 1) * parents.astype(np.int64)


def _numbered(level: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Number clusters from 0, and keep the -1 of `labels`."""
    numbers = np.full(len(level), -1)
    numbers[labels >= 0] = renumbered(level[labels >= 0])
    return numbers
