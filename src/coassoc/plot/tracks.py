"""Annotation tracks: the user's own columns as strips of colour above a matrix."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
import pandas
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch
from matplotlib.transforms import ScaledTranslation

from coassoc.backends import is_on_device, to_host
from coassoc.data.columns import is_table
from coassoc.plot.common import as_text, thinned

_HEIGHT = 0.04  # of the matrix
_FEW_NUMBERS = 12  # whole ones, which are taken for classes
# Unlike the clusters' colours, so that no class seems to be a cluster.
_CLASSES = (
    "#332288 #ddcc77 #44aa99 #cc6677 #88ccee #882255 #999933 #ffaabb #117733 #aa4499 #ee8866 "
    "#222222 #bbee55 #5566ee #663300 #ccbbff #ffee00 #005566 #ff0088 #aaffdd #aa7744"
)
MOST_CLASSES = len(_CLASSES.split())
_OTHER, _MISSING = (0.6, 0.6, 0.6), (1.0, 1.0, 1.0)
_SCALES = ("Greens", "Oranges", "Purples")


class Track(NamedTuple):
    name: str
    colours: np.ndarray  # (rows, 3)
    key: list[tuple[str, Any]]  # what some colours mean


def read_tracks(annotations: Any, index: Any, n: int) -> list[Track]:
    """Take a DataFrame, a dict of columns or one column. pandas objects are matched by name."""
    if annotations is None:
        return []
    if is_table(annotations) and not isinstance(annotations, pandas.DataFrame):
        annotations = {name: column.to_numpy() for name, column in annotations.to_pandas().items()}
    if not isinstance(annotations, Mapping | pandas.DataFrame):
        annotations = {getattr(annotations, "name", None) or "annotation": annotations}
    tracks, palette, scales = [], cycle(map(to_rgb, _CLASSES.split())), cycle(_SCALES)
    for name, given in annotations.items():
        column = _aligned(name, given, index, n)
        values = column.dropna()
        is_number = column.dtype.kind in "iuf" and len(values) > 0
        if is_number and (values.nunique() > _FEW_NUMBERS or (values % 1 != 0).any()):
            colours, key = _on_a_scale(column, next(scales))
        else:
            colours, key = _by_class(column, palette)
        colours[column.isna().to_numpy()] = _MISSING
        missing = [("missing", _MISSING)] * (len(values) < n)
        tracks.append(Track(as_text(name), colours, key + missing))
    return tracks


def _aligned(name: Any, given: Any, index: Any, n: int) -> pandas.Series:
    if isinstance(given, pandas.Series) and index is not None and not given.index.equals(index):
        if given.index.has_duplicates or not index.isin(given.index).any():
            raise ValueError(
                f"The annotation {name!r} must be indexed by the rows' names, such as "
                f"{index[0]!r}, once each. To match by position, pass its to_numpy()."
            )
        return given.reindex(index)
    given = to_host(given) if is_on_device(given) else given
    if np.shape(given) != (n,):
        raise ValueError(f"The annotation {name!r} has shape {np.shape(given)}, not ({n},).")
    return pandas.Series(given)


def _on_a_scale(column: pandas.Series, name: str) -> tuple[np.ndarray, list[tuple[str, Any]]]:
    """The scale starts at a tint, since white means missing."""
    values, scale = column.to_numpy(float, na_value=np.nan), colormaps[name]
    finite = values[np.isfinite(values)]
    marks = np.unique(np.linspace(finite.min(), finite.max(), 3)) if len(finite) else np.zeros(1)
    shades = np.linspace(0.15, 1, len(marks))
    key = [(f"{mark:.3g}", scale(shade)) for mark, shade in zip(marks, shades, strict=True)]
    return scale(np.interp(values, marks, shades))[:, :3], key


def _by_class(column: pandas.Series, palette: Any) -> tuple[np.ndarray, list[tuple[str, Any]]]:
    """The commonest classes get colours, and the others share grey."""
    codes, classes = pandas.factorize(column, sort=True)
    sizes = np.bincount(codes[codes >= 0])
    shown = np.sort(np.argsort(-sizes, kind="stable")[:MOST_CLASSES])
    table, key = np.full((len(classes) + 1, 3), _OTHER), []
    for code in shown.tolist():
        table[code], name = next(palette), classes[code]
        key.append((f"{name:.10g}" if isinstance(name, float) else as_text(name), table[code]))
    return table[codes], key + [("other", _OTHER)] * (len(shown) < len(classes))


def draw_tracks(ax: Axes, tracks: list[Track], order: np.ndarray) -> float:
    """Draw the strips above y = 0 and their key below the axes. Return where they end."""
    n, shown = len(order), thinned(order)
    step = _HEIGHT * n
    for at, track in enumerate(reversed(tracks)):
        bottom = -step * (at + 0.3)
        extent = (0, n, bottom, bottom - 0.85 * step)
        ax.imshow(track.colours[shown][None], extent=extent, interpolation="nearest")
        place: dict[str, Any] = {
            "xytext": (-4, 0),
            "textcoords": "offset points",
            "ha": "right",
            "va": "center",
        }
        ax.annotate(track.name, (0, bottom - step / 2), fontsize="x-small", **place)
    if tracks:
        _draw_key(ax, tracks)
    return -step * (len(tracks) + 0.15) * bool(tracks)


def _draw_key(ax: Axes, tracks: list[Track]) -> None:
    """One column for each track, under its name."""
    height, entries = 1 + max(len(track.key) for track in tracks), []
    for track in tracks:
        entries += [(track.name, None), *track.key, *[("", None)] * (height - 1 - len(track.key))]
    handles: list[Any] = [
        Patch(visible=colour is not None, facecolor=colour, edgecolor="0.7", linewidth=0.3)
        for _, colour in entries
    ]
    key = ax.legend(
        handles,
        [""] * len(entries),
        ncols=len(tracks),
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=ax.transAxes + ScaledTranslation(0, -0.5, ax.figure.dpi_scale_trans),
        frameon=False,
        fontsize="x-small",
        handlelength=1,
        labelspacing=0.25,
    )
    # Set afterwards, since a legend drops names that begin with an underscore.
    for text, (name, colour) in zip(key.get_texts(), entries, strict=True):
        text.set(text=name, fontweight="bold" if colour is None else "normal")
