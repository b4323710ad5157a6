"""Scores of a clustering against known classes, on host or GPU arrays.

Only the entries of the contingency table leave the GPU. As in scikit-learn, -1 is a label like any
other here, so that leaving points out cannot raise a score.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.sparse
from scipy.optimize import linear_sum_assignment

from coassoc.backends import BackendName, get_backend, is_on_device, require_memory, to_host
from coassoc.backends.base import Array, Backend
from coassoc.backends.placement import placed
from coassoc.ensemble.label_tables import is_missing
from coassoc.numerics.information import AVERAGES, normalised_information, xlogx
from coassoc.typing import Average, Labeling
from coassoc.validation import check_choice

__all__ = ["accuracy", "ari", "f_measure", "nmi", "pair_f_measure"]


def nmi(
    truth: Labeling,
    labels: Labeling,
    average_method: Average = "arithmetic",
    *,
    backend: BackendName = "auto",
) -> float:
    """Return the mutual information over a mean of the two entropies.

    Parameters
    ----------
    truth : array of shape (n,)
        The known classes.
    labels : array of shape (n,)
        The clustering.
    average_method : {"arithmetic", "geometric", "min", "max"}
        The mean. scikit-learn's default is "arithmetic", and PCPA's is "geometric".
    backend : {"auto", "cuda", "cpu"}
        Where to compute. "auto" takes a usable GPU, and else the CPU.

    Returns
    -------
    float
        In [0, 1]; 1 for equal partitions.

    References
    ----------
    Strehl and Ghosh (2002). Cluster ensembles: a knowledge reuse framework for combining multiple
    partitions. Journal of Machine Learning Research 3, 583–617.

    Examples
    --------
    >>> from coassoc import metrics
    >>> round(metrics.nmi(["a", "a", "a", "b", "b", "b"], [1, 1, 0, 0, 0, 0]), 3)
    0.479
    """
    check_choice(average_method, "average_method", AVERAGES)
    table = _contingency(truth, labels, backend)
    left, right, joint = (
        xlogx(np, counts).sum() for counts in (table.sum(axis=1), table.sum(axis=0), table.data)
    )
    return float(normalised_information(np, table.sum(), left, right, joint, average_method))


def ari(truth: Labeling, labels: Labeling, *, backend: BackendName = "auto") -> float:
    """Return the adjusted Rand index.

    Parameters
    ----------
    truth : array of shape (n,)
        The known classes.
    labels : array of shape (n,)
        The clustering.
    backend : {"auto", "cuda", "cpu"}
        Where to compute. "auto" takes a usable GPU, and else the CPU.

    Returns
    -------
    float
        1 for equal partitions, and about 0 for independent ones. It can be negative.

    References
    ----------
    Hubert and Arabie (1985). Comparing partitions. Journal of Classification 2, 193–218.

    Examples
    --------
    >>> from coassoc import metrics
    >>> round(metrics.ari(["a", "a", "a", "b", "b", "b"], [1, 1, 0, 0, 0, 0]), 3)
    0.324
    """
    both, left, right, pairs = _pair_counts(_contingency(truth, labels, backend))
    if both == left == right:
        return 1.0
    return 2 * (both * pairs - left * right) / ((left + right) * pairs - 2 * left * right)


def accuracy(truth: Labeling, labels: Labeling, *, backend: BackendName = "auto") -> float:
    """Return the share of points that are right under the best one-to-one matching of labels.

    Parameters
    ----------
    truth : array of shape (n,)
        The known classes.
    labels : array of shape (n,)
        The clustering.
    backend : {"auto", "cuda", "cpu"}
        Where to compute. "auto" takes a usable GPU, and else the CPU.

    Returns
    -------
    float
        In [0, 1]; 1 for equal partitions.

    References
    ----------
    Munkres (1957). Algorithms for the assignment and transportation problems. Journal of the
    Society for Industrial and Applied Mathematics 5(1), 32–38.

    Examples
    --------
    >>> from coassoc import metrics
    >>> round(metrics.accuracy(["a", "a", "a", "b", "b", "b"], [1, 1, 0, 0, 0, 0]), 3)
    0.833
    """
    table = _dense(_contingency(truth, labels, backend))
    return _best_matching(table) / int(table.sum())


def f_measure(truth: Labeling, labels: Labeling, *, backend: BackendName = "auto") -> float:
    """Return the classes' mean F-score, weighted by size, under the best one-to-one matching.

    This is Eq. 15 of the BNMI paper.

    Parameters
    ----------
    truth : array of shape (n,)
        The known classes.
    labels : array of shape (n,)
        The clustering.
    backend : {"auto", "cuda", "cpu"}
        Where to compute. "auto" takes a usable GPU, and else the CPU.

    Returns
    -------
    float
        In [0, 1]; 1 for equal partitions.

    References
    ----------
    Wang, Parvin, Qasem, Tuan and Pho (2020). Cluster ensemble selection using balanced normalized
    mutual information. Journal of Intelligent & Fuzzy Systems 39. doi:10.3233/JIFS-191531

    Examples
    --------
    >>> from coassoc import metrics
    >>> round(metrics.f_measure(["a", "a", "a", "b", "b", "b"], [1, 1, 0, 0, 0, 0]), 3)
    0.829
    """
    table = _dense(_contingency(truth, labels, backend))
    classes, clusters = table.sum(axis=1, keepdims=True), table.sum(axis=0)
    return _best_matching(2 * table / (classes + clusters) * classes) / int(table.sum())


def pair_f_measure(truth: Labeling, labels: Labeling, *, backend: BackendName = "auto") -> float:
    """Return the F-score of the pairs of points that share a cluster, against those of a class.

    Parameters
    ----------
    truth, labels : array of shape (n,)
        Each point's class, and its cluster.
    backend : {"auto", "cuda", "cpu"}
        Where to compute. "auto" takes a usable GPU, and else the CPU.

    Returns
    -------
    float
        From 0 to 1. It is 1 if neither labeling has a pair.

    See Also
    --------
    f_measure : The F-score of matched classes and clusters.

    Examples
    --------
    >>> from coassoc import metrics
    >>> metrics.pair_f_measure([0, 0, 1, 1], [0, 0, 0, 1])
    0.4
    """
    both, left, right, _ = _pair_counts(_contingency(truth, labels, backend))
    return 2 * both / (left + right) if left + right else 1.0


def _pair_counts(table: scipy.sparse.coo_array) -> list[int]:
    """Count the pairs that share a class and a cluster, a class, a cluster, and all pairs."""
    sizes = (table.data, table.sum(axis=1), table.sum(axis=0), table.sum())
    # Python's integers, because their products pass 2⁶³ at about 80,000 points.
    return [int(np.sum(size * (size - 1) // 2)) for size in sizes]


def _best_matching(gains: np.ndarray) -> float:
    return float(gains[linear_sum_assignment(gains, maximize=True)].sum())


def _dense(table: scipy.sparse.coo_array) -> np.ndarray:
    needed, purpose = 24 * table.shape[0] * table.shape[1], f"Matching {table.shape} labels"
    require_memory(get_backend("cpu"), needed, purpose, "Use nmi or ari.")
    return table.toarray()


@placed
def _contingency(truth: Any, labels: Any, name: BackendName) -> scipy.sparse.coo_array:
    backend = get_backend(name, truth if is_on_device(truth) else labels)
    (left, n_left), (right, n_right) = _numbered(backend, truth), _numbered(backend, labels)
    if len(left) != len(right):
        raise ValueError(
            f"The labelings have {len(left)} and {len(right)} points. They must match."
        )
    pairs, counts = map(to_host, backend.xp.unique(left * n_right + right, return_counts=True))
    return scipy.sparse.coo_array((counts, np.divmod(pairs, n_right)), shape=(n_left, n_right))


def _numbered(backend: Backend, labels: Any) -> tuple[Array, int]:
    if is_on_device(labels):
        labels = backend.asarray(labels)
    else:
        array = np.asarray(labels)
        # Beside a string, NumPy would turn NaN into text.
        labels = np.array(labels, object) if array.dtype.kind in "SU" else array
    if labels.ndim != 1 or len(labels) == 0:
        raise ValueError(f"A labeling must be 1-D and not empty, not of shape {labels.shape}.")
    if any(map(is_missing, set(labels))) if labels.dtype.kind == "O" else (labels != labels).any():
        raise ValueError("A labeling has missing values. Drop those points, or label them -1.")
    if labels.dtype.kind not in "biuf":
        labels = np.unique(labels.astype(str), return_inverse=True)[1]
    names, numbers = backend.xp.unique(backend.asarray(labels), return_inverse=True)
    return numbers, len(names)
