"""Looking inside a group of rows for a border that the partitions support."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from coassoc.backends import row_blocks, to_host
from coassoc.consensus.borders import Borders, Group
from coassoc.numerics.linkage.agglomeration import agglomerate_matrix
from coassoc.numerics.linkage.tree import Merges

_SAMPLE = 128  # rows of a group that are linked
_FORKS = 4  # at the top of a tree, that are tried


class Split(NamedTuple):
    worth: float
    sides: tuple[Group, ...]


NO_SPLIT = Split(0.0, ())


def split_by_sample(borders: Borders, group: Group) -> Split:
    """Link a sample of the group, half of it the rows that fit worst, where a small class lies."""
    rows = group.rows
    if len(rows) > _SAMPLE:
        order = np.argsort(borders.support(rows, [group])[:, 0], kind="stable")
        worst, rest = np.split(rows[order], [_SAMPLE // 2])
        running = np.cumsum(borders.counts[rest])
        evenly = np.searchsorted(running, np.linspace(0, running[-1], _SAMPLE // 2))
        rows = np.union1d(worst, rest[evenly])
    # Above zero, so that the tree is whole.
    merges = agglomerate_matrix(_agreement(borders, rows) + 1e-6, borders.counts[rows])
    return split_by_tree(borders, group, rows, merges, borders.few)


def split_by_tree(
    borders: Borders, group: Group, rows: np.ndarray, merges: Merges, least: float
) -> Split:
    """Share the group out between the sides of a top fork that have `least` points each.

    `merges` is a whole tree over `rows`, which are some or all of the group's.
    """
    best = NO_SPLIT
    for step in merges.forks(borders.counts[rows], least)[-_FORKS:].tolist():
        pieces = merges.take(slice(step)).pieces(len(rows))
        ends = (merges.first[step], merges.second[step])
        sides = [borders.group(rows[pieces == pieces[end]]) for end in ends]
        best = max(best, _shared_out(borders, group, sides), key=lambda split: split.worth)
    return best


def _shared_out(borders: Borders, group: Group, seeds: list[Group]) -> Split:
    seeds = sorted(seeds, key=lambda seed: -seed.size)  # the larger takes the ties
    side = borders.affinities(group.rows, seeds).argmax(axis=1)
    if side.min() == side.max():
        return NO_SPLIT
    first, second = (borders.group(group.rows[side == at]) for at in (0, 1))
    return Split(float(borders.worth([first], [second])[0, 0]), (first, second))


def _agreement(borders: Borders, rows: np.ndarray) -> np.ndarray:
    """Return the weighted share of the partitions labelling two rows that put them together."""
    table = to_host(borders.H.codes.table[:, borders.H.backend.asarray(rows)])
    labelled, weights = table >= 0, borders.weights.astype(np.float32)
    others, together = np.where(labelled, table, -2), np.zeros((len(rows), len(rows)), np.float32)
    for part in row_blocks(len(table), len(rows) ** 2):
        together += np.einsum(
            "m,mij->ij", weights[part], table[part, :, None] == others[part, None]
        )
    return together / np.maximum((labelled.T * borders.weights) @ labelled, 1e-30)
