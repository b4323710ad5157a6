"""Label tables in shards. Pieces are (rows, partitions), with -1 to abstain."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from coassoc.backends import get_backend, to_host
from coassoc.backends.base import Array, Backend
from coassoc.distributed.shards import Recipe, Shards
from coassoc.distributed.streaming import HostShards
from coassoc.ensemble import Ensemble, as_ensemble
from coassoc.ensemble.hypergraph import Hypergraph, distinct_rows
from coassoc.ensemble.label_tables import read_table
from coassoc.validation import is_dask

_Counted: TypeAlias = tuple[np.ndarray, np.ndarray] | None
"""Distinct rows and their counts, or None once there are too many."""

_LARGEST_LABEL = 2**40  # `Ensemble.encode` packs a label and its partition into one integer


def table_shards(table: Any, backend: str) -> Shards:
    return Shards.of(table, backend, "The label table").then(_with_plain_abstentions)


def tables_for(shards: Shards, ensemble: Any) -> Shards:
    """Return an `Ensemble` or a label table of any kind in shards."""
    if isinstance(ensemble, Shards):
        return ensemble
    backend = shards.recipe.backend
    if isinstance(shards, HostShards):
        # Read on the host, since the table has as many rows as the X that did not fit.
        table = to_host(as_ensemble(ensemble, "cpu").labels)
        return replace(shards, arrays=(table,), recipe=Recipe(backend, (_with_plain_abstentions,)))
    if not is_dask(ensemble):
        import dask.array

        table = to_host(as_ensemble(ensemble, "auto").labels)
        ensemble = dask.array.from_array(table, chunks=(max(shards.arrays[0].chunks[0]), -1))
    return table_shards(ensemble, backend)


def merged_ensemble(backend: Backend, tables: Shards) -> Ensemble | None:
    """Return all rows' ensemble, or None if it has more distinct rows than a sample may.

    Its graph counts every point, but it has only one `row_of_point` for each distinct row.
    """
    limit = tables.sample_size
    found = tables.total(partial(_distinct, limit), partial(_merge_distinct, limit))
    if found is None:
        return None
    rows, counts = found
    ensemble = Ensemble.from_members(backend, backend.asarray(rows.T), False, None)
    ensemble.H = Hypergraph(backend, ensemble.H.codes, backend.asarray(counts))
    ensemble.n_points = tables.shape[0]
    return ensemble


def coded(tables: Shards) -> tuple[Shards, np.ndarray]:
    """Number the base clusters alike in all shards; return their `Codes` and the cluster sizes."""
    found = tables.total(_count_labels, lambda a, b: list(map(_merge_counts, a, b)))
    longest = max(len(names) for names, _ in found)
    every_label = np.stack([np.resize(names, longest) for names, _ in found])
    known = Ensemble.from_members(get_backend("cpu"), every_label, False, None)
    sizes = np.concatenate([counts[names >= 0] for names, counts in found])
    return tables.then(lambda backend, rows: known.encode(backend, rows.T)), sizes


def _with_plain_abstentions(backend: Backend, rows: Array) -> Array:
    if np.ma.isMaskedArray(rows):
        rows = np.ma.filled(rows.astype(np.float64), -1)
    rows = backend.asarray(rows)
    if rows.dtype.kind == "f":
        rows = backend.xp.where(rows >= 0, rows, -1)
        if float(rows.max()) >= 0:
            read_table(backend, rows)  # refuses fractions
    if int(rows.max()) >= _LARGEST_LABEL:
        raise ValueError("Labels in a Dask array must be below 2⁴⁰. Renumber them first.")
    return backend.xp.maximum(rows.astype(np.int64), -1)


def _count_labels(backend: Backend, rows: Array) -> list[tuple[np.ndarray, ...]]:
    return [tuple(map(to_host, backend.xp.unique(labels, return_counts=True))) for labels in rows.T]


def _merge_counts(*parts: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
    names, counts = map(np.concatenate, zip(*parts, strict=True))
    names, places = np.unique(names, return_inverse=True)
    return names, np.bincount(places, counts)


def _distinct(limit: int, backend: Backend, rows: Array, counts: Array | None = None) -> _Counted:
    if not bool((rows >= 0).any()):
        return to_host(rows[:1]), np.array([len(rows) if counts is None else int(counts.sum())])
    labels, names = read_table(backend, rows)
    H, inverse = distinct_rows(backend, labels, np.array(list(map(len, names))), counts)
    if H.n_rows > limit:
        return None
    distinct = to_host(rows[backend.xp.unique(inverse, return_index=True)[1]])
    return distinct.astype(np.min_scalar_type(-int(distinct.max()) - 1)), to_host(H.counts)


def _merge_distinct(limit: int, left: _Counted, right: _Counted) -> _Counted:
    if left is None or right is None:
        return None
    rows, counts = map(np.concatenate, zip(left, right, strict=True))
    return _distinct(limit, get_backend("cpu"), rows, counts)
