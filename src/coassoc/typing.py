"""The types of the public arguments and results."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Shaped(Protocol):
    """A NumPy, CuPy or Dask array, a sparse matrix, a DataFrame or a Series."""

    @property
    def shape(self) -> tuple[Any, ...]: ...


class _Fits(Protocol):
    def fit(self, X: Any, /) -> object: ...


class _FitsAndPredicts(Protocol):
    def fit_predict(self, X: Any, /) -> object: ...


Data: TypeAlias = Shaped | Sequence[Shaped | Sequence[float]]
"""A row of features for each point."""

Features: TypeAlias = Data | Mapping[str, Data]
"""The same, or several named blocks of features for the same points."""

Labeling: TypeAlias = Shaped | Sequence[Hashable]
"""A label for each point."""

LabelTable: TypeAlias = Shaped | Sequence[Labeling] | Mapping[Any, Labeling]
"""A row for each point, and a column for each partition; or a dict of the partitions."""

Vector: TypeAlias = Shaped | Sequence[float]
"""A number for each point, cluster or partition."""

Result: TypeAlias = NDArray[Any]
"""Typed as a NumPy array. CuPy, pandas and Dask input give their own counterparts of it."""

Count: TypeAlias = int | np.integer[Any]
ClusterCount: TypeAlias = Count | Literal["auto"] | Iterable[Count]
Seed: TypeAlias = Count | np.random.Generator | np.random.RandomState | None
Metric: TypeAlias = Literal["euclidean", "cosine", "correlation", "spearman"]
OnError: TypeAlias = Literal["raise", "skip"]
Average: TypeAlias = Literal["arithmetic", "geometric", "min", "max"]
Selection: TypeAlias = Literal[
    "clusters", "joint", "grouped", "hierarchical", "adaptive", "validity"
]
CoAssociationKind: TypeAlias = Literal["mean", "eac", "eeac", "itou", "monti"]

Member: TypeAlias = str | _Fits | _FitsAndPredicts
"""A family's name, or a scikit-learn-style clusterer."""

MemberChoice: TypeAlias = Member | Sequence[Member]

StabilityMeasure: TypeAlias = (
    Literal["bnmi", "nmi", "max", "apmm"] | Callable[[NDArray[np.int64]], ArrayLike]
)
