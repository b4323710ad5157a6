"""Members from δ-pClusters: rows that rise and fall together on some columns (Wang et al. 2002).

The model is the paper's, but the search is not: its exhaustive one is quadratic in the rows and
exponential in the columns, so this one samples candidates. The pScore of two rows on a set of
columns is the range of their differences there.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from coassoc.backends import get_backend, row_blocks, to_host
from coassoc.backends.base import Array, Backend, Points, SparseRows
from coassoc.backends.points import project, take_points
from coassoc.backends.threads import each
from coassoc.data.frame import Frame
from coassoc.data.workspace import Workspace
from coassoc.members.family import Members
from coassoc.storage.parts import stored

_SAMPLE = 1000
_FEATURES = 32
_CANDIDATES = 4  # for each pCluster wanted
_PARTNERS = 32


@stored("pclusters")
class PClusters(NamedTuple):
    """Each holds the rows whose pScore with its seed, on its columns, is at most delta / 2.

    By the triangle inequality, no two of those rows have a pScore above delta.
    """

    columns: np.ndarray  # (clusters, width)
    seeds: np.ndarray  # the seed's values in those columns
    delta: float

    def scores(self, backend: Backend, values: Array) -> Array:
        """Return each row's pScore with each seed, (clusters, rows)."""
        xp, by_column = backend.xp, backend.xp.ascontiguousarray(values.T)
        columns, seeds = backend.asarray(self.columns.T), backend.asarray(self.seeds.T)
        low, high = np.float32(np.inf), np.float32(-np.inf)
        size = len(self.columns) * len(values)
        for some in row_blocks(len(columns), size, values=backend.tile_values):
            differences = by_column[columns[some]]
            differences -= seeds[some][:, :, None]
            low = xp.minimum(differences.min(axis=0), low)
            high = xp.maximum(differences.max(axis=0), high)
        return high - low


@stored("patterns")
@dataclass(frozen=True)
class PatternLabeller:
    """Gives a row the pCluster with whose seed its pScore is lowest."""

    frame: Frame
    features: list[np.ndarray]  # each member's, which its pClusters' columns index
    members: list[PClusters]

    def __call__(self, backend: Backend, X: Any) -> Array:
        return self.label(backend, self.frame.apply(backend, X))

    def label(self, backend: Backend, points: Points) -> Array:
        labels = backend.xp.empty((len(self.members), points.shape[0]), np.int32)
        for out, features, found in zip(labels, self.features, self.members, strict=True):
            values = _columns(backend, points, features)
            for rows in row_blocks(len(values), len(found.seeds)):
                out[rows] = found.scores(backend, values[rows]).argmin(axis=0)
        return labels


def pcluster_members(workspace: Workspace, counts: np.ndarray, rng: np.random.Generator) -> Members:
    """Each member mines a sample of rows, on features drawn in proportion to their variance."""
    backend, points = workspace.backend, workspace.points
    xp, drawn = backend.xp, [workspace.sample(max(_SAMPLE, 4 * count), rng) for count in counts]
    features = []
    for block in row_blocks(len(drawn), points.shape[1]):
        variances = [_variances(backend, take_points(points, rows)) for rows in drawn[block]]
        races = to_host(xp.stack(variances)) / rng.exponential(
            size=(len(variances), points.shape[1])
        )
        features += [np.sort(np.argsort(-race, kind="stable")[:_FEATURES]) for race in races]
    samples = [
        _columns(backend, take_points(points, rows), own)
        for rows, own in zip(drawn, features, strict=True)
    ]
    values = np.split(to_host(xp.concatenate(samples)), np.cumsum([*map(len, drawn)])[:-1])
    rngs = [np.random.default_rng(seed) for seed in rng.integers(2**63, size=len(counts))]
    cost = (
        4
        * _FEATURES
        * sum(len(rows) * int(count) for rows, count in zip(drawn, counts, strict=True))
    )
    members = each(lambda at: mine(values[at], int(counts[at]), rngs[at]), len(counts), cost)
    labeller = PatternLabeller(workspace.frame, features, members)
    return labeller.label(backend, points), labeller


def mine(values: np.ndarray, count: int, rng: np.random.Generator) -> PClusters:
    """Find `count` pClusters, on half of the columns each, that cover many of the rows.

    Delta is such that the median candidate holds half of an even share of the rows. At a whole
    share, the candidates that straddle two groups would cover the most.
    """
    n = len(values)
    seeds = rng.choice(n, min(n, max(64, _CANDIDATES * count)), replace=False)
    columns = _coherent_columns(values, seeds, rng)
    candidates = PClusters(columns, values[seeds[:, None], columns], np.inf)
    scores = candidates.scores(get_backend("cpu"), values)
    radius = float(np.median(np.quantile(scores, 0.5 / count, axis=1)))
    holds, uncovered, chosen = scores <= radius, np.ones(n, bool), []
    gains = holds.sum(axis=1)
    for _ in range(count):
        chosen.append(best := int(gains.argmax()))
        gains -= holds[:, holds[best] & uncovered].sum(axis=1)
        gains[best] = -1
        uncovered &= ~holds[best]
    return PClusters(columns[chosen], candidates.seeds[chosen], 2 * radius)


def _coherent_columns(
    values: np.ndarray, seeds: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return, for each seed, the columns on which it best follows one of some other rows.

    They are the narrowest window in a pair's sorted differences: its maximum dimension set.
    """
    (n, d), every = values.shape, np.arange(len(seeds))
    width = min(d, max(2, -(-d // 2)))
    partners = (seeds[:, None] + rng.integers(1, max(n, 2), (len(seeds), _PARTNERS))) % n
    differences = values[partners] - values[seeds][:, None]
    ranked = np.sort(differences, axis=2)
    spans = ranked[:, :, width - 1 :] - ranked[:, :, : d - width + 1]
    partner, first = np.divmod(spans.reshape(len(seeds), -1).argmin(axis=1), d - width + 1)
    order = np.argsort(differences[every, partner], axis=1, kind="stable")
    return order[every[:, None], first[:, None] + np.arange(width)]


def _columns(backend: Backend, points: Points, features: np.ndarray) -> Array:
    if not isinstance(points, SparseRows):
        return backend.xp.take(points, backend.asarray(features), axis=1)
    picks = np.zeros((points.shape[1], len(features)))
    picks[features, np.arange(len(features))] = 1
    return project(backend, points, slice(None), backend.asarray(picks))


def _variances(backend: Backend, points: Points) -> Array:
    if not isinstance(points, SparseRows):
        return points.var(axis=0, dtype=np.float64)
    n = points.shape[0]
    shares, bounds = backend.xp.full(n, 1 / n, np.float32), backend.asarray([0, n], np.int64)
    squares = points._replace(data=points.data**2)
    mean, power = (backend.sum_rows(rows, shares, bounds)[0] for rows in (points, squares))
    return power - mean**2
