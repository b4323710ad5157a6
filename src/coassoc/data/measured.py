"""Data in memory together with its metric, for steps that need all distances."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator

from coassoc.backends import export, get_backend, is_on_device, require_memory, to_host
from coassoc.backends.base import Backend
from coassoc.backends.points import squared_lengths
from coassoc.data.blocks import Blocks
from coassoc.data.encoding import Encoding, tell
from coassoc.data.form import Form
from coassoc.data.frame import normalise
from coassoc.data.projection import REDUCED_FEATURES, principal_components, projected
from coassoc.data.ranges import ROW_RESCALERS
from coassoc.data.rows import Step
from coassoc.data.square import check_pairs, refuse_graph
from coassoc.numerics.distances import distance_matrix, principal_coordinates, symmetric_matrix
from coassoc.validation import check_choice, is_dask, is_dict, record_features

_COORDINATES_FROM = 1024  # rows of a distance matrix
_ROUNDING = 1e-5  # of the largest distance


@dataclass(frozen=True)
class Measured:
    """Checked features that are yet to `rescale`, or float32 distances on the host.

    Under the angular metrics, the distance is 1 - cosine, 1 - r or 1 - ρ.
    """

    backend: Backend
    X: Any
    metric: str
    form: Form
    rescale: Step | None = None

    @staticmethod
    def read(X: Any, estimator: BaseEstimator, metric: str) -> Measured:
        """Check an estimator's X. Refuse it if a matrix of all pairs of rows cannot fit."""
        check_choice(metric, "metric", (*ROW_RESCALERS, "precomputed"))
        if is_dask(X):
            raise TypeError(f"{type(estimator).__name__} needs X in memory. Pass X.compute().")
        rescale = ROW_RESCALERS.get(metric)
        form = Form.of(X)
        if metric == "precomputed":
            X = check_pairs(X, estimator)
        elif is_dict(X):
            X, rescale = Blocks.fit(X, rescale)[1], None
            record_features(estimator, X.shape[1])
        else:
            encoding, X = Encoding.fit(X, estimator)
            tell(encoding.note)
            refuse_graph(X)
        backend = get_backend(estimator.backend, X)
        n, advice = X.shape[0], "ConsensusClustering takes any number of rows."
        require_memory(get_backend("cpu"), 5 * n * n, f"A matrix of {n:,} x {n:,} pairs", advice)
        if rescale is not None and metric != "cosine":
            _refuse_constant_rows(X)
        if metric == "precomputed":
            X = _checked_distances(X)
        elif backend.name == "cuda" and not scipy.sparse.issparse(X):
            X = backend.asarray(X)
        return Measured(backend, X, metric, form, rescale)

    def rescaled(self) -> Any:
        return self.X if self.rescale is None else self.rescale(self.backend, self.X)

    def take(self, rows: np.ndarray, features: np.ndarray | None = None) -> Measured:
        X = self.X[export(rows, is_on_device(self.X))]
        if features is not None and scipy.sparse.issparse(X):
            X = X[:, features]
        elif features is not None:  # indexing would leave it in Fortran order
            X = X.take(export(features, is_on_device(X)), axis=1)
        return replace(self, X=X)

    def distances(self, squared: bool = False) -> np.ndarray:
        """Return the distances of all rows, up to a factor.

        The angular ones are the squares of Euclidean distances, whatever `squared` says.
        """
        if self.metric == "precomputed":
            return self.X
        X = self.rescaled()
        blank = np.empty(0, int) if self.rescale is None else _zero_rows(X)
        if self.rescale is None or scipy.sparse.issparse(X):
            points, (_, scale, _) = normalise(self.backend, X)
        else:  # a float32 copy with unit rows; centred, it keeps the digits of small angles
            points, scale = self.backend.asarray(X), 1
            points -= points.sum(axis=0) / len(points)
        del X
        distances = distance_matrix(self.backend, points, squared or self.metric != "euclidean")
        if len(blank):  # they are at right angles to all others, though the origin lies nearer
            distances[blank] = distances[:, blank] = 2 * scale**2
            distances[np.ix_(blank, blank)] = 0
        return distances

    def outline(self, n_components: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return shuffled row numbers, and those rows' few features or leading components."""
        order = rng.permutation(self.X.shape[0])
        if self.metric == "precomputed":
            rows = order[:_COORDINATES_FROM]
            return rows, principal_coordinates(self.X[np.ix_(rows, rows)])[:, :n_components]
        points, projection = normalise(self.backend, self.rescaled())[0], None
        if points.shape[1] > REDUCED_FEATURES:
            projection = principal_components(self.backend, points, n_components, rng)
        return order, to_host(projected(self.backend, points, projection))[order]


def _refuse_constant_rows(X: Any) -> None:
    """Such a row is far from all others, so it would use up a cluster."""
    spans = X.max(axis=1) != X.min(axis=1)
    varies = spans.toarray().ravel() if scipy.sparse.issparse(X) else to_host(spans)
    if len(constant := np.flatnonzero(~varies)):
        raise ValueError(
            f"Row {constant[0]} of X (from 0) is constant, so it correlates with no other. "
            f"Drop such rows ({len(constant):,} in all), or pass metric='euclidean'."
        )


def _zero_rows(X: Any) -> np.ndarray:
    if scipy.sparse.issparse(X):
        return np.flatnonzero(abs(X).sum(axis=1) == 0)
    xp = get_backend("cuda" if is_on_device(X) else "cpu").xp
    return np.flatnonzero(to_host(squared_lengths(xp, X)) == 0)


def _checked_distances(X: Any) -> np.ndarray:
    """Return a symmetric copy whose largest entry is 1."""
    if scipy.sparse.issparse(X):
        raise ValueError(
            "X is a neighbour graph, and resampling needs all distances. "
            "ConsensusClustering(metric='precomputed') takes a graph."
        )
    largest = float(X.max()) or 1.0
    if X.min() < -_ROUNDING * largest or X.diagonal().max() > _ROUNDING * largest:
        raise ValueError(
            "Distances are not negative, and are 0 on the diagonal. If X holds correlations or "
            "similarities, pass 1 - X."
        )

    def tile(rows: slice, columns: slice) -> np.ndarray:
        entries = X[rows, columns] / largest
        if abs(entries - X[columns, rows].T / largest).max() > _ROUNDING:
            raise ValueError("The distances in X are not symmetric. Pass (X + X.T) / 2.")
        return abs(entries)

    return symmetric_matrix(len(X), tile)
