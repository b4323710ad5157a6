"""`combine`: the consensus of a label table."""

from __future__ import annotations

from typing import Any

import numpy as np

from coassoc.backends import BackendName
from coassoc.backends.placement import placed
from coassoc.consensus.combination import find_consensus
from coassoc.consensus.evidence import Evidence
from coassoc.consensus.extension import extend
from coassoc.consensus.methods import Method
from coassoc.consensus.results import Consensus
from coassoc.ensemble import Ensemble, as_ensemble
from coassoc.ensemble.shards import merged_ensemble, read_dask_table
from coassoc.progress import reporting
from coassoc.selection.candidates import is_choice
from coassoc.selection.lifetime import choose_by_lifetime
from coassoc.typing import ClusterCount, Data, LabelTable, Seed, Selection, StabilityMeasure
from coassoc.validation import check_n_clusters, is_dask, make_rng


@placed
def combine(
    labels: Ensemble | LabelTable,
    n_clusters: ClusterCount = "auto",
    method: str = "nwca",
    *,
    X: Data | None = None,
    select: Selection = "clusters",
    keep: float | None = None,
    measure: StabilityMeasure = "bnmi",
    reference: Ensemble | LabelTable | None = None,
    exact: bool = False,
    literal: bool = False,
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
        With "auto" or a list of candidates, a number is taken that lasts long in the linkage tree
        and agrees with the partitions, and `evidence` holds the figures.
    method : str
        The consensus function. The manual's page on methods lists them with their options.
    X : array or sparse matrix of shape (n, d), optional
        The points' features, which "wosp", "wohb", "tme" and ``select="validity"`` need.
    select : {"clusters", "joint", "grouped", "hierarchical", "adaptive", "validity"}
        What `keep` selects: the most stable base clusters, or whole partitions by one of five
        rules. With a rule, `keep` is a share of the partitions, and 0.5 by default.
    keep : float in (0, 1], optional
        Use only this share of the base clusters, the most stable. Points that they do not cover
        join the cluster with which their mean co-association is highest. The default is 0.5 for
        "cesbnmi" and 1 for the other methods.
    measure : {"bnmi", "nmi", "max", "apmm"} or callable
        How stability is scored; see `scores.stability`.
    reference : Ensemble or label table, optional
        The partitions that stability is scored against. By default, `labels` itself.
    exact : bool
        Linkage gathers more than 8,192 distinct rows around anchors first, and sets `compressed`;
        with `literal`, or single or complete linkage, more than 65,536. The tree that chooses
        `n_clusters` does likewise, and sets `evidence.compressed`.
        "pta", "ptgp" and "eccms" do so from 1,536 rows, and "rsec" from 256. Pass True to use all
        rows, in time quadratic in their number, or cubic for those four.
    literal : bool
        Return the method's own cut, as published. By default the cut is reviewed: a cluster spent
        on stray points or on an arbitrary part of a class goes to a class that was left merged.
    backend : {"auto", "cuda", "cpu"}
        Where to compute. "auto" takes a usable GPU, and else the CPU.
    random_state : int, Generator or RandomState, optional
        A seed, for a result that repeats.
    verbose : bool
        Show progress on stderr.
    **options
        The method's own options, such as `theta`.

    Returns
    -------
    Consensus
        With `labels` and `confidence`.

    See Also
    --------
    ConsensusClustering : Makes the clusterings from data, too.

    References
    ----------
    Strehl and Ghosh (2002). Cluster ensembles: a knowledge reuse framework for combining multiple
    partitions. Journal of Machine Learning Research 3, 583–617.

    Huang, Wang and Lai (2018). Locally weighted ensemble clustering. IEEE Transactions on
    Cybernetics. doi:10.1109/TCYB.2017.2702343. The default, "nwca", is a variant of it.

    Examples
    --------
    >>> from coassoc import combine
    >>> table = [["a", 0], ["a", 0], ["a", 0], ["b", 1], ["b", 1], ["b", None]]
    >>> combine(table, n_clusters=2).labels.tolist()
    [0, 0, 0, 1, 1, 1]
    >>> combine(table, 2, method="eac", linkage="single").n_clusters
    2
    """
    chosen = Method(method, options, keep, measure, reference, exact, literal, select, X)
    rng = make_rng(random_state)
    with reporting(verbose):
        if is_dask(labels):
            return _combine_dask(labels, n_clusters, chosen, backend, rng)
        ensemble = as_ensemble(labels, backend)
        n_clusters, evidence = _decide(ensemble, n_clusters, chosen, rng)
        return find_consensus(ensemble, n_clusters, chosen, rng, evidence)


def _decide(
    ensemble: Ensemble, n_clusters: ClusterCount, method: Method, rng: np.random.Generator
) -> tuple[int, Evidence | None]:
    if not is_choice(n_clusters):
        return check_n_clusters(n_clusters, ensemble.n_points), None
    evidence = choose_by_lifetime(ensemble.H, n_clusters, method.exact_rows, rng)
    return evidence.best, evidence


def _combine_dask(
    table: Any,
    n_clusters: ClusterCount,
    method: Method,
    backend: BackendName,
    rng: np.random.Generator,
) -> Consensus:
    """Combine the distinct rows of a Dask array if they are few, and else a sample of its rows."""
    if method.reference is not None:
        raise ValueError("reference cannot be used with a Dask array. Leave it out.")
    if method.X is not None:
        raise ValueError("X cannot be used with a Dask array of labels. Pass their compute().")
    tables = read_dask_table(table, backend)
    whole = merged_ensemble(tables)
    if whole is None and method.exact:
        raise ValueError(
            f"exact=True needs every distinct label row, and there are over {tables.sample_size:,}."
            " Raise the Dask setting coassoc.sample-rows, or pass exact=False."
        )
    ensemble = whole or Ensemble(tables.sample(rng), backend=backend)
    n_clusters, evidence = _decide(ensemble, n_clusters, method, rng)
    core = find_consensus(ensemble, n_clusters, method, rng, evidence)
    sampled = ("consensus",) if evidence is None else ("n_clusters", "consensus")
    return extend(core, tables, lambda _, rows: rows.T, sampled=() if whole else sampled)
