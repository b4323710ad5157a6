"""From an ensemble to a consensus: select clusters, cut, then place the rows left over."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from coassoc.backends import BackendName, get_backend, to_host
from coassoc.backends.base import owners_of
from coassoc.consensus import compression
from coassoc.consensus.methods import DEFAULT_KEEP, find_method
from coassoc.consensus.problem import Problem
from coassoc.consensus.results import Consensus, Linked
from coassoc.consensus.support import complete_labels
from coassoc.distributed.result import ShardedConsensus
from coassoc.distributed.tables import merged_ensemble, table_shards
from coassoc.ensemble import Ensemble, as_ensemble
from coassoc.progress import reporting
from coassoc.scores.selection import (
    StabilityMeasure,
    check_measure,
    cluster_stability,
    usable_selection,
)
from coassoc.selection.candidates import is_choice
from coassoc.selection.lifetime import choose_by_lifetime
from coassoc.validation import (
    ConsensusWarning,
    Seed,
    check_n_clusters,
    check_positive,
    is_dask,
    make_rng,
)


def combine(
    labels: Any,
    n_clusters: int | str | Iterable[int] = "auto",
    method: str = "lwea",
    *,
    keep: float | None = None,
    measure: StabilityMeasure = "bnmi",
    reference: Any = None,
    exact: bool = False,
    backend: BackendName = "auto",
    random_state: Seed = None,
    verbose: bool = False,
    **options: Any,
) -> Consensus:
    """Combine many clusterings of the same points into one.

    Parameters
    ----------
    labels : Ensemble or label table of shape (n, M)
        One partition a column; see `Ensemble`. A Dask array gives lazy results.
    n_clusters : int, "auto" or list of int
        With "auto" or a list of candidates, the number that lasts longest in the average-linkage
        tree is taken, and `evidence` holds the figures.
    method : str
        The consensus function. The manual's page on methods lists them with their options.
    keep : float in (0, 1], optional
        Use only this share of the base clusters, the most stable. Points that they do not cover
        join the cluster with which their mean co-association is highest. The default is 0.5 for
        "cesbnmi" and 1 for the other methods.
    measure, reference
        How stability is scored; see `scores.stability`.
    exact : bool
        Linkage gathers more than 65,536 distinct rows around anchors first, and sets `compressed`.
        The tree that chooses `n_clusters` may do so from 8,192, and sets `evidence.compressed`.
        Pass True to link all rows, in time quadratic in their number.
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
    check_measure(measure)
    if keep == 1 and reference is not None:
        raise ValueError("reference only scores clusters for selection. Pass keep below 1 too.")
    if is_dask(labels):
        if reference is not None:
            raise ValueError("reference cannot be used with a Dask array. Leave it out.")
        settings = {"keep": keep, "measure": measure, "verbose": verbose, **options}
        return _combine_shards(labels, n_clusters, method, exact, backend, rng, settings)
    ensemble, evidence = as_ensemble(labels, backend), None
    whole, engine = ensemble.H, ensemble.backend
    exact_rows = np.inf if exact else compression.MAX_EXACT_ROWS
    with reporting(verbose):
        if is_choice(n_clusters):
            evidence = choose_by_lifetime(whole, n_clusters, exact_rows, rng)
        n_clusters = check_n_clusters(evidence.best if evidence else n_clusters, ensemble.n_points)
        if keep < 1:
            scores = to_host(cluster_stability(ensemble, measure, reference))
            selected, H, places = usable_selection(whole, scores, keep, n_clusters)
        else:
            selected = np.ones(whole.n_clusters, bool)
            H, places = whole.select(selected)
        partitions = engine.asarray(np.unique(owners_of(whole.codes.offsets)[selected]))
        problem = Problem(H, min(n_clusters, H.n_rows), rng, whole, places, partitions, exact_rows)
        cut = cut_rows(problem, **options)
    row_labels = engine.xp.where(places >= 0, engine.asarray(cut.labels)[places], -1)
    result = Consensus(ensemble, method, complete_labels(whole, row_labels))
    result.selected, result.compressed, result.evidence = selected, cut.compressed, evidence
    if cut.merges is not None:
        result.linked = Linked(cut.merges, to_host(places))
    _warn_of_shortfalls(ensemble, result, n_clusters, H.n_rows)
    return result


def _combine_shards(
    table: Any,
    n_clusters: int | str | Iterable[int],
    method: str,
    exact: bool,
    backend: BackendName,
    rng: np.random.Generator,
    settings: dict[str, Any],
) -> Consensus:
    """Combine the distinct rows of a Dask array if they are few, and else a sample of its rows."""
    tables = table_shards(table, backend)
    whole = merged_ensemble(get_backend(backend), tables)
    if whole is None and exact:
        raise ValueError(
            f"exact=True needs every distinct label row, and there are over {tables.sample_size:,}."
            " Raise the Dask setting coassoc.sample-rows, or pass exact=False."
        )
    ensemble = whole or Ensemble(tables.sample(rng), backend=backend)
    core = combine(ensemble, n_clusters, method, exact=exact, random_state=rng, **settings)
    result = ShardedConsensus(core, tables, lambda _, rows: rows.T)
    if whole is None:
        result.sampled = ("consensus",) if core.evidence is None else ("n_clusters", "consensus")
    return result


def _warn_of_shortfalls(ensemble: Ensemble, result: Consensus, asked: int, n_rows: int) -> None:
    H = ensemble.H
    if int(H.votes[-1]) == 0:
        message = f"Every partition abstains on {int(H.counts[-1])} points, which get label -1."
        warnings.warn(message, ConsensusWarning, stacklevel=3)
    if result.n_clusters < asked:
        cause = (
            f"the ensemble has only {n_rows} distinct label rows"
            if n_rows < asked
            else f"method={result.method!r} left the others empty"
        )
        message = f"Found {result.n_clusters} clusters, not n_clusters={asked}: {cause}."
        warnings.warn(message, ConsensusWarning, stacklevel=3)
