"""What the figures share."""

from __future__ import annotations

from typing import Protocol

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from coassoc.backends import to_host
from coassoc.consensus.results import Consensus

MOST_NAMED = 30
"""Beyond this many clusters, their numbers would overlap."""
GREY = (0.25, 0.25, 0.25)

_TAB20 = colormaps["tab20"](np.arange(20))[:, :3]
# Darker shades follow the first ten, since paler ones would read as low confidence.
_PALETTE = np.concatenate([_TAB20[::2], 0.6 * _TAB20[::2], colormaps["Dark2"](np.arange(7))[:, :3]])


class Fitted(Protocol):
    @property
    def consensus_(self) -> Consensus: ...


def as_consensus(result: Consensus | Fitted) -> Consensus:
    if isinstance(result, BaseEstimator):
        check_is_fitted(result)
    found = getattr(result, "consensus_", result)
    if not isinstance(found, Consensus):
        raise TypeError(
            f"Plots take the result of combine or a fitted coassoc clusterer, "
            f"not {type(result).__name__}."
        )
    return found


def labels_of(result: Consensus) -> np.ndarray:
    if result.labels is None:
        raise ValueError("Pickling dropped this result's lazy arrays. Plot it before pickling.")
    return to_host(result.labels)


def require_member_labels(result: Consensus) -> None:
    """Refuse a result whose ensemble has other rows than its labels."""
    if result.extension:
        raise ValueError(
            "This plot needs the members' labels for every point, and a result of streamed data "
            "or a Dask array does not keep them. Use stability, k_selection or embedding with X, "
            "or fit some of the rows and plot that."
        )


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # choosing a window system waits until a figure needs one

    return pyplot.subplots(layout="constrained")[1]


def colours(labels: np.ndarray) -> np.ndarray:
    """Give each cluster one RGB colour in all figures, and grey to -1."""
    return np.where((labels >= 0)[..., None], _PALETTE[labels % len(_PALETTE)], GREY)
