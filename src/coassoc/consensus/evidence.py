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
    score : ndarray
        The consensus score of Bodinier et al. (2023) over its maximum, so at most 1: the
        correlation between being in one consensus cluster and being in one base cluster.
    pac : ndarray
        The share of pairs whose consensus lies between 0.1 and 0.9 (Şenbabaoğlu et al. 2014).
    cdf_area : ndarray
        The area under the distribution function of the pairs' consensus (Monti et al. 2003).
    weakest : ndarray
        The mean consensus within the least stable cluster.
    best : int
    p_value : float or None
        For the hypothesis that the data is one Gaussian cloud. None if that was not tested.
    has_structure : bool or None
    compressed : bool
        Whether the tree that `combine` chose from was built on anchor rows.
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
