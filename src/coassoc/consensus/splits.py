"""Looking inside a group of rows for a border that the partitions support."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from coassoc.backends import row_blocks, to_host
from coassoc.backends.threads import each
from coassoc.consensus.borders import Borders, Group
from coassoc.numerics.linkage.agglomeration import agglomerate_matrix
from coassoc.numerics.linkage.tree import Merges

_SAMPLE = 128  # rows of a group that are linked
_FORKS = 4  # at the top of a tree, that are tried


class Split(NamedTuple):
    worth: float
    sides: tuple[Group, ...]


NO_SPLIT = Split(0.0, ())

type Forks = list[np.ndarray]
"""The rows on the two sides of each of a tree's top forks, one side after the other."""


def forks_of_samples(borders: Borders, groups: Sequence[Group]) -> list[Forks]:
    """Link a sample of each group, half of it the rows that fit worst, where a small class lies."""
    H, large = borders.H, [at for at, group in enumerate(groups) if len(group.rows) > _SAMPLE]
    fits = dict(zip(large, borders.own_support([groups[at] for at in large]), strict=True))

    def sample(at: int) -> np.ndarray:
        if at not in fits:
            return groups[at].rows
        worst, rest = np.split(groups[at].rows[fits[at].argsort(kind="stable")], [_SAMPLE // 2])
        running = np.cumsum(borders.counts[rest])
        evenly = np.searchsorted(running, np.linspace(0, running[-1], _SAMPLE // 2))
        return np.union1d(worst, rest[evenly])

    samples = each(sample, len(groups), 50 * sum(map(len, fits.values())))
    table = to_host(H.backend.xp.take(H.codes.table, H.backend.asarray(np.concatenate(samples)), 1))
    tables = np.split(table, np.cumsum([len(rows) for rows in samples[:-1]], dtype=int), axis=1)

    def forks(at: int) -> Forks:
        # Above zero, so that the tree is whole.
        agreement, rows = _agreement(borders, tables[at]) + 1e-6, samples[at]
        merges = agglomerate_matrix(agreement, borders.counts[rows])
        return top_forks(borders, rows, merges, borders.few)

    return each(forks, len(groups), sum(part.size * part.shape[1] for part in tables))


def top_forks(borders: Borders, rows: np.ndarray, merges: Merges, least: float) -> Forks:
    """Return those whose sides have `least` points each, of a whole tree over `rows`."""
    sides = []
    for step in merges.forks(borders.counts[rows], least)[-_FORKS:].tolist():
        pieces = merges.take(slice(step)).pieces(len(rows))
        ends = [rows[pieces == pieces[end]] for end in (merges.first[step], merges.second[step])]
        sides += sorted(ends, key=lambda end: -borders.counts[end].sum())  # the first takes ties
    return sides


def best_splits(borders: Borders, groups: Sequence[Group], forks: Sequence[Forks]) -> list[Split]:
    """Share each group out between the sides of each of its forks, and keep the best border."""
    asked = [at for at, sides in enumerate(forks) if sides]
    seeds = borders.counted([side for sides in forks for side in sides])
    marks = borders.prefer_second(
        (groups[at], np.array([*islice(seeds, len(forks[at]))])) for at in asked
    )
    ways = {
        at: [mark for mark in found.T.copy() if 0 < np.count_nonzero(mark) < len(mark)]
        for at, found in zip(asked, marks, strict=True)
    }
    counted = borders.counted([groups[at].rows.compress(mark) for at in asked for mark in ways[at]])
    best = [NO_SPLIT] * len(groups)
    for at in filter(ways.get, asked):
        group, seconds = groups[at], np.array([*islice(counted, len(ways[at]))])
        worths = borders.worth_within(group, seconds)
        if worths[way := int(worths.argmax())] > 0:
            mark, second = ways[at][way], seconds[way]
            first = borders.group(group.rows.compress(~mark), borders.spread(group) - second)
            sides = first, borders.group(group.rows.compress(mark), second)
            best[at] = Split(float(worths[way]), sides)
    return best


def _agreement(borders: Borders, table: np.ndarray) -> np.ndarray:
    """Return the weighted share of the partitions labelling two rows that put them together."""
    n = table.shape[1]
    labelled, weights = table >= 0, borders.weights.astype(np.float32)
    others, together = np.where(labelled, table, -2), np.zeros((n, n), np.float32)
    for part in row_blocks(len(table), n**2):
        together += np.einsum(
            "m,mij->ij", weights[part], table[part, :, None] == others[part, None]
        )
    return together / np.maximum((labelled.T * borders.weights) @ labelled, 1e-30)
