"""Noticing a column whose unit lets it outweigh all the others."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse

from coassoc.backends import to_host
from coassoc.validation import warn

_SAMPLE_ROWS, _SAMPLE_VALUES = 4096, 2**18
_DOMINANT = 10  # times the spread of all other columns together


def warn_of_units(X: Any, labels: np.ndarray, anchors: Any, names: Sequence[Any] | None) -> None:
    """Warn of a column of checked data that dwarfs the others, and does so within clusters too.

    A column that merely parts the clusters is wide overall, but as narrow as the rest within them.
    `labels` are those of the anchors, and `anchors` has one for each row.
    """
    step = -(-X.shape[0] // max(32, min(_SAMPLE_ROWS, _SAMPLE_VALUES // X.shape[1])))
    if scipy.sparse.issparse(X) or X.shape[1] < 2:
        return
    values = to_host(X[::step]).astype(np.float64)
    values /= abs(values).max() or 1
    totals = values.var(axis=0)
    widest = int(totals.argmax())
    if (ratio := _against_the_rest(totals, widest)) < _DOMINANT:
        return
    clusters = np.unique(labels[to_host(anchors[::step])], return_inverse=True)[1]
    means = np.zeros((clusters.max() + 1, X.shape[1]))
    np.add.at(means, clusters, values / np.bincount(clusters)[clusters, None])
    if _against_the_rest((values - means[clusters]).var(axis=0), widest) >= _DOMINANT:
        warn(
            f"Column {widest if names is None else names[widest]!r} spreads {ratio:,.0f} times as "
            "far as all the others together, so it alone decides the plain distances. If the "
            "columns are in different units, standardise them, as with StandardScaler."
        )


def _against_the_rest(variances: np.ndarray, column: int) -> float:
    rest = np.delete(variances, column).sum()
    return float(np.sqrt(variances[column] / rest)) if rest > 1e-28 else 0.0
