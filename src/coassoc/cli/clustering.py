"""`coassoc cluster` and `coassoc combine`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse
from sklearn.preprocessing import StandardScaler

import coassoc
from coassoc.backends import get_backend, host_memory, require_memory
from coassoc.cli.cells import Column
from coassoc.cli.choices import CLUSTER_METHODS, DEFAULT_ESTIMATOR, METHODS_WITH
from coassoc.cli.columns import Matrix
from coassoc.cli.files import read_file
from coassoc.cli.messages import in_our_words, require_extra, say
from coassoc.cli.npy import in_blocks
from coassoc.cli.output import check_paths, drafted, write_rows
from coassoc.data.encoding import Encoding, tell
from coassoc.validation import is_dask

_SETTINGS = {"metric": "metric", "noise": "noise", "members": "members", "resamples": "n_resamples"}


class _Fitted(NamedTuple):
    columns: dict[str, np.ndarray]  # of the output
    model: Any  # an estimator or a Consensus
    X: Any = None  # the points to draw, if the model took them as they are


def cluster(arguments: argparse.Namespace) -> None:
    given = {option: value for option, value in vars(arguments).items() if value}
    for option, methods in METHODS_WITH.items():
        if option in given and arguments.method not in methods:
            raise ValueError(f"--{option} needs --method {' or '.join(methods)}.")
    if arguments.standardize and arguments.metric == "precomputed":
        raise ValueError("--standardize scales features, and --metric precomputed takes none.")
    kind = getattr(coassoc, CLUSTER_METHODS[arguments.method])

    def fit(matrix: Matrix, **settings: Any) -> _Fitted:
        X = _prepared(matrix.values, arguments)
        settings |= {name: given[option] for option, name in _SETTINGS.items() if option in given}
        model = kind(**settings).fit(X)
        columns = {"cluster": model.labels_, "confidence": model.confidence_}
        if arguments.noise:
            columns["outlier_score"] = model.outlier_score_
        if arguments.levels and arguments.method == DEFAULT_ESTIMATOR:
            levels = np.asarray(model.levels_).T
            columns |= {f"level_{level.max() + 1}": level for level in levels}
        elif arguments.levels:
            columns |= {f"level_{k}": model.labels_for(k) for k in model.candidates_}
        return _Fitted(columns, model, None if getattr(model, "preparation_", "") else X)

    _run(arguments, fit)


def combine(arguments: argparse.Namespace) -> None:
    def fit(matrix: Matrix, **settings: Any) -> _Fitted:
        result = coassoc.combine(matrix.values, method=arguments.method, **settings)
        return _Fitted({"cluster": result.labels, "confidence": result.confidence}, result)

    _run(arguments, fit)


def _run(arguments: argparse.Namespace, fit: Callable[..., _Fitted]) -> None:
    """Whatever can fail without the data fails first, before the work takes its time."""
    output, report = arguments.output, arguments.report
    check_paths(arguments.input, output, report)
    if report:
        require_extra("matplotlib", "plot", "--report")
    if arguments.backend == "cuda":
        get_backend("cuda")
    host_memory.spare_address_space()
    matrix = read_file(arguments)
    n_rows, n_columns = matrix.values.shape
    kind = "labelings" if arguments.as_labels else "features"
    say(f"read {n_rows:,} rows of {n_columns:,} {kind}")
    with in_our_words(matrix.names), in_blocks(matrix.values, arguments):
        columns, model, X = fit(
            matrix,
            n_clusters=arguments.n_clusters,
            backend=arguments.backend,
            random_state=arguments.seed,
            verbose=sys.stderr.isatty() if arguments.progress is None else arguments.progress,
        )
        columns = {name: np.asarray(values) for name, values in columns.items()}
    page = _page(model, X, matrix, arguments) if report else ""
    with ExitStack() as drafts:  # only now, since a process that is killed leaves them behind
        write_rows(file := drafts.enter_context(drafted(output)), output, matrix.ids, columns)
        file.flush()  # a full disk must show before the report takes its place
        if report:
            drafts.enter_context(drafted(report)).write(page.encode())
    backend = getattr(model, "backend_", model.backend)
    labels, evidence = columns["cluster"], getattr(model, "evidence_", None)
    if evidence is not None and evidence.rivals:
        say(f"nearly as good: {', '.join(map(str, evidence.rivals))} clusters")
    if getattr(arguments, "noise", False):
        say(f"outliers, which get the cluster -1: {(labels < 0).sum():,} rows")
    say(f"wrote {output}: {labels.max() + 1:,} clusters, found on the {backend} backend")


def _prepared(X: Any, arguments: argparse.Namespace) -> Any:
    if arguments.method != DEFAULT_ESTIMATOR and not is_dask(X):  # they take only finite numbers
        encoding, X = Encoding.fit(X)
        tell(encoding.note)
        if encoding.standards:
            return X
    if not arguments.standardize or isinstance(X, pa.Table):  # encoding a table standardises it
        return X
    advice = "Scale the features before you save them."
    require_memory(get_backend("cpu"), 16 * X.size, "--standardize", advice)
    return StandardScaler(with_mean=not scipy.sparse.issparse(X)).fit_transform(X)


def _page(model: Any, X: Any, matrix: Matrix, arguments: argparse.Namespace) -> str:
    from coassoc.cli.report import render_report

    grouping = [column for column in matrix.ids if not column.is_distinct]
    others = {
        column.name or f"column {column.position}": _for_the_page(column)
        for column in dict.fromkeys([*grouping, *matrix.ids[1:], *matrix.others])
        if not pa.types.is_nested(column.cells.type)
    }
    names = [name or f"column {at}" for at, name in enumerate(matrix.names, 1)]
    if isinstance(features := matrix.values, pa.Table):  # its names may repeat
        features = features.rename_columns(list(map(str, range(len(names)))))
    return render_report(
        model,
        X,
        arguments,
        features=None if arguments.as_labels else features,
        feature_names=names or None,
        ids=matrix.ids[0].text() if matrix.ids else None,
        others=others,
    )


def _for_the_page(column: Column) -> np.ndarray:
    values, is_text = column.numbers
    if not column.has_text:
        return values
    return np.asarray(pc.if_else(np.isnan(values) & ~is_text, None, column.text()))
