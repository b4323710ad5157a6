"""Dask arrays of each backend's blocks, computed in this process."""

import dask
import dask.array as da
import numpy as np
import pytest

from coassoc.backends import export, to_host


@pytest.fixture
def sample_rows():
    """Use the synchronous scheduler and a sample of 200 rows; call it for another size."""
    with dask.config.set({"scheduler": "synchronous", "coassoc.sample-rows": 200}):
        yield lambda size: dask.config.set({"coassoc.sample-rows": size})


@pytest.fixture
def shard(backend, sample_rows):
    """Cut an array into three unequal blocks and an empty one."""

    def cut(X):
        n = len(X)
        chunks = ((n // 5, 0, n // 2, n - n // 5 - n // 2), X.shape[1])
        return da.from_array(export(X, backend == "cuda"), chunks=chunks, asarray=False)

    return cut


@pytest.fixture
def computed(backend):
    """Compute a lazy result block by block, and check that its blocks are like the input's."""

    def compute(lazy):
        blocks = dask.compute(*lazy.to_delayed().ravel())
        for block in (*blocks, lazy._meta):
            assert type(block).__module__.startswith("numpy") == (backend == "cpu")
            assert block.dtype == lazy.dtype
        values = np.concatenate(list(map(to_host, blocks)))
        assert values.shape == lazy.shape
        return values

    return compute
