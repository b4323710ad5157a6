"""The record of why a consensus has its number of clusters."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from coassoc.storage.parts import stored


@stored("Evidence", public="coassoc")
class Evidence(NamedTuple):
    """Why a number of clusters was chosen. The arrays run over `candidates`, on the host.

    Attributes
    ----------
    candidates : ndarray
        The numbers of clusters that were weighed, ascending.
    score : ndarray
        At most 1, and higher is better. From data, it is how well the best member of about that
        many clusters scores, relative to the best of all. From labels alone, it is the consensus
        score of Bodinier et al. (2023) over its maximum.
    pac : ndarray
        The share of pairs whose consensus lies between 0.1 and 0.9 (Şenbabaoğlu et al. 2014).
    cdf_area : ndarray
        The area under the distribution function of the pairs' consensus (Monti et al. 2003).
    weakest : ndarray
        The mean consensus within the least stable cluster.
    best : int
        The best of them. It is chosen unless `has_structure` is False.
    p_value : float or None
        For the hypothesis that the data is one cloud. None if that was not tested.
    has_structure : bool or None
        Whether that hypothesis is rejected, or some rows form an island in the graphs.
    compressed : bool
        Whether the tree that `combine` chose from was built on anchor rows.
    levels : tuple of int
        The numbers of clusters that are worth looking at, ascending. Empty from labels alone.
    rivals : tuple of int
        The other levels that are nearly as good as `best`.

    References
    ----------
    S. Monti, P. Tamayo, J. Mesirov and T. Golub (2003). Consensus clustering: a resampling-based
    method for class discovery and visualization of gene expression microarray data. Machine
    Learning 52.

    Examples
    --------
    >>> from coassoc import combine
    >>> table = [[0, 0, 0]] * 20 + [[1, 1, 1]] * 20 + [[2, 2, 2]] * 20
    >>> evidence = combine(table).evidence
    >>> evidence.candidates.tolist(), evidence.best
    ([2, 3], 3)
    """

    candidates: np.ndarray
    score: np.ndarray
    pac: np.ndarray
    cdf_area: np.ndarray
    weakest: np.ndarray
    best: int
    p_value: float | None = None
    has_structure: bool | None = None
    compressed: bool = False
    levels: tuple[int, ...] = ()
    rivals: tuple[int, ...] = ()
