"""From scored partitions at many scales to the levels that they point to."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy.sparse
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform

from coassoc.backends import to_host
from coassoc.backends.base import Array
from coassoc.backends.points import squared_lengths
from coassoc.graphs.communities import link_by_density
from coassoc.graphs.crossing import renumbered, sparse_counts
from coassoc.graphs.neighbourhood import PLAIN, Neighbourhood
from coassoc.graphs.vertices import FEWEST_ANCHORS
from coassoc.graphs.weights import Scores, are_alike
from coassoc.numerics.linkage.agglomeration import agglomerate_matrix
from coassoc.numerics.linkage.tree import Merges
from coassoc.selection.tree_cuts import normalised_cuts, rand_of_cuts

APART = 2
"""The distinctness of clusters that hardly touch."""
_SHARPNESS = 15
_PARSIMONY = 0.5  # over k, added to a cut's ARI: near ties go to fewer clusters
_CHEAP = 0.15  # of the conductance of far finer partitions
_NEGLIGIBLE = 3e-3  # of the heaviest partition's weight
_ATOMS = 1000  # vertices up to this many are linked as they are
_ATOMS_A_CLUSTER = 8
_MOST_PEAKS = 3  # beside the best
_FAINT = 0.05  # of the mean degree
_OWN = 1.6  # times a peak's count: a level that cheap cuts take further is another peak's
_FAR_APART = 2  # times as far as the clusters within the groups
_WORTH_A_LOOK, _SHOULDER = 0.15, 0.5  # in distinctness


class Level(NamedTuple):
    n_clusters: int
    labels: np.ndarray  # of the vertices
    leader: int  # the best partition that speaks for it


def find_levels(
    neighbourhood: Neighbourhood, table: Array, scores: Scores, allowed: np.ndarray | None
) -> list[Level]:
    """Return the best level and then the other peaks of the score, with `allowed` counts only."""
    counts, total = scores.counts, scores.total
    eligible = _eligible(neighbourhood, scores, allowed)
    alike = are_alike(counts, counts) & eligible
    levels: list[Level] = []
    is_peak = eligible & (total >= np.where(alike, total, -np.inf).max(axis=1))
    best, *peaks = np.flatnonzero(is_peak)[np.argsort(-total[is_peak], kind="stable")].tolist()
    peaks = [at for at in peaks if scores.distinctness[at] > _WORTH_A_LOOK][:_MOST_PEAKS]
    clearest = int(np.where(eligible, scores.distinctness, -np.inf).argmax())
    for among in (*alike[[best, *peaks]], last := counts == counts[clearest]):
        weights = scores.weights(_SHARPNESS, among)
        level = _consensus_level(neighbourhood, table, scores, weights, allowed)
        is_own = not levels or among is last or level.n_clusters < _OWN * counts[level.leader]
        if is_own and all(level.n_clusters != other.n_clusters for other in levels):
            levels.append(level)
    return levels + _by_distance(neighbourhood, levels, counts, allowed)


def find_shoulder(
    neighbourhood: Neighbourhood,
    table: Array,
    scores: Scores,
    levels: list[Level],
    allowed: np.ndarray | None,
) -> Level | None:
    """Find close clusters inside those of the best level, whose peak hides theirs."""
    counts, least = scores.counts, _OWN * levels[0].n_clusters
    is_finer = _eligible(neighbourhood, scores, allowed) & (counts >= least)
    leader = int(np.where(is_finer, scores.total, -np.inf).argmax())
    if not is_finer[leader] or scores.distinctness[leader] < _SHOULDER:
        return None
    among = is_finer & are_alike(counts[[leader]], counts)[0]
    if any(among[level.leader] for level in levels):
        return None
    level = _consensus_level(
        neighbourhood, table, scores, scores.weights(_SHARPNESS, among), allowed
    )
    return level if all(level.n_clusters != other.n_clusters for other in levels) else None


def _eligible(
    neighbourhood: Neighbourhood, scores: Scores, allowed: np.ndarray | None
) -> np.ndarray:
    """Mark the partitions that may speak for a level."""
    counts = scores.counts
    eligible = counts > 1
    if neighbourhood.n_anchors >= FEWEST_ANCHORS:
        # Where rows repeat, the density jumps between neighbouring values, and cuts follow that.
        eligible &= (2 * counts <= neighbourhood.n_anchors) | (scores.distinctness > APART)
    if allowed is None:
        return eligible
    inside = (counts >= allowed[0]) & (counts <= allowed[-1]) & eligible
    return inside if inside.any() else np.ones(len(counts), bool)


def _by_distance(
    neighbourhood: Neighbourhood,
    levels: list[Level],
    counts: np.ndarray,
    allowed: np.ndarray | None,
) -> list[Level]:
    """Find groups of the best level's clusters that lie far apart, which no edges can show."""
    labels = levels[0].labels
    if (k := int(labels.max()) + 1) < 3:
        return []
    vertices = neighbourhood.vertex_cells[PLAIN]
    sizes, centres = vertices.pooled(labels)
    backend, points = neighbourhood.backend, neighbourhood.graphs[PLAIN].points
    gaps = points - backend.xp.take(backend.asarray(centres), backend.asarray(labels), axis=0)
    residuals = to_host(squared_lengths(backend.xp, gaps))
    variances = np.bincount(labels, residuals) / sizes
    squares = pdist(centres, "sqeuclidean") + squareform(
        variances + variances[:, None], checks=False
    )
    tree = linkage(np.sqrt(squares), "average")
    gaps = tree[1:, 2] / np.maximum(tree[:-1, 2], 1e-30)
    # Joining a few of the clusters makes no new level.
    gaps[: (k - 1) // 2] = 0
    count = k - 1 - int(gaps.argmax())
    is_known = any(level.n_clusters == count for level in levels)
    if gaps.max() < _FAR_APART or is_known or (allowed is not None and count not in allowed):
        return []
    groups = fcluster(tree, count, "maxclust") - 1
    return [Level(count, groups[labels], int(abs(counts - count).argmin()))]


def _consensus_level(
    neighbourhood: Neighbourhood,
    table: Array,
    scores: Scores,
    weights: np.ndarray,
    allowed: np.ndarray | None,
) -> Level:
    """Link the weighted co-association, and take the cut that agrees best with the partitions.

    Partitions have set counts, so some leave two clusters joined. The cut therefore goes on while
    that is much cheaper than a finer partition's cuts are.
    """
    leader, heavy = int(weights.argmax()), np.flatnonzero(weights > _NEGLIGIBLE * weights.max())
    backend, leading = neighbourhood.backend, to_host(table[leader])
    atoms = _atoms(table, scores, leading, int(scores.counts[heavy].max()))
    sizes = np.bincount(atoms).astype(np.float64)
    overlaps = sparse_counts(backend, table[backend.asarray(heavy)], atoms)
    merges = _linked(overlaps, weights[heavy], sizes)
    n, top = len(sizes), 2 * int(scores.counts[heavy].max()) + 8
    ks = (
        np.arange(min(2, n), min(top, n) + 1) if allowed is None else np.unique(allowed.clip(max=n))
    )

    agreement = rand_of_cuts(merges, overlaps, weights[heavy], sizes, ks)
    k = int(ks[(agreement + _PARSIMONY / np.maximum(ks, 2)).argmax()])
    labels = merges.take(slice(n - k)).pieces(n)

    edges = neighbourhood.edges_between(atoms, leading)
    merges, possible, ks = _linked_within(edges, labels), ks, ks[ks >= k]
    k = int(ks[(normalised_cuts(merges, edges, ks) - _CHEAP * scores.finer[leader] * ks).argmin()])
    labels = merges.take(slice(n - k)).pieces(n)

    # Background noise may hold together, but has hardly any weight in the graphs.
    degrees = np.bincount(labels, edges.sum(axis=1)) / np.bincount(labels, sizes)
    solid = np.count_nonzero(degrees > _FAINT * edges.sum() / sizes.sum())
    return Level(int(solid) if solid in possible else k, labels[atoms], leader)


def _linked_within(edges: np.ndarray, labels: np.ndarray) -> Merges:
    """Link the atoms of each cluster by the density of their edges."""
    volumes = edges.sum(axis=1)
    faint = 1e-20 / volumes.sum() * np.outer(volumes, volumes)  # so that islands merge too
    return link_by_density((edges + faint) * (labels[:, None] == labels), volumes)


def _atoms(table: Array, scores: Scores, leading: np.ndarray, finest: int) -> np.ndarray:
    """Group many vertices by the leader's clusters and by those of a good, far finer partition."""
    if table.shape[1] <= _ATOMS:
        return np.arange(table.shape[1])
    wanted = np.array(
        [min(max(_ATOMS_A_CLUSTER * finest, 256), max(400, 1.5 * finest), scores.counts.max())]
    )
    is_fine = are_alike(wanted, scores.counts)[0] & (scores.counts >= 0.8 * wanted)
    fine = to_host(table[int(np.where(is_fine, scores.total, -np.inf).argmax())])
    return renumbered((leading + 1).astype(np.int64) * (fine.max() + 2) + fine + 1)


def _linked(
    overlaps: list[scipy.sparse.csr_array], weights: np.ndarray, sizes: np.ndarray
) -> Merges:
    parts = [part * weight**0.5 for part, weight in zip(overlaps, weights, strict=True)]
    shares = scipy.sparse.diags_array(1 / sizes) @ scipy.sparse.hstack(parts, format="csr")
    return agglomerate_matrix((shares @ shares.T).toarray() + 1e-9, sizes)
