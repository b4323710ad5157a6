"""The fit of PCPA and CESBNMI, in which the members' labels alone decide."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from coassoc.consensus.combination import find_consensus
from coassoc.consensus.extension import ConsensusLabeller, extend
from coassoc.consensus.methods import Method
from coassoc.consensus.results import Consensus
from coassoc.data.workspace import Workspace
from coassoc.ensemble.hypergraph import require_contingency
from coassoc.ensemble.shards import ensemble_of_all
from coassoc.estimators.base import Clusterer, sampled_steps
from coassoc.members.assemble import MemberEnsemble, assemble, draw_cluster_counts
from coassoc.selection.resampling import decide_n_clusters


def fit_by_labels(
    model: Clusterer,
    workspace: Workspace,
    method: Method,
    default_range: Callable[[int, int], tuple[int, int]],
    rng: np.random.Generator,
) -> tuple[MemberEnsemble, Consensus, ConsensusLabeller]:
    """Make members and combine them. `default_range` takes the numbers of rows and of clusters."""
    n_clusters, evidence = decide_n_clusters(workspace, model.n_clusters, rng)

    n = workspace.n_rows
    counts = draw_cluster_counts(
        model.n_partitions, model.cluster_range, default_range(n, n_clusters), n, rng
    )
    # Refuse now, not once the members have taken their time.
    require_contingency(workspace.backend, int(counts.max()), int(counts.sum()))
    ensemble = assemble(workspace, model.members, counts, rng, model.on_error)

    whole = ensemble_of_all(workspace, ensemble)
    core = find_consensus(whole, n_clusters, method, rng, evidence)

    sampled = sampled_steps(workspace, ensemble, core, consensus=whole is ensemble)
    result = extend(core, workspace.rows, ensemble.labeller, sampled=sampled)
    return ensemble, result, ConsensusLabeller(ensemble.labeller, core)
