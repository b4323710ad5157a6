"""Repeating each call of a GPU primitive on the CPU, with the same arguments.

Real jobs supply the arguments, so a primitive needs no test data of its own.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from coassoc.backends import get_backend, is_on_device, to_host
from coassoc.backends.base import LEFT_OUT, Array, Backend, Measure, Points, Side
from coassoc.backends.points import dense_rows

_HOUSEKEEPING = ("asarray", "batch_bytes", "free_bytes", "synchronize")
PRIMITIVES = tuple(
    name for name in vars(Backend) if not name.startswith("_") and name not in _HOUSEKEEPING
)
_TOLERANCES = {4: 1e-4, 8: 1e-9}  # by the bytes of a float, relative to an array's largest entry
_SEEDING_SLACK = 1.2


def host_copy(value: Any) -> Any:
    """Copy the arrays in a nest of tuples, lists and dicts to the host."""
    if is_on_device(value) or isinstance(value, np.ndarray):
        return to_host(value).copy()
    if isinstance(value, dict):
        return {name: host_copy(part) for name, part in value.items()}
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))(map(host_copy, value))
    return value


def difference(found: Any, expected: Any) -> str | None:
    """Say how two nests of host arrays differ: whole numbers at all, floats beyond rounding."""
    if isinstance(expected, dict):
        return difference(list(found.values()), list(expected.values()))
    if isinstance(expected, tuple | list):
        pairs = zip(found, expected, strict=True)
        return next(filter(None, (difference(*pair) for pair in pairs)), None)
    if not isinstance(expected, np.ndarray):
        return None if found == expected else f"{found!r}, not {expected!r}"
    if found.shape != expected.shape:
        return f"shape {found.shape}, not {expected.shape}"
    wrong = found != expected
    if expected.dtype.kind == "f":
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        slack = _TOLERANCES[expected.itemsize] * scale
        wrong = ~np.isclose(found, expected, rtol=0, atol=slack, equal_nan=True)
    if not wrong.any():
        return None
    example = f"{found[wrong][0]} for {expected[wrong][0]}"
    return f"{wrong.sum():,} of {wrong.size:,} values differ, such as {example}"


def _compare_neighbours(found: Any, rows: Side, queries: Side, measure: Measure) -> str | None:
    """Rounding may swap two neighbours, so another row passes if it is as similar."""
    search = get_backend("cpu").best_neighbours
    best, nearest = search(rows, queries, measure)
    reached = best.copy()
    for query in np.flatnonzero(found[1] != nearest):
        row = np.flatnonzero(np.arange(len(rows.groups)) == found[1][query])
        alone = rows.take(row)
        reached[query] = search(alone, queries, measure)[0][query]
    return difference((found[0], reached), (best, best))


def _compare_rows(found: Any, points: Array, queries: Array, *search: Any) -> str | None:
    """Likewise, another row passes if it is as near."""
    distances = get_backend("cpu").nearest_rows(points, queries, *search)[0]
    reached = np.square(points[found[1]] - queries[:, None]).sum(axis=2)
    return difference((found[0], reached), (distances, distances))


def _compare_seeds(found: Any, *arguments: Any) -> str | None:
    """Once rounding has changed one choice, the rest differ, and pass if they serve as well."""
    points, weights, held, offsets, _ = arguments
    expected, costs = get_backend("cpu").seed_rows(*arguments), np.empty((2, len(held)))
    for side, seeds in enumerate((found, expected)):
        for member, own in enumerate(np.split(seeds, offsets[1:-1])):
            distances = cdist(points, points[own], "sqeuclidean").min(axis=1)
            costs[side, member] = (weights * distances)[held[member] != LEFT_OUT].sum()
    return difference(np.where(costs[0] <= _SEEDING_SLACK * costs[1], costs[1], costs[0]), costs[1])


def _compare_eigenpairs(found: Any, matrix: Array, metric: Array, count: int) -> str | None:
    """Eigenvectors may flip or mix, so they pass if they solve the problem and are orthonormal."""
    values, vectors = found
    expected = get_backend("cpu").leading_eigenpairs(matrix, metric, count)[0]
    scaled = metric @ vectors
    sides = (
        (values, matrix @ vectors, vectors.T @ scaled),
        (expected, scaled * values, np.eye(count)),
    )
    # The metric is ill-conditioned, so float64 solvers agree only as float32 ones would.
    return difference(*([part.astype(np.float32) for part in side] for side in sides))


def _compare_contractions(found: Any, *arguments: Any) -> str | None:
    """A row's columns may come in any order."""
    cpu = get_backend("cpu")
    return difference(
        *(dense_rows(cpu, rows, slice(None)) for rows in (found, cpu.contract(*arguments)))
    )


COMPARISONS: dict[str, Callable[..., str | None]] = {
    "best_neighbours": _compare_neighbours,
    "contract": _compare_contractions,
    "leading_eigenpairs": _compare_eigenpairs,
    "nearest_rows": _compare_rows,
    "seed_rows": _compare_seeds,
}
"""For primitives with more than one right answer. Each takes the GPU's, then the arguments."""


class Shadow:
    """Counts the calls of each primitive, and keeps its first mismatch."""

    def __init__(self, gpu: Backend) -> None:
        self.gpu, self.cpu = gpu, get_backend("cpu")
        self.calls: Counter[str] = Counter()
        self.mismatches: dict[str, str] = {}

    @contextmanager
    def watching(self) -> Iterator[None]:
        own = dict(vars(self.gpu))
        for name in PRIMITIVES:
            check = self._centre_finder if name == "centre_finder" else partial(self._call, name)
            setattr(self.gpu, name, partial(check, getattr(self.gpu, name)))
        try:
            yield
        finally:
            vars(self.gpu).clear()
            vars(self.gpu).update(own)

    def _record(self, name: str, mismatch: str | None) -> None:
        self.calls[name] += 1
        if mismatch:
            self.mismatches.setdefault(name, mismatch)

    def _call(self, name: str, primitive: Any, *arguments: Any, **options: Any) -> Any:
        """Compare the arguments after the call too, since some primitives work in place."""
        copies, option_copies = host_copy((arguments, options))
        result = primitive(*arguments, **options)
        if name in COMPARISONS:
            mismatch = COMPARISONS[name](host_copy(result), *copies, **option_copies)
        else:
            expected = getattr(self.cpu, name)(*copies, **option_copies)
            found = host_copy((result, arguments, options))
            mismatch = difference(found, (expected, copies, option_copies))
        self._record(name, mismatch)
        return result

    def _centre_finder(self, primitive: Any, points: Points, offsets: np.ndarray) -> Any:
        """Compare the distances to the chosen centres, which a near tie leaves equal."""
        on_host = host_copy(points)
        on_gpu, on_cpu = primitive(points, offsets), self.cpu.centre_finder(on_host, offsets)
        rows = dense_rows(self.cpu, on_host, slice(None))

        def find(centres: Array, members: np.ndarray) -> Array:
            labels, host_centres = on_gpu(centres, members), host_copy(centres)
            found, expected = (
                np.square(rows - host_centres[offsets[members, None] + table[members]]).sum(axis=2)
                for table in (to_host(labels), on_cpu(host_centres, members))
            )
            self._record("centre_finder", difference(found, expected))
            return labels

        return find
