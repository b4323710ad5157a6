"""Checking an estimator's X, and choosing how to hold its rows."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator

from coassoc.backends import get_backend
from coassoc.backends.base import Backend
from coassoc.data.blocks import Blocks, form_of_blocks
from coassoc.data.dask_rows import DaskRows
from coassoc.data.form import Form
from coassoc.data.ranges import ROW_RESCALERS
from coassoc.data.rows import MemoryRows, Rows, Step
from coassoc.data.streamed_rows import StreamedRows
from coassoc.validation import check_data, is_dask, warn

Encoder: TypeAlias = Callable[[Any], Any]
"""Turns an input that is not one matrix of numbers into a checked one."""


class Input(NamedTuple):
    """The rows of a fit, and how new ones come to lie beside them: `encoder`, then `rescale`."""

    rows: Rows
    encoder: Encoder | None
    rescale: Step | None


def read_input(X: Any, estimator: BaseEstimator, metric: str) -> Input:
    """Read a matrix or a dict of blocks to fit, so that Euclidean distances follow `metric`."""
    rescale = ROW_RESCALERS[metric]
    if _is_blocks(X):
        blocks, joined = Blocks.fit(X, rescale)
        vars(estimator).pop("feature_names_in_", None)
        estimator.n_features_in_ = joined.shape[1]
        return Input(_held(joined, form_of_blocks(X), estimator, True, False), blocks, None)
    rows = read_rows(X, estimator, is_rescaled=rescale is not None)
    return Input(rows.then(rescale), None, rescale)


def read_new_rows(
    X: Any, estimator: BaseEstimator, encoder: Encoder | None, rescale: Step | None
) -> Rows:
    """Read rows for a fitted estimator, as its own were read."""
    is_rescaled = rescale is not None
    if encoder is None:
        return read_rows(X, estimator, fitting=False, is_rescaled=is_rescaled).then(rescale)
    form = form_of_blocks(X) if _is_blocks(X) else Form.of(X)
    return _held(encoder(X), form, estimator, False, is_rescaled).then(rescale)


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


def _is_blocks(X: Any) -> bool:
    return isinstance(X, Mapping) and not scipy.sparse.issparse(X)  # a DOK matrix is a dict too


def _held(X: Any, form: Form, estimator: BaseEstimator, fitting: bool, is_rescaled: bool) -> Rows:
    """Hold checked data in memory, or stream it if its copies would not fit."""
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
