"""The points in two dimensions."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import scipy.sparse
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap
from matplotlib.patheffects import withStroke
from sklearn.utils.extmath import randomized_svd

from coassoc.backends import row_blocks, to_host
from coassoc.consensus.results import Consensus
from coassoc.data.blocks import Blocks
from coassoc.data.columns import column_names, positional
from coassoc.data.encoding import Encoding
from coassoc.ensemble import Ensemble
from coassoc.plot.common import (
    GREY,
    MOST_NAMED,
    Fitted,
    as_consensus,
    axes_or_new,
    colours,
    labels_of,
    require_member_labels,
)
from coassoc.typing import Features
from coassoc.validation import ConsensusWarning, check_count, check_with_gaps, is_dict

_MOST_MARKERS = 20_000
_MOST_DISCS = 2000
_SAMPLE = 5000
_PALEST = 0.15  # the colour left at a confidence of 0


def embedding(
    result: Consensus | Fitted,
    X: Features | None = None,
    *,
    ax: Axes | None = None,
    bins: int = 200,
) -> Axes:
    """Draw the points in two dimensions, coloured by cluster and paler where confidence is low.

    Above 20,000 points, or where most points coincide, it pools them on a grid. Each cell shows
    its commonest cluster and mean confidence; few cells are drawn as discs that grow with counts.

    Parameters
    ----------
    result : Consensus or fitted estimator
        What `combine` returned, or a fitted clusterer.
    X : array, DataFrame or sparse matrix of shape (n, d), or dict of those, optional
        Two columns, such as a UMAP, are drawn as they are, and more are projected on two principal
        components. The default projects the ensemble's one-hot matrix, so it needs no features.
        Text columns, gaps and blocks are treated as in a fit.
    ax : Axes, optional
        Where to draw. By default, on a new figure.
    bins : int
        The cells along a side of the grid.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from coassoc import combine, plot
    >>> table = [[0, 0, 0], [0, 0, 0], [0, 0, 1], [1, 1, 1], [1, 1, 1], [1, 1, 1]]
    >>> plot.embedding(combine(table, 2)).get_title()
    'Clusters and confidence'
    """
    result, bins = as_consensus(result), check_count(bins, "bins")
    if X is None:
        require_member_labels(result)
    labels, confidence = labels_of(result), to_host(result.confidence)
    xy, names = _coordinates(result.ensemble, X, labels)
    ax = axes_or_new(ax)
    _draw_points(ax, xy, labels, confidence, bins)
    style: dict[str, Any] = {
        "weight": "bold",
        "path_effects": [withStroke(linewidth=3, foreground="white")],
    }
    for cluster in range(result.n_clusters if result.n_clusters <= MOST_NAMED else 0):
        x, y = np.median(xy[labels == cluster], axis=0)
        ax.text(x, y, str(cluster), ha="center", va="center", **style)
    scale = ListedColormap(_tinted(np.array(GREY), np.linspace(0, 1, 64)))
    ax.figure.colorbar(ScalarMappable(cmap=scale), ax=ax, label="Confidence", shrink=0.8)
    ax.set_xlabel(names[0], parse_math=False)  # a column's name may hold dollar signs
    ax.set_ylabel(names[1], parse_math=False)
    ax.set_title("Clusters and confidence")
    return ax


def _tinted(rgb: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    return 1 - (1 - rgb) * (_PALEST + (1 - _PALEST) * confidence.clip(0, 1)[:, None])


def _coordinates(ensemble: Ensemble, X: Any, labels: np.ndarray) -> tuple[np.ndarray, list[str]]:
    if X is None:
        data, indices, starts, stops = map(to_host, ensemble.H.rows[:4])
        bounds = np.append(starts, stops[-1])
        H = scipy.sparse.csr_array((data, indices, bounds), ensemble.H.rows.shape)
        rows = to_host(ensemble.row_of_point)
        return _project(H, H[_sample(rows)])[rows], [f"Ensemble's component {i}" for i in (1, 2)]
    X, names = _as_numbers(X)
    X = X if scipy.sparse.issparse(X) else to_host(X)
    if X.shape[0] != len(labels):
        raise ValueError(f"X has {X.shape[0]:,} rows, but the result has {len(labels):,} points.")
    if X.shape[1] > 2:
        return _project(X, _sample(X)), [f"Principal component {i}" for i in (1, 2)]
    X = (X.toarray() if scipy.sparse.issparse(X) else X).astype(np.float64)
    return (X, names) if X.shape[1] == 2 else (np.column_stack([X, labels]), [names[0], "Cluster"])


def _as_numbers(X: Any) -> tuple[Any, list[str]]:
    """Encode X as a fit does. The names are for its first two columns."""
    if is_dict(X):
        with warnings.catch_warnings(action="ignore", category=ConsensusWarning):  # the fit gave it
            return Blocks.fit(X)[1], ["x", "y"]
    names = column_names(X) or ()
    if len(names) == 2 and all(kind.is_numeric() for kind in positional(X).schema.dtypes()):
        X = check_with_gaps(X)[0]  # they are coordinates, even if one counts like an id
    encoding, values = Encoding.fit(X)
    if layout := encoding.layout:
        names = () if layout.categories else [layout.names[at] for at in layout.numeric]
    return values, list(map(str, names or ("x", "y")))


def _sample(rows: Any) -> Any:
    return rows[np.random.default_rng(0).permutation(rows.shape[0])[:_SAMPLE]]


def _project(X: Any, sample: Any) -> np.ndarray:
    """Project on the sample's principal components, without making sparse rows dense."""
    sample = sample.astype(np.float64)
    mean = np.asarray(sample.mean(axis=0)).ravel()
    if scipy.sparse.issparse(sample):
        # Centring moves the leading directions only within their span and the mean's.
        leading = randomized_svd(sample, min(12, *sample.shape), random_state=0)[2]
        basis = np.linalg.qr(np.vstack([leading, mean]).T)[0]
        axes = basis @ np.linalg.svd(sample @ basis - mean @ basis, full_matrices=False)[2][:2].T
    else:
        axes = randomized_svd(sample - mean, min(2, len(sample)), random_state=0)[2].T
    axes = np.pad(axes, ((0, 0), (0, 2 - axes.shape[1])))
    width = X.nnz // X.shape[0] if scipy.sparse.issparse(X) else X.shape[1]
    return np.concatenate([X[rows] @ axes for rows in row_blocks(X.shape[0], width)]) - mean @ axes


def _draw_points(
    ax: Axes, xy: np.ndarray, labels: np.ndarray, confidence: np.ndarray, bins: int
) -> None:
    n, low, span = len(xy), xy.min(axis=0), np.ptp(xy, axis=0)
    span = np.where(span > 0, span, 1)
    low, span = low - 0.03 * span, 1.06 * span
    places = ((xy - low) / span * bins).astype(np.int64).clip(0, bins - 1) @ [1, bins]
    filled, cells, counts = np.unique(places, return_inverse=True, return_counts=True)
    if n <= min(_MOST_MARKERS, 4 * len(filled)):
        # Shuffled, so that no cluster lies wholly on top of another.
        order = np.random.default_rng(0).permutation(n)
        sizes = np.full(n, np.clip(20_000 / n, 3, 30))
        _scatter(ax, xy, sizes, _tinted(colours(labels), confidence), order)
        return
    votes = scipy.sparse.csr_array((np.ones(n), (cells, labels + 1)))
    winners = np.ravel(votes.argmax(axis=1)) - 1
    tints = _tinted(colours(winners), np.bincount(cells, confidence) / counts)
    if len(filled) <= _MOST_DISCS:
        centres = np.column_stack([np.bincount(cells, axis) / counts for axis in xy.T])
        _scatter(ax, centres, 6 + 1200 * (counts / n) ** 0.6, tints, np.argsort(-counts))
        ax.margins(0.1)
        return
    image = np.zeros((bins * bins, 4))
    image[filled, :3], image[filled, 3] = tints, 1
    extent = (low[0], low[0] + span[0], low[1], low[1] + span[1])
    grid = image.reshape(bins, bins, 4)
    ax.imshow(grid, extent=extent, origin="lower", aspect="auto", interpolation="nearest")


def _scatter(
    ax: Axes, xy: np.ndarray, sizes: np.ndarray, tints: np.ndarray, order: np.ndarray
) -> None:
    x, y = xy[order].T
    ax.scatter(x, y, s=sizes[order], c=tints[order], linewidths=0, rasterized=True)
