"""Label tables that come piece by piece. Pieces are (rows, partitions), with -1 to abstain."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from coassoc.backends import get_backend, to_host
from coassoc.backends.base import Array, Backend
from coassoc.data.dask_rows import DaskRows
from coassoc.data.rows import MemoryRows, Rows
from coassoc.data.shards import Shards
from coassoc.data.workspace import Workspace
from coassoc.ensemble.hypergraph import distinct_rows
from coassoc.ensemble.label_tables import read_table
from coassoc.ensemble.partitions import Ensemble, as_ensemble
from coassoc.validation import is_dask

type _Counted = tuple[np.ndarray, np.ndarray] | None
"""Distinct rows and their counts, or None once there are too many."""

_LARGEST_LABEL = 2**40  # `Ensemble.encode` packs a label and its partition into one integer


def read_dask_table(table: Any, backend: str) -> DaskRows:
    return DaskRows.of(table, backend, "The label table").then(_with_plain_abstentions)


def labels_of_all(rows: Rows, ensemble: Ensemble) -> Ensemble | Shards:
    """Return the members' labels for all rows, given their ensemble of the sample."""
    if not isinstance(rows, Shards):
        return ensemble
    members = ensemble.labeller
    assert members is not None
    return rows.then(lambda backend, X: members(backend, X).T)


def ensemble_of_all(workspace: Workspace, ensemble: Ensemble) -> Ensemble:
    """Return the members' ensemble of all rows or, if it is too large, that of the sample."""
    tables = labels_of_all(workspace.rows, ensemble)
    if isinstance(tables, Shards) and workspace.is_sample:
        return merged_ensemble(tables) or ensemble
    return ensemble


def merged_ensemble(tables: Shards) -> Ensemble | None:
    """Return all rows' ensemble, or None if it has more distinct rows than a sample may.

    It counts every point, but has only one `row_of_point` for each distinct row.
    """
    limit, backend = tables.sample_size, get_backend(tables.backend)
    found = tables.sum(partial(_distinct, limit), partial(_merge_distinct, limit))
    if found is None:
        return None
    rows, counts = found
    return Ensemble.from_members(backend, backend.asarray(rows.T), counts=backend.asarray(counts))


def codes_beside(rows: Rows, labels: Any) -> tuple[Rows, Array]:
    """Return an ensemble's or table's `Codes`, to pair with `rows`, and its clusters' sizes."""
    if not isinstance(rows, Shards):
        ensemble = as_ensemble(labels, rows.backend)
        _check_length(ensemble.n_points, rows)
        return MemoryRows(rows.backend, rows.form, ensemble.by_point()), ensemble.H.cluster_sizes
    if isinstance(labels, Shards):
        tables = labels
    elif isinstance(rows, DaskRows) and is_dask(labels):
        tables = read_dask_table(labels, rows.backend)
    else:  # read on the host, since the table has as many rows as the X that did not fit
        table = to_host(as_ensemble(labels, "cpu").labels)
        tables = rows.holding(table).then(_with_plain_abstentions)
    _check_length(tables.shape[0], rows)
    # All pieces must number the base clusters alike.
    found = tables.sum(_count_labels, lambda a, b: list(map(_merge_counts, a, b)))
    longest = max(len(names) for names, _ in found)
    every_label = np.stack([np.resize(names, longest) for names, _ in found])
    known = Ensemble.from_members(get_backend("cpu"), every_label)
    sizes = np.concatenate([counts[names >= 0] for names, counts in found])
    return tables.then(lambda backend, piece: known.encode(backend, piece.T)), sizes


def _check_length(n_points: int, rows: Rows) -> None:
    if n_points != rows.shape[0]:
        raise ValueError(
            f"The ensemble labels {n_points} points, but X has {rows.shape[0]} rows. "
            "Pass the rows that the ensemble was made from."
        )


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
