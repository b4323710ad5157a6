"""Holding a method's cut against the whole ensemble, so that no cluster is wasted.

A method may spend a cluster on stray points or on an arbitrary half of a class, and then has to
leave two classes in one. So the best border inside any cluster is traded for the weakest one
between clusters, for as long as it is clearly better, and then for any rare class. Points that the
partitions outvote are moved. A sound cut comes back untouched.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from coassoc.backends import get_backend, require_memory
from coassoc.consensus.borders import Borders, Group
from coassoc.consensus.rare import rare_classes
from coassoc.consensus.splits import NO_SPLIT, Split, split_by_sample, split_by_tree
from coassoc.ensemble.hypergraph import Hypergraph
from coassoc.numerics.linkage.tree import Merges

_CLEARLY = 3  # times the odds
_WEAKER = 0.96  # of the worth of a certain border
_OUTVOTED = 1.25  # times as many votes against a row's own cluster as against another
_MISFIT = 0.5  # of the mean co-association within its cluster, below which a row may move
_ROUNDS = 3  # of placing
_NEAREST = 8  # groups, to which a group's rows can move
_SIZEABLE = 0.1  # of the mean cluster

type Tree = tuple[Merges, np.ndarray] | None
"""A method's merges and each row's place in them, or -1."""


def reviewed(
    H: Hypergraph,
    labels: np.ndarray,
    n_clusters: int,
    weights: np.ndarray,
    tree: Tree = None,
    only_if_traded: bool = False,
) -> np.ndarray | None:
    """Return better labels for the rows of H, or None if these are sound. Rows at -1 stay.

    `weights` are the partitions'. Costs O(uM + kK + k²), and a trade that of its groups again.
    """
    if n_clusters == 1 or not weights.any():
        return None
    # Its hundreds of small sums each depend on the last, so a GPU would mostly wait.
    borders = Borders(H.on(get_backend("cpu")), n_clusters, weights)
    count = int(labels.max()) + 1
    purpose = f"Reviewing the borders between {count:,} clusters"
    require_memory(borders.H.backend, 56 * count**2, purpose, "Pass literal=True.")
    given = _groups(borders, labels)
    groups = _placed(borders, given)
    traded = _with_rare_classes(borders, _traded(borders, groups, n_clusters, tree))
    if traded is not groups:
        return _labels(borders, _placed(borders, traded))
    return None if groups is given or only_if_traded else _labels(borders, groups)


def _groups(borders: Borders, labels: np.ndarray) -> list[Group]:
    parts = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels + 1))[:-1])
    return [borders.group(rows) for rows in parts[1:] if len(rows)]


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
    """Move each misfit that most partitions put with another class, and fewer with its own."""
    labels, nearness = _labels(borders, groups), borders.products(groups, groups, "units")
    before, classes = labels.copy(), np.flatnonzero([group.companions > 1 for group in groups])
    for at, group in enumerate(groups):
        rivals = classes[classes != at]
        rivals = rivals[np.argsort(-nearness[at, rivals], kind="stable")[:_NEAREST]]
        support = borders.support(group.rows, [group, *(groups[other] for other in rivals)])
        against = 1 + 1e-6 - support
        is_outvoted = against.min(axis=1) < np.minimum(0.5, against[:, 0] / _OUTVOTED)
        # Partitions divide a large class, so its rows may well be more often with a small one.
        if group.companions >= borders.enough:
            is_outvoted &= support[:, 0] < _MISFIT * borders.cohesion(group)
        if not is_outvoted.all():
            labels[group.rows[is_outvoted]] = rivals[support[is_outvoted].argmax(axis=1) - 1]
    return groups if np.array_equal(labels, before) else _groups(borders, labels)


def _traded(borders: Borders, groups: list[Group], n_clusters: int, tree: Tree) -> list[Group]:
    """Trade the weakest border between groups for the best inside one, while that clearly pays."""
    worths, splits = borders.worth(groups, groups), {}
    for _ in range(2 * n_clusters):
        np.fill_diagonal(worths, np.inf)
        weakest = worths.min() if len(groups) == n_clusters else 0.0
        if weakest >= _WEAKER * borders.highest_worth:
            break
        for group in groups:
            if id(group) not in splits:  # holding the group keeps its id taken
                splits[id(group)] = _best_split(borders, group, tree), group
        offers = [(splits[id(group)][0], [at]) for at, group in enumerate(groups)]
        pair = _weakest_pair(worths)
        if len(groups) == n_clusters:  # the weakest border may run through a class as well
            both = borders.group(np.union1d(*(groups[at].rows for at in pair)))
            offers.append((_best_split(borders, both, None), pair))
        sides = [groups[at] for at in pair]
        offers = [offer for offer in offers if _displaces(borders, offer[0], weakest, sides)]
        if not offers:
            break
        split, parents = max(offers, key=lambda offer: offer[0].worth)
        groups, worths = _replaced(borders, groups, worths, parents, list(split.sides))
        if len(groups) > n_clusters:
            # The new border comes last. It may have won by certainty, and must not go at once.
            worths[-1, -2] = worths[-2, -1] = max(split.worth, np.nextafter(weakest, 1))
            groups, worths = _without_weakest(borders, groups, worths)
    return groups


def _with_rare_classes(borders: Borders, groups: list[Group]) -> list[Group]:
    """Trade the weakest border for a rare class, if far fewer partitions keep that border."""
    for rows, share in rare_classes(borders):
        labels, rare = _labels(borders, groups), borders.group(rows)
        homes = np.unique(labels[rows]).tolist()
        if len(groups) < 2 or homes[0] < 0 or min(groups[at].size for at in homes) < 2 * rare.size:
            continue
        rests = [
            borders.group(np.setdiff1d(group.rows, rows)) if at in homes else group
            for at, group in enumerate(groups)
        ]
        pair = _weakest_pair(borders.worth(rests, rests))
        if share > _CLEARLY * borders.sharpness(*(rests[at] for at in pair)):
            both = borders.group(np.union1d(*(rests[at].rows for at in pair)))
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
        return False
    return worth < _WEAKER * split.worth and borders.is_certain(*split.sides)


def _is_small(borders: Borders, sides: Sequence[Group]) -> bool:
    return min(side.size for side in sides) < _SIZEABLE * borders.mean_size


def _beats(new: float, old: float) -> bool:
    """Compare the odds. The floor keeps a border of next to no worth from beating one of none."""
    return new * (1 - old) > _CLEARLY * max(old, 0.02) * (1 - new)


def _best_split(borders: Borders, group: Group, tree: Tree) -> Split:
    """Prefer the method's own way to split a group."""
    if len(group.rows) < 2:
        return NO_SPLIT
    found = split_by_sample(borders, group)
    if tree is None:
        return found
    merges, places = tree
    rows = group.rows[places[group.rows] >= 0]
    least = max(borders.few, _SIZEABLE * borders.mean_size)
    if len(rows) < 2:
        return found
    own = split_by_tree(borders, group, rows, merges.among(places[rows]), least)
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
    grown = [borders.group(np.union1d(groups[at].rows, rows[heir_of == at])) for at in heirs]
    return _replaced(borders, groups, worths, [lost, *heirs.tolist()], grown)


def _replaced(
    borders: Borders, groups: list[Group], worths: np.ndarray, gone: list[int], new: list[Group]
) -> tuple[list[Group], np.ndarray]:
    kept = np.delete(np.arange(len(groups)), gone)
    groups = [*(groups[at] for at in kept), *new]
    added = borders.worth(new, groups)
    return groups, np.block([[worths[np.ix_(kept, kept)], added[:, : len(kept)].T], [added]])
