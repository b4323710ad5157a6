"""From an ensemble to a consensus: select clusters, cut, then place the rows left over."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from coassoc.backends import BackendName, to_host
from coassoc.backends.base import Array
from coassoc.consensus.methods import DEFAULT_KEEP, find_method
from coassoc.consensus.problem import Problem
from coassoc.consensus.result import Consensus
from coassoc.consensus.support import Profile, closest_clusters
from coassoc.ensemble import Ensemble, as_ensemble
from coassoc.hypergraph import Hypergraph
from coassoc.numerics.tree import Merges
from coassoc.progress import reporting
from coassoc.scores.selection import StabilityMeasure, cluster_stability, usable_selection
from coassoc.validation import ConsensusWarning, Seed, check_n_clusters, check_positive, make_rng


def combine(
    labels: Any,
    n_clusters: int,
    method: str = "pcpa",
    *,
    keep: float | None = None,
    measure: StabilityMeasure = "bnmi",
    reference: Any = None,
    backend: BackendName = "auto",
    random_state: Seed = None,
    verbose: bool = False,
    **options: Any,
) -> Consensus:
    """Combine many clusterings of the same points into one.

    Parameters
    ----------
    labels : Ensemble or label table of shape (n, M)
        One partition a column; see `Ensemble`.
    n_clusters : int
    method : str
        The consensus function. The manual's page on methods lists them with their options.
    keep : float in (0, 1], optional
        Use only this share of the base clusters, the most stable. Points that they do not cover
        join the cluster with which their mean co-association is highest. The default is 0.5 for
        "cesbnmi" and 1 for the other methods.
    measure, reference
        How stability is scored; see `scores.stability`.
    backend : {"auto", "cuda", "cpu"}
    random_state : int, Generator or RandomState, optional
    verbose : bool
        Show progress on stderr.
    **options
        The method's own options, such as `theta`.

    Returns
    -------
    Consensus
        With `labels` and `confidence`.
    """
    cut_rows, rng = find_method(method, options), make_rng(random_state)
    keep = check_positive(DEFAULT_KEEP.get(method, 1) if keep is None else keep, "keep", maximum=1)
    ensemble = as_ensemble(labels, backend)
    whole, n_clusters = ensemble.graph, check_n_clusters(n_clusters, ensemble.n_points)
    if keep < 1:
        scores = to_host(cluster_stability(ensemble, measure, reference))
        selected, graph, places = usable_selection(whole, scores, keep, n_clusters)
    else:
        selected = np.ones(whole.n_clusters, bool)
        graph, places = whole.select(selected)
    with reporting(verbose):
        cut = cut_rows(Problem(graph, min(n_clusters, graph.n_rows), rng, whole, places), **options)
    xp = whole.backend.xp
    row_labels = complete_labels(
        whole, xp.where(places >= 0, whole.backend.asarray(cut.labels)[places], -1)
    )
    merges = (
        None
        if cut.merges is None
        else _over_all_rows(cut.merges, to_host(places), to_host(row_labels))
    )
    result = Consensus(ensemble, method, row_labels, selected, merges)
    _warn_of_shortfalls(ensemble, result, n_clusters, graph.n_rows)
    return result


def complete_labels(graph: Hypergraph, labels: Array) -> Array:
    """Place the rows labelled -1, then number the clusters in the order of their first rows."""
    backend, xp = graph.backend, graph.backend.xp
    if ((labels < 0) & (graph.votes > 0)).any():
        labels = _renumbered(graph, labels)
        profile = Profile.of(graph, labels, int(labels.max()) + 1)
        labels = xp.where(labels < 0, closest_clusters(graph, profile), labels)
    return _renumbered(graph, backend.asarray(labels))


def _renumbered(graph: Hypergraph, labels: Array) -> Array:
    names, firsts = map(to_host, graph.backend.xp.unique(labels, return_index=True))
    in_order = names[names >= 0][np.argsort(firsts[names >= 0])]
    numbers = np.full(names[-1] + 2, -1)
    numbers[in_order] = np.arange(len(in_order))
    return graph.backend.asarray(numbers)[labels]


def _over_all_rows(merges: Merges, places: np.ndarray, labels: np.ndarray) -> Merges:
    """Extend a tree of the selected graph's rows to the whole ensemble's.

    A row that the selection left out joins its cluster just below the cut, or the root if it has
    no label.
    """
    covered = np.flatnonzero(places >= 0)
    firsts = covered[np.unique(places[covered], return_index=True)[1]]
    repeats = covered[firsts[places[covered]] != covered]
    anchors = firsts[np.unique(labels[firsts], return_index=True)[1]]
    placed, silent = np.flatnonzero((places < 0) & (labels >= 0)), np.flatnonzero(labels < 0)
    merges, below_cut = merges.renamed(firsts), len(firsts) - len(anchors)
    level = merges.levels[below_cut - 1] if below_cut else 1
    steps = [
        Merges.at_level(firsts[places[repeats]], repeats, 1),
        merges.take(slice(below_cut)),
        Merges.at_level(anchors[labels[placed]], placed, level),
        merges.take(slice(below_cut, None)),
        Merges.at_level(anchors[labels[silent]], silent, 0),
    ]
    return Merges.joined(steps)


def _warn_of_shortfalls(ensemble: Ensemble, result: Consensus, asked: int, n_rows: int) -> None:
    graph = ensemble.graph
    if int(graph.votes[-1]) == 0:
        message = f"Every partition abstains on {int(graph.counts[-1])} points, which get label -1."
        warnings.warn(message, ConsensusWarning, stacklevel=3)
    if result.n_clusters < asked:
        cause = (
            f"the ensemble has only {n_rows} distinct label rows"
            if n_rows < asked
            else f"method={result.method!r} left the others empty"
        )
        message = f"Found {result.n_clusters} clusters, not n_clusters={asked}: {cause}."
        warnings.warn(message, ConsensusWarning, stacklevel=3)
