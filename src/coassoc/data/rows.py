"""The three things done to all rows: sample them, sum over them, map them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from coassoc.backends import get_backend
from coassoc.backends.base import Array, Backend
from coassoc.data.form import Form
from coassoc.data.ranges import column_extremes

type Step = Callable[[Backend, Any], Any]
"""A pure function of some rows, so that Dask can redo a lost worker's tasks."""

type Merge = Callable[[Any, Any], Any]


def add(left: tuple[Any, ...], right: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(a + b for a, b in zip(left, right, strict=True))


@dataclass(frozen=True, eq=False)
class Rows(ABC):
    """Rows that steps take piece by piece. The result must not depend on where the pieces end.

    `backend` is a name, since each Dask worker settles "auto" for itself.
    """

    backend: str
    form: Form

    in_memory: ClassVar[bool] = False
    """Whether the rows are one piece, so that results for their sample are those for all."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]: ...

    @abstractmethod
    def then(self, step: Step | None) -> Self:
        """Return the rows that `step`, if there is one, makes of these."""

    @abstractmethod
    def beside(self, other: Self) -> Self:
        """Pair each piece with the same rows of `other`."""

    @abstractmethod
    def sample(self, rng: np.random.Generator) -> Any:
        """Return as many of the rows as this process may hold, in their order."""

    def sampled_rows(self, rng: np.random.Generator) -> np.ndarray:
        """Return the numbers of the rows that `sample` draws with this generator."""
        return np.arange(self.shape[0])

    @abstractmethod
    def sum(self, step: Step, merge: Merge = add) -> Any:
        """Merge the host arrays that `step` gives for the pieces, in a fixed order."""

    @abstractmethod
    def map_several(
        self, step: Step, names: Sequence[str | None], like: Sequence[Array] | None = None
    ) -> list[Array]:
        """Return, in the input's form, an array over all rows for each that `step` yields.

        Those with a name are Series for a DataFrame. Lazy rows run `step` only as far as the array
        that is computed. They learn dtypes and widths from `like`, or else from a row of zeros.
        """

    def map(self, step: Step, name: str | None = None, like: Array | None = None) -> Array:
        """`map_several` for a step that returns one array."""
        likes = None if like is None else [like]
        return self.map_several(lambda backend, rows: [step(backend, rows)], [name], likes)[0]

    def summarise(
        self,
        results: Sequence[Array],
        sums: Callable[..., tuple[np.ndarray, ...]],
        finish: Callable[..., np.ndarray],
        size: int,
    ) -> Array:
        """Return `size` floats, `finish(*sums(*results))`, as lazily as `map` gave `results`."""
        return finish(*sums(*results))

    @property
    def kmeans_passes(self) -> int:
        """The most Lloyd rounds over all rows, once the centres have converged on the sample."""
        return 10

    @cached_property
    def extremes(self) -> np.ndarray:
        """Each column's least and greatest value, as two rows."""
        return self.sum(
            lambda _, rows: _extremes(rows), lambda a, b: _extremes(np.concatenate([a, b]))
        )


@dataclass(frozen=True, eq=False)
class MemoryRows(Rows):
    """Rows that fit in memory, on the host or the GPU. Steps run at once."""

    piece: Any

    in_memory = True

    @property
    def shape(self) -> tuple[int, int]:
        return self.piece.shape

    def then(self, step: Step | None) -> Self:
        return self if step is None else replace(self, piece=self._run(step))

    def beside(self, other: Self) -> Self:
        return replace(self, piece=(self.piece, other.piece))

    def sample(self, rng: np.random.Generator) -> Any:
        return self.piece

    def sum(self, step: Step, merge: Merge = add) -> Any:
        return self._run(step)

    def map_several(
        self, step: Step, names: Sequence[str | None], like: Sequence[Array] | None = None
    ) -> list[Array]:
        return list(map(self.form.export, self._run(step), names))

    def _run(self, step: Step) -> Any:
        return step(get_backend(self.backend), self.piece)


def _extremes(rows: Array) -> np.ndarray:
    return np.stack(column_extremes(rows))
