"""The plots, as images within the page."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from coassoc import Consensus, plot
from coassoc.cli.report.markup import Html, section, tag
from coassoc.plot.branches import MOST_CLUSTERS, main_branches
from coassoc.plot.common import MOST_NAMED
from coassoc.plot.tree import LEAVES_AN_INCH, draw_main_branches

_DPI = 150
_SIZE = (5.4, 4.5)  # inches
_MOST_NAMED_LEAVES = 500


def image(
    draw: Callable[..., Any], caption: str, size: tuple[float, float] = _SIZE, least: float = 0
) -> Html:
    """Call `draw(ax=...)`. Where the page is narrower than `least` inches, the image scrolls."""
    source = f"data:image/png;base64,{base64.b64encode(_png(draw, size)).decode()}"
    limits = f"min-width:{least:.1f}in;max-width:{1.25 * size[0]:.1f}in"
    picture = tag("div", tag("img", src=source, alt=caption, style=limits), class_="scroll")
    return tag("figure", picture, tag("figcaption", caption))


def _png(draw: Callable[..., Any], size: tuple[float, float]) -> bytes:
    figure, file = Figure(figsize=size, layout="constrained"), io.BytesIO()
    draw(ax=figure.subplots())
    figure.savefig(file, format="png", dpi=_DPI)
    return file.getvalue()


def tree_section(result: Consensus) -> Html:
    # A streamed fit keeps no labels of the members.
    if result.extension or not 1 < result.n_clusters <= MOST_CLUSTERS:
        return Html()
    tree = main_branches(result)
    leaves, caption = len(tree.sizes), "The lower two branches join, the more alike they are."
    if leaves > result.n_clusters:
        caption += " Coloured forks divide a cluster into its main parts."
    width = (
        max(1.3 * leaves / LEAVES_AN_INCH + 0.5, _SIZE[0]) if leaves <= _MOST_NAMED_LEAVES else 11
    )
    caption += " Scroll sideways for the rest." if width > 14 else ""

    def draw(ax: Axes) -> None:
        draw_main_branches(tree, ax).set_title("")

    least = 0.85 * width if width > _SIZE[0] else 0
    return section("How the clusters relate", image(draw, caption, (width, 3.8), least))


def trust_section(result: Consensus, X: Any) -> Html:
    views: list[tuple[Callable[..., Any], str]] = []
    if not result.extension:
        caption = "How often two rows are clustered together. Clear clusters are dark blocks."
        views.append((plot.heatmap, caption))
    # Two components cannot show more clusters than there are colours.
    is_flat = X is not None and X.shape[1] <= 2
    if (is_flat or result.n_clusters <= MOST_NAMED) and (X is not None or not result.extension):
        caption = "The rows by cluster. Pale ones have low confidence."
        views.append((partial(plot.embedding, X=X), caption))
    views.append((plot.stability, "The mean confidence of each cluster's rows."))
    if result.evidence is not None:
        views.append((plot.k_selection, "The evidence for the number of clusters."))
    figures = (image(partial(draw, result), caption) for draw, caption in views)
    return section("How far to trust them", tag("div", *figures, class_="grid figures"))
