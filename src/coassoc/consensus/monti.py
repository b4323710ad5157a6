"""The consensus of resampled clusterings at one number of clusters (Monti et al. 2003)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from coassoc.backends import get_backend, to_host
from coassoc.backends.base import Backend
from coassoc.consensus.results import (
    Consensus,
    Extension,
    Linked,
    confidence_sums,
    mean_confidence,
)
from coassoc.data.form import Form
from coassoc.ensemble import Ensemble
from coassoc.ensemble.coassociation import row_similarity
from coassoc.numerics.distances import symmetric_matrix
from coassoc.numerics.linkage.dense import cut, link_rows
from coassoc.progress import progress_bar
from coassoc.storage.parts import stored
from coassoc.validation import warn

CDF_STEPS = np.linspace(0, 1, 101)
_PAIRS_FROM = 2048  # rows whose pairs stand for all in the distribution of the consensus
_ROUNDING = 1e-6  # of a float32 ratio


@stored("monti-solution")
class Solution(NamedTuple):
    """Arrays are on the host, but for those in `consensus`."""

    consensus: Consensus
    item_consensus: np.ndarray  # (rows, clusters)
    cdf: np.ndarray  # the share of pairs whose consensus is at most each of CDF_STEPS
    cdf_area: float
    pac: float


def consensus_matrix(ensemble: Ensemble) -> np.ndarray:
    """Return, for each pair, the share of the partitions with both points that join them."""
    similarity, rows = row_similarity(ensemble.H, "monti"), ensemble.row_of_point
    return symmetric_matrix(len(rows), lambda a, b: similarity.tile(rows[a], rows[b]))


def solutions(
    backend: Backend,
    tables: np.ndarray,
    counts: np.ndarray,
    linkage: str,
    form: Form,
    rng: np.random.Generator,
) -> dict[int, Solution]:
    """Link and cut the consensus matrix of each (resamples, rows) table, holding one at a time."""
    n = tables.shape[2]
    sample, before = np.sort(rng.permutation(n)[:_PAIRS_FROM]), np.zeros(n, np.int64)
    found = {}
    with progress_bar("consensus", len(counts), "matrix") as bar:
        for table, k in zip(tables, counts.tolist(), strict=True):
            ensemble = Ensemble.from_members(backend, backend.asarray(table), form=form)
            found[k] = _solution(ensemble, k, linkage, sample, before)
            before = to_host(found[k].consensus.labels)
            bar.update()
    if short := [k for k in found if found[k].consensus.n_clusters < k]:
        warn(
            f"Found {found[short[0]].consensus.n_clusters} clusters, not {short[0]}: the resamples "
            "tell no more groups of rows apart. X may have too few distinct rows."
        )
    return found


def _solution(
    ensemble: Ensemble, k: int, linkage: str, sample: np.ndarray, coarser: np.ndarray
) -> Solution:
    backend, n = ensemble.backend, ensemble.n_points
    # Points with equal labels in all resamples still need their own leaves in the tree.
    ensemble, _, point_of_row = ensemble.split_by(backend.xp.arange(n))
    matrix = consensus_matrix(ensemble)
    distribution = _distribution(matrix if len(sample) == n else matrix[np.ix_(sample, sample)])
    distances = np.subtract(1, matrix, out=matrix)
    tree = link_rows(distances, np.arange(n), linkage)
    if (highest := 1 - tree.levels[-1]) > 1:  # Ward's heights, which are no consensus
        tree = tree._replace(levels=1 - (1 - tree.levels) / highest)
    labels = _numbered_after(coarser, cut(tree, k))
    items = _item_consensus(distances, labels)
    result = Consensus(
        ensemble,
        "monti",
        backend.asarray(labels)[point_of_row],
        np.ones(ensemble.n_base_clusters, bool),
        linked=Linked(tree, to_host(point_of_row)),
        from_graphs=_of_points(labels, items, ensemble.form),
    )
    return Solution(result, items, *distribution)


def _distribution(matrix: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Return the CDF of the pairs' consensus, the area under it, and PAC."""
    values = np.sort(matrix[np.tri(len(matrix), k=-1, dtype=bool)])
    edges = np.append(CDF_STEPS + _ROUNDING, [0.1 + _ROUNDING, 0.9 - _ROUNDING])
    below = np.searchsorted(values, edges.astype(np.float32)) / len(values)
    return below[:-2], 1 - float(values.mean(dtype=np.float64)), float(below[-1] - below[-2])


def _numbered_after(coarser: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Give clusters the numbers of the coarser ones that they overlap most. Others go by size."""
    overlaps = np.zeros((labels.max() + 1, coarser.max() + 1))
    np.add.at(overlaps, (labels, coarser), 1)
    inherited = np.full(len(overlaps), np.inf)
    heirs, numbers = linear_sum_assignment(overlaps, maximize=True)
    inherited[heirs] = numbers
    return np.argsort(np.lexsort([-overlaps.sum(axis=1), inherited]))[labels]


def _item_consensus(distances: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return each row's mean consensus with the other rows of each cluster, from 1 - consensus."""
    members = (labels[:, None] == np.arange(labels.max() + 1)).astype(np.float32)
    others = np.bincount(labels) - members
    means = get_backend("cpu").matmul(distances, members) / np.maximum(others, 1)
    return np.where(others > 0, np.clip(1 - means, 0, 1), np.nan)


def _of_points(labels: np.ndarray, items: np.ndarray, form: Form) -> Extension:
    is_own = labels[:, None] == np.arange(items.shape[1])
    rivals = np.where(is_own, 0, items)
    closest = rivals.max(axis=1)
    confidence = np.where(np.isnan(items[is_own]), 1 - closest, items[is_own])
    runner_up = np.where(closest > 0, rivals.argmax(axis=1), -1)
    stability = mean_confidence(*confidence_sums(items.shape[1], labels, confidence))
    return Extension(
        form.export(labels, "cluster"),
        form.export(confidence, "confidence"),
        form.export(runner_up, "runner_up"),
        form.export(stability),
    )
