"""The default's last step: from results for the anchors to results for every row."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from coassoc.consensus.results import Consensus, Extension, confidence_sums, mean_confidence
from coassoc.data.workspace import Workspace
from coassoc.estimators.anchor_model import RESULTS, AnchorModel
from coassoc.graphs.neighbourhood import Neighbourhood
from coassoc.typing import Result


def for_all_rows(
    workspace: Workspace,
    neighbourhood: Neighbourhood,
    model: AnchorModel,
    core: Consensus,
    sampled: list[str],
) -> tuple[Consensus, Result, Result]:
    """Return the consensus of all rows, their outlier scores and their levels."""
    backend, rows = workspace.backend, workspace.rows
    anchors, squares = located = neighbourhood.vertex_of_row, neighbourhood.squares_of_row
    core = core.amended(next(model.results(backend, located)))
    like = None if rows.in_memory else list(model.results(backend, (anchors[:1], squares[:1])))
    everything = workspace.then(model.finder.locate, located)
    *results, scores, levels = everything.map_several(model.results, RESULTS, like)
    k = core.n_clusters
    stability = rows.summarise(results[:2], partial(confidence_sums, k), mean_confidence, k)
    if rows.in_memory:
        given = Extension._make([*results, workspace.form.export(stability)])
        return replace(core, from_graphs=given), scores, levels
    given, steps = Extension._make([*results, stability]), tuple(dict.fromkeys(sampled))
    return replace(core, linked=None, extension=given, sampled=steps), scores, levels
