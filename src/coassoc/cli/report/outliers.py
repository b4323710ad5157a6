"""The rows that belong nowhere, and those that could belong elsewhere."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from coassoc.backends import to_host
from coassoc.cli.report.markup import Html, badge, counted, note, percent, section, table, tag
from coassoc.cli.report.subject import Subject

_LISTED = 10


def outliers_section(subject: Subject) -> Html:
    if not hasattr(subject.model, "outlier_score_"):
        return section("Doubtful rows", _doubtful(subject))
    layout = "" if subject.text_columns else "grid figures"
    lists = tag("div", _outliers(subject), _doubtful(subject), class_=layout)
    return section("Outliers and doubtful rows", lists)


def _outliers(subject: Subject) -> Html:
    scores, threshold = to_host(subject.model.outlier_score_), subject.model.outlier_threshold_
    text = (
        "A row's score is its distance from its neighbours over the usual one. Above "
        f"{threshold:.2f} it is an outlier"
    )
    text += "." if subject.model.noise else ", which --noise leaves without a cluster."
    columns = {"Score": lambda row: f"{scores[row]:,.2f}"}
    listed = _listed(subject, np.arange(len(scores)), -scores, columns)
    return tag("div", _heading(scores > threshold, "outlier"), note(f"{text} The highest:"), listed)


def _doubtful(subject: Subject) -> Html:
    confidence, runner_up = subject.confidence, to_host(subject.result.runner_up)
    # Fine partitions give every row a low confidence, so each is held against its own cluster.
    usual = np.append(to_host(subject.result.cluster_stability), np.nan)[subject.labels]
    is_doubtful = confidence < usual / 2
    heading = _heading(is_doubtful, "doubtful row")
    text = "A row is doubtful if its confidence is under half the mean of its cluster."
    if not is_doubtful.any():
        return tag("div", heading, note(text))
    columns = {
        "Next": lambda row: badge(runner_up[row]) if runner_up[row] >= 0 else "",
        "Conf.": lambda row: f"{confidence[row]:.2f}",
    }
    listed = _listed(subject, np.flatnonzero(is_doubtful), confidence, columns)
    return tag("div", heading, note(f"{text} The lowest, with their next best:"), listed)


def _heading(is_one: np.ndarray, noun: str) -> Html:
    text = f"{counted(is_one.sum(), noun)} ({percent(is_one.mean())})"
    return tag("h3", text if is_one.any() else f"No {noun}s")


def _listed(
    subject: Subject,
    rows: np.ndarray,
    keys: np.ndarray,
    columns: dict[str, Callable[[Any], Any]],
) -> Html:
    """List the rows that have the lowest keys."""
    columns = {"Row": subject.name_of, "Cluster": lambda row: badge(subject.labels[row])} | columns
    columns |= {"Text": subject.text_of} if subject.text_columns else {}
    last = min(_LISTED, len(rows)) - 1
    rows = rows[keys[rows] <= np.partition(keys[rows], last)[last]]
    worst = rows[np.argsort(keys[rows], kind="stable")[:_LISTED]].tolist()
    lines = ([cell(row) for cell in columns.values()] for row in worst)
    return table(list(columns), lines, "text-last" if subject.text_columns else "")
