"""Checking an estimator's X, and choosing how to hold its rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from coassoc.backends import get_backend
from coassoc.backends.base import Backend
from coassoc.data.blocks import Blocks
from coassoc.data.columns import column_names
from coassoc.data.coordinates import Landmarks, along_paths
from coassoc.data.dask_rows import DaskRows
from coassoc.data.encoding import CloudTest, Encoding, tell
from coassoc.data.form import Form
from coassoc.data.links import GraphReader, Links
from coassoc.data.ranges import ROW_RESCALERS
from coassoc.data.rows import MemoryRows, Rows, Step
from coassoc.data.square import check_pairs, refuse_graph
from coassoc.data.streamed_rows import StreamedRows
from coassoc.validation import check_data, is_dask, is_dict, record_features, warn

type Encoder = Encoding | Blocks | Landmarks | GraphReader
"""Turns new rows into a checked matrix, as it did those of the fit."""


class Input(NamedTuple):
    """The rows of a fit, and how new ones come to lie beside them: `encoder`, then `rescale`."""

    rows: Rows
    encoder: Encoder
    rescale: Step | None
    has_own_units: bool = False  # whether each column counts by the unit that it came in
    names: Sequence[Any] | None = None  # of those columns
    links: Links | None = None  # if X was a graph; the rows are then its vertices' positions


def read_input(X: Any, estimator: BaseEstimator, metric: str, is_cloud: CloudTest) -> Input:
    """Read a matrix, a table or a dict of blocks, so that Euclidean distances follow `metric`."""
    if metric == "precomputed":
        return _read_pairs(X, estimator)
    rescale = ROW_RESCALERS[metric]
    if is_dict(X):
        blocks, joined = Blocks.fit(X, rescale)
        record_features(estimator, joined.shape[1])
        return Input(_held(joined, Form.of(X), estimator, True, False), blocks, None)
    if is_dask(X):
        return Input(read_rows(X, estimator).then(rescale), Encoding(), rescale, rescale is None)
    (encoding, matrix), names = Encoding.fit(X, estimator, is_cloud), column_names(X)
    tell(encoding.note)
    if layout := encoding.layout:
        names = [layout.names[at] for at in layout.numeric]
    rows = _held(matrix, Form.of(X), estimator, True, rescale is not None).then(rescale)
    return Input(rows, encoding, rescale, rescale is None and encoding.standards is None, names)


def _read_pairs(X: Any, estimator: BaseEstimator) -> Input:
    """Read all distances, or a neighbour graph."""
    pairs, form = check_pairs(X, estimator), Form.of(X)
    encoder: Encoder
    if isinstance(pairs, np.ndarray):
        (encoder, points), links = Landmarks.fit(pairs), None
    else:
        encoder, links = GraphReader.fit(pairs)
        points = along_paths(links)
    tell(encoder.note)
    backend = get_backend(estimator.backend, None if form.on_device else points)
    return Input(MemoryRows(backend.name, form, points), encoder, None, links=links)


def read_new_rows(
    X: Any, estimator: BaseEstimator, encoder: Encoder | None, rescale: Step | None
) -> Rows:
    """Read rows for a fitted estimator, as its own were read."""
    is_rescaled = rescale is not None
    if encoder is None or (is_dask(X) and isinstance(encoder, Encoding) and not encoder.layout):
        return read_rows(X, estimator, fitting=False, is_rescaled=is_rescaled).then(rescale)
    return _held(encoder(X, estimator), Form.of(X), estimator, False, is_rescaled).then(rescale)


def read_rows(
    X: Any, estimator: BaseEstimator, *, fitting: bool = True, is_rescaled: bool = False
) -> Rows:
    """Return the checked rows of X. The estimator records their features, or has them checked.

    `is_rescaled` says that a rescaled copy must fit in memory too.
    """
    if is_dask(X):
        get_backend(estimator.backend, X)  # refuses one that is unknown or unusable
        lazy = DaskRows.of(X, estimator.backend).then(lambda _, piece: check_data(piece))
        # Finding the extremes checks every block, which a lazy result leaves until it is computed.
        check_data(lazy.extremes if fitting else np.zeros((1, lazy.shape[1])), estimator, fitting)
        return lazy
    return _held(check_data(X, estimator, fitting), Form.of(X), estimator, fitting, is_rescaled)


def _held(X: Any, form: Form, estimator: BaseEstimator, fitting: bool, is_rescaled: bool) -> Rows:
    """Hold checked data in memory, or stream it if its copies would not fit."""
    if fitting:
        refuse_graph(X)
    # A model that was fitted on a card stays there, with its kernels compiled, for few rows too.
    stays = form.on_device or (not fitting and getattr(estimator, "backend_", None) == "cuda")
    backend = get_backend(estimator.backend, None if stays else X)
    streamed = StreamedRows.if_too_large(X, backend, is_rescaled, form)
    if streamed is None:
        if is_rescaled and backend.name == "cuda" and _fits_twice(X, backend):
            X = backend.asarray(X)  # the card rescales far faster than the host
        return MemoryRows(backend.name, form, X)
    if fitting:
        warn(
            f"{streamed.cause}, so X is streamed, and some steps learn from a sample of "
            f"{streamed.sample_size:,} rows. With more free memory, the result may differ."
        )
    return streamed


def _fits_twice(X: Any, backend: Backend) -> bool:
    return isinstance(X, np.ndarray) and 16 * X.size < backend.batch_bytes()
