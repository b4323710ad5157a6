"""Clustering resamples of the rows and features, each at several numbers of clusters."""

from __future__ import annotations

import importlib.util
import math
import threading
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import DensityMixin, clone
from sklearn.pipeline import Pipeline

from coassoc.backends import get_backend, require_memory, to_host
from coassoc.backends.threads import spread
from coassoc.data.frame import normalise
from coassoc.data.measured import Measured
from coassoc.data.workspace import Workspace
from coassoc.members.assemble import assemble
from coassoc.members.families import FAMILIES
from coassoc.members.families.clusterers import is_clusterer
from coassoc.numerics.hartigan import hartigan
from coassoc.numerics.kmeans import KMeansSettings, kmeans
from coassoc.numerics.linkage.dense import LINKAGES, cut, link_rows
from coassoc.progress import progress_bar
from coassoc.typing import Member
from coassoc.validation import check_choice, check_count, check_positive, warn

ON_DISTANCES = ("hierarchical", "pam")
_MOST_RESAMPLES = 4095  # that the co-association can count, with abstentions
_MISSED_PAIRS = 0.01
_SCRATCH_BYTES = 2**30  # for all the trees that grow at once
_TALL = 100  # rows a feature; with fewer, Lloyd's k-means stays near its start


@dataclass(frozen=True)
class Resampling:
    """Each resample draws its share of the rows and of the features without replacement."""

    member: Member
    linkage: str
    n_resamples: int
    row_fraction: float
    feature_fraction: float

    def __post_init__(self) -> None:
        check_choice(self.linkage, "linkage", LINKAGES)
        check_positive(self.row_fraction, "row_fraction", maximum=1)
        check_positive(self.feature_fraction, "feature_fraction", maximum=1)
        if check_count(self.n_resamples, "n_resamples") > _MOST_RESAMPLES:
            raise ValueError(
                f"n_resamples={self.n_resamples} is too large. Ask for at most {_MOST_RESAMPLES}."
            )
        if isinstance(self.member, str):
            check_choice(self.member, "members", (*ON_DISTANCES, *FAMILIES))
        elif not is_clusterer(self.member):
            raise TypeError(
                f"members={self.member!r} is not one clusterer. Use 'hierarchical', 'pam', "
                "'kmeans', or an instance such as GaussianMixture()."
            )

        if self.member == "pam" and importlib.util.find_spec("kmedoids") is None:
            raise ImportError("members='pam' needs kmedoids. Run: pip install 'coassoc[pam]'")

    def size(self, n_rows: int) -> int:
        return _share(self.row_fraction, n_rows)

    def labels(self, data: Measured, counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return int32 (counts, resamples, rows) labels, with -1 for rows that were not drawn."""
        self._check(data, counts)
        table = self._labels(data, counts, rng)
        if unseen := int((table.max(axis=1) < 0).any(axis=0).sum()):
            raise ValueError(
                f"No resample put {unseen:,} of the rows in a cluster. Raise n_resamples or "
                "row_fraction, or use members that leave no noise."
            )
        if (missed := (1 - self.row_fraction**2) ** self.n_resamples) > _MISSED_PAIRS:
            warn(
                f"About {missed:.0%} of the pairs of rows were never drawn together, and have a "
                "consensus of 0. Raise n_resamples or row_fraction."
            )
        return table

    def _check(self, data: Measured, counts: np.ndarray) -> None:
        n = data.X.shape[0]
        if self.size(n) < max(2, counts[-1]):
            raise ValueError(
                f"A resample has {self.size(n)} rows (row_fraction={self.row_fraction} of "
                f"n_samples={n}), which is too few for {counts[-1]} clusters. Ask for fewer "
                "clusters, or raise row_fraction."
            )
        if data.metric == "precomputed" and (
            self.member not in ON_DISTANCES or self.feature_fraction < 1
        ):
            raise ValueError(
                "Precomputed distances have no features, so they need members='hierarchical' or "
                "'pam', and feature_fraction=1."
            )
        if self.member in ON_DISTANCES and self.size(n) == n and self.feature_fraction == 1:
            warn(
                "Every resample is the whole of X, so all agree, and the consensus says nothing "
                "about stability. Lower row_fraction or feature_fraction."
            )
        needed, purpose = 16 * n * len(counts) * int(self.n_resamples), "The resamples' labels"
        require_memory(get_backend("cpu"), needed, purpose, "Use fewer resamples or candidates.")

    def _labels(self, data: Measured, counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        (n, d), has_all_features = data.X.shape, self.feature_fraction == 1
        is_kmeans, n_features = self.member == "kmeans", max(1, _share(self.feature_fraction, d))
        on_distances = self.member in ON_DISTANCES or (is_kmeans and n < _TALL * n_features)
        if is_kmeans and has_all_features and not on_distances:
            return self._lloyd_together(data, counts, rng)
        table = np.full((len(counts), self.n_resamples, n), -1, np.int32)
        draws = [_draw(n, self.size(n), rng) for _ in range(self.n_resamples)]
        seeds = rng.integers(2**63, size=self.n_resamples)
        # A tree copies up to a third of its rows' distances, so memory would grow with the cores.
        at_once = max(2, 3 * _SCRATCH_BYTES // (4 * self.size(n) ** 2))
        room = threading.Semaphore(self.n_resamples if is_kmeans else at_once)

        def from_shared(start: int, stop: int, distances: np.ndarray) -> None:
            for at in range(start, stop):
                rows = draws[at]
                with room:
                    table[:, at, rows] = self._of_distances(distances, rows, counts, seeds[at])
                bar.update()

        with progress_bar("resampling", self.n_resamples, "resample") as bar:
            if on_distances and has_all_features:
                # PAM holds the interpreter, so threads would only multiply its copies.
                cost = 20.0 * self.n_resamples * self.size(n) ** 2 * (self.member != "pam")
                spread(from_shared, self.n_resamples, cost, data.distances(squared=is_kmeans))
                return table
            # Rescaling whole rows leaves the angles of their parts, and halves the bytes to copy.
            rescale = None if has_all_features else data.rescale
            data = replace(data, X=data.rescaled(), rescale=rescale)
            for at, rows in enumerate(draws):
                part = data.take(rows, None if has_all_features else _draw(d, n_features, rng))
                if on_distances:
                    arguments = (np.arange(len(rows)), counts, seeds[at])
                    table[:, at, rows] = self._of_distances(part.distances(is_kmeans), *arguments)
                else:
                    table[:, at, rows] = self._of_features(part, counts, rng)
                bar.update()
        return table

    def _of_distances(
        self, distances: np.ndarray, rows: np.ndarray, counts: np.ndarray, seed: int
    ) -> list[np.ndarray]:
        if self.member == "pam":
            return _medoids(distances[np.ix_(rows, rows)], counts)
        if self.member == "kmeans":
            rng = np.random.default_rng(seed)
            return [hartigan(distances, rows, rng.choice(rows, k, replace=False)) for k in counts]
        tree = link_rows(distances, rows, self.linkage)
        return [cut(tree, k) for k in counts.tolist()]

    def _of_features(
        self, part: Measured, counts: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        workspace = Workspace(part.backend, part.rescaled())
        if isinstance(self.member, str):
            return to_host(assemble(workspace, self.member, counts, rng).labels).T
        members = _told_each(self.member, counts)
        return to_host(assemble(workspace, members, counts[: len(members)], rng).labels).T

    def _lloyd_together(
        self, data: Measured, counts: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """All runs advance at once, each on its own draw of the rows."""
        backend, n = data.backend, data.X.shape[0]
        points = normalise(backend, data.rescaled())[0]
        settings = KMeansSettings(row_fraction=self.size(n) / n, left_out_abstain=True)
        runs = kmeans(backend, points, np.repeat(counts, self.n_resamples), rng, settings=settings)
        return to_host(runs.labels).reshape(len(counts), self.n_resamples, n)


def _share(fraction: float, count: int) -> int:
    return math.floor(round(fraction * count, 6))


def _draw(count: int, size: int, rng: np.random.Generator) -> np.ndarray:
    return np.sort(rng.choice(count, size, replace=False))


def _medoids(distances: np.ndarray, counts: np.ndarray) -> list[np.ndarray]:
    """PAM (Kaufman and Rousseeuw 1990). Its greedy start for the most clusters holds all others."""
    import kmedoids

    start = kmedoids.pam_build(distances, int(counts[-1])).medoids
    found = (kmedoids.fastpam1(distances, start[:k]).medoids for k in counts.tolist())
    # The library would part two equal rows that are both medoids.
    return [distances[medoids].argmin(axis=0) for medoids in found]


def _told_each(clusterer: Any, counts: np.ndarray) -> list[Any]:
    """Return a copy for each number of clusters, or the clusterer alone if it takes none."""
    last, path = clusterer, ""
    while isinstance(last, Pipeline):
        path, last = f"{path}{last.steps[-1][0]}__", last.steps[-1][1]
    name = "n_components" if isinstance(last, DensityMixin) else "n_clusters"
    if name not in getattr(last, "get_params", dict)():
        return [clusterer]
    return [clone(clusterer).set_params(**{path + name: k}) for k in counts.tolist()]
