"""What the figures share."""

from __future__ import annotations

from typing import Any, Protocol

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from coassoc.backends import to_host
from coassoc.consensus.results import Consensus

MOST_NAMED = 30
"""Beyond this many clusters, their numbers would overlap."""
GREY = (0.25, 0.25, 0.25)
_NAME_SIZES = 4.5, 8  # in points
_LONGEST_NAME, _MOST_ROWS_NAMED = 30, 120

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


def axes_or_new(ax: Axes | None, wider: float = 0, taller: float = 0) -> Axes:
    """A new figure has the usual size, and so many inches more."""
    if ax is not None:
        return ax
    from matplotlib import pyplot  # choosing a window system waits until a figure needs one

    width, height = rcParams["figure.figsize"]
    return pyplot.subplots(figsize=(width + wider, height + taller), layout="constrained")[1]


def as_text(value: Any) -> str:
    """Return a user's name for something, short, and with no dollar sign that starts a formula."""
    text = str(value)
    text = text if len(text) <= _LONGEST_NAME else f"{text[: _LONGEST_NAME - 1]}…"
    return text.replace("$", r"\$")


def _has_names(index: Any) -> bool:
    return index is not None and not (
        index.dtype.kind == "i" and (index == range(len(index))).all()
    )


def room_for_names(index: Any) -> float:
    """Return the inches by which a figure should grow to name these rows, if it can hold them."""
    if not _has_names(index) or len(index) > _MOST_ROWS_NAMED:
        return 0
    return max(1, len(index) * (_NAME_SIZES[0] + 1.5) / 72 - 3)


def name_rows(axis: Axis, index: Any, order: np.ndarray, pixels: float) -> None:
    """Name the rows, each one unit long from 0, if the names fit in so many pixels."""
    size = min(pixels / axis.figure.dpi * 72 / len(order), _NAME_SIZES[1])
    if _has_names(index) and size >= _NAME_SIZES[0]:
        style: dict[str, Any] = {"fontsize": size, "rotation": 90 * (axis is axis.axes.xaxis)}
        axis.set_ticks(np.arange(len(order)) + 0.5, map(as_text, index[order]), **style)


def thinned(order: np.ndarray) -> np.ndarray:
    """Return evenly spaced rows, more than a figure has pixels for."""
    return order[np.linspace(0, len(order) - 1, min(len(order), 4096)).round().astype(np.int64)]


def colours(labels: np.ndarray) -> np.ndarray:
    """Give each cluster one RGB colour in all figures, and grey to -1."""
    return np.where((labels >= 0)[..., None], _PALETTE[labels % len(_PALETTE)], GREY)
