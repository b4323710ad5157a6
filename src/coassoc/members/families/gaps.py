"""Squared distances to many points at once, for the families whose steps run on the host."""

from __future__ import annotations

import numpy as np

from coassoc.backends.compiler import helper, kernel
from coassoc.backends.cpu import simd

TILE = 64
"""Points that are measured together, in four vectors."""


@kernel
def tiled(points: np.ndarray) -> np.ndarray:
    """Return (tiles, features, TILE), in which a tile's values of one feature lie side by side."""
    tiles = np.zeros((-(-len(points) // TILE), points.shape[1], TILE), np.float32)
    for row in range(len(points)):
        put(tiles, row, points[row])
    return tiles


@helper
def put(tiles: np.ndarray, row: int, point: np.ndarray) -> None:
    for feature in range(len(point)):
        tiles[row // TILE, feature, row % TILE] = point[feature]


@kernel
def least_gaps(tiles: np.ndarray, queries: np.ndarray, out: np.ndarray) -> None:
    """Write each tiled point's squared distance to its nearest query. `out` has whole tiles."""
    n_features = tiles.shape[1]
    for tile in range(len(tiles)):
        w = x = y = z = simd.splat(np.float32(np.inf), 16)
        for query in range(len(queries)):
            a = b = c = d = simd.splat(np.float32(0), 16)
            for feature in range(n_features):
                at, value = (tile * n_features + feature) * TILE, queries[query, feature]
                a = simd.add_square(a, simd.load(tiles, at, 16), value)
                b = simd.add_square(b, simd.load(tiles, at + 16, 16), value)
                c = simd.add_square(c, simd.load(tiles, at + 32, 16), value)
                d = simd.add_square(d, simd.load(tiles, at + 48, 16), value)
            w, x = simd.minimum(w, a), simd.minimum(x, b)
            y, z = simd.minimum(y, c), simd.minimum(z, d)
        simd.store(out, tile * TILE, w)
        simd.store(out, tile * TILE + 16, x)
        simd.store(out, tile * TILE + 32, y)
        simd.store(out, tile * TILE + 48, z)
