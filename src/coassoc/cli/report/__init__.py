"""One HTML page that needs no other file."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import pandas

from coassoc import Consensus, __version__
from coassoc.cli.report.clusters import clusters_section, labelings_of
from coassoc.cli.report.crossings import cross_all, crossings_section
from coassoc.cli.report.figures import tree_section
from coassoc.cli.report.levels import levels_section
from coassoc.cli.report.markup import Html, counted, join, note, tag
from coassoc.cli.report.outliers import outliers_section
from coassoc.cli.report.subject import Subject
from coassoc.cli.report.trust import candidates_section, matrix_section, trust_section
from coassoc.description.features import read_features


def render_report(
    model: Any,
    X: Any,
    arguments: argparse.Namespace,
    *,
    features: Any = None,
    feature_names: Sequence[Any] | None = None,
    ids: Sequence[Any] | None = None,
    others: Any = None,
) -> str:
    """Return the page for a fitted estimator and the X that it took, or a `Consensus` and None.

    `features` describe the clusters in X's place, as X did before it was standardised; they are
    anything that `describe` takes. `feature_names` name their columns, or the labelings of a
    `Consensus`. `ids` has a name for each row, in a list or an array of NumPy or Arrow. `others`
    has the columns that were not clustered, in an Arrow or pandas table or a dict.
    """
    others = others.to_pandas() if hasattr(others, "to_pandas") else pandas.DataFrame(others)
    subject = Subject(model, ids, others)
    if getattr(model, "metric", None) == "precomputed":  # its columns are rows, not features
        X = features = None
    features = X if features is None else features
    if features is not None:
        columns = read_features(features, feature_names)
    else:
        has_labelings = isinstance(model, Consensus) and not model.extension
        columns = labelings_of(model, feature_names) if has_labelings else []
    title = f"{counted(len(subject.sizes), 'cluster')} in {arguments.input.name}"
    crossings = cross_all(subject)
    page = join(
        Html('<!doctype html><html lang="en"><meta charset="utf-8">\n'),
        Html('<meta name="viewport" content="width=device-width, initial-scale=1">\n'),
        tag("title", title),
        tag("style", Html(files(__name__).joinpath("style.css").read_text("utf-8"))),
        tag("h1", title),
        _summary(subject, arguments),
        clusters_section(subject, columns, crossings),
        crossings_section(subject, crossings),
        levels_section(subject),
        matrix_section(subject, crossings),
        candidates_section(subject),
        tree_section(subject.result),
        outliers_section(subject),
        trust_section(subject, X, columns),
        Html("</html>\n"),
    )
    return str(page)


def _summary(subject: Subject, arguments: argparse.Namespace) -> Html:
    result, labels = subject.result, subject.labels
    text = f"{counted(len(labels), 'row')}. Mean confidence {subject.confidence.mean():.2f}."
    if unlabelled := (labels < 0).sum():
        is_noise = getattr(subject.model, "noise", False)
        cause = "outliers" if is_noise else "no partition labels them"
        text += f" Without a cluster: {unlabelled:,} ({cause})."
    if (evidence := result.evidence) is not None:
        if evidence.has_structure is not None and not evidence.has_structure:
            text += " The data shows no cluster structure beyond one cloud."
        if evidence.rivals:
            text += f" Nearly as good: {', '.join(map(str, evidence.rivals))} clusters."
    how = (
        f"Method {arguments.method}, {counted(result.ensemble.n_partitions, 'partition')}, "
        f"seed {arguments.seed}, {result.backend} backend, coassoc {__version__}."
    )
    return join(tag("p", text), note(how))
