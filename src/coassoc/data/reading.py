"""Checking an estimator's X, and choosing how to hold its rows."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from coassoc.backends import get_backend
from coassoc.backends.base import Backend
from coassoc.data.dask_rows import DaskRows
from coassoc.data.form import Form
from coassoc.data.rows import MemoryRows, Rows
from coassoc.data.streamed_rows import StreamedRows
from coassoc.validation import check_data, is_dask, warn


def read_rows(
    X: Any, estimator: BaseEstimator, *, fitting: bool = True, is_rescaled: bool = False
) -> Rows:
    """Return the checked rows of X. The estimator records their features, or has them checked.

    `is_rescaled` says that a rescaled copy must fit in memory too.
    """
    # A model that was fitted on a card stays there, with its kernels compiled, for few rows too.
    stays = not fitting and getattr(estimator, "backend_", None) == "cuda"
    backend = get_backend(estimator.backend, None if stays else X)
    if is_dask(X):
        lazy = DaskRows.of(X, estimator.backend).then(lambda _, piece: check_data(piece))
        # Finding the extremes checks every block, which a lazy result leaves until it is computed.
        check_data(lazy.extremes if fitting else np.zeros((1, lazy.shape[1])), estimator, fitting)
        return lazy
    form, X = Form.of(X), check_data(X, estimator, fitting)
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
