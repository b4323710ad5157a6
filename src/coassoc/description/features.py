"""Any X as groups of named columns of numbers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from sklearn.utils import check_array

from coassoc.backends import get_backend, is_cudf, is_on_device, row_blocks
from coassoc.data.columns import Layout, column_names, is_table, positional
from coassoc.validation import check_in_memory, check_same_index, lies_on_device

MISSING = "(missing)"
_STRIP_VALUES = 2**18  # clusters x columns


class Columns(NamedTuple):
    """Some columns of numbers, or one column of categories with a yes/no column for each."""

    values: Any  # an array on the host or the GPU, or a sparse matrix
    names: Sequence[Any]
    is_categorical: bool = False
    weight: float = 1  # of each column, in distances

    def strips(self, n_clusters: int) -> Iterator[tuple[np.ndarray, Any]]:
        """Yield column numbers and their values, so few that a table by cluster stays small."""
        values, columns = self.values, np.arange(self.values.shape[1])
        is_sparse = scipy.sparse.issparse(values)
        # Cutting a sparse matrix takes a copy of it, which a table of that size does not repay.
        most = max(_STRIP_VALUES, values.nnz // 16 if is_sparse else 0)
        if n_clusters * len(columns) <= most:
            yield columns, values.tocsr() if is_sparse else values
        elif is_sparse:
            values = values.tocsc()
            used = np.flatnonzero(np.diff(values.indptr))
            for strip in row_blocks(len(used), n_clusters, values=most):
                yield used[strip], values[:, used[strip]].tocsr()
        else:
            for strip in row_blocks(len(columns), n_clusters, values=most):
                yield columns[strip], values[:, strip]


def read_features(X: Any, names: Any = None) -> list[Columns]:
    """Return the features of an array, a sparse matrix, a table or a dict of those."""
    if not isinstance(X, Mapping):
        return _read_block(X, names, "X")
    if not X:
        raise ValueError("X is an empty dict. Give it a block of features under each name.")
    if not (names is None or isinstance(names, Mapping)):
        raise TypeError("X is a dict of blocks, so feature_names must be a dict with its keys.")
    check_same_index(X, "Blocks")
    return [
        group._replace(names=[f"{key}: {name}" for name in group.names])
        for key, block in X.items()
        for group in _read_block(block, (names or {}).get(key), f"X[{key!r}]")
    ]


def _read_block(X: Any, names: Any, title: str) -> list[Columns]:
    check_in_memory(X, title)
    X = X.to_pandas() if is_cudf(X) else X
    if not (is_table(X) and all(X.shape)):
        X = _checked_matrix(X, title)
    width = X.shape[1]
    names = list(names) if names is not None else column_names(X) or range(width)
    if len(names) != width:
        raise ValueError(
            f"feature_names has {len(names):,} names for {width:,} columns of {title}."
        )
    groups = list(_read_table(X, names)) if is_table(X) else [Columns(X, names)]
    n_columns = sum(1 if group.is_categorical else len(group.names) for group in groups)
    return [group._replace(weight=1 / n_columns) for group in groups]


def _checked_matrix(X: Any, title: str) -> Any:
    if is_on_device(X):
        X = get_backend("cuda").asarray(X)
        if X.ndim != 2 or X.size == 0 or X.dtype.kind not in "biuf":
            raise ValueError(f"{title} must be a 2-D array of numbers, not {X.dtype} {X.shape}.")
        return X
    if np.ma.is_masked(X):
        X = X.astype(np.float64).filled(np.nan)
    X = X.get() if lies_on_device(X) else X
    X = check_array(X, accept_sparse=("csr", "csc"), ensure_all_finite=False, input_name=title)
    if scipy.sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _read_table(X: Any, names: Sequence[Any]) -> Iterator[Columns]:
    """Take the columns that a fit would take."""
    if (found := Layout.fit(X)) is None:
        values = np.asarray(X)
        if values.dtype == object:  # nullable or decimal numbers
            values = _as_pandas(X).to_numpy(np.float64, na_value=np.nan)
        yield Columns(values, names)
        return
    layout, cells = found
    if layout.numeric:
        yield Columns(cells.numbers, [names[at] for at in layout.numeric])
    for (at, levels), codes in zip(layout.categories.items(), cells.codes.T, strict=True):
        if len(levels) > codes.max() + 1:  # a fit pools the rare ones, which may be just what tells
            codes, levels = _as_pandas(X, at).iloc[:, 0].factorize()
        yield categories(names[at], codes, levels)


def _as_pandas(X: Any, column: int | None = None) -> Any:
    return (positional(X) if column is None else positional(X)[:, [column]]).to_pandas()


def categories(name: Any, codes: np.ndarray, levels: Iterable[Any]) -> Columns:
    names, n = [f"{name} = {level}" for level in (MISSING, *levels)], len(codes)
    entries = np.ones(n, np.float32), (codes + 1).astype(np.int32), np.arange(n + 1, dtype=np.int32)
    return Columns(scipy.sparse.csr_array(entries, (n, len(names))), names, is_categorical=True)
