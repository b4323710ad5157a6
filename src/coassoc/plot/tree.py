"""The top of the consensus tree."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from scipy.cluster import hierarchy

from coassoc.backends import to_host
from coassoc.consensus.results import Consensus
from coassoc.plot.common import Fitted, as_consensus, axes_or_new, colours, require_member_labels
from coassoc.validation import check_count

_MOST_LEAVES, _MOST_SIZED = 200, 45
_LOG_BELOW = 0.05  # weighted similarities can all be this small, and span many decades


def dendrogram(
    result: Consensus | Fitted, *, ax: Axes | None = None, leaves: int | None = None
) -> Axes:
    """Draw the last merges of a linkage method's tree, coloured by cluster.

    Parameters
    ----------
    result : Consensus or fitted estimator
        What `combine` returned, or a fitted clusterer.
    ax : Axes, optional
        Where to draw. By default, on a new figure.
    leaves : int, optional
        The number of groups at the bottom. The default is three for each cluster, from 20 to 200.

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
    tree, labels = result.tree, to_host(result.labels)
    if tree is None or not len(tree):
        raise ValueError(
            f"This result of method={result.method!r} has no tree. "
            "Use a linkage method, such as 'pcpa' or 'lwea', on two or more points."
        )
    n = len(labels)
    if leaves is None:
        leaves = min(max(3 * result.n_clusters, 20), _MOST_LEAVES)
    leaves = min(check_count(leaves, "leaves", minimum=2), n)
    top = tree[n - leaves :]
    nodes, children = np.unique(top[:, :2].astype(np.int64), return_inverse=True)
    children, groups = children.reshape(-1, 2), nodes[:leaves]
    sizes = np.where(groups < n, 1, tree[np.maximum(groups - n, 0), 3]).astype(np.int64)
    # The heights only have to be valid here, since SciPy is asked for the order alone.
    order = hierarchy.leaves_list(np.column_stack([children, np.ones((leaves - 1, 2))]))
    levels = 1 - top[:, 2]
    positive = levels[levels > 0]
    is_log = len(positive) > 0 and np.median(positive) < _LOG_BELOW
    floor = min(1, 2 * levels.max()) if is_log else 1
    x, y = np.argsort(order).tolist(), [floor] * leaves
    owners, lines = labels[_one_point_each(tree, groups)].tolist(), []
    for (left, right), level in zip(children, levels, strict=True):
        x.append((x[left] + x[right]) / 2)
        y.append(level)
        owners.append(owners[left] if owners[left] == owners[right] else -1)
        lines += [[(x[c], y[c]), (x[c], level), (x[-1], level)] for c in (left, right)]
    ax = axes_or_new(ax)
    ax.add_collection(LineCollection(lines, colors=colours(np.array(owners)[children.ravel()])))
    if is_log:
        ax.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(positive.min())), linscale=0.3)
    ax.set_xlim(-1, leaves)
    ax.margins(y=0.03)
    ax.autoscale_view(scalex=False)
    ax.set_ylim(floor, min(ax.get_ylim()))
    shown = order if leaves <= _MOST_SIZED else order[:0]
    names = [f"{size:,}" for size in sizes[shown]]
    ax.set_xticks(np.arange(len(shown)), names, rotation=90, fontsize="x-small")
    xlabel = "Points in each group" if len(shown) else f"{leaves} groups of points"
    ax.set(xlabel=xlabel, ylabel="Similarity at the merge", title="Consensus tree")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _one_point_each(tree: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    n, points = len(tree) + 1, nodes.copy()
    while (inner := points >= n).any():
        # The earlier child is the shorter way down a chain of equal rows.
        points[inner] = tree[points[inner] - n, :2].min(axis=1)
    return points
