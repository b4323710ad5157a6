"""From an ensemble to a consensus: select clusters, cut, place the rows left over, and review."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from coassoc.backends import to_host
from coassoc.backends.base import Points, owners_of
from coassoc.backends.points import take_points
from coassoc.consensus.evidence import Evidence
from coassoc.consensus.methods import FEATURE_METHODS, METHODS, Method
from coassoc.consensus.partition_choice import RULES, Library
from coassoc.consensus.problem import Problem
from coassoc.consensus.results import Consensus, Linked
from coassoc.consensus.review import reviewed
from coassoc.consensus.support import complete_labels
from coassoc.consensus.trees import regrafted
from coassoc.data.frame import normalise
from coassoc.ensemble import Ensemble
from coassoc.ensemble.hypergraph import Hypergraph
from coassoc.scores.selection import cluster_stability, usable_selection
from coassoc.validation import check_data, index_of, warn


def find_consensus(
    ensemble: Ensemble,
    n_clusters: int,
    method: Method,
    rng: np.random.Generator,
    evidence: Evidence | None = None,
) -> Consensus:
    """Cut an ensemble into `n_clusters`; `evidence` says why that many, if they were chosen."""
    points = None
    if method.X is not None:
        ensemble, points = _with_features(ensemble, method.X)
    whole, backend = ensemble.H, ensemble.backend
    selected = _selection(ensemble, points, n_clusters, method, rng)
    problem = _problem(whole, selected, method.name in FEATURE_METHODS, n_clusters, method, rng)
    if method.name in FEATURE_METHODS:
        cut = FEATURE_METHODS[method.name](problem, _covered(problem, points), **method.options)
    else:
        cut = METHODS[method.name](problem, **method.options)

    places, weights = problem.places, np.zeros(whole.n_partitions)
    used = to_host(problem.partitions)
    weights[used] = 1 if cut.partition_weights is None else to_host(cut.partition_weights)
    row_labels = backend.xp.where(places >= 0, backend.asarray(cut.labels)[places], -1)
    row_labels = complete_labels(whole, row_labels)
    linked = None if cut.merges is None else Linked(cut.merges, to_host(places))

    if method.is_reviewed:
        weighs_all_alike = cut.partition_weights is None and method.select == "clusters"
        trust = np.ones(len(weights)) if weighs_all_alike else weights
        better = reviewed(whole, to_host(row_labels), n_clusters, trust, linked)
        if better is not None:
            row_labels = complete_labels(whole, backend.asarray(better))
            linked = linked and Linked(*regrafted(*linked, better))
    result = Consensus(
        ensemble,
        method.name,
        row_labels,
        selected,
        partition_weights=weights / (weights.sum() or 1),
        compressed=cut.compressed,
        evidence=evidence,
        linked=linked,
    )
    _warn_of_shortfalls(ensemble, result, n_clusters, problem.H.n_rows)
    return result


def _with_features(ensemble: Ensemble, X: Any) -> tuple[Ensemble, Points]:
    """Return the ensemble with a row for each point, and the points in the order of those rows."""
    backend, n, index, X = ensemble.backend, ensemble.n_points, index_of(X), check_data(X)
    if X.shape[0] != n:
        raise ValueError(f"X has {X.shape[0]} rows and the labels have {n}. They must match.")
    if not (index is None or ensemble.index is None or index.equals(ensemble.index)):
        raise ValueError(
            "X has another index than the labels, and rows are matched by position. "
            "Align it first, with X.loc[labels.index]."
        )
    split, _, point_of_row = ensemble.split_by(backend.xp.arange(n))
    return split, take_points(normalise(backend, X)[0], point_of_row)


def _selection(
    ensemble: Ensemble, points: Points, n_clusters: int, method: Method, rng: np.random.Generator
) -> np.ndarray:
    """Mark the base clusters that the method is to use."""
    whole, keep, every = ensemble.H, method.share_kept, np.ones(ensemble.n_base_clusters, bool)
    if keep == 1:
        return every
    if method.select == "clusters":
        scores = to_host(cluster_stability(ensemble, method.measure, method.reference))
    else:
        problem = _problem(whole, every, method.select == "validity", n_clusters, method, rng)
        count = math.ceil(round(keep * problem.H.n_partitions, 9))
        library = Library(
            problem, count, _covered(problem, points) if method.select == "validity" else None
        )
        scores = RULES[method.select](library)[to_host(problem.H.owners)].astype(np.float64)
        keep = float(scores.mean())
    return usable_selection(whole, scores, keep, n_clusters)


def _problem(
    whole: Hypergraph,
    selected: np.ndarray,
    keeps_rows_apart: bool,
    n_clusters: int,
    method: Method,
    rng: np.random.Generator,
) -> Problem:
    backend, xp, (H, places) = whole.backend, whole.backend.xp, whole.select(selected)
    if keeps_rows_apart:
        covered = places >= 0
        codes = H.codes._replace(table=xp.take(H.codes.table, places[covered], axis=1))
        H = Hypergraph(backend, codes, whole.counts[covered])
        places = xp.where(covered, covered.cumsum() - 1, -1)
    partitions = backend.asarray(np.unique(owners_of(whole.codes.offsets)[selected]))
    return Problem(H, min(n_clusters, H.n_rows), rng, whole, places, partitions, method.exact_rows)


def _covered(problem: Problem, points: Points) -> Points:
    if problem.H.n_rows == problem.whole.n_rows:
        return points
    return take_points(points, problem.H.backend.xp.flatnonzero(problem.places >= 0))


def _warn_of_shortfalls(ensemble: Ensemble, result: Consensus, asked: int, n_rows: int) -> None:
    H = ensemble.H
    if int(H.votes[-1]) == 0:
        silent = int(H.counts[H.votes == 0].sum())
        warn(f"Every partition abstains on {silent} points, which get label -1.")
    if result.n_clusters < asked:
        cause = (
            f"the ensemble has only {n_rows} distinct label rows"
            if n_rows < asked
            else f"method={result.method!r} left the others empty"
        )
        warn(f"Found {result.n_clusters} clusters, not n_clusters={asked}: {cause}.")
