"""A weighted sample that stands for many points in k-means (Bachem, Lucic and Krause 2018)."""

from __future__ import annotations

import numpy as np

from coassoc.backends import to_host
from coassoc.backends.base import Array, Backend, Points
from coassoc.numerics.points import squared_lengths, take_points


def coreset(
    backend: Backend, points: Points, size: int, rng: np.random.Generator
) -> tuple[Points, Array]:
    """Return between half and all of `size` centred points, give or take chance, with weights.

    Half are drawn evenly, and half by their squared length. So a small, far group is kept where an
    even sample would miss it. The weights undo that bias.
    """
    squares = to_host(squared_lengths(backend, points)).astype(np.float64)
    for _ in range(4):  # a row that is sure to be drawn must leave the other draws to the rest
        np.minimum(squares, squares.sum() * 2 / size, out=squares)
    chances = np.minimum(size / 2 * (1 / len(squares) + squares / (squares.sum() or 1)), 1)
    rows = np.flatnonzero(rng.random(len(chances)) < chances)
    return take_points(points, backend.asarray(rows)), backend.asarray(1 / chances[rows])
