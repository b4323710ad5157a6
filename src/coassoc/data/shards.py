"""What streamed rows and Dask arrays share: steps that wait until a piece is read."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from coassoc.backends import get_backend
from coassoc.backends.base import Array, Backend
from coassoc.data.rows import Rows, Step

_PIECE = 2**16  # rows at a time, so that a task's working memory does not grow with its block
_SAMPLE_ROWS, _SAMPLE_VALUES = 2**17, 2**26


def default_sample_size(width: int) -> int:
    return min(_SAMPLE_ROWS, max(1024, _SAMPLE_VALUES // width))


@dataclass(frozen=True)
class Recipe:
    """What is done to each piece. It holds none of the rows, so it is small."""

    backend: str
    steps: tuple[Step, ...]

    def __call__(self, backend: Backend, value: Any) -> Any:
        for step in self.steps:
            value = step(backend, value)
        return value

    def over(self, blocks: tuple[Array, ...], most_rows: int = _PIECE) -> Iterator[Any]:
        backend, size = get_backend(self.backend), min(most_rows, _PIECE)
        for start in range(0, blocks[0].shape[0], size):
            pieces = tuple(block[start : start + size] for block in blocks)
            yield self(backend, pieces if len(pieces) > 1 else pieces[0])


@dataclass(frozen=True, eq=False)
class Shards(Rows):
    """Arrays with the same rows, and the steps that each piece of them goes through."""

    arrays: tuple[Any, ...]
    sample_size: int
    steps: tuple[Step, ...] = field(default=(), kw_only=True)

    @property
    def shape(self) -> tuple[int, int]:
        return self.arrays[0].shape

    @property
    def recipe(self) -> Recipe:
        return Recipe(self.backend, self.steps)

    def then(self, step: Step | None) -> Self:
        return self if step is None else replace(self, steps=(*self.steps, step))

    def beside(self, other: Self) -> Self:
        (mine,), (theirs,), left, right = self.arrays, other.arrays, self.recipe, other.recipe
        paired = replace(self, arrays=(mine, self._aligned(theirs)), steps=())
        return paired.then(lambda backend, pair: (left(backend, pair[0]), right(backend, pair[1])))

    def holding(self, array: np.ndarray) -> Self:
        """Return rows of this kind for a host array."""
        return replace(self, arrays=(array,), steps=())

    def _aligned(self, array: Any) -> Any:
        return array

    def sampled_rows(self, rng: np.random.Generator) -> np.ndarray:
        n, size = self.shape[0], self.sample_size
        return np.arange(n) if n <= size else np.sort(rng.choice(n, size, replace=False))
