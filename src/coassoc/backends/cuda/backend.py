"""The CUDA primitives, gathered as a backend."""

from __future__ import annotations

from types import ModuleType

import cupy
import numpy as np

from coassoc.backends.cuda import (
    counts,
    edges,
    kmeans,
    memory,
    nearest,
    neighbours,
    similarity,
    sparse,
    uelm,
)


class CudaBackend:
    name = "cuda"
    xp: ModuleType = cupy
    rounds_ahead, tile_values = 16, 2**25
    linkage_block = 896  # rows of 1,024 would collide in the host's cache as it merges

    asarray = staticmethod(memory.asarray)
    free_bytes = staticmethod(memory.free_bytes)
    matmul = staticmethod(cupy.matmul)
    centre_finder = staticmethod(nearest.TensorCentreFinder)
    move_rows = staticmethod(kmeans.move_rows)
    end_round = staticmethod(kmeans.end_round)
    seed_rows = staticmethod(kmeans.seed_rows)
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

    def __init__(self) -> None:
        """Raise unless the tensor-core kernel, which asks the most of the toolkit, runs."""
        if cupy.cuda.runtime.getDeviceCount() == 0:
            raise RuntimeError("no CUDA device is visible")
        point = cupy.zeros((1, 1), np.float32)
        self.centre_finder(point, np.arange(2))(point, np.arange(1))
        self.synchronize()

    def batch_bytes(self) -> int:
        return self.free_bytes() // 3

    def synchronize(self) -> None:
        cupy.cuda.Device().synchronize()
