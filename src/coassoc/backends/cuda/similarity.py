"""Launching the similarity kernels."""

from __future__ import annotations

from typing import Any

import cupy
import numpy as np

from coassoc.backends.base import Array, Measure, Pooling, Side
from coassoc.backends.cuda.launch import BLOCK, FULL_GRID, WARP, launch

_PANEL = 128
_LONGEST_RUN = 32


def best_neighbours(rows: Side, queries: Side, measure: Measure) -> tuple[Array, Array]:
    best = cupy.zeros(len(queries.groups), np.uint64)
    _launch_tile("similarity.best_neighbours", rows, queries, measure, best)
    return _unpacked(best)


def row_maxima(matrix: Array, first: int) -> tuple[Array, Array]:
    best = cupy.zeros(len(matrix), np.uint64)
    launch("similarity.row_maxima", len(matrix) * BLOCK, matrix, matrix.shape[1], first, best)
    return _unpacked(best)


def pool_similarities(
    rows: Side, queries: Side, measure: Measure, pooling: Pooling, out: Array
) -> None:
    sums = cupy.zeros(out.shape, np.int64) if pooling == Pooling.MEAN else None
    arguments = (rows.shares, queries.shares, int(pooling), out.shape[1], sums, out)
    _launch_tile("similarity.pool_similarities", rows, queries, measure, *arguments)
    if sums is not None:
        launch("similarity.add_means", out.size, sums, out.size, out)


def _unpacked(best: Array) -> tuple[Array, Array]:
    values, rows = cupy.empty(len(best), np.float32), cupy.empty(len(best), np.int32)
    launch("similarity.unpack_best", len(best), best, len(best), values, rows)
    return values, rows


def _launch_tile(kernel: str, rows: Side, queries: Side, measure: Measure, *rest: Any) -> None:
    (n_queries, n_features), n_rows = queries.vectors.shape, len(rows.groups)
    n_panels = -(-n_queries // _PANEL)
    panels = cupy.empty((n_panels, n_features, _PANEL), np.float32)
    arguments = (cupy.ascontiguousarray(queries.vectors), n_queries, n_features, panels)
    launch("similarity.lay_panels", n_features * _PANEL, *arguments, grid_y=n_panels)
    # Long runs of rows save atomics, and short ones give a small tile enough warps.
    run = max(1, min(_LONGEST_RUN, n_rows * n_panels * WARP // (FULL_GRID * BLOCK)))
    launch(
        kernel,
        -(-n_rows // run) * WARP,
        *(*rows.vectors[:4], rows.totals, rows.groups, n_rows),
        *(panels, queries.totals, queries.groups, n_queries, n_features),
        *(run, *measure, *rest),
        grid_y=n_panels,
    )
