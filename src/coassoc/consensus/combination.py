"""From an ensemble to a consensus: select clusters, cut, place the rows left over, and review."""

from __future__ import annotations

import numpy as np

from coassoc.backends import to_host
from coassoc.backends.base import owners_of
from coassoc.consensus.evidence import Evidence
from coassoc.consensus.methods import METHODS, Method
from coassoc.consensus.problem import Problem
from coassoc.consensus.results import Consensus, Linked
from coassoc.consensus.review import reviewed
from coassoc.consensus.support import complete_labels
from coassoc.consensus.trees import regrafted
from coassoc.ensemble import Ensemble
from coassoc.scores.selection import cluster_stability, usable_selection
from coassoc.validation import warn


def find_consensus(
    ensemble: Ensemble,
    n_clusters: int,
    method: Method,
    rng: np.random.Generator,
    evidence: Evidence | None = None,
) -> Consensus:
    """Cut an ensemble into `n_clusters`; `evidence` says why that many, if they were chosen."""
    whole, backend = ensemble.H, ensemble.backend
    if method.share_kept < 1:
        scores = to_host(cluster_stability(ensemble, method.measure, method.reference))
        selected, H, places = usable_selection(whole, scores, method.share_kept, n_clusters)
    else:
        selected = np.ones(whole.n_clusters, bool)
        H, places = whole.select(selected)
    used = np.unique(owners_of(whole.codes.offsets)[selected])
    k, partitions = min(n_clusters, H.n_rows), backend.asarray(used)
    problem = Problem(H, k, rng, whole, places, partitions, method.exact_rows)
    cut = METHODS[method.name](problem, **method.options)

    row_labels = backend.xp.where(places >= 0, backend.asarray(cut.labels)[places], -1)
    weights = np.zeros(whole.n_partitions)
    weights[used] = 1 if cut.partition_weights is None else to_host(cut.partition_weights)
    row_labels = complete_labels(whole, row_labels)
    linked = None if cut.merges is None else Linked(cut.merges, to_host(places))
    if method.is_reviewed:
        trust = np.ones(len(weights)) if cut.partition_weights is None else weights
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
    _warn_of_shortfalls(ensemble, result, n_clusters, H.n_rows)
    return result


def _warn_of_shortfalls(ensemble: Ensemble, result: Consensus, asked: int, n_rows: int) -> None:
    H = ensemble.H
    if int(H.votes[-1]) == 0:
        warn(f"Every partition abstains on {int(H.counts[-1])} points, which get label -1.")
    if result.n_clusters < asked:
        cause = (
            f"the ensemble has only {n_rows} distinct label rows"
            if n_rows < asked
            else f"method={result.method!r} left the others empty"
        )
        warn(f"Found {result.n_clusters} clusters, not n_clusters={asked}: {cause}.")
