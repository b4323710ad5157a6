"""One HTML page that needs no other file."""

from __future__ import annotations

import argparse
import base64
import io
from collections.abc import Callable, Iterable
from functools import partial
from html import escape
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from coassoc import Consensus, __version__, plot
from coassoc.plot.common import as_consensus

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #222; max-width: 72rem; margin: 2rem auto;
       padding: 0 1rem; }
main { display: grid; gap: 1.5rem; grid-template-columns: repeat(auto-fill, minmax(22rem, 1fr)); }
figure { margin: 0; } img { width: 100%; } figcaption { color: #555; }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums; }
td, th { padding: .2rem .8rem; text-align: right; border-bottom: 1px solid #ddd; }
"""


def render_report(model: Any, X: Any, arguments: argparse.Namespace) -> str:
    result = as_consensus(model)
    ensemble, labels = result.ensemble, result.labels
    title = escape(f"{result.n_clusters:,} clusters in {arguments.input.name}")
    summary = (
        f"{len(labels):,} rows, {ensemble.n_partitions:,} partitions, method "
        f"{arguments.method}, seed {arguments.seed}, {result.backend} backend, coassoc "
        f"{__version__}. Mean confidence {result.confidence.mean():.2f}."
    )
    if unlabelled := (labels < 0).sum():
        cause = (
            "are outliers" if getattr(model, "noise", False) else "have no label in any partition"
        )
        summary += f" {unlabelled:,} rows {cause}."
    if (evidence := result.evidence) is not None and len(evidence.levels) > 1:
        summary += f" Levels worth looking at: {', '.join(map(str, evidence.levels))} clusters."
        if evidence.rivals:
            summary += f" Nearly as good as this one: {', '.join(map(str, evidence.rivals))}."
    sizes = np.bincount(labels[labels >= 0])
    rows = [
        _row("td", (number, f"{size:,}", f"{size / len(labels):.1%}", f"{stability:.2f}"))
        for number, (size, stability) in enumerate(
            zip(sizes, result.cluster_stability, strict=True)
        )
    ]
    figures = [_figure(result, draw, caption) for draw, caption in _views(result, X)]
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{title}</title><style>{_STYLE}</style>",
            f"<h1>{title}</h1><p>{escape(summary)}</p>",
            *("<main>", *figures, "</main>"),
            *("<table>", _row("th", ("Cluster", "Rows", "Share", "Stability")), *rows, "</table>"),
            "</html>\n",
        ]
    )


def _views(result: Consensus, X: Any) -> list[tuple[Callable[..., Any], str]]:
    views: list[tuple[Callable[..., Any], str]] = [
        (partial(plot.embedding, X=X), "The rows by cluster. Pale ones have low confidence."),
        (plot.stability, "The mean confidence of each cluster's rows."),
    ]
    if not result.extension:  # a streamed fit keeps no labels of the members
        caption = "How often two rows are clustered together. Clear clusters are dark blocks."
        views.insert(0, (plot.heatmap, caption))
        if result.tree is not None and len(result.tree):
            views.append((plot.dendrogram, "The last merges of the consensus tree."))
    if result.evidence is not None:
        views.append((plot.k_selection, "The evidence for the number of clusters."))
    return views


def _figure(result: Consensus, draw: Callable[..., Any], caption: str) -> str:
    figure, image = Figure(figsize=(6, 5), layout="constrained"), io.BytesIO()
    draw(result, ax=figure.subplots())
    figure.savefig(image, format="png", dpi=130)
    source, caption = base64.b64encode(image.getvalue()).decode(), escape(caption)
    return (
        f'<figure><img src="data:image/png;base64,{source}" alt="{caption}">'
        f"<figcaption>{caption}</figcaption></figure>"
    )


def _row(tag: str, cells: Iterable[object]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(str(cell))}</{tag}>' for cell in cells)}</tr>"
