"""PCPA's three layers of weights. Each has a public form, and one on distinct rows."""

from __future__ import annotations

import numpy as np

from coassoc.backends import BackendName
from coassoc.backends.base import Array
from coassoc.backends.placement import placed
from coassoc.ensemble import Ensemble, as_ensemble
from coassoc.ensemble.hypergraph import Hypergraph
from coassoc.numerics.information import AVERAGES, normalised_information
from coassoc.typing import Average, LabelTable, Result
from coassoc.validation import check_choice, check_positive

_SMOOTHING = 0.01  # Eq. 6


@placed
def point_weights(ensemble: Ensemble | LabelTable, *, backend: BackendName = "auto") -> Result:
    """Weigh each point by how much the partitions disagree about its companions.

    PCPA's Eq. 7; the n weights sum to 1. Costs O(uM²) for u distinct label rows.

    Parameters
    ----------
    ensemble : Ensemble or label table
        One partition a column; see `Ensemble`.
    backend : {"auto", "cuda", "cpu"}
        Where to compute. "auto" takes a usable GPU, and else the CPU.

    Returns
    -------
    array of shape (n,)
        Higher for disputed points.

    References
    ----------
    Li, Xu, Xu, Xu, Guo and Cai (2024). A point-cluster-partition architecture for weighted
    clustering ensemble. Neural Processing Letters. doi:10.1007/s11063-024-11618-9

    Examples
    --------
    >>> from coassoc import scores
    >>> table = [[0, 0, 0], [0, 0, 0], [0, 0, 1], [1, 1, 1], [1, 1, 1], [1, 1, 1]]
    >>> int(scores.point_weights(table).argmax())
    2
    """
    ensemble = as_ensemble(ensemble, backend)
    return ensemble.per_point(row_weights(ensemble.H), "weight")


@placed
def eci(
    ensemble: Ensemble | LabelTable, theta: float = 0.4, *, backend: BackendName = "auto"
) -> Result:
    """Score each base cluster by how little the other partitions split it.

    The ensemble-driven cluster index (PCPA's Eq. 11). Costs O(uM² + K²).

    Parameters
    ----------
    ensemble : Ensemble or label table
        One partition a column; see `Ensemble`.
    theta : float
        Smaller values punish splitting harder.
    backend : {"auto", "cuda", "cpu"}
        Where to compute. "auto" takes a usable GPU, and else the CPU.

    Returns
    -------
    array of shape (K,)
        1 for a cluster that no partition splits, falling towards 0.

    References
    ----------
    Huang, Wang and Lai (2018). Locally weighted ensemble clustering. IEEE Transactions on
    Cybernetics. doi:10.1109/TCYB.2017.2702343

    Li, Xu, Xu, Xu, Guo and Cai (2024). A point-cluster-partition architecture for weighted
    clustering ensemble. Neural Processing Letters. doi:10.1007/s11063-024-11618-9

    Examples
    --------
    >>> from coassoc import scores
    >>> table = [[0, 0, 0], [0, 0, 0], [0, 0, 1], [1, 1, 1], [1, 1, 1], [1, 1, 1]]
    >>> scores.eci(table).round(2).tolist()
    [0.47, 1.0, 0.47, 1.0, 1.0, 0.26]
    """
    ensemble = as_ensemble(ensemble, backend)
    return ensemble.export(ensemble.backend.xp.exp(log_eci(ensemble.H, theta)))


@placed
def partition_weights(
    ensemble: Ensemble | LabelTable, theta: float = 0.4, *, backend: BackendName = "auto"
) -> Result:
    """Weigh each partition by its clusters' ECI and its agreement with the others.

    PCPA's Eq. 14; the M weights sum to 1.

    Parameters
    ----------
    ensemble : Ensemble or label table
        One partition a column; see `Ensemble`.
    theta : float
        Smaller values punish splitting harder.
    backend : {"auto", "cuda", "cpu"}
        Where to compute. "auto" takes a usable GPU, and else the CPU.

    Returns
    -------
    array of shape (M,)
        Higher for better partitions.

    References
    ----------
    Li, Xu, Xu, Xu, Guo and Cai (2024). A point-cluster-partition architecture for weighted
    clustering ensemble. Neural Processing Letters. doi:10.1007/s11063-024-11618-9

    Examples
    --------
    >>> from coassoc import scores
    >>> table = [[0, 0, 0], [0, 0, 0], [0, 0, 1], [1, 1, 1], [1, 1, 1], [1, 1, 1]]
    >>> int(scores.partition_weights(table).argmin())
    2
    """
    ensemble = as_ensemble(ensemble, backend)
    return ensemble.export(member_weights(ensemble.H, cluster_weights(ensemble.H, theta)))


@placed
def pairwise_nmi(
    ensemble: Ensemble | LabelTable,
    average_method: Average = "geometric",
    *,
    backend: BackendName = "auto",
) -> Result:
    """Return the NMI between partitions, each pair over the points that both label.

    Parameters
    ----------
    ensemble : Ensemble or label table
        One partition a column; see `Ensemble`.
    average_method : {"arithmetic", "geometric", "min", "max"}
        The mean of the two entropies that divides the mutual information.
    backend : {"auto", "cuda", "cpu"}
        Where to compute. "auto" takes a usable GPU, and else the CPU.

    Returns
    -------
    array of shape (M, M)
        Symmetric, with entries in [0, 1].

    References
    ----------
    Strehl and Ghosh (2002). Cluster ensembles: a knowledge reuse framework for combining multiple
    partitions. Journal of Machine Learning Research 3, 583–617.

    Examples
    --------
    >>> from coassoc import scores
    >>> table = [[0, 0, 0], [0, 0, 0], [0, 0, 1], [1, 1, 1], [1, 1, 1], [1, 1, 1]]
    >>> scores.pairwise_nmi(table)[0].round(2).tolist()
    [1.0, 1.0, 0.48]
    """
    check_choice(average_method, "average_method", AVERAGES)
    ensemble = as_ensemble(ensemble, backend)
    return ensemble.export(agreement(ensemble.H, average_method))


def row_weights(H: Hypergraph) -> Array:
    """Eq. 7 for a point of each distinct row, by Σⱼ aᵢⱼ(1 - aᵢⱼ) = hᵢᵀs/M - hᵢᵀGhᵢ/M²."""
    backend, m = H.backend, H.n_partitions
    together = backend.sparse_product(H.rows, H.cluster_sizes[:, None])[:, 0]
    squared = H.shared_points()
    weights = 4 * (m * together - squared) / (m * m * H.n_points) + _SMOOTHING
    return weights / (weights * H.counts).sum()


def cluster_weights(H: Hypergraph, theta: float) -> Array:
    """Eq. 12, normalised before it can underflow."""
    logarithms = log_eci(H, theta)
    weights = H.backend.xp.exp(logarithms - logarithms.max())
    return weights / weights.sum()


def size_fair_weights(H: Hypergraph, theta: float) -> Array:
    """NWCA's ECI, in which a split's entropy counts against that of the cluster's own partition."""
    bits = np.log2(np.maximum(np.diff(H.codes.offsets), 2))
    logarithms = log_eci(H, theta) / H.backend.asarray(bits)[H.owners]
    return H.backend.xp.exp(logarithms - logarithms.max())


def member_weights(H: Hypergraph, of_clusters: Array) -> Array:
    """Eq. 14. With one partition, or none that agree at all, their clusters' weights decide."""
    xp = H.backend.xp
    quality = H.partition_sums(of_clusters)
    weights = quality * (agreement(H, "geometric") * (1 - xp.eye(H.n_partitions))).sum(axis=1)
    return weights / weights.sum() if weights.sum() > 0 else quality


def agreement(H: Hypergraph, average: str) -> Array:
    _, total, sizes, joint = H.splits
    return normalised_information(H.backend.xp, total, sizes, sizes.T, joint, average)


def log_eci(H: Hypergraph, theta: float) -> Array:
    return H.splits.entropy / (-check_positive(theta, "theta") * np.log(2))
