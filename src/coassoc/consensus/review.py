"""Holding a method's cut against the whole ensemble, so that no cluster is wasted.

A method may spend a cluster on stray points or on an arbitrary half of a class, and then has to
leave two classes in one. So the best border inside any cluster is traded for the weakest one
between clusters, for as long as it is clearly better, and then for any rare class. Points that the
partitions outvote are moved. A sound cut comes back untouched.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import batched

import numpy as np

from coassoc.backends import get_backend, require_memory
from coassoc.backends.threads import each
from coassoc.consensus.borders import MOST, Borders, Group
from coassoc.consensus.rare import rare_classes
from coassoc.consensus.splits import Forks, Split, best_splits, forks_of_samples, top_forks
from coassoc.ensemble.hypergraph import Hypergraph
from coassoc.numerics.linkage.tree import Merges

_CLEARLY = 3  # times the odds
_WEAKER = 0.96  # of the worth of a certain border
_OUTVOTED = 1.25  # times as many votes against a row's own cluster as against another
_MISFIT = 0.5  # of the mean co-association within its cluster, below which a row may move
_ROUNDS = 3  # of placing
_NEAREST = 8  # groups, to which a group's rows can move
_AT_ONCE = 32  # groups, whose splits are sought together
_SIZEABLE = 0.1  # of the mean cluster

type Tree = tuple[Merges, np.ndarray] | None
"""A method's merges and each row's place in them, or -1."""
type Offer = tuple[Split, list[int]]
"""A split, and the groups that it would replace."""


def reviewed(
    H: Hypergraph,
    labels: np.ndarray,
    n_clusters: int,
    weights: np.ndarray,
    tree: Tree = None,
    only_if_clear: bool = False,
) -> np.ndarray | None:
    """Return better labels for the rows of H, or None if these are sound. Rows at -1 stay.

    `weights` are the partitions'. With `only_if_clear`, single rows move only after a trade, or if
    even the weakest border is certain. Costs O(uM + kK + k²), and a trade that of its groups again.
    """
    if n_clusters == 1 or not weights.any():
        return None
    borders = Borders(H, n_clusters, weights)
    count = int(labels.max()) + 1
    purpose = f"Reviewing the borders between {count:,} clusters"
    require_memory(get_backend("cpu"), 56 * count**2, purpose, "Pass literal=True.")
    given = _groups(borders, labels)
    groups = _placed(borders, given)
    traded = _with_rare_classes(borders, _traded(borders, groups, n_clusters, tree))
    if traded is not groups:
        return _labels(borders, _placed(borders, traded))
    if groups is given:
        return None
    if only_if_clear:
        sides = (groups[at] for at in _weakest_pair(borders.worth(groups, groups)))
        if not borders.is_certain(*sides):
            return None
    return _labels(borders, groups)


def _groups(borders: Borders, labels: np.ndarray) -> list[Group]:
    slots = (labels + 1).astype(np.min_scalar_type(labels.max() + 1))  # which sort by radix
    parts = np.split(np.argsort(slots, kind="stable"), np.cumsum(np.bincount(slots))[:-1])
    return borders.groups([rows for rows in parts[1:] if len(rows)])


def _labels(borders: Borders, groups: list[Group]) -> np.ndarray:
    labels = np.full(borders.H.n_rows, -1)
    for at, group in enumerate(groups):
        labels[group.rows] = at
    return labels


def _placed(borders: Borders, groups: list[Group]) -> list[Group]:
    for _ in range(_ROUNDS):
        if (moved := _moved(borders, groups)) is groups:
            break
        groups = moved
    return groups


def _moved(borders: Borders, groups: list[Group]) -> list[Group]:
    """Move each misfit that clearly belongs with another class."""
    nearness = borders.products(groups, groups, "units")
    least_fit = _MISFIT * np.array([borders.cohesion(group) for group in groups])
    sizes = np.array([group.size for group in groups])
    classes, asked = np.flatnonzero([group.companions > 1 for group in groups]), []
    for at, (group, fits) in enumerate(zip(groups, borders.own_support(groups), strict=True)):
        # Partitions divide a large class, so its rows may well be more often with a small one.
        least = least_fit[at] if group.companions >= borders.enough else np.inf
        misfits, rivals = group.rows[fits < least], classes[classes != at]
        rivals = rivals[np.argsort(-nearness[at, rivals], kind="stable")[:_NEAREST]]
        if len(misfits) and len(rivals):
            asked.append((misfits, np.append(at, rivals)))
    supports = borders.support((rows, [groups[at] for at in homes]) for rows, homes in asked)
    labels, any_moved = _labels(borders, groups), False
    for (rows, homes), support in zip(asked, supports, strict=True):
        against = 1 + 1e-6 - support
        is_outvoted = against.min(axis=1) < np.minimum(0.5, against[:, 0] / _OUTVOTED)
        # No row has a majority with a large class that most partitions divide.
        best, heirs = support.max(axis=1), homes[support.argmax(axis=1)]
        fits_there = best > np.maximum(_CLEARLY * support[:, 0], least_fit[heirs])
        is_outvoted |= fits_there & (sizes[heirs] > sizes[homes[0]])
        if 0 < is_outvoted.sum() < len(groups[homes[0]].rows):
            labels[rows[is_outvoted]], any_moved = heirs[is_outvoted], True
    return _groups(borders, labels) if any_moved else groups


def _traded(borders: Borders, groups: list[Group], n_clusters: int, tree: Tree) -> list[Group]:
    """Trade the weakest border between groups for the best inside one, while that clearly pays."""
    worths, splits = borders.worth(groups, groups), {}
    for _ in range(2 * n_clusters):
        np.fill_diagonal(worths, np.inf)
        weakest = worths.min() if len(groups) == n_clusters else 0.0
        if weakest >= _WEAKER * borders.highest_worth:
            break
        pair = _weakest_pair(worths)
        sides, new = [groups[at] for at in pair], [g for g in groups if id(g) not in splits]
        # The weakest border may run through a class as well.
        both = [borders.joined(*sides)] if len(groups) == n_clusters else []
        trees = [tree] * len(new) + [None] * len(both)
        for batch in batched(zip(new + both, trees, strict=True), _AT_ONCE):
            for (group, _), split in zip(batch, _best_splits(borders, batch), strict=True):
                splits[id(group)] = split, group  # holding the group keeps its id taken
        offers = [(splits[id(group)][0], [at]) for at, group in enumerate(groups)]
        offers += [(splits.pop(id(group))[0], pair) for group in both]
        good = [offer for offer in offers if _displaces(borders, offer[0], weakest, sides)]
        if not (good := good or _baring(borders, groups, offers[: len(groups)], weakest)):
            break
        split, parents = max(good, key=lambda offer: offer[0].worth)
        groups, worths = _replaced(borders, groups, worths, parents, list(split.sides))
        if len(groups) > n_clusters:
            # The new border comes last. It may have won by certainty, and must not go at once.
            worths[-1, -2] = worths[-2, -1] = max(split.worth, np.nextafter(weakest, 1))
            groups, worths = _without_weakest(borders, groups, worths)
    return groups


def _baring(
    borders: Borders, groups: list[Group], offers: list[Offer], weakest: float
) -> list[Offer]:
    """Return the splits, one offered by each group, that lay bare a far weaker border.

    A border through a class looks sound as long as one side holds another class too.
    """
    offers = [offer for offer in offers if offer[0].worth > max(0.5, weakest)]
    if not offers:
        return []
    worths = borders.worth([side for split, _ in offers for side in split.sides], groups)
    bared = [
        np.delete(pair, parents, axis=1).min(initial=1)
        for pair, (_, parents) in zip(np.split(worths, len(offers)), offers, strict=True)
    ]
    return [
        offer
        for offer, worth in zip(offers, bared, strict=True)
        if worth < 0.5 and _beats(offer[0].worth, worth)
    ]


def _with_rare_classes(borders: Borders, groups: list[Group]) -> list[Group]:
    """Trade the weakest border for a rare class, if far fewer partitions keep that border."""
    for rows, share in rare_classes(borders):
        homes = np.unique(_labels(borders, groups)[rows]).tolist()
        size = borders.counts[rows].sum()
        if len(groups) < 2 or homes[0] < 0 or min(groups[at].size for at in homes) < 2 * size:
            continue
        rare, *left = borders.groups([rows, *(np.setdiff1d(groups[at].rows, rows) for at in homes)])
        rests = list((dict(enumerate(groups)) | dict(zip(homes, left, strict=True))).values())
        pair = _weakest_pair(borders.worth(rests, rests))
        if share > _CLEARLY * borders.sharpness(*(rests[at] for at in pair)):
            both = borders.joined(*(rests[at] for at in pair))
            groups = [*(rest for at, rest in enumerate(rests) if at not in pair), both, rare]
    return groups


def _weakest_pair(worths: np.ndarray) -> list[int]:
    np.fill_diagonal(worths, np.inf)
    return [int(at) for at in np.unravel_index(worths.argmin(), worths.shape)]


def _displaces(borders: Borders, split: Split, worth: float, sides: list[Group]) -> bool:
    """Tell whether a split should replace the border of this worth between two `sides`.

    If most partitions support that border, it stands against all but a certain one. Groups of
    outliers are well supported too, so a small group gives way more easily and wins less easily.
    """
    if worth < 0.5 and _beats(split.worth, worth):
        return True
    if split.worth <= 0.5:
        return False
    was_small, is_small = _is_small(borders, sides), _is_small(borders, split.sides)
    if was_small and not is_small:
        return worth < split.worth or (
            borders.is_certain(*split.sides) and not borders.is_certain(*sides)
        )
    if is_small and not was_small and not _beats(split.worth, worth):
        # Fine partitions support any line through a large class, but few keep it exactly.
        is_sharp = borders.sharpness(*split.sides) > max(MOST, _CLEARLY * borders.sharpness(*sides))
        return is_sharp and worth < split.worth
    return worth < _WEAKER * split.worth and borders.is_certain(*split.sides)


def _is_small(borders: Borders, sides: Sequence[Group]) -> bool:
    return min(side.size for side in sides) < _SIZEABLE * borders.mean_size


def _beats(new: float, old: float) -> bool:
    """Compare the odds. The floor keeps a border of next to no worth from beating one of none."""
    return new * (1 - old) > _CLEARLY * max(old, 0.02) * (1 - new)


def _best_splits(borders: Borders, batch: Sequence[tuple[Group, Tree]]) -> list[Split]:
    """Split each group by a sample of its rows, and by the method's tree if it comes with one."""
    groups, n = [group for group, _ in batch], len(batch)
    cost = sum(20 * borders.H.n_rows for _, tree in batch if tree)
    own = each(lambda at: _forks_of_tree(borders, *batch[at]), n, cost)
    splits = best_splits(borders, groups * 2, forks_of_samples(borders, groups) + own)
    return [
        _preferred(borders, splits[n + at], splits[at]) if own[at] else splits[at]
        for at in range(n)
    ]


def _forks_of_tree(borders: Borders, group: Group, tree: Tree) -> Forks:
    if tree is None:
        return []
    merges, places = tree
    if len(rows := group.rows[places[group.rows] >= 0]) < 2:
        return []
    least = max(borders.few, _SIZEABLE * borders.mean_size)
    return top_forks(borders, rows, merges.among(places[rows]), least)


def _preferred(borders: Borders, own: Split, found: Split) -> Split:
    """Prefer the method's own way to split a group."""
    is_better = found.worth > own.worth and borders.is_certain(*found.sides)
    return found if is_better or _beats(found.worth, own.worth) else own


def _without_weakest(
    borders: Borders, groups: list[Group], worths: np.ndarray
) -> tuple[list[Group], np.ndarray]:
    """Dissolve the lesser side of the weakest border, and give each row to the group it fits."""
    lost = min(_weakest_pair(worths), key=lambda at: groups[at].companions)
    nearness = borders.products([groups[lost]], groups, "units")[0]
    ranked = np.lexsort(([-group.size for group in groups], -nearness))
    heirs, rows = ranked[ranked != lost][:_NEAREST], groups[lost].rows
    heir_of = heirs[borders.affinities(rows, [groups[at] for at in heirs]).argmax(axis=1)]
    heirs = np.unique(heir_of)
    grown = borders.groups([np.union1d(groups[at].rows, rows[heir_of == at]) for at in heirs])
    return _replaced(borders, groups, worths, [lost, *heirs.tolist()], grown)


def _replaced(
    borders: Borders, groups: list[Group], worths: np.ndarray, gone: list[int], new: list[Group]
) -> tuple[list[Group], np.ndarray]:
    kept = np.delete(np.arange(len(groups)), gone)
    groups = [*(groups[at] for at in kept), *new]
    added = borders.worth(new, groups)
    return groups, np.block([[worths[np.ix_(kept, kept)], added[:, : len(kept)].T], [added]])
