"""Launching the neighbour search."""

from __future__ import annotations

import cupy
import numpy as np

from coassoc.backends.base import Array, SearchPlan
from coassoc.backends.cuda.launch import BLOCK, device_ints, launch
from coassoc.backends.cuda.nearest import split_rows


def nearest_rows(
    points: Array, queries: Array, plan: SearchPlan, count: int
) -> tuple[Array, Array]:
    distances = cupy.empty((len(queries), count), np.float32)
    indices = cupy.empty(distances.shape, np.int32)
    split = split_rows(points)
    launch(
        "neighbours.nearest_rows",
        len(plan.lists) * BLOCK,
        *(points, *split),
        *(queries, *(split if queries is points else split_rows(queries)), points.shape[1]),
        *(*map(device_ints, plan), plan.ranges.shape[1], count, distances, indices),
    )
    return distances, indices
