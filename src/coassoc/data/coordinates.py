"""Positions for rows of which only distances are known (de Silva and Tenenbaum 2004)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components, dijkstra
from sklearn.base import BaseEstimator

from coassoc.backends import row_blocks, to_host
from coassoc.backends.threads import one_blas_thread
from coassoc.data.links import Links
from coassoc.storage.parts import stored
from coassoc.validation import check_data

_LANDMARKS = 768
_MOST_AXES = 128
_ROUNDING = 1e-5  # of the largest distance
_EUCLIDEAN = 5e-3  # of the largest variance, which allows for distances that were rounded
_PIVOTS, _PIVOT_EDGES = (8, 64), 2**24
_FAINT = 0.1  # of the widest axis's variance
_ISLAND_AXES = 8
OUTLINE = _ISLAND_AXES + 2
"""A graph's first coordinates. Later ones bend even in one cloud, which would pass for clusters."""


@stored("landmarks")
@dataclass(frozen=True)
class Landmarks:
    """Places a row by its distances to some of the fitted rows. Euclidean ones are kept exactly.

    Most others, such as Manhattan's, Gower's and 1 - r, are the squares of Euclidean ones. So their
    roots are kept, which leaves each row the same neighbours.
    """

    columns: np.ndarray
    unit: float
    power: int  # of the distances, to make them squares
    mean_squares: np.ndarray
    axes: np.ndarray
    note = ""

    @staticmethod
    def fit(X: np.ndarray) -> tuple[Landmarks, np.ndarray]:
        """Take a checked, square matrix on the host. Also return its rows' coordinates."""
        unit = float(X.max()) or 1.0
        if X.min() < -_ROUNDING * unit or X.diagonal().max() > _ROUNDING * unit:
            raise ValueError(
                "Negative values in data, or a diagonal that is not 0: X holds no distances. "
                "If it holds correlations or similarities, pass 1 - X."
            )
        columns = _spread_out(X)
        among = X[np.ix_(columns, columns)].astype(np.float64) / unit
        if abs(among - among.T).max() > _ROUNDING:
            raise ValueError("The distances in X are not symmetric. Pass (X + X.T) / 2.")
        with one_blas_thread():
            for power in (2, 1):
                means = (squares := among**power).mean(axis=0)
                products = (means + means[:, None] - means.mean() - squares) / 2
                variances, axes = np.linalg.eigh(products)
                # Negative variances show how far the distances are from Euclidean (Sibson 1979).
                if -variances[0] <= _EUCLIDEAN * variances[-1]:
                    break
            kept = variances > max(-variances[0], 1e-9 * variances[-1], 1e-30)
            kept[-1], kept[:-_MOST_AXES] = True, False
            axes = axes[:, kept] / (-2 * np.sqrt(np.maximum(variances[kept], 1e-30)))
            # The scaled view divides features by their ranges, which would magnify faint axes.
            axes = axes @ np.linalg.qr(np.random.default_rng(0).normal(size=(kept.sum(),) * 2))[0]
        landmarks = Landmarks(columns, unit, power, means, axes)
        # Copies take the place of the first of them, so that rounding does not part them.
        return landmarks, landmarks._placed(X)[X.argmin(axis=1)]

    def __call__(self, X: Any, estimator: BaseEstimator | None = None) -> np.ndarray:
        """Place new rows, given their distances to all the fitted ones."""
        if scipy.sparse.issparse(X := check_data(X, estimator, reset=False)):
            raise ValueError("The fit had all distances, so X must too, but it is sparse.")
        return self._placed(to_host(X))

    def _placed(self, X: np.ndarray) -> np.ndarray:
        points = np.empty((len(X), self.axes.shape[1]))
        with one_blas_thread():
            for rows in row_blocks(len(X), len(self.columns)):
                distances = X[rows, self.columns].astype(np.float64) / self.unit
                points[rows] = (distances**self.power - self.mean_squares) @ self.axes
        return points


def _spread_out(X: np.ndarray) -> np.ndarray:
    """Choose landmarks whatever the rows' order: half evenly, and half far from all before."""
    order = np.argsort(X.sum(axis=1, dtype=np.float64), kind="stable")
    if len(X) <= _LANDMARKS:
        return order
    chosen = order[np.linspace(0, len(X) - 1, _LANDMARKS // 2).astype(np.int64)].tolist()
    gaps = X[chosen].min(axis=0)
    while len(chosen) < _LANDMARKS:
        chosen.append(int(gaps.argmax()))
        np.minimum(gaps, X[chosen[-1]], out=gaps)
    return np.array(chosen)


def along_paths(links: Links) -> np.ndarray:
    """Place a graph's rows by their shortest paths to a few (Brandes and Pich 2007).

    Nothing says how far apart the graph's islands are, so they lie far apart at random.
    """
    graph, order = links.matrix().astype(np.float64), links.order
    n_islands, islands = connected_components(graph, connection="strong")
    firsts = np.unique(islands[order], return_index=True)[1]
    sizes = np.bincount(islands := np.argsort(np.argsort(firsts))[islands])
    by_island, starts = order[np.argsort(islands[order], kind="stable")], np.cumsum(sizes) - sizes
    paths = np.empty((int(np.clip(_PIVOT_EDGES // graph.nnz, *_PIVOTS)), len(order)))
    for at, squares in enumerate(paths):  # one search serves a pivot on every island
        squares[:] = dijkstra(graph, indices=by_island[starts + at % sizes], min_only=True) ** 2
        squares -= (np.bincount(islands, squares) / sizes)[islands]
    paths -= paths.mean(axis=0)
    with one_blas_thread():
        values, axes = np.linalg.eigh(paths @ paths.T)
        kept = np.flatnonzero(values >= _FAINT**2 * values[-1])[::-1]
        points = paths.T @ (axes[:, kept] / np.maximum(values[kept], 1e-30) ** 0.25)
    places = np.random.default_rng(0).normal(size=(n_islands, _ISLAND_AXES))
    places = (places - places[0]) * (abs(points).max() or 1)
    return np.hstack([places[islands], points])
