"""What a backend provides: an array module and the primitives that have two bodies."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from types import ModuleType
from typing import Any, NamedTuple, Protocol

import numpy as np

type Array = Any
"""A NumPy array on the CPU backend, a CuPy array on the CUDA backend."""

LANES = 16
"""Vectors that the CPU measures a row against at once."""
TRIALS = 8
"""Candidates that `Backend.seed_rows` weighs for each seed."""
POTENTIAL_BLOCK = 256
"""Rows that `Backend.seed_rows` draws as one, before it draws among them."""
MAX_SEEDING_FEATURES = 64
"""The most features that `Backend.seed_rows` takes."""
WIDE, MOST_BOUND_BYTES = 128, 2**29
"""From so many features, the CPU keeps a bound for every row and centre, within these bytes."""
QUERY_TILE = 128
"""The most queries in one tile of a `SearchPlan`."""
LEFT_OUT = -2
"""In `Tally.held`, marks a row that a member must not learn from."""
MOVING, HAS_EMPTY = 1, 2
"""The flags of a k-means member after a round. It goes on while it is only MOVING."""


class SparseRows(NamedTuple):
    """A CSR matrix with separate row starts and stops, so that picking rows copies no entries."""

    data: Array  # float32
    indices: Array  # int32
    starts: Array  # int64
    stops: Array  # int64
    n_columns: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts), self.n_columns

    def take(self, rows: Array) -> SparseRows:
        return self._replace(starts=self.starts[rows], stops=self.stops[rows])


type Points = Array | SparseRows
"""float32 rows with no entry above 1 in magnitude."""


class Tally(NamedTuple):
    """Running sums of the rows in each cluster of many k-means members.

    They are fixed-point integers, so rows can be added and removed in any order with one result.
    """

    held: Array  # int32 (members, n): the cluster that counts each row, -1 or LEFT_OUT
    sums: Array  # int64 (clusters, d)
    masses: Array  # int64 (clusters,)
    unit: float  # the integer that stands for 1


class Rounds(NamedTuple):
    """What stays the same over the rounds of many k-means members. Arrays are the backend's."""

    offsets: Array  # int64
    owners: Array  # int64: each cluster's member
    features: Array | None  # float32 (members, d): 1 where a member uses a feature, else 0
    few: float  # a member is MOVING if more rows than this change cluster
    most: int  # rounds


class SearchPlan(NamedTuple):
    """Which points each query is compared with, in int64 host arrays."""

    tiles: np.ndarray  # the first query of each tile, then the number of queries
    lists: np.ndarray  # each tile's row of `ranges`
    ranges: np.ndarray  # (lists, ranges, 2): starts and stops among the points


class Moves(NamedTuple):
    """How vertices move between groups for modularity."""

    penalty: float  # the resolution over the weight of all edges
    unit: float  # a power of two that volumes are rounded to, so that their sums are exact
    batch: int  # vertices that choose at once, none seeing the others' moves
    sweeps: int  # over all vertices, at most
    few: float  # a sweep that moves no more vertices is the last


class Measure(NamedTuple):
    """The dot product p of two vectors or, with `is_ratio`, p over a divisor, 0/0 being 0.

    The divisor is total·(a + b) + product·p + shared·s, where a and b are the vectors'
    `Side.totals`. With a `radix`, the dot product carries two whole numbers: p + radix·s.
    """

    is_ratio: bool = True
    total: float = 0.0
    product: float = 0.0
    shared: float = 0.0
    radix: float = 2.0**100


DOT_PRODUCT = Measure(is_ratio=False)


class Pooling(IntEnum):
    """How the similarities between the rows of two groups become one."""

    MEAN = 0
    MAX = 1
    MIN = 2


class Side(NamedTuple):
    """One side of a tile of similarities. Entries are not negative."""

    vectors: Any  # SparseRows for the rows of a tile, a dense float32 array for its queries
    totals: Array  # float32, positive
    groups: Array  # int32
    shares: Array  # float32: each vector's part in its group's mean

    def take(self, rows: Array | slice) -> Side:
        """Return some rows of a sparse side."""
        return Side(self.vectors.take(rows), *(field[rows] for field in self[1:]))


class Codes(NamedTuple):
    """A label table in which the clusters of all partitions are numbered in one sequence."""

    table: Array  # int32 (partitions, rows), -1 where a partition abstains
    offsets: np.ndarray  # the first cluster of each partition, then the number of clusters


class Crossing(NamedTuple):
    """The contingency table of an ensemble's clusters (rows) with a reference's (columns)."""

    table: Array  # int64
    row_offsets: np.ndarray
    column_offsets: np.ndarray
    sizes: Array  # int64: the table's rows summed within each partition


class Overlaps(NamedTuple):
    """How each cluster meets each reference partition: float64 (clusters, partitions) arrays."""

    total: Array  # its points that the reference labels
    xlogx: Array  # Σ x·ln x over its overlaps x
    top: Array  # its largest overlap, the first of equals
    top_size: Array  # the size of the reference cluster in that overlap
    majority: Array  # its overlap with the reference clusters that lie mostly inside it
    majority_size: Array  # their size


def owners_of(offsets: np.ndarray) -> np.ndarray:
    """Return the member or partition of each stacked cluster."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


type CentreFinder = Callable[[Array, np.ndarray], Array]


class Backend(Protocol):
    """Algorithms are written once, against `xp` and these primitives.

    `offsets` are int64 host arrays that cut stacked clusters into members or partitions.
    """

    name: str
    xp: ModuleType
    rounds_ahead: int  # the most k-means rounds to queue before looking at how they went
    linkage_block: int  # the groups in one round of a linkage
    tile_values: int  # the size of the dense side of a tile of similarities

    def asarray(self, array: Any, dtype: Any = None) -> Array:
        """Return a C-contiguous array of this backend, copying only if needed."""

    def free_bytes(self) -> int:
        """Return the memory that new arrays can still take."""

    def batch_bytes(self) -> int:
        """Return the memory that one batch of work should take."""

    def synchronize(self) -> None:
        """Wait for queued work."""

    def matmul(self, a: Array, b: Array) -> Array:
        """Return the product of two matrices, with the same bits whatever the thread count."""

    def centre_finder(self, points: Points, offsets: np.ndarray) -> CentreFinder:
        """Return `find(centres, members)`, which labels each point by its nearest centre.

        It refreshes the given members' rows in an int32 (members, n) table and returns that
        table, which it owns. It may remember bounds between calls, so small moves are cheap.
        Ties go to the lowest index.
        """

    def move_rows(
        self,
        points: Points,
        weights: Array,
        labels: Array,
        offsets: Array,
        members: Array,
        tally: Tally,
    ) -> Array:
        """Bring `tally` up to date with `labels`; count arrivals and departures, (2, clusters).

        `offsets` and `members` may lie on the backend already.
        """

    def end_round(
        self,
        tally: Tally,
        moves: Array,
        rounds: Rounds,
        status: Array,
        centres: Array,
        gains: Array,
    ) -> Array:
        """Return the members' int32 (rounds done, flags) after `moves`, given those before.

        Centres go to their means only if their member goes on, so further rounds change nothing
        for one that has stopped. `gains` keeps each cluster's mass·|mean|², in float64.
        """

    def seed_rows(
        self, points: Array, weights: Array, held: Array, offsets: np.ndarray, draws: Array
    ) -> Array:
        """Return the rows that greedy k-means++ chooses, member after member, each in any order.

        `held` is a `Tally`'s. `draws` is float64 (seeds, 2, TRIALS) in [0, 1): for each trial, one
        picks a block of rows and the other a row in it, in proportion to weight·distance².
        """

    def nearest_rows(
        self, points: Array, queries: Array, plan: SearchPlan, count: int
    ) -> tuple[Array, Array]:
        """Return the `count` smallest squared distances of each query, ascending, and their rows.

        Both sides are dense `Points`. Among equals, the point that the plan reaches first wins.
        """

    def sum_rows(self, rows: SparseRows, scales: Array, bounds: Array) -> Array:
        """Add up the scaled rows between consecutive `bounds` into dense float32 rows.

        With one row a group, this writes out the one-hot H.
        """

    def store_rows(self, dense: Array, places: Array, targets: Array, rows: SparseRows) -> Array:
        """Make the positive entries of dense row i the row `targets[i]`, from entry `places[i]` on.

        Returns their numbers, as int32.
        """

    def sparse_product(self, rows: SparseRows, dense: Array) -> Array:
        """Return `rows @ dense` in float64, summed in a fixed order."""

    def transpose(self, rows: SparseRows) -> SparseRows:
        """Transpose rows that lie end to end."""

    def symmetrised(self, links: SparseRows) -> SparseRows:
        """Return links + linksᵀ, with each row's columns ascending.

        Here and below, a graph's rows lie end to end and its weights are positive.
        """

    def contract(self, edges: SparseRows, groups: Array, n_groups: int) -> SparseRows:
        """Sum the edges within and between int32 groups. A row's columns come in any order."""

    def cut_weights(self, edges: SparseRows, table: Array, n_labels: int) -> Array:
        """Return the weight of the edges that leave each cluster, and of all that start in it.

        `edges` may be the first rows only, and their weights add up to at most 4 million. `table`
        is int32 (vertices, partitions), and an edge counts only if both its ends have a label. The
        result is float64 (2, partitions, n_labels).
        """

    def move_vertices(self, edges: SparseRows, order: Array, moves: Moves) -> Array:
        """Start each vertex in a group of its own, and move it to its best neighbouring group.

        Returns int32 groups, named after the vertices that they began with. Ties go to the group
        that the vertex is in, and then to that of its first edge.
        """

    def activate(self, products: Array, biases: Array) -> Array:
        """Return sigmoid(products + biases) in float64, given both in float32 or in float64."""

    def add_to_clusters(self, codes: Codes, scales: Array, rows: Array, sums: Array) -> None:
        """Add each scaled float64 row to the `sums` of its clusters, in the order of the rows."""

    def leading_eigenpairs(self, matrix: Array, metric: Array, count: int) -> tuple[Array, Array]:
        """Return the largest μ of matrix·v = μ·metric·v, descending, and their v as columns.

        Both are symmetric float64. Raises `LinAlgError` unless `metric` is positive definite.
        """

    def contingency(self, left: Codes, right: Codes, weights: Array) -> Array:
        """Return Hₐᵀ·diag(weights)·Hᵦ, with int64 weights and result."""

    def pair_sums(self, codes: Codes, matrix: Array, first: int) -> Array:
        """Return hᵢᵀ·A·hᵢ for each row, less the pairs of partitions that are both below `first`.

        A is symmetric, and the float64 `matrix` holds its rows from partition `first` on.
        """

    def overlaps(self, crossing: Crossing) -> Overlaps:
        """Summarise a contingency table by cluster and by reference partition."""

    def union_xlogx(self, crossing: Crossing) -> Array:
        """Summarise a partition within the union of the reference clusters that one cluster meets.

        Returns float64 (4, clusters, references): the union's size, then Σ x·ln x over the
        partition's cluster sizes in it, over the reference's, and over their overlaps.
        """

    def best_neighbours(self, rows: Side, queries: Side, measure: Measure) -> tuple[Array, Array]:
        """Return each query's highest similarity to a row of another group, and that row.

        The row is the first of equals, and -1 where every similarity is zero.
        """

    def row_maxima(self, matrix: Array, first: int) -> tuple[Array, Array]:
        """Return each row's highest similarity from column `first` on, as `best_neighbours` does.

        Its position counts from `first`.
        """

    def pool_similarities(
        self, rows: Side, queries: Side, measure: Measure, pooling: Pooling, out: Array
    ) -> None:
        """Pool a tile of similarities into `out`, float32 (query groups, row groups).

        Rows come sorted by group, and means must not exceed 1. `out` takes part in the pooling,
        so several calls can build it up.
        """
