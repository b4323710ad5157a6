"""The three things done to a Dask array's rows: sum over them, sample them, map them."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, Self, TypeAlias

import numpy as np

from coassoc.backends import export, get_backend, is_on_device, to_host
from coassoc.backends.base import Array, Backend
from coassoc.data.ranges import column_extremes
from coassoc.validation import check_count, check_data

Step: TypeAlias = Callable[[Backend, Any], Any]
"""A pure function of some rows, so that Dask can redo a lost worker's tasks."""

_PIECE = 2**16  # rows at a time, so that a task's working memory does not grow with its block
_FAN_IN = 8
_SAMPLE_ROWS, _SAMPLE_VALUES = 2**17, 2**26


def default_sample_size(width: int) -> int:
    return min(_SAMPLE_ROWS, max(1024, _SAMPLE_VALUES // width))


def add(left: tuple[Any, ...], right: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(a + b for a, b in zip(left, right, strict=True))


@dataclass(frozen=True)
class Recipe:
    """What a task does with its block. It holds no Dask array, so it is small."""

    backend: str
    steps: tuple[Step, ...] = ()

    def __call__(self, backend: Backend, value: Any) -> Any:
        for step in self.steps:
            value = step(backend, value)
        return value

    def over(self, blocks: tuple[Array, ...], most_rows: int = _PIECE) -> Iterator[Any]:
        backend, size = get_backend(self.backend), min(most_rows, _PIECE)
        for start in range(0, blocks[0].shape[0], size):
            pieces = tuple(block[start : start + size] for block in blocks)
            yield self(backend, pieces if len(pieces) > 1 else pieces[0])


@dataclass(frozen=True)
class Shards:
    """Dask arrays with the same row chunks, and the steps that each piece of rows goes through."""

    arrays: tuple[Any, ...]
    recipe: Recipe

    @staticmethod
    def of(X: Any, backend: str, name: str = "X") -> Shards:
        """Check what can be checked without the values, and give each block whole rows."""
        import dask.array

        if not isinstance(X, dask.array.Array):
            raise TypeError(
                f"{name} is a Dask {type(X).__name__}, not a Dask array. "
                "Convert a DataFrame with to_dask_array(lengths=True)."
            )
        if not (isinstance(X._meta, np.ndarray) or is_on_device(X._meta)):
            raise TypeError(
                f"{name} has blocks of type {type(X._meta).__name__}. "
                "Convert them to dense NumPy or CuPy arrays with map_blocks."
            )
        if X.dtype.kind not in "biuf":
            raise ValueError(f"{name} must hold real numbers as a Dask array, not {X.dtype}.")
        if np.isnan(X.shape).any():
            X = X.copy().compute_chunk_sizes()
        if X.ndim != 2 or X.size == 0:
            raise ValueError(
                f"{name} must be 2-D with at least one row and column, not of shape {X.shape}."
            )
        return Shards((X.rechunk({1: -1}),), Recipe(backend))

    @staticmethod
    def of_data(X: Any, backend: str) -> Shards:
        return Shards.of(X, backend).then(lambda _, rows: check_data(rows))

    @property
    def shape(self) -> tuple[int, int]:
        return self.arrays[0].shape

    @property
    def sample_size(self) -> int:
        """The most rows that travel to the client."""
        return self.setting("sample-rows", default_sample_size(self.shape[1]), 2)

    def setting(self, name: str, default: int, minimum: int) -> int:
        import dask

        return check_count(dask.config.get(f"coassoc.{name}", default), f"coassoc.{name}", minimum)

    def then(self, step: Step) -> Self:
        return replace(self, recipe=replace(self.recipe, steps=(*self.recipe.steps, step)))

    def aligned(self, array: Any) -> Any:
        """Cut an array with as many rows in the same places."""
        return array.rechunk({0: self.arrays[0].chunks[0]})

    def beside(self, other: Shards) -> Self:
        """Pair each piece with the same rows of another array."""
        (mine,), (theirs,), left, right = self.arrays, other.arrays, self.recipe, other.recipe
        paired = replace(self, arrays=(mine, self.aligned(theirs)), recipe=Recipe(left.backend))
        return paired.then(lambda backend, pair: (left(backend, pair[0]), right(backend, pair[1])))

    def total(self, step: Step, merge: Callable[[Any, Any], Any] = add) -> Any:
        """Merge the host arrays that `step` gives, on the workers and in a fixed order."""
        return self.delayed_total(step, merge).compute()

    def delayed_total(self, step: Step, merge: Callable[[Any, Any], Any] = add) -> Any:
        from dask import delayed

        recipe = _once(self.then(step).recipe)
        parts = [
            delayed(_block_total)(recipe, merge, *blocks)
            for size, *blocks in self._blocks()
            if size
        ]
        while len(parts) > 1:
            groups = (parts[at : at + _FAN_IN] for at in range(0, len(parts), _FAN_IN))
            parts = [delayed(_merged)(merge, *group) for group in groups]
        return parts[0]

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        """Bring some rows to the client, the same ones however they are chunked."""
        import dask

        rows, recipe = self._sampled_rows(rng), _once(self.recipe)
        bounds = np.cumsum((0, *self.arrays[0].chunks[0]))
        shares = np.split(rows, np.searchsorted(rows, bounds[1:-1]))
        parts = [
            dask.delayed(_block_sample)(recipe, block, share - start)
            for (_, block), share, start in zip(self._blocks(), shares, bounds[:-1], strict=True)
            if len(share)
        ]
        return np.concatenate(dask.compute(*parts))

    def map(self, step: Step, dtype: Any, width: int | None = None) -> Any:
        """Return a lazy array of one value or `width` values a row, with blocks like the input."""
        (X,), row_shape = self.arrays, () if width is None else (width,)
        meta = export(np.empty((0, *row_shape), dtype), is_on_device(X._meta))
        return X.map_blocks(
            partial(_block_map, np.empty((0, *row_shape), dtype)),
            _once(self.then(step).recipe),
            name=f"coassoc-{uuid.uuid4().hex}",
            chunks=(X.chunks[0], *row_shape),
            drop_axis=[] if row_shape else [1],
            meta=meta,
        )

    @cached_property
    def extremes(self) -> np.ndarray:
        """Each column's least and greatest value. Finding them checks every block."""
        return self.total(
            lambda _, rows: _extremes(rows), lambda a, b: _extremes(np.concatenate([a, b]))
        )

    def _sampled_rows(self, rng: np.random.Generator) -> np.ndarray:
        n, size = self.shape[0], self.sample_size
        return np.arange(n) if n <= size else np.sort(rng.choice(n, size, replace=False))

    def _blocks(self) -> Iterator[tuple[Any, ...]]:
        blocks = (array.to_delayed().ravel() for array in self.arrays)
        return zip(self.arrays[0].chunks[0], *blocks, strict=True)


def _once(recipe: Recipe) -> Any:
    """Make the recipe one entry of the graph, so that it is sent once and not with every task."""
    from dask import delayed

    return delayed(recipe, name=f"recipe-{uuid.uuid4().hex}", traverse=False)


def _extremes(rows: Array) -> np.ndarray:
    return np.stack(column_extremes(rows))


def _merged(merge: Callable[[Any, Any], Any], *parts: Any) -> Any:
    return reduce(merge, parts)


def _block_total(recipe: Recipe, merge: Callable[[Any, Any], Any], *blocks: Array) -> Any:
    return reduce(merge, recipe.over(blocks))


def _block_sample(recipe: Recipe, block: Array, rows: np.ndarray) -> np.ndarray:
    picked = block[export(rows, is_on_device(block))]
    return np.concatenate([to_host(piece) for piece in recipe.over((picked,))])


def _block_map(empty: np.ndarray, block: Array, recipe: Recipe) -> Array:
    on_device = is_on_device(block)
    parts = [export(part, on_device) for part in (empty, *recipe.over((block,)))]
    return get_backend("cuda" if on_device else "cpu").xp.concatenate(parts)
