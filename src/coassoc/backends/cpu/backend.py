"""The CPU's primitives, gathered as a backend."""

from __future__ import annotations

from types import ModuleType
from typing import Any

import numpy as np

from coassoc.backends import host_memory, to_host
from coassoc.backends.base import Backend
from coassoc.backends.cpu import (
    blas,
    counts,
    edges,
    nearest,
    neighbours,
    seeding,
    similarity,
    sparse,
    tally,
    uelm,
)


class CpuBackend:
    name = "cpu"
    xp: ModuleType = np
    rounds_ahead, linkage_block, tile_values = 1, 512, 2**22

    matmul = staticmethod(blas.matmul)
    centre_finder = staticmethod(nearest.BoundedCentreFinder)
    move_rows = staticmethod(tally.move_rows)
    end_round = staticmethod(tally.end_round)
    seed_rows = staticmethod(seeding.seed_rows)
    nearest_rows = staticmethod(neighbours.nearest_rows)
    sum_rows = staticmethod(sparse.sum_rows)
    store_rows = staticmethod(sparse.store_rows)
    sparse_product = staticmethod(sparse.sparse_product)
    transpose = staticmethod(sparse.transpose)
    symmetrised = staticmethod(edges.symmetrised)
    contract = staticmethod(edges.contract)
    cut_weights = staticmethod(edges.cut_weights)
    move_vertices = staticmethod(edges.move_vertices)
    activate = staticmethod(uelm.activate)
    add_to_clusters = staticmethod(uelm.add_to_clusters)
    leading_eigenpairs = staticmethod(uelm.leading_eigenpairs)
    contingency = staticmethod(counts.contingency)
    pair_sums = staticmethod(counts.pair_sums)
    overlaps = staticmethod(counts.overlaps)
    union_xlogx = staticmethod(counts.union_xlogx)
    best_neighbours = staticmethod(similarity.best_neighbours)
    row_maxima = staticmethod(similarity.row_maxima)
    pool_similarities = staticmethod(similarity.pool_similarities)

    def asarray(self, array: Any, dtype: Any = None) -> np.ndarray:
        return np.asarray(to_host(array), dtype, order="C")

    def free_bytes(self) -> int:
        return host_memory.free_bytes()

    def batch_bytes(self) -> int:
        return min(self.free_bytes() // 4, 2**29)  # larger batches run no faster

    def synchronize(self) -> None:
        """Nothing is ever queued."""


CPU: Backend = CpuBackend()
