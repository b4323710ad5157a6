"""Several blocks of features for the same rows, such as expression and methylation."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator

from coassoc.backends import export, get_backend, is_on_device, require_memory, row_blocks
from coassoc.data.columns import positional
from coassoc.data.encoding import Encoding, tell
from coassoc.data.ranges import RowRescaler, column_extremes
from coassoc.storage.parts import stored
from coassoc.validation import check_same_index


@stored("blocks")
@dataclass(frozen=True)
class Blocks:
    """Puts a dict of blocks side by side, each scaled to a total variance of 1.

    So each adds the same to the mean squared distance between rows, whatever its width and units.
    `rescale` is applied to each block on its own, before that. If any block is sparse, the result
    is; otherwise it lies on the GPU if any block does.
    """

    names: tuple[Any, ...]
    widths: tuple[int, ...]
    factors: tuple[float, ...]
    rescale: RowRescaler | None
    encodings: tuple[Encoding, ...]

    @staticmethod
    def fit(X: Mapping[Any, Any], rescale: RowRescaler | None = None) -> tuple[Blocks, Any]:
        """Return the scaling that these blocks call for, and the checked matrix that it gives."""
        encodings, parts = [], []
        for name, block in X.items():
            with _naming(name):
                if len(np.shape(block[:1] if isinstance(block, list) else block)) == 1:
                    raise ValueError("It is one column. For a table, pass pandas.DataFrame(X).")
                encoding, part = Encoding.fit(block)
            encodings.append(encoding)
            parts.append(part)
        parts = _matched(X, parts, rescale)
        _check_ids(X, encodings)
        factors = tuple(1 / (_spread(part) or 1) for part in parts)
        widths = tuple(part.shape[1] for part in parts)
        blocks = Blocks(tuple(X), widths, factors, rescale, tuple(encodings))
        tell(blocks.note)
        return blocks, _joined(parts, factors)

    @property
    def note(self) -> str:
        """What was done to the blocks' text columns and gaps."""
        notes = zip(self.names, self.encodings, strict=True)
        return "; ".join(f"in {name!r}, {own.note}" for name, own in notes if own.note)

    def __call__(self, X: Any, estimator: BaseEstimator | None = None) -> Any:
        """Return the checked matrix for new rows."""
        if not isinstance(X, Mapping) or set(X) != set(self.names):
            given = f"has {list(X)}" if isinstance(X, Mapping) else f"is a {type(X).__name__}"
            raise ValueError(f"X must be a dict of the blocks {list(self.names)}, but it {given}.")
        X, parts = {name: X[name] for name in self.names}, []
        for name, encoding in zip(self.names, self.encodings, strict=True):
            with _naming(name):
                parts.append(encoding(X[name]))
        for name, part, width in zip(self.names, parts, self.widths, strict=True):
            if part.shape[1] != width:
                raise ValueError(
                    f"Block {name!r} has {part.shape[1]:,} features, but had {width:,} in the fit."
                )
        return _joined(_matched(X, parts, self.rescale), self.factors)


@contextmanager
def _naming(block: Any) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"Block {block!r}: {error}") from error


def _matched(X: Mapping[Any, Any], parts: list[Any], rescale: RowRescaler | None) -> list[Any]:
    """Check that the encoded `parts` of X have the same rows, and rescale them."""
    if not X:
        raise ValueError("X is an empty dict. It needs at least one block of features.")
    if len({part.shape[0] for part in parts}) > 1:
        sizes = (f"{name!r} has {part.shape[0]:,}" for name, part in zip(X, parts, strict=True))
        raise ValueError(f"All blocks must have the same rows, but {', '.join(sizes)}.")
    check_same_index(X, "Blocks")
    if rescale is not None:
        for at, name in enumerate(X):
            with _naming(name):
                parts[at] = rescale(get_backend("cpu"), parts[at])
    return parts


def _check_ids(X: Mapping[Any, Any], encodings: list[Encoding]) -> None:
    """Refuse tables whose id columns of one name hold much the same ids, but in other rows."""
    first: dict[Any, tuple[Any, list[Any]]] = {}
    for (block, table), encoding in zip(X.items(), encodings, strict=True):
        if (layout := encoding.layout) is None:
            continue
        for at in (at for at, why in layout.left_out.items() if why == "an id"):
            ids = list(map(str, positional(table)[:, at].to_list()))
            other, theirs = first.setdefault(layout.names[at], (block, ids))
            if other != block and ids != theirs and 2 * len({*ids} & {*theirs}) > len({*ids}):
                raise ValueError(
                    f"Blocks {other!r} and {block!r} differ in column {layout.names[at]!r}, so "
                    "their rows may not match. Sort both by it, or drop it if they do match."
                )


def _spread(X: Any) -> float:
    """Return the root of the columns' summed variances."""
    (n, d), (low, high) = X.shape, (edge.astype(float) for edge in column_extremes(X))
    reach = float((high / 2 - low / 2).max())  # dividing by it keeps the squares finite
    if reach == 0:
        return 0.0
    if scipy.sparse.issparse(X):
        X = X.astype(np.float64) / reach
        X.sum_duplicates()
        means = np.bincount(X.indices, X.data, d) / n
        zeros = n - np.bincount(X.indices, minlength=d)
        return reach * ((np.square(X.data - means[X.indices]).sum() + zeros @ means**2) / n) ** 0.5
    middle, sums, squares = export(low / 2 + high / 2, is_on_device(X)), 0.0, 0.0
    for rows in row_blocks(n, d):
        block = (X[rows] - middle) / reach
        sums, squares = sums + block.sum(axis=0), squares + (block * block).sum()
    return reach * float(squares / n - ((sums / n) ** 2).sum()) ** 0.5


def _joined(parts: list[Any], factors: tuple[float, ...]) -> Any:
    dtype = np.result_type(*(part.dtype for part in parts), np.float32)
    if any(map(scipy.sparse.issparse, parts)):
        parts = [part if scipy.sparse.issparse(part) else export(part, False) for part in parts]
        scaled = [
            scipy.sparse.csr_array(part, dtype=dtype) * factor
            for part, factor in zip(parts, factors, strict=True)
        ]
        return scipy.sparse.hstack(scaled, format="csr")
    home = get_backend("cuda" if any(map(is_on_device, parts)) else "cpu")
    n, bounds = parts[0].shape[0], np.cumsum([0, *(part.shape[1] for part in parts)]).tolist()
    advice = "Use fewer rows, or reduce the wide blocks first."
    require_memory(home, n * bounds[-1] * dtype.itemsize, "Joining the blocks of X", advice)
    joined = home.xp.empty((n, bounds[-1]), dtype)
    for part, factor, start, stop in zip(parts, factors, bounds[:-1], bounds[1:], strict=True):
        joined[:, start:stop] = home.asarray(part)
        joined[:, start:stop] *= factor
    return joined
