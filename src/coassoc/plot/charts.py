"""Charts of a few figures for each cluster, or each number of clusters."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from coassoc.backends import to_host
from coassoc.consensus.evidence import Evidence
from coassoc.consensus.results import Consensus
from coassoc.plot.common import (
    GREY,
    MOST_NAMED,
    Fitted,
    as_consensus,
    axes_or_new,
    colours,
    labels_of,
)


def stability(result: Consensus | Fitted, *, ax: Axes | None = None) -> Axes:
    """Draw each cluster's mean confidence, with the range that holds 80 % of its points.

    A cluster of one point has no pairs, and so no bar.

    Parameters
    ----------
    result : Consensus or fitted estimator
        What `combine` returned, or a fitted clusterer.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from coassoc import combine, plot
    >>> table = [[0, 0, 0], [0, 0, 0], [0, 0, 1], [1, 1, 1], [1, 1, 1], [1, 1, 1]]
    >>> plot.stability(combine(table, 2)).get_title()
    'Cluster stability'
    """
    result = as_consensus(result)
    labels, confidence = labels_of(result), to_host(result.confidence)
    means, clusters = to_host(result.cluster_stability), np.arange(result.n_clusters)
    sizes = np.bincount(labels[labels >= 0])
    ranked = confidence[np.lexsort([confidence, labels])][(labels < 0).sum() :]
    starts, tail, paired = np.cumsum(sizes) - sizes, sizes // 10, sizes > 1
    low, high = ranked[starts + tail], ranked[starts + sizes - 1 - tail]
    ax = axes_or_new(ax)
    is_named, means = len(clusters) <= MOST_NAMED, np.nan_to_num(means)
    places = clusters if is_named else np.argsort(np.argsort(-means, kind="stable"))
    ax.barh(places, means, 0.8 if is_named else 1, color=colours(clusters))
    width = min(1.5, MOST_NAMED / len(clusters))
    ax.hlines(places[paired], low[paired], high[paired], color=GREY, linewidth=width)
    if is_named:
        names = [f"{cluster} ({size:,})" for cluster, size in enumerate(sizes)]
        ax.set_yticks(clusters, names, fontsize="small")
    ax.set(xlim=(0, 1), ylim=(len(clusters) - 0.4, -0.6), title="Cluster stability")
    ax.set_xlabel("Confidence: mean, and 10th to 90th percentile")
    ax.set_ylabel("Cluster (points)" if is_named else "Clusters, the most stable first")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def k_selection(result: Consensus | Fitted | Evidence, *, ax: Axes | None = None) -> Axes:
    """Draw the evidence for each candidate number of clusters, and mark the one chosen.

    Other levels are dotted. The score is on `ax`; PAC and the CDF's area are on a second axis.

    Parameters
    ----------
    result : Evidence, Consensus or fitted estimator
        What `choose_n_clusters` returned, or a result made with `n_clusters="auto"` or a list of
        candidates.
    ax : Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from coassoc import combine, plot
    >>> table = [[0, 0, 0]] * 20 + [[1, 1, 1]] * 20 + [[2, 2, 2]] * 20
    >>> plot.k_selection(combine(table, [2, 3])).get_title()
    'Best k = 3'
    """
    evidence = result if isinstance(result, Evidence) else as_consensus(result).evidence
    if evidence is None:
        raise ValueError(
            "This result was given its number of clusters, so there is no evidence to draw. "
            "Fit with n_clusters='auto' or a list of candidates."
        )
    ax, ks = axes_or_new(ax), evidence.candidates
    shares = ax.twinx()
    lines = [
        *ax.plot(ks, evidence.score, "o-", color="C0", markersize=4, label="Score"),
        *shares.plot(ks, evidence.pac, ".--", color="C1", label="PAC"),
        *shares.plot(ks, evidence.cdf_area, ".:", color="C2", label="CDF area"),
    ]
    ax.axvline(evidence.best, color=GREY, linewidth=1)
    for level in set(evidence.levels) & set(ks) - {evidence.best}:
        ax.axvline(level, color=GREY, linewidth=1, linestyle=":")
    title = f"Best k = {evidence.best}"
    if evidence.rivals:
        title += f"; nearly as good: {', '.join(map(str, evidence.rivals))}"
    if evidence.has_structure is not None and not evidence.has_structure:
        title += ", but no cluster structure"
    if evidence.p_value is not None:
        title += f" (p = {evidence.p_value:.2g})"
    ax.set(xlabel="Number of clusters", ylabel="Score (higher is better)", title=title)
    shares.set(ylim=(-0.02, 1.02), ylabel="PAC (lower is better) and CDF area")
    if evidence.levels and ks[-1] > 8 * ks[0]:  # the candidates rise by a constant factor
        ax.set_xscale("log", base=2)
        ax.xaxis.set_major_formatter("{x:.0f}")
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.legend(
        handles=lines, loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=3, frameon=False
    )
    return ax
