"""Sequences of merges: cutting them, and writing them in SciPy's format."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from coassoc.backends.compiler import helper, kernel
from coassoc.storage.parts import stored


@stored("merges")
class Merges(NamedTuple):
    """Step i joins the groups of rows `first[i]` and `second[i]`, at similarity `levels[i]`."""

    first: np.ndarray
    second: np.ndarray
    levels: np.ndarray

    @staticmethod
    def none() -> Merges:
        return Merges(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))

    @staticmethod
    def at_level(first: np.ndarray, second: np.ndarray, level: float) -> Merges:
        return Merges(first, second, np.full(len(first), level))

    @staticmethod
    def joined(parts: Sequence[Merges]) -> Merges:
        return Merges(*(np.concatenate(field) for field in zip(*parts, strict=True)))

    def take(self, steps: np.ndarray | slice) -> Merges:
        return Merges(*(field[steps] for field in self))

    def renamed(self, rows: np.ndarray) -> Merges:
        return Merges(rows[self.first], rows[self.second], self.levels)

    def strongest_first(self) -> Merges:
        return self.take(np.argsort(-self.levels, kind="stable"))

    def pieces(self, n_rows: int) -> np.ndarray:
        """Number the groups that these merges leave, from 0."""
        return _number_pieces(self.first.astype(np.int64), self.second.astype(np.int64), n_rows)

    def forks(self, sizes: np.ndarray, least: float) -> np.ndarray:
        """Return the steps of a whole tree that join two groups of at least `least` points."""
        tree = self._nodes(sizes)
        large = np.append(sizes, tree[:, 3]) >= least
        return np.flatnonzero(large[tree[:, :2].astype(np.int64)].all(axis=1))

    def among(self, rows: np.ndarray) -> Merges:
        """Return the whole tree that this one makes of some rows, named by their positions.

        A row may be listed more than once, and its copies then merge first.
        """
        held = np.full(len(self.first) + 1, -1)
        held[rows] = np.arange(len(rows))
        copies = np.flatnonzero(held[rows] != np.arange(len(rows)))
        same = Merges.at_level(held[rows[copies]], copies, 1)
        first, second = _held_ends(self.first.astype(np.int64), self.second.astype(np.int64), held)
        steps = Merges(first, second, self.levels).take((first >= 0) & (second >= 0))
        return Merges.joined([same, steps])

    def to_scipy(self) -> np.ndarray:
        """Return the linkage matrix of a whole tree, with heights 1 - similarity.

        SciPy cuts by height, and cannot stop between merges whose heights tie or round to one
        number. So positive heights are moved apart, each by the least step of a float64.
        """
        tree = self._nodes(np.ones(len(self.first) + 1))
        heights, steps = 1 - self.levels.astype(np.float64), np.arange(len(tree))
        bits = np.maximum(heights, 0).view(np.int64)
        apart = np.minimum.accumulate((bits - steps)[::-1])[::-1] + steps
        tree[:, 2] = np.where(heights > 0, apart.view(np.float64), 0)
        return tree

    def _nodes(self, sizes: np.ndarray) -> np.ndarray:
        ends = self.first.astype(np.int64), self.second.astype(np.int64)
        return _number_nodes(*ends, sizes.astype(np.float64))


@helper
def _root(parents: np.ndarray, node: int) -> int:
    while parents[node] != node:
        parents[node] = parents[parents[node]]
        node = parents[node]
    return node


@kernel
def _number_pieces(first: np.ndarray, second: np.ndarray, n: int) -> np.ndarray:
    parents, labels, count = np.arange(n), np.empty(n, np.int64), 0
    for step in range(len(first)):
        a, b = _root(parents, first[step]), _root(parents, second[step])
        parents[max(a, b)] = min(a, b)
    for row in range(n):
        root = _root(parents, row)
        labels[row] = count if root == row else labels[root]
        count += root == row
    return labels


@kernel
def _number_nodes(first: np.ndarray, second: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    n = len(first) + 1
    tree, parents = np.zeros((n - 1, 4)), np.arange(2 * n - 1)
    for step in range(n - 1):
        for side, node in enumerate((first[step], second[step])):
            node = _root(parents, node)
            parents[node] = n + step
            tree[step, side] = node
            tree[step, 3] += sizes[node] if node < n else tree[node - n, 3]
        if tree[step, 0] > tree[step, 1]:
            tree[step, 0], tree[step, 1] = tree[step, 1], tree[step, 0]
    return tree


@kernel
def _held_ends(
    first: np.ndarray, second: np.ndarray, held: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Name each side of each merge by something that its rows hold, or -1."""
    parents, left, right = np.arange(len(held)), np.empty_like(first), np.empty_like(second)
    for step in range(len(first)):
        a, b = _root(parents, first[step]), _root(parents, second[step])
        left[step], right[step] = held[a], held[b]
        parents[b], held[a] = a, max(held[a], held[b])
    return left, right
