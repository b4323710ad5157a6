"""Ensembles of k-means runs."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from coassoc.backends import BackendName, get_backend, to_host
from coassoc.backends.base import Array, Backend, Points, SparseRows
from coassoc.backends.placement import placed
from coassoc.backends.points import squared_lengths, take_points
from coassoc.data.form import Form
from coassoc.data.frame import Frame, normalise
from coassoc.data.kmeans import finish_kmeans, rough_points
from coassoc.data.workspace import Workspace
from coassoc.ensemble import Ensemble
from coassoc.members.family import Members
from coassoc.numerics.kmeans import KMeansSettings, kmeans, nearest_centres
from coassoc.progress import reporting
from coassoc.storage.parts import stored
from coassoc.typing import Count, Data, Seed
from coassoc.validation import (
    check_choice,
    check_count,
    check_data,
    check_n_clusters,
    check_positive,
    make_rng,
    warn,
)

MAX_ROWS = 2**17
"""The most rows that the "kmeans" family learns from, unless its cluster counts need more."""
_ROWS_A_CLUSTER = 64
_ON_A_SAMPLE = KMeansSettings(tol=1e-3)  # another sample would move more rows than that


@stored("centres")
@dataclass(frozen=True)
class CentreLabeller:
    """Labels rows by each member's nearest centre."""

    frame: Frame
    centres: np.ndarray
    counts: np.ndarray

    def __call__(self, backend: Backend, X: Any) -> Array:
        points = self.frame.apply(backend, X)
        return nearest_centres(backend, points, backend.asarray(self.centres), self.counts)


@placed
def kmeans_ensemble(
    X: Data,
    cluster_counts: Iterable[Count],
    *,
    row_fraction: float = 1.0,
    feature_fraction: float = 1.0,
    left_out: Literal["assign", "abstain"] = "assign",
    max_iter: int = 300,
    tol: float = 1e-4,
    backend: BackendName = "auto",
    random_state: Seed = None,
    verbose: bool = False,
) -> Ensemble:
    """Run one k-means for each of `cluster_counts`, all advancing together.

    Each member starts from greedy k-means++ seeds and runs Lloyd's algorithm. A round costs at
    most O(ndK) for K clusters in all.

    Parameters
    ----------
    X : array or sparse matrix of shape (n, d)
        On the host or the GPU. Sparse data stays sparse.
    cluster_counts : list of int
        The number of clusters of each member.
    row_fraction, feature_fraction : float in (0, 1]
        The share of the rows and of the features that each member draws, without replacement.
    left_out : {"assign", "abstain"}
        Whether rows that a member did not draw get its nearest centre, or no label.
    max_iter : int
        The most Lloyd rounds of a member.
    tol : float
        A member has converged once at most this share of its rows change cluster in a round.
    backend : {"auto", "cuda", "cpu"}
        Where to compute. "auto" takes a usable GPU, and else the CPU.
    random_state : int, Generator or RandomState, optional
        A seed, for a result that repeats.
    verbose : bool
        Show progress on stderr.

    Returns
    -------
    Ensemble
        One partition for each of `cluster_counts`.

    See Also
    --------
    make_ensemble : Members of any kind.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from coassoc import members
    >>> X, y = make_blobs(150, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    >>> members.kmeans_ensemble(X, [3, 4, 5], random_state=0).n_base_clusters
    12
    """
    settings = KMeansSettings(
        max_iter=check_count(max_iter, "max_iter"),
        tol=0.0 if tol == 0 else check_positive(tol, "tol", maximum=0.5),
        row_fraction=check_positive(row_fraction, "row_fraction", maximum=1),
        feature_fraction=check_positive(feature_fraction, "feature_fraction", maximum=1),
        left_out_abstain=check_choice(left_out, "left_out", ("assign", "abstain")) == "abstain",
    )
    engine, form, X = get_backend(backend, X), Form.of(X), check_data(X)
    if not isinstance(cluster_counts, Iterable) or not (asked := list(cluster_counts)):
        raise ValueError("cluster_counts must list one count for each member, such as [5, 9, 14].")
    counts = np.array([check_n_clusters(count, X.shape[0], "cluster_counts") for count in asked])
    (points, frame), rng = normalise(engine, X), make_rng(random_state)
    rough = rough_points(engine, points, counts, rng, settings)
    with reporting(verbose):
        labels, centres, _, converged = kmeans(
            engine, points, counts, rng, settings=settings, rough=rough
        )
    labeller = CentreLabeller(frame, to_host(centres), counts)
    ensemble = Ensemble.from_members(engine, labels, form=form, labeller=labeller)
    if short := int((np.diff(ensemble.H.codes.offsets) < counts).sum()):
        warn(f"{short} members have fewer clusters than asked: X has too few distinct rows.")
    if not converged.all():
        message = (
            f"{(~converged).sum()} members had not converged after max_iter={max_iter} rounds."
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
    return ensemble


def kmeans_members(workspace: Workspace, counts: np.ndarray, rng: np.random.Generator) -> Members:
    """The "kmeans" family. Beyond a set size, it learns from a coreset and then labels all rows."""
    backend, points = workspace.backend, workspace.points
    size = max(MAX_ROWS, _ROWS_A_CLUSTER * int(counts.max()))
    if workspace.n_rows <= size:
        rough = rough_points(backend, points, counts, rng)
        labels, centres = kmeans(backend, points, counts, rng, rough=rough)[:2]
    else:
        sample, weights = coreset(backend, points, size, rng)
        rough = rough_points(backend, sample, counts, rng)
        centres = kmeans(backend, sample, counts, rng, weights, _ON_A_SAMPLE, rough=rough).centres
        labels = nearest_centres(backend, points, centres, counts)
    labels, centres = finish_kmeans(workspace, labels, centres, counts, rng)
    return labels, CentreLabeller(workspace.frame, to_host(centres), counts)


def coreset(
    backend: Backend, points: Points, size: int, rng: np.random.Generator
) -> tuple[Points, Array]:
    """Return between half and all of `size` centred points, give or take chance, with weights.

    Half are drawn evenly, and half by their squared length. So a small, far group is kept where an
    even sample would miss it. The weights undo that bias (Bachem, Lucic and Krause 2018).
    """
    if isinstance(points, SparseRows):
        entries = points._replace(data=backend.xp.square(points.data))
        squares = backend.sparse_product(entries, backend.xp.ones((points.n_columns, 1)))[:, 0]
    else:
        squares = squared_lengths(backend.xp, points)
    squares = to_host(squares).astype(np.float64)
    for _ in range(4):  # a row that is sure to be drawn must leave the other draws to the rest
        np.minimum(squares, squares.sum() * 2 / size, out=squares)
    chances = np.minimum(size / 2 * (1 / len(squares) + squares / (squares.sum() or 1)), 1)
    rows = np.flatnonzero(rng.random(len(chances)) < chances)
    return take_points(points, backend.asarray(rows)), backend.asarray(1 / chances[rows])
