"""The members of the papers' estimators, and the fit in which their labels alone decide."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from coassoc.backends import to_host
from coassoc.consensus.borders import few_points
from coassoc.consensus.combination import find_consensus
from coassoc.consensus.extension import ConsensusLabeller, extend
from coassoc.consensus.methods import Method
from coassoc.consensus.results import Consensus
from coassoc.data.workspace import Workspace
from coassoc.ensemble.hypergraph import require_contingency
from coassoc.ensemble.shards import ensemble_of_all
from coassoc.estimators.base import Clusterer, sampled_steps
from coassoc.members.assemble import MemberEnsemble, assemble, draw_cluster_counts
from coassoc.selection.choice import decide_n_clusters

_MOST_DRAWS = 7  # each about doubles the clusters that members have for far points


def fit_by_labels(
    model: Clusterer,
    workspace: Workspace,
    method: Method,
    default_range: Callable[[int, int], tuple[int, int]],
    rng: np.random.Generator,
) -> tuple[MemberEnsemble, Consensus, ConsensusLabeller]:
    """Make members and combine them. `default_range` takes the numbers of rows and of clusters."""
    n_clusters, evidence, _ = decide_n_clusters(workspace, model.n_clusters, rng)

    default = default_range(workspace.n_rows, n_clusters)
    ensemble = draw_members(model, workspace, n_clusters, default, method.literal, rng)

    whole = ensemble_of_all(workspace, ensemble)
    core = find_consensus(whole, n_clusters, method, rng, evidence)

    sampled = sampled_steps(workspace, ensemble, core, consensus=whole is ensemble)
    result = extend(core, workspace.rows, ensemble.labeller, sampled=sampled)
    return ensemble, result, ConsensusLabeller(ensemble.labeller, core)


def draw_members(
    model: Clusterer,
    workspace: Workspace,
    n_clusters: int,
    default_range: tuple[int, int],
    literal: bool,
    rng: np.random.Generator,
) -> MemberEnsemble:
    """Make the model's members, with more clusters if far points use up the default range.

    No consensus can part two classes that no member parts.
    """
    n, backend = workspace.n_rows, workspace.backend
    counts = draw_cluster_counts(model.n_partitions, model.cluster_range, default_range, n, rng)
    may_grow, n_base_clusters = model.cluster_range is None and not literal, 0
    for _ in range(_MOST_DRAWS):
        # Refuse now, not once the members have taken their time.
        require_contingency(backend, int(counts.max()), int(counts.sum()))
        ensemble = assemble(workspace, model.members, counts, rng, model.on_error)
        if not may_grow or ensemble.n_base_clusters <= n_base_clusters:
            break
        n_base_clusters = ensemble.n_base_clusters
        if not (spent := _spent_on_strays(ensemble, n_clusters)):
            break
        counts = np.minimum(counts + spent, n)
    return ensemble


def _spent_on_strays(ensemble: MemberEnsemble, n_clusters: int) -> int:
    """Return the most clusters that strays took, if they left a family short of `n_clusters`."""
    H, names = ensemble.H, np.array(ensemble.member_names)
    is_tiny = H.cluster_sizes <= 2 * few_points(H.n_points, n_clusters)
    # A coarse member may hold many strays in one cluster, which most others scatter.
    is_stray = 2 * H.backend.sparse_product(H.rows, is_tiny[:, None])[:, 0] > H.votes
    is_spent = is_tiny | (H.count_by(is_stray, 2)[:, 0] == 0)
    spent = to_host(H.partition_sums(is_spent.astype(np.int64)))
    left = np.diff(H.codes.offsets) - spent
    families = set(names[sees_small_groups(ensemble)])
    short = [name for name in families if np.quantile(left[names == name], 0.75) < n_clusters]
    return int(spent[np.isin(names, short)].max(initial=0))


def sees_small_groups(ensemble: MemberEnsemble) -> np.ndarray:
    """Mark the members whose small clusters mean something; all, if there are no others.

    CURE and the SOM pass over a small group, DBSCAN calls it noise and pCluster ignores shifts.
    """
    is_blind = np.isin(ensemble.member_names, ["cure", "som", "dbscan", "pcluster"])
    return is_blind if is_blind.all() else ~is_blind
