"""Choosing the number of clusters from data, by resampling (Monti et al. 2003)."""

from __future__ import annotations

from typing import Any

import numpy as np

from coassoc.backends import BackendName, get_backend
from coassoc.backends.base import Array, Backend
from coassoc.consensus.evidence import (
    Evidence,
    ambiguity,
    check_candidates,
    cut_quality,
    warn_at_edge,
)
from coassoc.consensus.null import structure_p_value
from coassoc.consensus.support import Profile, closest_clusters, complete_labels
from coassoc.ensemble import Ensemble
from coassoc.hypergraph import Hypergraph
from coassoc.members.assembly import MemberChoice, assemble
from coassoc.members.neighbourhood import take_rows
from coassoc.members.workspace import Workspace
from coassoc.progress import progress_bar, reporting
from coassoc.scores.weights import agreement
from coassoc.validation import Seed, check_count, check_data, check_positive, make_rng

MAX_ROWS = 8192
"""The number of clusters is chosen on a sample of at most this many rows."""
_SIGNIFICANT = 0.01
_SOLID = 0.95
_ROWS_A_CLUSTER = 10  # fewer than a neighbourhood cannot be told apart


def choose_n_clusters(
    X: Any,
    candidates: Any = "auto",
    *,
    members: MemberChoice = ("community", "community-scaled"),
    n_resamples: int = 12,
    row_fraction: float = 0.8,
    null_test: bool = True,
    backend: BackendName = "auto",
    random_state: Seed = None,
    verbose: bool = False,
) -> Evidence:
    """Weigh candidate numbers of clusters by how well each survives resampling.

    Each resample is clustered once for every candidate. The best candidate is the largest whose
    clusters are all solid, or else the one with the highest consensus score.

    Parameters
    ----------
    X : array or sparse matrix of shape (n, d)
    candidates : "auto" or list of int
        "auto" tries 2 to 32, and at most one cluster for ten rows.
    members : str, clusterer or list of those
        What clusters the resamples, in turn; see `members.make_ensemble`.
    n_resamples : int
    row_fraction : float in (0, 1]
        The share of the rows in each resample. The others abstain.
    null_test : bool
        Also test whether the data splits more easily than a Gaussian cloud of its shape.
    backend : {"auto", "cuda", "cpu"}
    random_state : int, Generator or RandomState, optional
    verbose : bool
        Show progress on stderr.
    """
    check_count(n_resamples, "n_resamples", minimum=2)
    check_positive(row_fraction, "row_fraction", maximum=1)
    engine, X, rng = get_backend(backend), check_data(X), make_rng(random_state)
    ks = check_candidates(candidates, X.shape[0], X.shape[0] // _ROWS_A_CLUSTER)
    rows = Workspace(engine, X).sample(max(MAX_ROWS, _ROWS_A_CLUSTER * int(ks[-1])), rng)
    sample = Workspace(engine, take_rows(X, rows))
    with reporting(verbose):
        tables = _resampled_labels(sample, ks, members, n_resamples, row_fraction, rng)
    figures = []
    for table in tables:
        graph = Ensemble.from_members(engine, table, False, None).graph
        score, weakest = cut_quality(graph, _median_labels(graph))
        figures.append((score, *ambiguity(graph, rng), weakest))
    score, pac, area, weakest = np.array(figures).T
    solid = np.flatnonzero((weakest >= _SOLID) & (score >= _SOLID))
    evidence = Evidence(
        ks, score, pac, area, weakest, int(ks[solid[-1] if len(solid) else score.argmax()])
    )
    if null_test:
        p_value = structure_p_value(sample, ks, rng)
        evidence = evidence._replace(
            p_value=p_value, has_structure=None if p_value is None else p_value < _SIGNIFICANT
        )
    if evidence.has_structure is not False:
        warn_at_edge(evidence)
    return evidence


def _resampled_labels(
    sample: Workspace,
    ks: np.ndarray,
    members: MemberChoice,
    n_resamples: int,
    row_fraction: float,
    rng: np.random.Generator,
) -> Array:
    """Return (candidates, resamples, rows) labels."""
    backend: Backend = sample.backend
    kinds = list(members) if isinstance(members, list | tuple) and members else [members]
    tables = backend.xp.full((len(ks), n_resamples, sample.n_rows), -1, np.int32)
    with progress_bar("choosing k", n_resamples, "resample") as bar:
        for resample in range(n_resamples):
            rows = sample.sample(max(int(ks[-1]), round(row_fraction * sample.n_rows)), rng)
            workspace, kind = (
                Workspace(backend, take_rows(sample.X, rows)),
                kinds[resample % len(kinds)],
            )
            tables[:, resample][:, rows] = (
                assemble(workspace, kind, ks, rng, "raise", False).by_point().table
            )
            bar.update()
    return tables


def _median_labels(graph: Hypergraph) -> Array:
    """Start from the partition that agrees most with the others, and let the rows settle."""
    most_typical = int(agreement(graph, "arithmetic").sum(axis=1).argmax())
    labels = complete_labels(graph, graph.codes.table[most_typical])
    return complete_labels(
        graph, closest_clusters(graph, Profile.of(graph, labels, int(labels.max()) + 1))
    )
