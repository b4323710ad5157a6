"""Choosing the number of clusters from data, by resampling (Monti et al. 2003)."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import compress
from typing import Any, Literal

import numpy as np

from coassoc.backends import BackendName, get_backend, to_host
from coassoc.backends.base import Array, Backend
from coassoc.backends.placement import placed
from coassoc.consensus.evidence import Evidence
from coassoc.consensus.support import Profile, closest_clusters, complete_labels
from coassoc.data.workspace import Workspace
from coassoc.ensemble import Ensemble
from coassoc.ensemble.hypergraph import Hypergraph
from coassoc.graphs.neighbourhood import Neighbourhood, take_rows
from coassoc.graphs.valleys import parted_by_valleys
from coassoc.members.assemble import assemble, kinds_of
from coassoc.progress import progress_bar, reporting
from coassoc.scores.weights import agreement
from coassoc.selection.candidates import check_candidates, is_choice, warn_at_edge
from coassoc.selection.figures import ambiguity, cut_quality
from coassoc.selection.graph_resamples import VIEW_OF_FAMILY, resampled_communities
from coassoc.selection.null import SIGNIFICANT, structure_p_value
from coassoc.typing import ClusterCount, Count, Data, Member, MemberChoice, Seed
from coassoc.validation import (
    check_count,
    check_data,
    check_n_clusters,
    check_positive,
    make_rng,
    warn,
)

MAX_ROWS = 8192
"""The number of clusters is chosen on a sample of at most this many rows."""
_MEMBERS = ("community", "community-scaled")
_RESAMPLES = 15
_ROW_FRACTION = 0.8
_SOLID = 0.9
_NEARLY = 0.05
_AS_SOLID = 0.03
_ROWS_A_CLUSTER = 10  # fewer than a neighbourhood cannot be told apart


@placed
def choose_n_clusters(
    X: Data,
    candidates: Literal["auto"] | Iterable[Count] = "auto",
    *,
    members: MemberChoice = _MEMBERS,
    n_resamples: int = _RESAMPLES,
    row_fraction: float = _ROW_FRACTION,
    null_test: bool = True,
    backend: BackendName = "auto",
    random_state: Seed = None,
    verbose: bool = False,
) -> Evidence:
    """Weigh candidate numbers of clusters by how well each survives resampling.

    Each resample is clustered once for every candidate. The best has the highest consensus score,
    unless a larger one scores within 0.05 of it and has a consensus of 0.9 in every cluster.
    That one must also beat the candidate before it, or be as solid as the highest scorer.

    Parameters
    ----------
    X : array or sparse matrix of shape (n, d)
    candidates : "auto" or list of int
        "auto" tries 2 to 32, and at most one cluster for ten distinct rows.
    members : str, clusterer or list of those
        What clusters the resamples; see `members.make_ensemble`. Each kind is weighed on its own,
        and the same preference for the larger number picks the one that gives the evidence.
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
    workspace, rng = Workspace(get_backend(backend, X), check_data(X)), make_rng(random_state)
    with reporting(verbose):
        settings = (members, n_resamples, row_fraction, null_test)
        return weigh_candidates(workspace, candidates, rng, *settings)


def decide_n_clusters(
    workspace: Workspace, n_clusters: ClusterCount, rng: np.random.Generator
) -> tuple[int, Evidence | None]:
    """Return an estimator's number of clusters, and the evidence if it had to be chosen."""
    if not is_choice(n_clusters):
        return check_n_clusters(n_clusters, workspace.n_rows), None
    evidence = weigh_candidates(workspace, n_clusters, rng)
    if evidence.has_structure is not False:
        return evidence.best, evidence
    may_be_one = isinstance(n_clusters, str) or evidence.candidates[0] == 1
    outcome = "all rows form one cluster" if may_be_one else "the clusters are arbitrary"
    warn(
        f"X shows no cluster structure beyond a Gaussian cloud (p = {evidence.p_value:.2g}), "
        f"so {outcome}. To split it anyway, pass a number as n_clusters."
    )
    return (1 if may_be_one else evidence.best), evidence


def weigh_candidates(
    workspace: Workspace,
    candidates: Any,
    rng: np.random.Generator,
    members: MemberChoice = _MEMBERS,
    n_resamples: int = _RESAMPLES,
    row_fraction: float = _ROW_FRACTION,
    null_test: bool = True,
) -> Evidence:
    engine, n = workspace.backend, workspace.n_rows
    ks = check_candidates(candidates, n, n // _ROWS_A_CLUSTER)
    rows = workspace.sample(max(MAX_ROWS, _ROWS_A_CLUSTER * int(ks[-1])), rng)
    sample = Workspace(engine, take_rows(workspace.X, rows))
    points, firsts = np.unique(to_host(sample.reduced(rng)[0]), axis=0, return_index=True)
    only_copies = len(points) <= min(ks[-1], sample.n_rows // 2)
    if not only_copies and len(points) < sample.n_rows:
        # Every resample would hold a copy of every row, and so make any cut look stable.
        sample = Workspace(engine, take_rows(sample.X, engine.asarray(np.sort(firsts))))
        if isinstance(candidates, str):
            ks = check_candidates(candidates, len(points), len(points) // _ROWS_A_CLUSTER)
    ks = np.unique(np.minimum(ks, len(points)))
    tables = _resampled_labels(sample, ks, kinds_of(members), n_resamples, row_fraction, rng)
    line = _only_feature(sample, rng)
    evidence = _most_telling([_weigh(engine, ks, of_kind, line, rng) for of_kind in tables])
    if null_test and not only_copies:
        p_value = structure_p_value(engine, points, ks, rng)
        evidence = evidence._replace(
            p_value=p_value, has_structure=None if p_value is None else p_value < SIGNIFICANT
        )
    if evidence.has_structure is not False:
        warn_at_edge(evidence, is_limit=evidence.best == len(points))
    return evidence


def _resampled_labels(
    sample: Workspace,
    ks: np.ndarray,
    kinds: list[Member],
    n_resamples: int,
    row_fraction: float,
    rng: np.random.Generator,
) -> Array:
    """Return (kinds, candidates, resamples, rows) labels."""
    backend, n = sample.backend, sample.n_rows
    size = min(n, max(int(ks[-1]), round(row_fraction * n)))
    resamples = np.sort([rng.choice(n, size, replace=False) for _ in range(n_resamples)])
    tables = backend.xp.full((len(kinds), len(ks), n_resamples, n), -1, np.int32)
    views = {
        at: VIEW_OF_FAMILY[kind]
        for at, kind in enumerate(kinds)
        if isinstance(kind, str) and kind in VIEW_OF_FAMILY
    }
    neighbourhood = Neighbourhood(sample, rng, size / n) if views else None
    with progress_bar("choosing k", len(kinds) * n_resamples, "resample") as bar:
        for at, view in views.items():
            assert neighbourhood is not None
            labels = resampled_communities(neighbourhood, view, resamples, ks, rng)
            places = backend.xp.arange(n_resamples)[:, None], backend.asarray(resamples)
            tables[at][:, places[0], places[1]] = backend.asarray(labels)
            bar.update(n_resamples)
        others = [at for at in range(len(kinds)) if at not in views]
        for resample, rows in enumerate(backend.asarray(resamples) if others else ()):
            workspace = Workspace(backend, take_rows(sample.X, rows))
            for at in others:
                ensemble = assemble(workspace, kinds[at], ks, rng)
                tables[at, :, resample][:, rows] = ensemble.by_point().table
                bar.update()
    return tables


def _weigh(
    backend: Backend,
    ks: np.ndarray,
    tables: Array,
    line: np.ndarray | None,
    rng: np.random.Generator,
) -> Evidence:
    figures, is_parted = [], np.ones(len(ks), bool)
    for at, table in enumerate(tables):
        ensemble = Ensemble.from_members(backend, table)
        labels = _median_labels(ensemble.H)
        figures.append((*cut_quality(ensemble.H, labels), *ambiguity(ensemble.H, rng)))
        # With one feature, resamples all halve a cluster in one place, so that looks stable.
        if line is not None:
            is_parted[at] = parted_by_valleys(line, to_host(labels[ensemble.row_of_point]))
    score, weakest, pac, area = np.array(figures).T
    top = np.where(is_parted | ~is_parted.any(), score, -np.inf).argmax()
    # Just past the right number, one cluster is halved at a thin spot and the rest still agree.
    on_shoulder = (np.diff(score, prepend=0) <= 0) & (weakest < weakest[top] - _AS_SOLID)
    eligible = _rivals(score, weakest) & ~on_shoulder & is_parted
    eligible[top] = True
    return Evidence(ks, score, pac, area, weakest, int(ks[eligible][-1]))


def _only_feature(sample: Workspace, rng: np.random.Generator) -> np.ndarray | None:
    points = to_host(sample.reduced(rng)[0])
    varying = np.flatnonzero(np.ptp(points, axis=0))
    return points[:, varying[0]] if len(varying) == 1 else None


def _most_telling(weighed: list[Evidence]) -> Evidence:
    """Choose among the kinds of members as among the candidates: the finest of the rivals."""
    score = np.array([one.score.max() for one in weighed])
    weakest = np.array([one.weakest[one.candidates == one.best][0] for one in weighed])
    return max(compress(weighed, _rivals(score, weakest)), key=lambda one: one.best)


def _rivals(score: np.ndarray, weakest: np.ndarray) -> np.ndarray:
    """Mark the highest score, and those near it whose every cluster is solid.

    Pairs hardly notice small clusters, and coarse cuts are stable too easily.
    """
    rivals = (score >= score.max() - _NEARLY) & (weakest >= _SOLID)
    rivals[score.argmax()] = True
    return rivals


def _median_labels(H: Hypergraph) -> Array:
    """Start from the partition that agrees most with the others, and let the rows settle."""
    most_typical = int(agreement(H, "arithmetic").sum(axis=1).argmax())
    labels = complete_labels(H, H.codes.table[most_typical])
    return complete_labels(H, closest_clusters(H, Profile.of(H, labels, int(labels.max()) + 1)))
