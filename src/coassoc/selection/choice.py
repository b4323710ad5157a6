"""Choosing the number of clusters from data: survey every scale, score, and take the best level."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from coassoc.backends import BackendName, get_backend
from coassoc.backends.base import Array
from coassoc.backends.placement import placed
from coassoc.consensus.evidence import Evidence
from coassoc.data.blocks import Blocks
from coassoc.data.encoding import Encoding, tell
from coassoc.data.square import refuse_graph
from coassoc.data.workspace import Workspace
from coassoc.graphs.neighbourhood import PLAIN, Neighbourhood
from coassoc.graphs.weights import score_partitions
from coassoc.members.assemble import cuts_graphs, kinds_of
from coassoc.progress import reporting
from coassoc.selection.candidates import check_candidates, is_choice, warn_at_edge
from coassoc.selection.clouds import cuts_only_clouds, has_islands, with_whole_clouds
from coassoc.selection.evidence import evidence_for
from coassoc.selection.levels import Level, find_levels, find_shoulder
from coassoc.selection.null import find_structure, is_cloud
from coassoc.selection.survey import FEWEST_MEMBERS, GRAPH_MEMBERS, ROW_FRACTION, ladder, survey
from coassoc.typing import ClusterCount, Features, MemberChoice, Seed
from coassoc.validation import (
    check_count,
    check_n_clusters,
    check_positive,
    is_dict,
    make_rng,
    warn,
)

_FINEST = (1024, 4096)  # clusters in the survey: at first, and if those all came free
_FINEST_OF_OTHERS = 64  # other members take far longer over many clusters
_ROWS_A_CLUSTER = 3
_FREE = 0.01  # a conductance
_FAINT, _BEYOND_A_CLOUD = 0.1, 0.7  # in distinctness


class Choice(NamedTuple):
    n_clusters: int
    evidence: Evidence | None = None
    other_levels: tuple[np.ndarray, ...] = ()  # the vertices' labels in each


@placed
def choose_n_clusters(
    X: Features,
    candidates: ClusterCount = "auto",
    *,
    members: MemberChoice = GRAPH_MEMBERS,
    n_resamples: int = FEWEST_MEMBERS,
    row_fraction: float = ROW_FRACTION,
    null_test: bool = True,
    backend: BackendName = "auto",
    random_state: Seed = None,
    verbose: bool = False,
) -> Evidence:
    """Find the number of clusters that members agree on, and beyond which cuts cost much more.

    This is what the estimators do when they are not given a number. Time and memory are linear in
    n. The manual's page on choosing k has the method.

    Parameters
    ----------
    X : array, DataFrame or sparse matrix of shape (n, d)
        On the host or the GPU. Tables, gaps and blocks are read as by `ConsensusClustering`.
    candidates : "auto" or list of int
        "auto" looks at up to 4,096 clusters, or 64 if some `members` cut no graph.
    members : str, clusterer or list of those
        What makes the partitions at every scale; see `members.make_ensemble`.
    n_resamples : int
        A member that cuts no graph clusters this many resamples at every scale. Graph members
        take all rows, and are tried at this many scales or more, as far as the rows allow.
    row_fraction : float in (0, 1]
        The share of the rows in each such resample. The others abstain.
    null_test : bool
        Also test whether the data is one cloud.
    backend : {"auto", "cuda", "cpu"}
        Where to compute. "auto" takes a usable GPU, and else the CPU.
    random_state : int, Generator or RandomState, optional
        A seed, for a result that repeats.
    verbose : bool
        Show progress on stderr.

    Returns
    -------
    Evidence
        `best` is the number to use if `has_structure` is not False.

    See Also
    --------
    ConsensusClustering : Chooses in the same way, and labels the rows at every level.

    References
    ----------
    S. Monti, P. Tamayo, J. Mesirov and T. Golub (2003). Consensus clustering: a resampling-based
    method for class discovery and visualization of gene expression microarray data. Machine
    Learning 52.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from coassoc import choose_n_clusters
    >>> X, _ = make_blobs([120, 80, 50, 30], n_features=6, random_state=0)
    >>> evidence = choose_n_clusters(X, random_state=0)
    >>> evidence.best, evidence.has_structure
    (4, True)
    """
    check_count(n_resamples, "n_resamples", minimum=2)
    check_positive(row_fraction, "row_fraction", maximum=1)
    if is_dict(X):
        matrix = Blocks.fit(X, None)[1]
    else:
        encoding, matrix = Encoding.fit(X, is_cloud=is_cloud)
        tell(encoding.note)
        refuse_graph(matrix)
    workspace, rng = Workspace(get_backend(backend, matrix), matrix), make_rng(random_state)
    allowed = check_candidates(candidates, workspace.n_rows)
    with reporting(verbose):
        settings = (members, n_resamples, row_fraction, null_test)
        return _weigh(workspace, Neighbourhood(workspace, rng), allowed, rng, *settings)[0]


def decide_n_clusters(
    workspace: Workspace,
    n_clusters: ClusterCount,
    rng: np.random.Generator,
    neighbourhood: Neighbourhood | None = None,
) -> Choice:
    """Check a given number, or choose one. Without a `neighbourhood`, a choice builds its own."""
    if not is_choice(n_clusters):
        return Choice(check_n_clusters(n_clusters, workspace.n_rows))
    allowed = check_candidates(n_clusters, workspace.n_rows)
    evidence, levels = _weigh(
        workspace, neighbourhood or Neighbourhood(workspace, rng), allowed, rng
    )
    if evidence.has_structure is not False:
        return Choice(evidence.best, evidence, tuple(level.labels for level in levels[1:]))
    may_be_one = allowed is None or allowed[0] == 1
    outcome = "all rows form one cluster" if may_be_one else "the clusters are arbitrary"
    warn(
        f"X shows no cluster structure beyond one cloud (p = {evidence.p_value:.2g}), "
        f"so {outcome}. To split it anyway, pass a number as n_clusters."
    )
    return Choice(1 if may_be_one else evidence.best, evidence)


def _weigh(
    workspace: Workspace,
    neighbourhood: Neighbourhood,
    allowed: np.ndarray | None,
    rng: np.random.Generator,
    members: MemberChoice = GRAPH_MEMBERS,
    n_resamples: int = FEWEST_MEMBERS,
    row_fraction: float = ROW_FRACTION,
    null_test: bool = True,
) -> tuple[Evidence, list[Level]]:
    n, most = neighbourhood.n_vertices, neighbourhood.n_anchors
    if most == 1 or (allowed is not None and allowed[-1] == 1):
        one = np.ones(1)
        return Evidence(one.astype(np.int64), one, 0 * one, 0 * one, one, 1, levels=(1,)), []

    def surveyed(low: float, high: float, fewest: int) -> tuple[Array, list[str]]:
        counts = ladder(min(low, high), high, fewest)
        return survey(workspace, neighbourhood, counts, rng, members, n_resamples, row_fraction)

    reach = min(n, max(3, n // _ROWS_A_CLUSTER))
    limits = _FINEST if all(map(cuts_graphs, kinds_of(members))) else (_FINEST_OF_OTHERS,)
    if allowed is None:
        table, kinds = surveyed(2, top := min(reach, limits[0]), n_resamples)
    else:  # a candidate is judged beside coarser and finer partitions
        table, kinds = surveyed(
            max(2, allowed[0] / 2), top := min(n, 2 * allowed[-1] + 2), n_resamples
        )
    scores = score_partitions(neighbourhood, table, kinds)
    if allowed is None and scores.finer.max() < _FREE and top < min(reach, limits[-1]):
        finer, more = surveyed(1.25 * top, top := min(reach, limits[-1]), 0)
        table = neighbourhood.backend.xp.concatenate([table, finer])
        scores = score_partitions(neighbourhood, table, kinds + more)
    levels = find_levels(neighbourhood, table, scores, allowed)
    levels = [level._replace(n_clusters=min(level.n_clusters, most)) for level in levels]

    points = neighbourhood.vertex_cells[PLAIN].centres
    p_value, has_structure = find_structure(points) if null_test else (None, None)
    if has_structure is False:
        # A given graph's points are only an outline, in which the test sees less than its cuts do.
        is_distinct = scores.distinctness[levels[0].leader] > _BEYOND_A_CLOUD
        has_structure = bool(
            (neighbourhood.is_given and is_distinct) or has_islands(points, levels, scores)
        )
    if has_structure is not False:
        levels = with_whole_clouds(points, levels, scores, allowed)
        finer = find_shoulder(neighbourhood, table, scores, levels, allowed)
        if finer and finer.n_clusters <= most and not cuts_only_clouds(points, finer, levels[0]):
            levels.append(finer)

    evidence = evidence_for(table, scores, levels, allowed, rng)
    evidence = evidence._replace(p_value=p_value, has_structure=has_structure)
    if evidence.has_structure is False:
        return evidence._replace(levels=(1,), rivals=()), levels
    if allowed is not None:
        warn_at_edge(evidence.candidates, evidence.best, is_limit=evidence.best == most)
    elif top < reach and (scores.finer.max() < _FREE or 1.25 * evidence.best > top):
        warn(
            f"X may have more than the {top:,} clusters that were looked for. "
            "Pass a list of larger candidates."
        )
    elif scores.distinctness[levels[0].leader] < _FAINT:
        warn(
            f"No number of clusters stands out. The best is {evidence.best}, but its clusters "
            "are hardly better separated than their own parts. See the evidence."
        )
    return evidence, levels
