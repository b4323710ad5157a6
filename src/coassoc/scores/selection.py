"""Scoring clusters by their stability, and keeping the most stable."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from coassoc.backends import BackendName, to_host
from coassoc.backends.base import Array
from coassoc.backends.placement import placed
from coassoc.ensemble import Ensemble, as_ensemble
from coassoc.ensemble.hypergraph import Hypergraph
from coassoc.scores.measures import MEASURES, Meetings, from_callable
from coassoc.typing import LabelTable, Result, StabilityMeasure
from coassoc.validation import check_choice, check_positive

_DIGITS = 9  # scores that agree this far are tied


@placed
def stability(
    ensemble: Ensemble | LabelTable,
    measure: StabilityMeasure = "bnmi",
    reference: Ensemble | LabelTable | None = None,
    *,
    backend: BackendName = "auto",
) -> Result:
    """Score each base cluster by how well it reappears in a set of reference partitions.

    BNMI's Eq. 11: the mean of a measure over the references that label any of the cluster's
    points. Costs O(uM² + K²), and for "bnmi" a factor of the clusters that each one meets.

    Parameters
    ----------
    ensemble : Ensemble or label table
        One partition a column; see `Ensemble`.
    measure : {"bnmi", "nmi", "max", "apmm"} or callable
        A callable gets the contingency table of one partition (rows) with one reference
        (columns), and returns a score for each row.
    reference : Ensemble or label table, optional
        Partitions of the same points. By default the ensemble is its own reference.
    backend : {"auto", "cuda", "cpu"}
        Where to compute. "auto" takes a usable GPU, and else the CPU.

    Returns
    -------
    array of shape (K,)
        Higher for more stable clusters.

    See Also
    --------
    select_clusters : Keeps the most stable.

    References
    ----------
    Wang, Parvin, Qasem, Tuan and Pho (2020). Cluster ensemble selection using balanced normalized
    mutual information. Journal of Intelligent & Fuzzy Systems 39. doi:10.3233/JIFS-191531

    Examples
    --------
    >>> from coassoc import scores
    >>> table = [[0, 0, 0], [0, 0, 0], [0, 0, 1], [1, 1, 1], [1, 1, 1], [1, 1, 1]]
    >>> scores.stability(table, "apmm").round(2).tolist()
    [0.9, 1.0, 0.9, 1.0, 1.0, 0.73]
    """
    ensemble = as_ensemble(ensemble, backend)
    return ensemble.export(cluster_stability(ensemble, measure, reference))


@placed
def select_clusters(
    ensemble: Ensemble | LabelTable,
    keep: float = 0.5,
    measure: StabilityMeasure = "bnmi",
    reference: Ensemble | LabelTable | None = None,
    *,
    backend: BackendName = "auto",
) -> Result:
    """Mark the most stable base clusters.

    Parameters
    ----------
    ensemble : Ensemble or label table
        One partition a column; see `Ensemble`.
    keep : float in (0, 1]
        The share to select. Clusters that tie with the last one are selected too.
    measure : {"bnmi", "nmi", "max", "apmm"} or callable
        How stability is scored; see `stability`.
    reference : Ensemble or label table, optional
        Partitions of the same points. By default the ensemble is its own reference.
    backend : {"auto", "cuda", "cpu"}
        Where to compute. "auto" takes a usable GPU, and else the CPU.

    Returns
    -------
    boolean array of shape (K,)
        True for the selected clusters.

    References
    ----------
    Wang, Parvin, Qasem, Tuan and Pho (2020). Cluster ensemble selection using balanced normalized
    mutual information. Journal of Intelligent & Fuzzy Systems 39. doi:10.3233/JIFS-191531

    Examples
    --------
    >>> from coassoc import scores
    >>> table = [[0, 0, 0], [0, 0, 0], [0, 0, 1], [1, 1, 1], [1, 1, 1], [1, 1, 1]]
    >>> scores.select_clusters(table, keep=0.5, measure="apmm").tolist()
    [False, True, False, True, True, False]
    """
    ensemble, keep = as_ensemble(ensemble, backend), check_positive(keep, "keep", maximum=1)
    return ensemble.export(
        most_stable(to_host(cluster_stability(ensemble, measure, reference)), keep)
    )


def check_measure(measure: StabilityMeasure) -> None:
    if not callable(measure):
        check_choice(measure, "measure", MEASURES)


def cluster_stability(ensemble: Ensemble, measure: StabilityMeasure, reference: Any) -> Array:
    backend, xp = ensemble.backend, ensemble.backend.xp
    check_measure(measure)
    score = partial(from_callable, measure) if callable(measure) else MEASURES[measure]
    if reference is None:
        strips = ensemble.H.strips()
    else:
        points = Hypergraph.of_points(backend, ensemble.by_point())
        strips = points.strips(_matching(reference, ensemble).by_point())
    means = []
    for part, crossing in strips:
        overlaps = backend.overlaps(crossing)
        n_points, seen = part.partition_sums(overlaps.total)[part.owners], overlaps.total > 0
        scores = score(Meetings(backend, crossing, overlaps, n_points))
        means.append(xp.where(seen, scores, 0.0).sum(axis=1) / xp.maximum(seen.sum(axis=1), 1))
    return xp.concatenate(means)


def _matching(reference: Any, ensemble: Ensemble) -> Ensemble:
    other = as_ensemble(reference, ensemble.backend.name)
    if other.n_points != ensemble.n_points:
        raise ValueError(
            f"The reference labels {other.n_points} points and the ensemble "
            f"{ensemble.n_points}. Both must label the same points."
        )
    if not (ensemble.index is None or other.index is None or ensemble.index.equals(other.index)):
        raise ValueError(
            "The reference has another index than the ensemble, and rows are matched by "
            "position. Align it first, with reference.loc[table.index]."
        )
    return other


def most_stable(scores: np.ndarray, keep: float) -> np.ndarray:
    rounded = scores.round(_DIGITS)
    count = max(1, math.ceil(round(keep * len(scores), _DIGITS)))
    return rounded >= np.sort(rounded)[-count]


def usable_selection(H: Hypergraph, scores: np.ndarray, keep: float, n_clusters: int) -> np.ndarray:
    """Select clusters, and add the few more that a consensus of all points may need.

    A row that shares no cluster at all with a covered row could be placed nowhere, so its most
    stable cluster is added. The share grows until the selection tells `n_clusters` rows apart.
    """
    backend, xp = H.backend, H.backend.xp

    def rows_in(clusters: Array) -> Array:
        return backend.sparse_product(H.rows, clusters[:, None])[:, 0] > 0

    while True:
        selected = most_stable(scores, keep)
        covered = rows_in(backend.asarray(selected))
        met = H.count_by(covered.astype(np.int32) - 1, 1)[:, 0]
        stranded = H.codes.table[:, xp.flatnonzero(~rows_in(met) & (H.votes > 0))]
        candidates = to_host(stranded)
        ranked = np.append(scores, -np.inf)[candidates].argmax(axis=0)
        selected[candidates[ranked, np.arange(len(ranked))]] = True
        if selected.all() or H.select(selected)[0].n_rows >= n_clusters:
            return selected
        keep = min(1.0, keep * 1.25)
