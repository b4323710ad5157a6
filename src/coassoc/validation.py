"""The checks that every entry point shares."""

from __future__ import annotations

import inspect
import numbers
import re
import unicodedata
import warnings
from collections.abc import Collection, Mapping
from typing import Any, TypeGuard

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import validate_data

from coassoc.backends import any_true, get_backend, is_on_device
from coassoc.backends.base import Array, Backend
from coassoc.typing import Seed

_MOST_ROWS = 2**31 - 1  # row numbers are int32
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")


class ConsensusWarning(UserWarning):
    """The result is usable, but probably not what was asked for.

    Examples
    --------
    >>> import warnings
    >>> from coassoc import ConsensusWarning, combine
    >>> with warnings.catch_warnings(action="ignore", category=ConsensusWarning):
    ...     result = combine([[0, 0], [0, 0], [1, 1], [1, 1], [None, None]], 2)
    >>> result.labels.tolist()  # no partition labels the last point
    [0, 0, 1, 1, -1]
    """


def warn(message: str) -> None:
    """Give a `ConsensusWarning` that points at the line outside this package that called it."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("coassoc."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ConsensusWarning, stacklevel=level)


def _is_device_sparse(X: Any) -> bool:
    return type(X).__module__.startswith("cupyx.scipy.sparse")


def lies_on_device(X: Any) -> bool:
    """Tell whether results for this input belong on the GPU."""
    return is_on_device(X) or _is_device_sparse(X)


def is_dask(X: Any) -> bool:
    return type(X).__module__.partition(".")[0] == "dask"


def check_in_memory(table: Any, name: str) -> None:
    """Refuse a table that one process cannot take whole, before any of it is read."""
    if is_dask(table):
        raise TypeError(
            f"{name} is a Dask {type(table).__name__}, which this call would load whole. Only "
            "combine and the estimators' fit, predict and transform take Dask arrays. "
            "If it fits in memory, pass its compute()."
        )
    if nw.dependencies.is_polars_lazyframe(table):
        raise TypeError(f"{name} is a LazyFrame. Pass its collect().")
    shape: tuple[int, ...] = getattr(table, "shape", ())
    if len(shape) and shape[0] > _MOST_ROWS:
        raise ValueError(
            f"{name} has {shape[0]:,} rows, and one array may have at most {_MOST_ROWS:,}. "
            "Pass a Dask array to combine or to an estimator."
        )


def check_data(X: Any, estimator: BaseEstimator | None = None, reset: bool = True) -> Any:
    """Return X as a finite 2-D NumPy array, CuPy array or SciPy CSR matrix, in its own dtype.

    An estimator records the features if `reset` is set, and otherwise has them checked.
    """
    if np.ma.is_masked(X):
        raise ValueError("X has masked values. Impute or drop them first.")
    X, has_gaps = check_with_gaps(X, estimator, reset)
    if has_gaps:
        raise gaps_error()
    return X


def record_features(estimator: BaseEstimator, count: int, names: Collection[Any] = ()) -> None:
    """Set scikit-learn's attributes for an input that it would not read."""
    estimator.n_features_in_ = count
    vars(estimator).pop("feature_names_in_", None)
    if names and all(isinstance(name, str) for name in names):
        estimator.feature_names_in_ = np.array(names, object)


def gaps_error() -> ValueError:
    return ValueError(
        "X contains NaN. Impute or drop those values first. ConsensusClustering fills them itself, "
        "in tables and dense arrays that are not Dask's."
    )


def check_with_gaps(
    X: Any, estimator: BaseEstimator | None = None, reset: bool = True
) -> tuple[Any, bool]:
    """`check_data` for X that may have NaN or masked values. Also tell whether it has."""
    check_in_memory(X, "X")
    if is_on_device(X):
        X, xp = _checked_on_device(X), get_backend("cuda").xp
        if estimator is not None:
            validate_data(estimator, X, reset=reset, skip_check_array=True)
        is_finite = X.dtype.kind != "f" or not any_true(~xp.isfinite(X))
    else:
        X, xp = _checked_on_host(X, estimator, reset), np
        with np.errstate(all="ignore"):
            is_finite = X.dtype.kind != "f" or np.isfinite(_entries(X).sum())
    if is_finite:
        return X, False
    if any_true(xp.isinf(_entries(X))):
        raise ValueError("X contains infinity. Clip or drop those values first.")
    return X, any_true(xp.isnan(_entries(X)))


def _entries(X: Any) -> Array:
    return X.data if scipy.sparse.issparse(X) else X


def _checked_on_device(X: Any) -> Array:
    X = get_backend("cuda").asarray(X)
    if X.ndim != 2 or X.size == 0:
        raise ValueError(f"X must be 2-D with at least one row and column, not of shape {X.shape}.")
    if X.dtype.kind not in "biuf":
        raise ValueError(f"X must hold real numbers, not {X.dtype}.")
    return X


def _checked_on_host(X: Any, estimator: BaseEstimator | None, reset: bool) -> Any:
    if np.ma.is_masked(X):
        X = X.astype(np.result_type(X.dtype, np.float32)).filled(np.nan)
    X = X.get() if _is_device_sparse(X) else X
    if index_of(X) is not None and X.ndim == 2:
        X = _with_numeric_columns(X)
    elif nw.dependencies.is_into_dataframe(X):
        for name, dtype in nw.from_native(X, eager_only=True).schema.items():
            if not (dtype.is_numeric() or dtype == nw.Boolean):
                raise _not_numbers(name, dtype)
    elif isinstance(X, list | np.ndarray) and (word := _first_word(X)) is not None:
        raise ValueError(
            f"X holds text, such as {word[:20]!r}. To have its columns encoded, pass "
            "pandas.DataFrame(X) to ConsensusClustering."
        )
    settings: dict[str, Any] = {"accept_sparse": "csr", "ensure_all_finite": False}
    if estimator is None:
        X = check_array(X, input_name="X", **settings)
    else:
        X = validate_data(estimator, X, reset=reset, **settings)
    return X.astype(np.float64) if X.dtype == object else X  # from a list, in which None is a gap


def _first_word(X: list[Any] | np.ndarray) -> str | None:
    """Look in the first row for text that is no number."""
    if isinstance(X, np.ndarray) and (X.dtype.kind not in "OU" or not X.ndim):
        return None
    for cell in np.array(X[:1], object).ravel():
        try:
            float(cell if isinstance(cell, str) else 0)
        except ValueError:
            return str(cell)
    return None


def _not_numbers(name: Any, dtype: Any) -> ValueError:
    return ValueError(
        f"Column {name!r} of X holds {dtype} values, which are not numbers. Drop it or encode it, "
        "or fit ConsensusClustering, which does that itself."
    )


def _with_numeric_columns(frame: Any) -> Any:
    """scikit-learn names no column that it cannot convert, and lets text pass beside a category."""
    others = [at for at, dtype in enumerate(frame.dtypes) if dtype.kind not in "biufc"]
    frame = frame.copy(deep=False) if others else frame
    for at in others:
        column = frame.iloc[:, at]
        try:
            frame.isetitem(at, np.where(column.isna(), np.nan, column.astype(object)).astype(float))
        except (TypeError, ValueError):
            raise _not_numbers(column.name, column.dtype) from None
    return frame


def check_count(value: Any, name: str, minimum: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if int(value) < minimum:
        raise ValueError(f"{name}={value} is too small. Ask for at least {minimum}.")
    return int(value)


def check_n_clusters(value: Any, n_rows: int, name: str = "n_clusters") -> int:
    n_clusters = check_count(value, name)
    if n_clusters > n_rows:
        raise ValueError(
            f"{name}={n_clusters} is more than the number of rows (n_samples={n_rows}). "
            f"Ask for at most {n_rows}."
        )
    return n_clusters


def check_positive(value: Any, name: str, maximum: float = np.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not (0 < float(value) <= maximum and np.isfinite(float(value))):
        limit = "finite" if maximum == np.inf else f"at most {maximum:g}"
        raise ValueError(f"{name}={value} is out of range. It must be above 0 and {limit}.")
    return float(value)


def check_choice(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name}={value!r} is unknown. Use one of: {', '.join(choices)}.")
    return value


def check_weights(backend: Backend, weights: Any, name: str, count: int) -> Array:
    """Return `count` float64 weights on the backend; None stands for ones."""
    if weights is None:
        return backend.xp.ones(count)
    weights = (
        backend.asarray(weights, np.float64)
        if is_on_device(weights)
        else np.asarray(weights, np.float64)
    )
    if weights.shape != (count,):
        raise ValueError(f"{name} must have shape ({count},), not {weights.shape}.")
    if any_true(~((weights >= 0) & (weights < np.inf))):
        raise ValueError(f"{name} must be finite and not negative.")
    return backend.asarray(weights)


def index_of(table: Any) -> Any:
    """Return the row index of a DataFrame on the host, and None for anything else."""
    return table.index if hasattr(table, "iloc") and not is_on_device(table) else None


def check_same_index(tables: Mapping[Any, Any], kind: str) -> None:
    """Rows are matched by position, which is wrong if their names say otherwise."""
    named = [(name, index) for name in tables if (index := index_of(tables[name])) is not None]
    for name, index in named[1:]:
        if not index.equals(named[0][1]):
            raise ValueError(
                f"{kind} {named[0][0]!r} and {name!r} have different indexes, so their rows may "
                "not match. Align them, as with second.loc[first.index]."
            )


def is_dict(X: Any) -> TypeGuard[Mapping[Any, Any]]:
    return isinstance(X, Mapping) and not scipy.sparse.issparse(X)  # a DOK matrix is a dict too


def plain_text(text: str) -> str:
    """Return one spelling for all texts that look the same: in spaces, accents and hidden marks."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return " ".join(text.split())


def make_rng(seed: Seed) -> np.random.Generator:
    """Return the host generator that all random numbers come from, on either backend."""
    if isinstance(seed, np.random.Generator):
        return seed
    if isinstance(seed, numbers.Integral):
        return np.random.default_rng(check_count(seed, "random_state", minimum=0))
    if not (seed is None or isinstance(seed, np.random.RandomState)):
        raise TypeError(
            f"random_state must be a whole number, Generator, RandomState or None, not {seed!r}."
        )
    return np.random.default_rng(check_random_state(seed).randint(2**31 - 1, size=4))
