"""The figures that show how firm the clusters are."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pandas
from matplotlib.axes import Axes
from sklearn.preprocessing import StandardScaler

from coassoc import MontiConsensus, plot
from coassoc.cli.report.crossings import Crossing
from coassoc.cli.report.figures import Frame, bare_matrix, image
from coassoc.cli.report.markup import Html, section, tag
from coassoc.cli.report.subject import Subject
from coassoc.description.features import Columns
from coassoc.plot.common import MOST_NAMED, as_text, name_rows
from coassoc.plot.matrix import point_order
from coassoc.plot.tracks import MOST_CLASSES

_MOST_TRACKS = 2
_MOST_MATRICES = 12
_MOST_ROWS_NAMED = 80
_EVIDENCE = "The evidence for the number of clusters."


def trust_section(subject: Subject, X: Any, features: list[Columns]) -> Html:
    result, figures = subject.result, []
    numbers = features[0].values if features else None
    if X is None and isinstance(numbers, np.ndarray):  # of a table that the fit encoded
        X = np.nan_to_num(StandardScaler().fit_transform(numbers))
    # Two components cannot show more clusters than there are colours.
    is_legible = result.n_clusters <= MOST_NAMED or (X is not None and X.shape[1] <= 2)
    if is_legible and (X is not None or not result.extension):
        caption = "The rows by cluster. Pale ones have low confidence."
        figures.append(image(partial(plot.embedding, result, X), caption))
    caption = "The mean confidence of each cluster's rows."
    figures.append(image(partial(plot.stability, result), caption))
    if result.evidence is not None and not isinstance(subject.model, MontiConsensus):
        figures.append(image(partial(plot.k_selection, result), _EVIDENCE))
    return section("How far to trust them", _grid(figures))


def candidates_section(subject: Subject) -> Html:
    """Monti's method has a result for each k, and its own figures to choose by."""
    model = subject.model
    if not isinstance(model, MontiConsensus) or model.evidence_ is None:
        return Html()
    views = [
        (plot.consensus_cdf, "At a good k the middle is flat, since few pairs are in doubt."),
        (plot.delta_area, "What each further cluster adds."),
        (plot.tracking, "Each row's cluster at each k. --levels writes a column for each k."),
    ]
    figures = [image(partial(draw, model), caption) for draw, caption in views]
    nearest = np.argsort(abs(model.candidates_ - model.n_clusters_), kind="stable")
    figures.append(image(partial(plot.k_selection, model), _EVIDENCE))
    matrices = [
        bare_matrix(model.consensus_for(k), f"k = {k}" + ", chosen" * (k == model.n_clusters_))
        for k in np.sort(model.candidates_[nearest[:_MOST_MATRICES]]).tolist()
    ]
    return section(
        "Each number of clusters", tag("div", *matrices, class_="grid small"), _grid(figures)
    )


def _grid(figures: list[Html]) -> Html:
    return tag("div", *figures, class_="grid figures")


def _track(crossing: Crossing) -> Any:
    """Measurements get a scale of colours, and numbered classes a colour each."""
    column = crossing.column
    return (column if column.nunique() > len(crossing.values) else column.astype("category")).array


def _row_names(subject: Subject) -> pandas.Index | None:
    if subject.ids is None or len(subject.labels) > _MOST_ROWS_NAMED:
        return None
    return pandas.Index(map(subject.name_of, range(len(subject.labels))))


def matrix_section(subject: Subject, crossings: list[Crossing]) -> Html:
    """The heatmap, under the user's own columns, with the rows' names if they fit."""
    result, n = subject.result, len(subject.labels)
    if result.extension:  # a streamed fit keeps no labels of the members
        return Html()
    shown = [one for one in crossings if len(one.values) <= MOST_CLASSES][:_MOST_TRACKS]
    tracks, ids = {one.name: _track(one) for one in shown}, _row_names(subject)

    def draw(ax: Axes) -> None:
        plot.heatmap(result, annotations=tracks or None, ax=ax)
        if not len(ax.get_xticks()):
            ax.xaxis.labelpad += 8  # clear of the clusters' colours
        if ids is not None:
            name_rows(ax.yaxis, ids, point_order(result), min(ax.bbox.width, ax.bbox.height))

    side = 4.5 if ids is None else max(4, 0.11 * n)
    names = [*tracks, *([] if ids is None else ids)]
    left = 0.45 + 0.075 * max((len(as_text(name)) for name in names), default=0)
    bottom = 0.65 + max((0.3 + 0.13 * len(one.values) for one in shown), default=0)
    size = (left + 1.25 * side + 0.2, bottom + (1 + 0.045 * len(shown)) * side + 0.35)
    frame = Frame(size, margins=(left, bottom, 0.2, 0.35))
    caption = "How often two rows are clustered together. Clear clusters are dark blocks."
    return section("The consensus matrix", image(draw, caption, frame))
