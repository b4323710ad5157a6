"""The consensus heatmap."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.cluster.hierarchy import leaves_list

from coassoc.backends import to_host
from coassoc.backends.base import Codes
from coassoc.consensus.results import Consensus
from coassoc.plot.common import (
    MOST_NAMED,
    Fitted,
    as_consensus,
    axes_or_new,
    colours,
    require_member_labels,
)
from coassoc.validation import check_count


def heatmap(result: Consensus | Fitted, *, ax: Axes | None = None, bins: int = 300) -> Axes:
    """Draw the co-association matrix, ordered by cluster.

    Each cell is the exact mean over two runs of consecutive points, among the partitions that
    label both. It takes O(uM + K·bins²) time, and never forms the n x n matrix.

    Parameters
    ----------
    result : Consensus or fitted estimator
        What `combine` returned, or a fitted clusterer.
    ax : Axes, optional
        Where to draw. By default, on a new figure.
    bins : int
        The most cells along a side.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from coassoc import combine, plot
    >>> table = [[0, 0, 0], [0, 0, 0], [0, 0, 1], [1, 1, 1], [1, 1, 1], [1, 1, 1]]
    >>> plot.heatmap(combine(table, 2)).get_title()
    'Consensus matrix'
    """
    result = as_consensus(result)
    require_member_labels(result)
    labels = to_host(result.labels)
    n, order = len(labels), point_order(result)
    means = _block_means(result, order, min(n, check_count(bins, "bins")))
    ax = axes_or_new(ax)
    image = ax.imshow(means, "Blues", vmin=0, vmax=1, extent=(0, n, n, 0), interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="Share of partitions that join the pair", shrink=0.8)
    names, sizes = np.unique(labels, return_counts=True)
    starts = np.cumsum(sizes) - sizes
    strip: dict[str, Any] = {"clip_on": False, "color": colours(names), "align": "edge"}
    ax.bar(starts, 0.02, sizes, -0.025, transform=ax.get_xaxis_transform(), **strip)
    ax.barh(starts, 0.02, sizes, -0.025, transform=ax.get_yaxis_transform(), **strip)
    named = sizes >= n / MOST_NAMED
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks((starts + sizes / 2)[named], names[named].astype(str))
    ax.tick_params(length=0, pad=10, labelsize="small")
    ax.set(xlim=(0, n), ylim=(n, 0), xlabel=f"{n:,} points, by cluster", title="Consensus matrix")
    return ax


def point_order(result: Consensus) -> np.ndarray:
    """Order points by cluster, then along the tree or, without one, by runner-up and confidence."""
    if result.tree is not None and len(result.tree):
        within = [np.argsort(leaves_list(result.tree))]
    else:
        within = [-to_host(result.confidence), to_host(result.runner_up)]
    return np.lexsort([*within, to_host(result.labels)])


def _block_means(result: Consensus, order: np.ndarray, bins: int) -> np.ndarray:
    H, backend = result.ensemble.H, result.ensemble.backend
    rows = to_host(result.ensemble.row_of_point)[order].astype(np.int64)
    keys, counts = np.unique(
        rows * bins + np.arange(len(rows)) * bins // len(rows), return_counts=True
    )
    table = backend.xp.take(H.codes.table, backend.asarray(keys // bins), axis=1)
    by_bin = Codes(backend.asarray((keys % bins)[None], np.int32), np.array([0, bins]))
    inside = backend.contingency(
        Codes(table, H.codes.offsets), by_bin, backend.asarray(counts, np.int64)
    ).astype(np.float64)
    labelled = H.partition_sums(inside)
    return to_host(inside.T @ inside) / np.maximum(to_host(labelled.T @ labelled), 1)
