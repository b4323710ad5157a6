"""Launching the similarity kernels."""

from __future__ import annotations

from typing import Any

import cupy
import numpy as np

from coassoc.backends.base import Array, Measure, Pooling, Side
from coassoc.backends.cuda.launch import launch

_PANEL = 128


def best_neighbours(rows: Side, queries: Side, measure: Measure) -> tuple[Array, Array]:
    best = cupy.zeros(len(queries.groups), np.uint64)
    _launch_tile("similarity.best_neighbours", rows, queries, measure, best)
    return best.view(np.float32)[1::2], ~best.view(np.int32)[::2]


def pool_similarities(
    rows: Side, queries: Side, measure: Measure, pooling: Pooling, out: Array
) -> None:
    sums = cupy.zeros(out.shape, np.int64) if pooling == Pooling.MEAN else None
    arguments = (rows.shares, queries.shares, int(pooling), out.shape[1], sums, out)
    _launch_tile("similarity.pool_similarities", rows, queries, measure, *arguments)
    if sums is not None:
        out += sums.astype(np.float32) * np.float32(2.0**-62)


def _launch_tile(kernel: str, rows: Side, queries: Side, measure: Measure, *rest: Any) -> None:
    n_queries, n_features = queries.vectors.shape
    n_panels = -(-n_queries // _PANEL)
    padded = cupy.zeros((n_panels * _PANEL, n_features), np.float32)
    padded[:n_queries] = queries.vectors
    panels = cupy.ascontiguousarray(padded.reshape(n_panels, _PANEL, n_features).transpose(0, 2, 1))
    launch(
        kernel,
        len(rows.groups),  # a warp takes as many rows as it has threads
        *(*rows.vectors[:4], rows.totals, rows.groups, len(rows.groups)),
        *(panels, queries.totals, queries.groups, n_queries, n_features),
        cupy.asarray(np.array(measure, np.float32)),
        *rest,
        grid_y=n_panels,
    )
