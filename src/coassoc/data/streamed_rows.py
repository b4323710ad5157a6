"""A host array that is too large to copy, taken piece by piece in this process."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import scipy.sparse

from coassoc.backends import get_backend, is_on_device, require_memory, to_host
from coassoc.backends.base import Array, Backend
from coassoc.data.form import Form
from coassoc.data.rows import Merge, Step, add
from coassoc.data.shards import Shards, default_sample_size

_COPY_BYTES = 8  # for each value: the float32 points, and one working copy of them
_SPARSE_BYTES = 32  # for each entry: it is shifted and scaled in float64 on the host
_LABEL_BYTES = 2048  # for each sampled row: about what a hundred members' tables take
_FEWEST_ROWS = 256


@dataclass(frozen=True, eq=False)
class StreamedRows(Shards):
    """Needs no Dask, and gives NumPy results at once. `cause` says why X is streamed."""

    cause: str

    @staticmethod
    def if_too_large(
        X: Any, backend: Backend, is_rescaled: bool, form: Form
    ) -> StreamedRows | None:
        """Stream checked data if it lies on the host, and its copies do not fit."""
        if is_on_device(X) or X.shape[0] <= _FEWEST_ROWS:
            return None
        # Of a sparse matrix, `size` counts the entries.
        needs, host = Counter({backend: _COPY_BYTES * X.size}), get_backend("cpu")
        if is_rescaled:  # that copy is made where X lies
            needs[host] += np.result_type(X.dtype, np.float32).itemsize * X.size
        if scipy.sparse.issparse(X):
            needs.update({backend: _COPY_BYTES * X.size})  # their indices
            needs.update({host: _SPARSE_BYTES * X.size})
        short = [(free, at) for at in needs if (free := at.free_bytes()) < needs[at]]
        if not short:
            return None
        free, at = min(short, key=lambda pair: pair[0])
        row_bytes = needs[at] // X.shape[0] + _LABEL_BYTES
        fitting = max(_FEWEST_ROWS, free // 4 // row_bytes)
        # A power of two, so that small changes in free memory seldom change the result.
        rows = min(
            default_sample_size(-(-X.size // X.shape[0])), 1 << (int(fitting).bit_length() - 1)
        )
        cause = (
            f"The working copies of X need {needs[at] / 2**20:,.0f} MiB, but the {at.name} "
            f"backend has {free / 2**20:,.0f} MiB free"
        )
        return StreamedRows(backend.name, form, (X,), rows, cause)

    def sample(self, rng: np.random.Generator) -> Any:
        return self.recipe(get_backend(self.backend), self.arrays[0][self.sampled_rows(rng)])

    def sum(self, step: Step, merge: Merge = add) -> Any:
        return reduce(merge, self._pieces(step))

    def map_several(
        self, step: Step, names: Sequence[str | None], like: Sequence[Array] | None = None
    ) -> list[Array]:
        n, start = self.shape[0], 0
        results: list[np.ndarray] = []
        for piece in self._pieces(step):
            parts = list(map(to_host, piece))
            if not results:
                needed = n * sum(part[:1].nbytes for part in parts)
                advice = "Pass fewer rows at a time, or a Dask array."
                require_memory(get_backend("cpu"), needed, f"The result for {n:,} rows", advice)
                results = [np.empty((n, *part.shape[1:]), part.dtype) for part in parts]
            for result, part in zip(results, parts, strict=True):
                result[start : start + len(part)] = part
            start += len(parts[0])
        return list(map(self.form.export, results, names))

    def _pieces(self, step: Step) -> Iterator[Any]:
        return self.then(step).recipe.over(self.arrays, self.sample_size)
