"""The types of the public arguments and results."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, Protocol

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


type Data = Shaped | Sequence[Shaped | Sequence[float]]
"""A row of features for each point."""

type Features = Data | Mapping[str, Data]
"""The same, or several named blocks of features for the same points."""

type Labeling = Shaped | Sequence[Hashable]
"""A label for each point."""

type LabelTable = Shaped | Sequence[Labeling] | Mapping[Any, Labeling]
"""A row for each point, and a column for each partition; or a dict of the partitions."""

type Vector = Shaped | Sequence[float]
"""A number for each point, cluster or partition."""

type Result = NDArray[Any]
"""Typed as a NumPy array. CuPy, pandas and Dask input give their own counterparts of it."""

type Count = int | np.integer[Any]
type ClusterCount = Count | Literal["auto"] | Iterable[Count]
type Seed = Count | np.random.Generator | np.random.RandomState | None
type Metric = Literal["euclidean", "cosine", "correlation", "spearman", "precomputed"]
type OnError = Literal["raise", "skip"]
type Average = Literal["arithmetic", "geometric", "min", "max"]
type Selection = Literal["clusters", "joint", "grouped", "hierarchical", "adaptive", "validity"]
type CoAssociationKind = Literal["mean", "eac", "eeac", "itou", "monti"]

type Member = str | _Fits | _FitsAndPredicts
"""A family's name, or a scikit-learn-style clusterer."""

type MemberChoice = Member | Sequence[Member]

type StabilityMeasure = (
    Literal["bnmi", "nmi", "max", "apmm"] | Callable[[NDArray[np.int64]], ArrayLike]
)
