"""Rules that select whole partitions in front of a method. Each marks those that it keeps."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from coassoc.backends import get_backend, to_host
from coassoc.backends.base import Codes, Points
from coassoc.consensus.linkage import eac
from coassoc.consensus.problem import Problem
from coassoc.consensus.validity import validity_indices
from coassoc.ensemble.hypergraph import Hypergraph
from coassoc.numerics.kmeans import best_kmeans
from coassoc.numerics.linkage.agglomeration import agglomerate_matrix
from coassoc.numerics.transfer_cut import by_degrees, spectral_embedding
from coassoc.scores.weights import agreement

_STABLE = 0.5  # the mean NMI with the full consensus, above which an ensemble stays whole


class Library(NamedTuple):
    """The partitions to choose `size` from: those of `problem.H`."""

    problem: Problem
    size: int
    points: Points | None

    @property
    def nmi(self) -> np.ndarray:
        return to_host(agreement(self.problem.H, "geometric"))


def _joint(library: Library) -> np.ndarray:
    """Add greedily by quality plus diversity, starting from the best (Fern and Lin 2008)."""
    nmi = library.nmi
    gains, chosen = nmi.sum(axis=1), np.zeros(len(nmi), bool)
    for _ in range(library.size):
        best = np.where(chosen, -np.inf, gains.round(9)).argmax()
        chosen[best], gains = True, gains + 1 - nmi[best]
    return chosen


def _grouped(library: Library) -> np.ndarray:
    """Cluster the partitions spectrally, and keep each group's best (Fern and Lin 2008)."""
    nmi, host, rng = library.nmi, get_backend("cpu"), library.problem.rng
    embedding = spectral_embedding(host, by_degrees(np, nmi.copy())[0], library.size, rng)[0]
    return _best_of_each(best_kmeans(host, embedding, library.size, rng)[0], nmi.sum(axis=1))


def _hierarchical(library: Library) -> np.ndarray:
    """Link the partitions by NMI, and keep from each group the one most like the full consensus."""
    nmi = library.nmi
    merges = agglomerate_matrix(nmi + 1e-6, np.ones(len(nmi)))
    groups = merges.take(slice(len(nmi) - library.size)).pieces(len(nmi))
    return _best_of_each(groups, _likeness_to_consensus(library.problem))


def _adaptive(library: Library) -> np.ndarray:
    """Keep all if they resemble the full consensus, and else those that resemble it least."""
    likeness = _likeness_to_consensus(library.problem)
    return _highest(-likeness, len(likeness) if likeness.mean() > _STABLE else library.size)


def _validity(library: Library) -> np.ndarray:
    """Keep the partitions with the best sum of ranks by six validity indices."""
    indices = validity_indices(library.problem.H, library.points)
    return _highest(rankdata(indices, axis=0).sum(axis=1), library.size)


def _likeness_to_consensus(problem: Problem) -> np.ndarray:
    """Return each partition's NMI with the average linkage of all."""
    H, (table, offsets) = problem.H, problem.H.codes
    labels = H.backend.asarray(eac(problem).labels + offsets[-1], np.int32)
    bounds = np.append(offsets, offsets[-1] + problem.n_clusters)
    codes = Codes(H.backend.xp.concatenate([table, labels[None]]), bounds)
    return to_host(agreement(Hypergraph(H.backend, codes, H.counts), "geometric"))[-1, :-1]


def _highest(scores: np.ndarray, count: int) -> np.ndarray:
    return rankdata(-scores.round(9), "ordinal") <= count


def _best_of_each(groups: np.ndarray, scores: np.ndarray) -> np.ndarray:
    order = np.argsort(-scores.round(9), kind="stable")
    return np.isin(np.arange(len(groups)), order[np.unique(groups[order], return_index=True)[1]])


RULES: dict[str, Callable[[Library], np.ndarray]] = {
    "joint": _joint,
    "grouped": _grouped,
    "hierarchical": _hierarchical,
    "adaptive": _adaptive,
    "validity": _validity,
}
