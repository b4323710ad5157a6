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
from coassoc.cli.choices import DEFAULT_ESTIMATOR, ESTIMATORS
from coassoc.cli.columns import arrange
from coassoc.cli.files import Matrix, read_file, require_extra
from coassoc.cli.messages import say
from coassoc.cli.output import check_paths, drafted, write_rows


class _Fitted(NamedTuple):
    columns: dict[str, np.ndarray]  # of the output
    model: Any  # an estimator or a Consensus
    X: Any = None


def cluster(arguments: argparse.Namespace) -> None:
    if (arguments.levels or arguments.noise) and arguments.method != DEFAULT_ESTIMATOR:
        raise ValueError(f"--levels and --noise need --method {DEFAULT_ESTIMATOR}.")

    def fit(X: Any, **settings: Any) -> _Fitted:
        if arguments.standardize:
            X = StandardScaler(with_mean=not scipy.sparse.issparse(X)).fit_transform(X)
        settings |= {"noise": True} if arguments.noise else {}
        model = getattr(coassoc, ESTIMATORS[arguments.method])(**settings).fit(X)
        columns = {"cluster": model.labels_, "confidence": model.confidence_}
        if arguments.noise:
            columns["outlier_score"] = model.outlier_score_
        if arguments.levels:
            columns |= {f"level_{level.max() + 1}": level for level in model.levels_.T}
        return _Fitted(columns, model, X)

    _run(arguments, fit, as_labels=False)


def combine(arguments: argparse.Namespace) -> None:
    def fit(labels: Any, **settings: Any) -> _Fitted:
        result = combine_labels(labels, method=arguments.method, **settings)
        return _Fitted({"cluster": result.labels, "confidence": result.confidence}, result)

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
        columns, model, X = fit(
            matrix.values,
            n_clusters=arguments.n_clusters,
            backend=arguments.backend,
            random_state=arguments.seed,
            verbose=sys.stderr.isatty() if arguments.progress is None else arguments.progress,
        )
        write_rows(rows_file, output, matrix.ids, columns)
        rows_file.flush()  # a full disk must show before the report takes its place
        if report_file:
            from coassoc.cli.report import render_report

            report_file.write(render_report(model, X, arguments).encode())
    backend = getattr(model, "backend_", model.backend)
    n_clusters, evidence = columns["cluster"].max() + 1, getattr(model, "evidence_", None)
    if evidence is not None and evidence.rivals:
        say(f"nearly as good: {', '.join(map(str, evidence.rivals))} clusters")
    say(f"wrote {output}: {n_clusters:,} clusters, found on the {backend} backend")
