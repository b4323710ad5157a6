"""Members at every scale, from two clusters to clusters of a few rows."""

from __future__ import annotations

import math

import numpy as np

from coassoc.backends.base import Array
from coassoc.data.workspace import Workspace
from coassoc.graphs.neighbourhood import FEWEST_CELLS, Neighbourhood
from coassoc.graphs.vertices import take_rows
from coassoc.graphs.weights import Scores, score_partitions
from coassoc.members.assemble import assemble, cuts_graphs, kinds_of
from coassoc.members.families import GRAPH_FAMILIES
from coassoc.progress import progress_bar
from coassoc.typing import MemberChoice

GRAPH_MEMBERS = ("spectral", "community", "spectral-scaled", "community-scaled")
FEWEST_MEMBERS = 15
ROW_FRACTION = 0.8
_SMALL, _REPEATS = 1200, 3  # on so few vertices members are cheap, and vary most with the seed
_EVERY_RUNG = 300  # clusters; finer members cost the most


def ladder(low: float, high: float, fewest: int) -> np.ndarray:
    """Return counts that rise by a constant factor: three for each doubling, or `fewest` in all."""
    size = max(fewest, math.floor(3 * math.log2(high / low)) + 2)
    counts = np.unique(np.geomspace(low, high, size).round().astype(np.int64))
    return counts[(counts <= _EVERY_RUNG) | (np.arange(len(counts))[::-1] % 2 == 0)]


def survey(
    workspace: Workspace,
    neighbourhood: Neighbourhood,
    counts: np.ndarray,
    rng: np.random.Generator,
    members: MemberChoice = GRAPH_MEMBERS,
    n_resamples: int = FEWEST_MEMBERS,
    row_fraction: float = ROW_FRACTION,
) -> tuple[Array, list[str]]:
    """Return the (partitions, vertices) labels of each kind at each count, and their kinds."""
    kinds, few = kinds_of(members), counts
    if any(str(kind).startswith("community") for kind in kinds):
        # More eigenvectors cost too much, and the communities stand in.
        few = counts[
            counts <= FEWEST_CELLS // (3 if neighbourhood.n_vertices <= FEWEST_CELLS else 5)
        ]
    tables: list[Array] = []
    names: list[str] = []
    with progress_bar("choosing k", len(kinds), "kind") as bar:
        for kind in kinds:
            own = few if str(kind).startswith("spectral") else counts
            if not cuts_graphs(kind):
                settings = (workspace, neighbourhood, kind, counts, row_fraction, rng)
                tables += [_resampled(*settings) for _ in range(n_resamples)]
            elif len(own):
                own = np.repeat(own, _REPEATS if neighbourhood.n_vertices <= _SMALL else 1)
                tables.append(GRAPH_FAMILIES[str(kind)](neighbourhood, own, rng))
            names += [str(kind)] * (sum(map(len, tables)) - len(names))
            bar.update()
    return neighbourhood.backend.xp.concatenate(tables), names


def voters(
    neighbourhood: Neighbourhood,
    n_clusters: int,
    table: Array,
    scores: Scores,
    members: MemberChoice,
    rng: np.random.Generator,
) -> tuple[Array, np.ndarray]:
    """Return the partitions that vote on a fit's confidence, and their weights.

    Members that cut no graph may all be the same, and would vouch for any cut. So graph members
    cast most of the votes.
    """
    weights = scores.votes()
    if all(map(cuts_graphs, kinds_of(members))):
        return table, weights
    counts = np.minimum(ladder(n_clusters, 2 * n_clusters, 0), neighbourhood.n_vertices)
    xp = neighbourhood.backend.xp
    others = xp.concatenate(
        [GRAPH_FAMILIES[kind](neighbourhood, counts, rng) for kind in GRAPH_MEMBERS]
    )
    theirs = score_partitions(neighbourhood, others, np.repeat(GRAPH_MEMBERS, len(counts)).tolist())
    return xp.concatenate([table, others]), np.append(weights, 3 * theirs.votes())


def _resampled(
    workspace: Workspace,
    neighbourhood: Neighbourhood,
    kind: MemberChoice,
    counts: np.ndarray,
    row_fraction: float,
    rng: np.random.Generator,
) -> Array:
    """Cluster a share of the vertices' rows (Monti et al. 2003). The others abstain."""
    n = neighbourhood.n_vertices
    size = min(n, max(int(counts[-1]), round(row_fraction * n)))
    backend = workspace.backend
    drawn = backend.asarray(np.sort(rng.choice(n, size, replace=False)))
    rows = take_rows(workspace.X, neighbourhood.row_of_vertex[drawn])
    table = backend.xp.full((len(counts), n), -1, np.int32)
    labels = assemble(Workspace(backend, rows), kind, counts, rng).labels
    table[:, drawn] = backend.asarray(labels, np.int32).T
    return table
