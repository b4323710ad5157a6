"""The rows of a Dask array. Dask itself is imported only once one is passed."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import islice
from typing import Any, Self

import numpy as np

from coassoc.backends import export, get_backend, is_on_device, to_host
from coassoc.backends.base import Array, Backend
from coassoc.backends.placement import placed
from coassoc.data.form import Form
from coassoc.data.rows import Merge, Step, add
from coassoc.data.shards import Recipe, Shards, default_sample_size
from coassoc.validation import check_count

_FAN_IN = 8


class DaskRows(Shards):
    """Sums are merged on the workers, and maps are lazy, with blocks like the input's."""

    @staticmethod
    def of(X: Any, backend: str, name: str = "X") -> DaskRows:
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
        sample_size = _setting("sample-rows", default_sample_size(X.shape[1]), 2)
        return DaskRows(backend, Form(), (X.rechunk({1: -1}),), sample_size)

    @property
    def kmeans_passes(self) -> int:
        return _setting("kmeans-passes", super().kmeans_passes, 1)

    def holding(self, array: np.ndarray) -> Self:
        import dask.array

        return super().holding(dask.array.from_array(array, (max(self.arrays[0].chunks[0]), -1)))

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        """Bring some rows to the client, the same ones however they are chunked."""
        import dask

        rows, recipe = self.sampled_rows(rng), _once(self.recipe)
        bounds = np.cumsum((0, *self.arrays[0].chunks[0]))
        shares = np.split(rows, np.searchsorted(rows, bounds[1:-1]))
        parts = [
            dask.delayed(_block_sample)(recipe, block, share - start)
            for (_, block), share, start in zip(self._blocks(), shares, bounds[:-1], strict=True)
            if len(share)
        ]
        return np.concatenate(dask.compute(*parts))

    def sum(self, step: Step, merge: Merge = add) -> Any:
        return self._delayed_sum(step, merge).compute()

    def map_several(
        self, step: Step, names: Sequence[str | None], like: Sequence[Array] | None = None
    ) -> list[Array]:
        if like is None:  # this also raises now what every block would raise later
            like = list(next(self.then(step).recipe.over((np.zeros((1, self.shape[1])),))))
        return [
            self._lazy(partial(_nth, step, at), to_host(one[:0])) for at, one in enumerate(like)
        ]

    def summarise(
        self,
        results: Sequence[Array],
        sums: Callable[..., tuple[np.ndarray, ...]],
        finish: Callable[..., np.ndarray],
        size: int,
    ) -> Array:
        import dask.array

        rows = replace(self, arrays=tuple(results), steps=())
        total = rows._delayed_sum(lambda _, pieces: sums(*pieces), add)
        finished = dask.delayed(lambda parts: finish(*parts))(total)
        return dask.array.from_delayed(finished, (size,), np.float64)

    def _aligned(self, array: Any) -> Any:
        return array.rechunk({0: self.arrays[0].chunks[0]})

    def _delayed_sum(self, step: Step, merge: Merge) -> Any:
        from dask import delayed

        recipe = _once(self.then(step).recipe)
        parts = [
            delayed(_block_sum)(recipe, merge, *blocks) for size, *blocks in self._blocks() if size
        ]
        while len(parts) > 1:
            groups = (parts[at : at + _FAN_IN] for at in range(0, len(parts), _FAN_IN))
            parts = [delayed(_merged)(merge, *group) for group in groups]
        return parts[0]

    def _lazy(self, step: Step, empty: np.ndarray) -> Any:
        (X,), row_shape = self.arrays, empty.shape[1:]
        return X.map_blocks(
            partial(_block_map, empty),
            _once(self.then(step).recipe),
            name=f"coassoc-{uuid.uuid4().hex}",
            chunks=(X.chunks[0], *row_shape),
            drop_axis=[] if row_shape else [1],
            meta=export(empty, is_on_device(X._meta)),
        )

    def _blocks(self) -> Iterator[tuple[Any, ...]]:
        blocks = (array.to_delayed().ravel() for array in self.arrays)
        return zip(self.arrays[0].chunks[0], *blocks, strict=True)


def _once(recipe: Recipe) -> Any:
    """Make the recipe one entry of the graph, so that it is sent once and not with every task."""
    from dask import delayed

    return delayed(recipe, name=f"recipe-{uuid.uuid4().hex}", traverse=False)


def _setting(name: str, default: int, minimum: int) -> int:
    import dask

    return check_count(dask.config.get(f"coassoc.{name}", default), f"coassoc.{name}", minimum)


def _nth(step: Step, at: int, backend: Backend, rows: Any) -> Array:
    return next(islice(step(backend, rows), at, None))


def _merged(merge: Merge, *parts: Any) -> Any:
    return reduce(merge, parts)


@placed
def _block_sum(recipe: Recipe, merge: Merge, *blocks: Array) -> Any:
    return reduce(merge, recipe.over(blocks))


@placed
def _block_sample(recipe: Recipe, block: Array, rows: np.ndarray) -> np.ndarray:
    picked = block[export(rows, is_on_device(block))]
    return np.concatenate([to_host(piece) for piece in recipe.over((picked,))])


@placed
def _block_map(empty: np.ndarray, block: Array, recipe: Recipe) -> Array:
    on_device = is_on_device(block)
    parts = [export(part, on_device) for part in (empty, *recipe.over((block,)))]
    return get_backend("cuda" if on_device else "cpu").xp.concatenate(parts)
