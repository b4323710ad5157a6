"""The plots, as images within the page."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import imsave

from coassoc import Consensus
from coassoc.backends import to_host
from coassoc.cli.report.markup import Html, section, tag
from coassoc.plot.branches import MOST_CLUSTERS, main_branches
from coassoc.plot.common import colours
from coassoc.plot.matrix import block_means, point_order
from coassoc.plot.tree import LEAVES_AN_INCH, draw_main_branches

_DPI = 150
_BARE_BINS = 200
_MOST_NAMED_LEAVES = 500


class Frame(NamedTuple):
    """An image's measures, in inches."""

    size: tuple[float, float] = (5.4, 4.5)
    least: float = 0  # on a narrower page it scrolls
    margins: tuple[float, ...] = ()  # left, bottom, right and top; finding them doubles the time


_USUAL = Frame()


def image(draw: Callable[..., Any], caption: str, frame: Frame = _USUAL) -> Html:
    """Return the figure that `draw(ax=...)` makes."""
    limits = f"min-width:{frame.least:.1f}in;max-width:{1.25 * frame.size[0]:.1f}in"
    return _figure(_png(draw, frame), caption, limits)


def bare_matrix(result: Consensus, caption: str) -> Html:
    """Return the heatmap under its clusters' colours. Axes would take ten times as long."""
    order, file = point_order(result), io.BytesIO()
    bins = min(len(order), _BARE_BINS)
    cells = colormaps["Blues"](block_means(result, order, bins))[..., :3]
    band = colours(to_host(result.labels)[order[-(np.arange(bins) * -len(order) // bins)]])
    imsave(file, np.vstack([*[band[None]] * -(-bins // 30), cells]), format="png")
    return _figure(file.getvalue(), caption, "image-rendering:pixelated")


def _figure(png: bytes, caption: str, style: str) -> Html:
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    picture = tag("div", tag("img", src=source, alt=caption, style=style), class_="scroll")
    return tag("figure", picture, tag("figcaption", caption))


def _png(draw: Callable[..., Any], frame: Frame) -> bytes:
    figure = Figure(frame.size, _DPI, layout=None if frame.margins else "constrained")
    canvas, file = FigureCanvasAgg(figure), io.BytesIO()
    if frame.margins:
        (left, bottom), (right, top) = np.reshape(frame.margins, (2, 2)) / frame.size
        figure.subplots_adjust(left, bottom, 1 - right, 1 - top)
    with warnings.catch_warnings():
        # Names in other scripts show as boxes here, and in full in the page's tables.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        draw(ax=figure.subplots())
        canvas.print_png(file)  # savefig would draw it twice
    return file.getvalue()


def tree_section(result: Consensus) -> Html:
    # A streamed fit keeps no labels of the members.
    if result.extension or not 1 < result.n_clusters <= MOST_CLUSTERS:
        return Html()
    tree = main_branches(result)
    leaves, caption = len(tree.sizes), "The lower two branches join, the more alike they are."
    if leaves > result.n_clusters:
        caption += " Coloured forks divide a cluster into its main parts."
    width = max(leaves / (0.9 * LEAVES_AN_INCH) + 1, _USUAL.size[0])
    width = width if leaves <= _MOST_NAMED_LEAVES else 11
    caption += " Scroll sideways for the rest." if width > 12 else ""

    def draw(ax: Axes) -> None:
        draw_main_branches(tree, ax).set_title("")
        ax.set_xlabel(ax.get_xlabel(), loc="left")

    below = 0.65 + 0.075 * len(f"{tree.sizes.max():,}")
    frame = Frame(
        (width, 3.8), 0.85 * width if width > _USUAL.size[0] else 0, (0.8, below, 0.1, 0.1)
    )
    return section("How the clusters relate", image(draw, caption, frame))
