"""Consensus by centroids, with the base clusters as features."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from coassoc.backends import require_memory, row_blocks
from coassoc.backends.base import Array, Codes
from coassoc.consensus.fuzzy import fuzzy_cmeans
from coassoc.consensus.problem import Cut, Problem
from coassoc.ensemble.hypergraph import Hypergraph
from coassoc.numerics.kmeans import best_kmeans
from coassoc.validation import check_choice, check_count, check_positive

UTILITIES = ("entropy", "category", "cosine")

_MAX_ITER, _TOLERANCE = 40, 1e-5  # as in KCC's source
_UNSEEN = 2.0**-52  # the share of a label that a centroid lacks, under the logarithm
_FUZZINESS = 1 + 0.5 ** np.arange(11)


def kcc(problem: Problem, *, utility: str = "entropy", n_init: int = 10) -> Cut:
    """k-means-based consensus clustering (Wu et al. 2015), with its U_H, U_c or U_cos.

    A centroid is one label distribution for each partition. A row is compared with it on the
    partitions that label the row.
    """
    check_choice(utility, "utility", UTILITIES)
    H, k, n_init = problem.H, problem.n_clusters, check_count(n_init, "n_init")
    if k == H.n_rows:
        return Cut(H.backend.xp.arange(k))
    if H.has_abstentions and not problem.whole.has_abstentions:
        H = _with_other_labels(H)
    starts = list(seed_labels(H, k, n_init, problem.rng))
    if utility == "entropy":
        # U_H bars a row from any centroid that lacks one of its labels, so it stalls early.
        by_category = partial(_label_costs, H, "category")
        starts = [lloyd(H, labels, k, by_category)[1] for labels in starts]
    runs = (lloyd(H, labels, k, partial(_label_costs, H, utility)) for labels in starts)
    return Cut(min(runs, key=lambda run: run[0])[1])


def sec(problem: Problem, *, n_init: int = 10) -> Cut:
    """Spectral ensemble clustering (Liu et al. 2015): CSPA's normalised cut, by k-means."""
    H, n_init = problem.H, check_count(n_init, "n_init")
    degrees = H.backend.sparse_product(H.rows, H.cluster_sizes[:, None])[:, 0]
    return _kmeans_cut(problem, degrees.min() / degrees, degrees * H.counts, n_init)


def kmeans(problem: Problem, *, n_init: int = 10) -> Cut:
    """k-means on the rows of H. Abstentions are missing values, which makes it KCC's U_c."""
    if problem.whole.has_abstentions:
        return kcc(problem, utility="category", n_init=n_init)
    return _kmeans_cut(problem, None, problem.H.counts, check_count(n_init, "n_init"))


def fcm(problem: Problem, *, fuzziness: float | None = None) -> Cut:
    """Fuzzy c-means on the rows of H, started from `kmeans`.

    One-hot rows are nearly equidistant, and the customary fuzziness of 2 often collapses on them.
    The default is the first of 2, 1.5, 1.25, ... that does not, down to k-means, the limit at 1.
    """
    if fuzziness is not None and check_positive(fuzziness, "fuzziness") <= 1:
        raise ValueError(f"fuzziness={fuzziness} is out of range. It must be above 1.")
    H, xp = problem.H, problem.H.backend.xp
    if problem.n_clusters == H.n_rows:
        return Cut(xp.arange(H.n_rows))
    needed = 56 * (H.n_rows + H.n_clusters) * problem.n_clusters
    require_memory(H.backend, needed, "Fuzzy c-means", "Use method='kmeans'.")
    crisp = kmeans(problem)
    start = (crisp.labels[:, None] == xp.unique(crisp.labels)).astype(np.float64)
    measure = _distances_where_labelled if problem.whole.has_abstentions else _distances
    for exponent in _FUZZINESS.tolist() if fuzziness is None else [fuzziness]:
        memberships = fuzzy_cmeans(xp, partial(measure, H), H.counts, start, exponent)
        if memberships is not None:
            return Cut(memberships.argmax(axis=1))
    if fuzziness is not None:
        raise ValueError(
            f"Fuzzy c-means collapses at fuzziness={fuzziness}: some cluster holds no point by a "
            "majority. Use a value nearer 1, or None to have one chosen."
        )
    return crisp


def _with_other_labels(H: Hypergraph) -> Hypergraph:
    """Give each partition one label for its unselected clusters: their rows are not missing."""
    backend, (table, offsets) = H.backend, H.codes
    shifts = np.arange(len(offsets))
    others, moved = (
        backend.asarray(column[:, None], np.int32)
        for column in (offsets[1:] + shifts[:-1], shifts[:-1])
    )
    codes = Codes(backend.xp.where(table < 0, others, table + moved), offsets + shifts)
    return Hypergraph(backend, codes, H.counts)


def _kmeans_cut(problem: Problem, scales: Array | None, weights: Array, n_init: int) -> Cut:
    H, k = problem.H, problem.n_clusters
    if k == H.n_rows:
        return Cut(H.backend.xp.arange(k))
    points = H.scaled_rows(scales)
    return Cut(best_kmeans(H.backend, points, k, problem.rng, weights, n_init)[0])


def _distances(H: Hypergraph, masses: Array) -> Array:
    backend = H.backend
    means = backend.sparse_product(H.columns, masses) / masses.sum(axis=0)
    return backend.sparse_product(H.rows, 1 - 2 * means) + (means * means).sum(axis=0)


def _distances_where_labelled(H: Hypergraph, masses: Array) -> Array:
    inside = H.backend.sparse_product(H.columns, masses)
    return H.backend.sparse_product(H.rows, _label_costs(H, "category", inside))


def _label_costs(H: Hypergraph, utility: str, inside: Array) -> Array:
    """Return what each label adds to the distance from each centroid, given its mass in each."""
    xp, shares = H.backend.xp, inside / _by_partition(H, inside)
    if utility == "entropy":
        return -xp.log2(shares + _UNSEEN)
    squares = _by_partition(H, shares * shares)
    return 1 - 2 * shares + squares if utility == "category" else 1 - shares / xp.sqrt(squares)


def squared_costs(H: Hypergraph, vectors: Array, squared_lengths: Array, inside: Array) -> Array:
    """Likewise for squared distances, where a label stands for its row of symmetric `vectors`."""
    means = vectors @ (inside / _by_partition(H, inside))
    return squared_lengths - 2 * (vectors @ means) + _by_partition(H, means * means)


def _by_partition(H: Hypergraph, values: Array) -> Array:
    """Not zero, so that a centroid has no share of any label of a partition it never met."""
    return H.backend.xp.maximum(H.partition_sums(values), 1e-300)[H.owners]


def seed_labels(H: Hypergraph, k: int, n_runs: int, rng: np.random.Generator) -> Array:
    """Label the rows by k-means++ seeds for each run: int32 (runs, rows), no cluster empty.

    The gap between two rows is the share of the partitions labelling both that part them.
    """
    backend, xp = H.backend, H.backend.xp
    needed = 80 * H.n_rows * n_runs + 48 * H.n_clusters * k
    require_memory(backend, needed, "k-means on the labels", "Lower n_init or n_clusters.")
    runs, clusters = xp.arange(n_runs), xp.arange(H.n_clusters)[:, None]
    gaps, labels = xp.full((n_runs, H.n_rows), 2.0), xp.zeros((n_runs, H.n_rows), np.int32)
    count = partial(backend.sparse_product, H.rows)
    for cluster, draws in enumerate(backend.asarray(rng.random((k, n_runs, 1)))):
        running = (gaps * H.counts).cumsum(axis=1)
        seeds = (running > draws * running[:, -1:]).argmax(axis=1)
        theirs = H.codes.table[:, seeds][H.owners]
        shared = xp.maximum(count(theirs >= 0), 1) if H.has_abstentions else H.n_partitions
        # Above zero, so that a row which only abstentions tell from a seed can still be drawn.
        gap = xp.maximum(1 - count(theirs == clusters) / shared, 1e-9).T
        gap[runs, seeds] = 0
        labels = xp.where(gap < gaps, np.int32(cluster), labels)
        gaps = xp.minimum(gap, gaps)
    return labels


def lloyd(
    H: Hypergraph, labels: Array, k: int, label_costs: Callable[[Array], Array]
) -> tuple[float, Array]:
    """Return the summed distance and the labels that Lloyd's algorithm ends with.

    `label_costs` takes each label's mass in each centroid, and gives what it adds to the distance.
    """
    backend, xp, previous = H.backend, H.backend.xp, np.inf
    inside = H.count_by(labels, k)
    for rounds_left in reversed(range(_MAX_ITER + 1)):
        costs = label_costs(inside)
        total = float((costs * inside).sum())
        if previous - total <= _TOLERANCE * abs(total) or rounds_left == 0:
            break
        nearest = xp.concatenate(
            [
                backend.sparse_product(H.rows.take(rows), costs).argmin(axis=1)
                for rows in row_blocks(H.n_rows, k)
            ]
        ).astype(np.int32)
        # The rows of a cluster that would be left empty stay.
        while (emptied := xp.bincount(nearest, minlength=k) == 0).any():
            nearest = xp.where(emptied[labels], labels, nearest)
        moved = xp.flatnonzero(nearest != labels)
        if len(moved) == 0:
            break
        codes = H.codes._replace(table=xp.take(H.codes.table, moved, axis=1))
        ends = Codes(xp.stack([nearest[moved], labels[moved] + np.int32(k)]), np.arange(3) * k)
        flows = backend.contingency(codes, ends, H.counts[moved])
        inside, labels, previous = inside + flows[:, :k] - flows[:, k:], nearest, total
    return total, labels
