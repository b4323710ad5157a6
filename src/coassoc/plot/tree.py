"""The dendrogram."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.transforms import ScaledTranslation, blended_transform_factory
from scipy.cluster import hierarchy

from coassoc.consensus.results import Consensus
from coassoc.plot.branches import MOST_CLUSTERS, MOST_PARTED, Branches, last_merges, main_branches
from coassoc.plot.common import Fitted, as_consensus, axes_or_new, colours, require_member_labels
from coassoc.validation import check_count

LEAVES_AN_INCH = 8
"""As many as can be named."""
ON_COLOUR: dict[str, Any] = {"color": "white", "weight": "bold", "ha": "center", "va": "center"}
"""The style of a number on its cluster's colour."""
_LEAVES_OF_MANY = 200  # for more clusters than can be linked
_LOG_BELOW = 0.05  # weighted similarities can all be this small, and span many decades


def dendrogram(
    result: Consensus | Fitted, *, ax: Axes | None = None, leaves: int | None = None
) -> Axes:
    """Draw a tree of the clusters and their main parts.

    The parts are up to four branches of a linkage method's tree that each hold a tenth of their
    cluster or more, and that a fifth of the partitions or more keep apart. They and the clusters
    join at their mean co-association, as the heatmap has it.

    Parameters
    ----------
    result : Consensus or fitted estimator
        What `combine` returned, or a fitted clusterer.
    ax : Axes, optional
        Where to draw. By default, on a new figure.
    leaves : int, optional
        Draw the last merges of the method's own tree instead, down to this many groups.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from coassoc import combine, plot
    >>> table = [[0, 0, 0], [0, 0, 0], [0, 0, 1], [1, 1, 1], [1, 1, 1], [1, 1, 1]]
    >>> plot.dendrogram(combine(table, 2)).get_title()
    'Consensus tree'
    """
    result = as_consensus(result)
    require_member_labels(result)
    if result.linked is None or len(result.labels) < 2:
        raise ValueError(
            f"This result of method={result.method!r} has no tree. "
            "Use a linkage method, such as 'pcpa' or 'lwea', on two or more points."
        )
    if leaves is None and result.n_clusters <= MOST_CLUSTERS:
        return draw_main_branches(main_branches(result), axes_or_new(ax))
    leaves = _LEAVES_OF_MANY if leaves is None else check_count(leaves, "leaves", minimum=2)
    return _draw_last_merges(last_merges(result, leaves), axes_or_new(ax))


def draw_main_branches(tree: Branches, ax: Axes) -> Axes:
    # Clusters seldom share a row, and a plain scale would press their merges flat.
    ax.set_yscale("function", functions=(partial(_power, 0.5), partial(_power, 2)))
    ticks = [0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 1]
    ax.set_yticks(ticks, [f"{tick:.0%}" for tick in ticks])
    floor = np.clip(2 * tree.levels.max(), 0.05, 1) if len(tree.levels) else 1
    ax.set(ylim=(floor, -0.001 * floor), ylabel="Partitions that join their points")
    clusters = tree.clusters[_draw_branches(tree, ax, floor, is_tinted_above=False)]
    if len(ax.get_xticks()):
        _draw_band(clusters, ax)
        parts = " part" if len(clusters) > clusters.max() + 1 else ""
        ax.set_xlabel(f"Clusters, and the points in each{parts}")
    return ax


def _draw_last_merges(tree: Branches, ax: Axes) -> Axes:
    positive = tree.levels[tree.levels > 0]
    is_log = len(positive) > 0 and np.median(positive) < _LOG_BELOW
    floor = min(1, 2 * positive.max()) if is_log else 1
    _draw_branches(tree, ax, floor)
    if is_log:
        ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(positive.min())), linscale=0.3)
    ax.margins(y=0.03)
    ax.autoscale_view(scalex=False)
    ax.set(ylim=(floor, min(ax.get_ylim())), ylabel="Similarity at the merge")
    return ax


def _draw_branches(
    tree: Branches, ax: Axes, floor: float, is_tinted_above: bool = True
) -> np.ndarray:
    """Draw the lines, and the leaves' sizes where they fit. Return the order of the leaves.

    Forks within a cluster have its colour, and with `is_tinted_above` so has the line above it.
    """
    (children, levels, sizes, clusters), leaves = tree, len(tree.sizes)
    # The heights only have to be valid here, since SciPy is asked for the order alone.
    shape = np.column_stack([children, np.ones((leaves - 1, 2))])
    order = hierarchy.leaves_list(shape) if leaves > 1 else np.zeros(1, np.int64)
    x, y, owners, lines = np.argsort(order).tolist(), [floor] * leaves, clusters.tolist(), []
    for (left, right), level in zip(children, levels, strict=True):
        x.append((x[left] + x[right]) / 2)
        y.append(level)
        owners.append(owners[left] if owners[left] == owners[right] else -1)
        lines += [[(x[c], y[c]), (x[c], level), (x[-1], level)] for c in (left, right)]
    nodes = children.ravel() if is_tinted_above else np.arange(leaves, len(owners)).repeat(2)
    ax.add_collection(LineCollection(lines, colors=colours(np.array(owners)[nodes])))
    has_room = leaves <= max(MOST_PARTED, LEAVES_AN_INCH * _inches(ax))
    names = [f"{size:,}" for size in sizes[order]] if has_room else []
    turn = 0 if leaves * len(f"{sizes.max():,} ") < 10 * _inches(ax) else 90
    ax.set_xticks(np.arange(len(names)), names, rotation=turn, fontsize=_font(leaves, ax))
    xlabel = "Points in each group" if has_room else f"{leaves:,} groups of points"
    ax.set(xlim=(-1, leaves), xlabel=xlabel, title="Consensus tree")
    ax.spines[["top", "right"]].set_visible(False)
    return order


def _draw_band(clusters: np.ndarray, ax: Axes) -> None:
    """Write each cluster's number on its colour, between the leaves and their sizes."""
    starts = np.flatnonzero(np.diff(clusters, prepend=-1))
    stops = np.append(starts[1:], len(clusters))
    digits = np.char.str_len(clusters[starts].astype(str))
    is_narrow = len(clusters) * (digits / (stops - starts)).max() > 11 * _inches(ax)
    depth = (21 if is_narrow else 14) / 72  # inches
    origin = ScaledTranslation(0, 0, ax.transAxes)  # type: ignore[arg-type]
    place = blended_transform_factory(ax.transData, ax.figure.dpi_scale_trans + origin)
    ends = zip(starts - 0.46, stops - 0.54, strict=True)
    boxes = [[(a, 0), (b, 0), (b, -depth), (a, -depth)] for a, b in ends]
    band = PolyCollection(boxes, facecolors=colours(clusters[starts]), transform=place)
    ax.add_collection(band, autolim=False).set(clip_on=False, in_layout=False)
    for middle, cluster in zip((starts + stops - 1) / 2, clusters[starts], strict=True):
        text = ax.text(middle, -depth / 2, str(cluster), transform=place, **ON_COLOUR)
        text.set(fontsize=_font(len(clusters), ax), rotation=90 * is_narrow, in_layout=False)
    ax.tick_params("x", length=0, pad=72 * depth + 3)


def _power(exponent: float, values: Any) -> Any:
    return np.sign(values) * abs(values) ** exponent


def _font(leaves: int, ax: Axes) -> str:
    return "small" if leaves < 6 * _inches(ax) else "x-small"


def _inches(ax: Axes) -> float:
    return ax.bbox.width / ax.figure.dpi
