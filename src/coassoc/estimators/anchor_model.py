"""What the default learns: results for its anchors. Any other row takes those of the nearest."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from coassoc.backends import require_memory
from coassoc.backends.base import Array, Backend
from coassoc.graphs.finder import Finder, VertexFinder
from coassoc.graphs.neighbourhood import SCALED, Neighbourhood
from coassoc.graphs.refinement import Memberships
from coassoc.storage.parts import stored

RESULTS = ("cluster", "confidence", "runner_up", "outlier_score", None)
"""The names of what `AnchorModel.results` yields. The last is the levels."""
_FENCE = 1.75  # interquartile ranges above the upper quartile: three deviations of a Gaussian
_LOWEST_FENCE = 1.25
_ALIGNED = 0.25  # the mean cosine within a cluster
_STRANGERS = 0.6  # of the distance between any two rows: such neighbours are none


@stored("by-anchor")
@dataclass(frozen=True)
class AnchorModel:
    """Holds host arrays, with a row for each anchor.

    A row's outlier score is how far it is from its neighbours, over the usual such distance: the
    larger of its anchor's own distance to them and its distance to that anchor.
    """

    finder: Finder
    labels: np.ndarray
    levels: np.ndarray
    memberships: Memberships
    confidence: np.ndarray
    cores: np.ndarray
    usual: np.ndarray  # what the squared distances are measured against
    fence: float  # the outlier score above which a row belongs nowhere
    marks_noise: bool

    @staticmethod
    def of(
        neighbourhood: Neighbourhood,
        labels: np.ndarray,
        levels: np.ndarray,
        memberships: Memberships,
        confidence: np.ndarray,
        marks_noise: bool,
        on_sphere: bool = False,
    ) -> AnchorModel:
        """Take the anchors' part of results for all vertices, which may lie `on_sphere`."""
        anchors, (finder, cores) = slice(neighbourhood.n_anchors), neighbourhood.finder_for(labels)
        labels, confidence = labels[anchors], confidence[anchors]
        memberships = Memberships(*(part[anchors] for part in memberships))
        cores = np.maximum(cores, 1e-14)
        usual, fence = _usual_distances(
            cores, labels, _reach(finder, cores) if on_sphere else np.inf
        )
        return AnchorModel(
            finder,
            labels,
            levels,
            memberships,
            confidence,
            cores,
            usual,
            fence,
            marks_noise,
        )

    def __call__(self, backend: Backend, X: Any) -> Array:
        return next(self.results(backend, self.finder.locate(backend, X)))

    def results(self, backend: Backend, located: tuple[Array, Array]) -> Iterator[Array]:
        """Yield the `RESULTS` of rows, given their anchors and squared distances to them."""
        xp, anchors = backend.xp, located[0]

        def of_rows(values: np.ndarray) -> Array:
            return xp.take(backend.asarray(values), anchors, axis=0)

        scores = self._outlier_scores(backend, *located)
        is_noise = (scores > self.fence) & self.marks_noise
        yield xp.where(is_noise, -1, of_rows(self.labels.astype(np.int64)))
        fading = xp.minimum(self.fence / scores, 1) ** 2
        yield of_rows(self.confidence) * fading * ~is_noise
        clusters, chances = (part[:, min(1, part.shape[1] - 1)] for part in self.memberships)
        has_rival = (chances > 0) & (clusters != self.labels)
        yield of_rows(np.where(has_rival, clusters, -1).astype(np.int64))
        yield scores
        yield xp.where(is_noise[:, None], np.int32(-1), of_rows(self.levels))

    def score_samples(self, backend: Backend, X: Any) -> Array:
        return -self._outlier_scores(backend, *self.finder.locate(backend, X))

    def predict_proba(self, backend: Backend, X: Any) -> Array:
        """Clusters beyond the likeliest few share what is left evenly."""
        xp, (n, k) = backend.xp, (X.shape[0], int(self.labels.max()) + 1)
        purpose = f"The chances of {n:,} rows for {k:,} clusters"
        require_memory(backend, 8 * n * k, purpose, "Pass fewer rows at a time.")
        anchors = self.finder(backend, X)
        clusters, chances = (
            xp.take(backend.asarray(part), anchors, axis=0) for part in self.memberships
        )
        left = (1 - chances.sum(axis=1, keepdims=True)) / max(k - chances.shape[1], 1)
        result = xp.zeros((n, k)) + xp.minimum(
            xp.maximum(left, 0), chances.min(axis=1, keepdims=True) / 2
        )
        result[xp.arange(n)[:, None], clusters] = chances
        result += 1e-30  # a row that no member labels gets even chances
        return result / result.sum(axis=1, keepdims=True)

    def _outlier_scores(self, backend: Backend, anchors: Array, squares: Array) -> Array:
        cores, usual = (backend.asarray(values)[anchors] for values in (self.cores, self.usual))
        return backend.xp.sqrt(backend.xp.maximum(cores, squares) / usual)


def without_strays(neighbourhood: Neighbourhood, labels: np.ndarray) -> np.ndarray:
    """Give -1 to clusters of directions that have nothing in common but to lie near no other."""
    finder, cores = neighbourhood.finder_for(labels)
    own, limit = labels[: len(cores)] + 1, np.median(cores) * _reach(finder, cores) ** 2
    sizes, centres = neighbourhood.vertex_cells[SCALED].pooled(labels + 1)
    cosines = (np.square(centres).sum(axis=1) * sizes - 1) / np.maximum(sizes - 1, 1)
    is_kept = (np.bincount(own, np.sign(cores - limit), len(sizes)) <= 0) | (cosines > _ALIGNED)
    is_kept[0] = False
    return np.where(is_kept, np.cumsum(is_kept) - 1, -1)[labels + 1]


def _reach(finder: Finder, cores: np.ndarray) -> float:
    """Return the highest useful fence for directions, which can lie only so far apart."""
    if not (isinstance(finder, VertexFinder) and finder.views.by_direction):
        return np.inf
    usual = max(float(np.median(cores)), 1e-14) ** 0.5
    return max(_STRANGERS * finder.width() / usual, _LOWEST_FENCE)


def _usual_distances(
    cores: np.ndarray, labels: np.ndarray, reach: float
) -> tuple[np.ndarray, float]:
    """Return the squared distance that is usual for each anchor, and Tukey's fence for the scores.

    The usual one is the median of all anchors. In a cluster so sparse that its own median would
    lie over half way to the fence, it is raised to keep that median there. The fence is then
    lowered to `reach`, and every cluster keeps an anchor inside it.
    """
    order, sizes = np.lexsort([cores, labels]), np.bincount(labels + 1)
    medians = cores[order[(np.cumsum(sizes) - (sizes + 1) // 2)[labels + 1]]]
    lower, upper = np.quantile(np.log(cores / medians) / 2, [0.25, 0.75])
    fence = max(float(np.exp(upper + _FENCE * (upper - lower))), _LOWEST_FENCE)
    least, lowered = cores[order[(np.cumsum(sizes) - sizes)[labels + 1]]], min(fence, reach)
    raised = np.maximum(medians / fence, 1.01 * least / lowered**2) * (labels >= 0)
    return np.maximum(np.median(cores), raised), lowered
