"""Launching the neighbour search."""

from __future__ import annotations

import cupy
import numpy as np

from coassoc.backends.base import Array, SearchPlan
from coassoc.backends.cuda.launch import BLOCK, device_ints, launch
from coassoc.backends.points import squared_lengths


def nearest_rows(
    points: Array, queries: Array, plan: SearchPlan, count: int
) -> tuple[Array, Array]:
    distances = cupy.full((len(queries), count), np.inf, np.float32)
    indices = cupy.full(distances.shape, -1, np.int32)
    launch(
        "neighbours.nearest_rows",
        len(plan.lists) * BLOCK,
        *(points, squared_lengths(cupy, points)),
        *(queries, squared_lengths(cupy, queries), points.shape[1]),
        *(*map(device_ints, plan), plan.ranges.shape[1], count, distances, indices),
    )
    return distances, indices
