"""Figures across the numbers of clusters that a `MontiConsensus` tried."""

from __future__ import annotations

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from coassoc.backends import to_host
from coassoc.consensus.monti import CDF_STEPS
from coassoc.estimators.monti import MontiConsensus
from coassoc.plot.common import (
    GREY,
    MOST_NAMED,
    axes_or_new,
    colours,
    name_rows,
    room_for_names,
    thinned,
)


def consensus_cdf(model: MontiConsensus, *, ax: Axes | None = None) -> Axes:
    """Draw the distribution of the pairs' consensus at each k, and the chosen one in bold.

    A flat middle means that few pairs are in doubt.

    Parameters
    ----------
    model : MontiConsensus
        A fitted model.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from coassoc import MontiConsensus, plot
    >>> X, _ = make_blobs(60, 20, random_state=0)
    >>> monti = MontiConsensus(n_resamples=20, random_state=0).fit(X)
    >>> plot.consensus_cdf(monti).get_title()
    'Consensus CDF'
    """
    ks, ax = _candidates(model), axes_or_new(ax)
    for k, colour in zip(ks, colormaps["turbo"](np.linspace(0.05, 0.95, len(ks))), strict=True):
        width, cdf = 3 if k == model.n_clusters_ else 1.2, model.solution(k).cdf
        ax.plot(CDF_STEPS, cdf, drawstyle="steps-post", color=colour, linewidth=width, label=k)
    ax.set(xlabel="Consensus", ylabel="Share of pairs at or below it", title="Consensus CDF")
    ax.set(xlim=(0, 1.01), ylim=(0, 1.01))
    columns = -(-len(ks) // 15)
    ax.legend(title="k", loc="center left", bbox_to_anchor=(1, 0.5), ncols=columns, frameon=False)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def delta_area(model: MontiConsensus, *, ax: Axes | None = None) -> Axes:
    """Draw how much the area under the CDF grows from each k to the next, as a share of it.

    The first point is the area itself, as in ConsensusClusterPlus. A line marks the chosen k.

    Parameters
    ----------
    model : MontiConsensus
        A fitted model.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from coassoc import MontiConsensus, plot
    >>> X, _ = make_blobs(60, 20, random_state=0)
    >>> monti = MontiConsensus(n_resamples=20, random_state=0).fit(X)
    >>> plot.delta_area(monti).get_title()
    'Delta area'
    """
    ks, ax = _candidates(model), axes_or_new(ax)
    areas = np.array([model.solution(k).cdf_area for k in ks])
    before = np.append(0, areas[:-1])
    ax.plot(ks, (areas - before) / np.where(before > 0, before, 1), "o-", markersize=4)
    if model.n_clusters_ in ks:
        ax.axvline(model.n_clusters_, color=GREY, linewidth=1)
    ax.set(xlabel="Number of clusters", ylabel="Relative growth of the CDF's area")
    ax.set(title="Delta area", ylim=(min(0, ax.get_ylim()[0]), None))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def tracking(model: MontiConsensus, *, ax: Axes | None = None) -> Axes:
    """Draw each point's cluster at each k. Points that change colour often are unstable.

    Points are sorted by cluster, from the first k to the last, and named where the names fit.

    Parameters
    ----------
    model : MontiConsensus
        A fitted model.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from coassoc import MontiConsensus, plot
    >>> X, _ = make_blobs(60, 20, random_state=0)
    >>> monti = MontiConsensus(n_resamples=20, random_state=0).fit(X)
    >>> plot.tracking(monti).get_title()
    'Clusters at each k'
    """
    ks, index = _candidates(model), model.ensemble_.index
    table = np.array([to_host(model.labels_for(k)) for k in ks])
    order, n = np.lexsort(table[::-1]), table.shape[1]
    ax = axes_or_new(ax, wider=room_for_names(index))
    image = colours(table[:, thinned(order)])
    ax.imshow(image, extent=(0, n, len(ks), 0), aspect="auto", interpolation="nearest")
    ax.hlines(np.arange(1, len(ks)), 0, n, color="white", linewidth=min(2, MOST_NAMED / len(ks)))
    step = -(-len(ks) // MOST_NAMED)
    ax.set_yticks(np.arange(len(ks))[::step] + 0.5, map(str, ks[::step]))
    for label in ax.get_yticklabels():
        label.set_fontweight("bold" if label.get_text() == str(model.n_clusters_) else "normal")
    ax.set_xticks([])
    name_rows(ax.xaxis, index, order, ax.bbox.width)
    ax.set(xlabel=f"{n:,} points", ylabel="Number of clusters", title="Clusters at each k")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax


def _candidates(model: MontiConsensus) -> list[int]:
    if not isinstance(model, MontiConsensus):
        raise TypeError(f"This plot takes a fitted MontiConsensus, not {type(model).__name__}.")
    check_is_fitted(model, "labels_")
    return model.candidates_.tolist()
