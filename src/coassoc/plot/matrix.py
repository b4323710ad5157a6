"""The consensus heatmap."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation
from matplotlib.transforms import blended_transform_factory as blended
from scipy.cluster.hierarchy import leaves_list

from coassoc.backends import to_host
from coassoc.backends.base import Codes
from coassoc.consensus.results import Consensus
from coassoc.estimators.monti import MontiConsensus
from coassoc.plot.common import (
    MOST_NAMED,
    Fitted,
    as_consensus,
    axes_or_new,
    colours,
    name_rows,
    require_member_labels,
    room_for_names,
)
from coassoc.plot.tracks import draw_tracks, read_tracks
from coassoc.typing import Count
from coassoc.validation import check_count


def heatmap(
    result: Consensus | Fitted,
    k: Count | None = None,
    *,
    annotations: Any = None,
    ax: Axes | None = None,
    bins: int = 300,
) -> Axes:
    """Draw the co-association matrix, ordered by cluster.

    Each cell is the exact mean over two runs of consecutive points, among the partitions that
    label both. It takes O(uM + K·bins²) time, and never forms the n x n matrix. The rows of a
    DataFrame are named where the names fit.

    Parameters
    ----------
    result : Consensus or fitted estimator
        What `combine` returned, or a fitted clusterer.
    k : int, optional
        For a `MontiConsensus`, the number of clusters to show. By default, the chosen one.
    annotations : DataFrame, Series, array or dict of columns, optional
        Classes or numbers for each point, drawn as tracks above the matrix. If X was a DataFrame,
        pandas columns are matched to it by their index.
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
    if k is not None:
        if not isinstance(result, MontiConsensus):
            raise TypeError("Only a MontiConsensus has a matrix for each k. Leave out k.")
        result = result.consensus_for(k)
    result = as_consensus(result)
    require_member_labels(result)
    labels = to_host(result.labels)
    n, order = len(labels), point_order(result)
    means = block_means(result, order, min(n, check_count(bins, "bins")))
    index = result.ensemble.index
    tracks = read_tracks(annotations, index, n)
    for_key = max((0.3 + 0.13 * len(track.key) for track in tracks), default=0)
    room = room_for_names(index)
    ax = axes_or_new(ax, room, room + for_key + 0.15 * len(tracks))
    image = ax.imshow(means, "Blues", vmin=0, vmax=1, extent=(0, n, n, 0), interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="Share of partitions that join the pair", shrink=0.8)
    names, sizes = np.unique(labels, return_counts=True)
    starts = np.cumsum(sizes) - sizes
    strip: dict[str, Any] = {"clip_on": False, "color": colours(names), "align": "edge"}
    corner: Any = ax.transAxes
    inches = ax.figure.dpi_scale_trans + ScaledTranslation(0, 0, corner)
    ax.bar(starts, 0.08, sizes, -0.1, transform=blended(ax.transData, inches), **strip)
    ax.barh(starts, 0.08, sizes, -0.1, transform=blended(inches, ax.transData), **strip)
    named = sizes >= n / MOST_NAMED
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks((starts + sizes / 2)[named], names[named].astype(str))
    ax.tick_params(length=0, pad=10, labelsize="small")
    top = draw_tracks(ax, tracks, order)
    name_rows(ax.yaxis, index, order, min(ax.bbox.width, ax.bbox.height))
    title = "Consensus matrix" + f", k = {result.n_clusters}" * (result.method == "monti")
    ax.set(xlim=(0, n), ylim=(n, top), xlabel=f"{n:,} points, by cluster", title=title)
    ax.spines[["left", "right"]].set_bounds(0, n)
    ax.spines["top"].set_position(("data", 0))
    return ax


def point_order(result: Consensus) -> np.ndarray:
    """Order points by cluster, then along the tree or, without one, by runner-up and confidence."""
    if result.tree is not None and len(result.tree):
        within = [np.argsort(leaves_list(result.tree))]
    else:
        within = [-to_host(result.confidence), to_host(result.runner_up)]
    return np.lexsort([*within, to_host(result.labels)])


def block_means(result: Consensus, order: np.ndarray, bins: int) -> np.ndarray:
    """Return the mean co-association between `bins` runs of the points in `order`."""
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
