"""`coassoc cluster` and `coassoc combine`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from sklearn.preprocessing import StandardScaler

import coassoc
from coassoc import combine as combine_labels
from coassoc.backends import get_backend
from coassoc.cli.choices import ESTIMATORS
from coassoc.cli.columns import arrange
from coassoc.cli.files import Matrix, read_file, require_extra
from coassoc.cli.messages import say
from coassoc.cli.output import check_paths, drafted, write_rows


class _Fitted(NamedTuple):
    labels: np.ndarray
    confidence: np.ndarray
    model: Any  # an estimator or a Consensus
    X: Any = None


def cluster(arguments: argparse.Namespace) -> None:
    def fit(X: Any, **settings: Any) -> _Fitted:
        if arguments.standardize:
            X = StandardScaler(with_mean=not scipy.sparse.issparse(X)).fit_transform(X)
        model = getattr(coassoc, ESTIMATORS[arguments.method])(**settings).fit(X)
        return _Fitted(model.labels_, model.confidence_, model, X)

    _run(arguments, fit, as_labels=False)


def combine(arguments: argparse.Namespace) -> None:
    def fit(labels: Any, **settings: Any) -> _Fitted:
        result = combine_labels(labels, method=arguments.method, **settings)
        return _Fitted(result.labels, result.confidence, result)

    _run(arguments, fit, as_labels=True)


def _run(arguments: argparse.Namespace, fit: Callable[..., _Fitted], as_labels: bool) -> None:
    """Whatever can fail without the data fails first, before the work takes its time."""
    source, output, report = arguments.input, arguments.output, arguments.report
    check_paths(source, output, report)
    if report:
        require_extra("matplotlib", "plot", "--report")
    if arguments.backend == "cuda":
        get_backend("cuda")
    with ExitStack() as drafts:
        rows_file = drafts.enter_context(drafted(output))
        report_file = drafts.enter_context(drafted(report)) if report else None
        contents = read_file(source, arguments, as_labels)
        matrix = (
            contents if isinstance(contents, Matrix) else arrange(contents, arguments, as_labels)
        )
        del contents
        n_rows, n_columns = matrix.values.shape
        say(f"read {n_rows:,} rows of {n_columns:,} {'labelings' if as_labels else 'features'}")
        labels, confidence, model, X = fit(
            matrix.values,
            n_clusters=arguments.n_clusters,
            backend=arguments.backend,
            random_state=arguments.seed,
            verbose=sys.stderr.isatty() if arguments.progress is None else arguments.progress,
        )
        write_rows(rows_file, output, matrix.ids, labels, confidence)
        rows_file.flush()  # a full disk must show before the report takes its place
        if report_file:
            from coassoc.cli.report import render_report

            report_file.write(render_report(model, X, arguments).encode())
    backend = getattr(model, "backend_", model.backend)
    say(f"wrote {output}: {labels.max() + 1:,} clusters, found on the {backend} backend")
