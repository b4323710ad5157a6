"""Cards shared with other libraries, second cards, and inputs that CuPy treats unlike NumPy."""

import sys
from types import SimpleNamespace

import dask.array
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference.samples import blobs, canonical, noisy_table

from coassoc import MREC, PCPA, ConsensusClustering, Ensemble, annotated, combine, metrics, scores
from coassoc.backends import get_backend, to_host
from coassoc.backends.points import dense_rows

X, TRUTH = blobs(30)
SMALL = {"n_partitions": 2, "cluster_range": (3, 3), "random_state": 0}


@pytest.fixture
def cupy(cuda):
    import cupy

    return cupy


def rmm_resource(name, **members):
    return type(name, (SimpleNamespace,), {})(**members)


POOL = rmm_resource("PoolMemoryResource", pool_size=lambda: 2**32)
TRACKED = rmm_resource("Tracking", get_allocated_bytes=lambda: 2**30, upstream_mr=POOL)


@pytest.mark.parametrize(
    ("resource", "held"),
    [
        (rmm_resource("CudaMemoryResource"), 0),
        (POOL, 2**32),
        (TRACKED, 3 * 2**30),
        (rmm_resource("CudaAsyncMemoryResource"), 2**33 - 1000),
    ],
)
def test_memory_in_an_rmm_pool_counts_as_free(cupy, monkeypatch, resource, held):
    allocator = SimpleNamespace(__module__="rmm.allocators.cupy")
    rmm = SimpleNamespace(mr=SimpleNamespace(get_current_device_resource=lambda: resource))
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "rmm", rmm)
        patch.setattr(cupy.cuda, "get_allocator", lambda: allocator)
        patch.setattr(cupy.cuda.runtime, "memGetInfo", lambda: (1000, 2**33))
        assert get_backend("cuda").free_bytes() == 1000 + held


@pytest.mark.parametrize("view", [lambda a: a, lambda a: a.T, lambda a: a[::2, ::-1]])
def test_a_large_upload_pins_nothing(emulated_gpu, view):
    array = view(np.arange(5_000_000, dtype=np.int32).reshape(-1, 1000))
    assert_array_equal(get_backend("cuda").asarray(array, np.float64).get(), array)
    assert emulated_gpu.pinned_bytes < 1024


def test_a_tensor_is_read_after_its_stream(cupy):
    class Tensor:
        """Holds its values only once the reader has named a stream to wait for them."""

        array = cupy.zeros(3)
        __cuda_array_interface__ = array.__cuda_array_interface__
        __dlpack_device__ = array.__dlpack_device__

        def __dlpack__(self, *, stream=None, **options):
            self.array += stream is not None
            return self.array.__dlpack__(stream=stream, **options)

    assert_array_equal(to_host(Tensor()), 1)


@pytest.mark.parametrize("kind", [PCPA, MREC, ConsensusClustering])
def test_a_fit_runs_on_the_card_of_its_data(cupy, emulated_gpu, kind):
    emulated_gpu.count, first = 2, cupy.asarray(X)
    with cupy.cuda.Device(1):
        second = cupy.asarray(X)
    model = kind(3, **SMALL | {"n_partitions": 5}).fit(second)
    results = [model.labels_, model.predict(second), model.predict(first)]
    assert [labels.device.id for labels in results] == [1, 1, 0]
    assert [metrics.ari(labels, TRUTH) for labels in results] == [1, 1, 1]
    assert canonical(model.predict(X)) == TRUTH.tolist()
    assert emulated_gpu.current == 0


def test_results_keep_to_their_card(cupy, emulated_gpu):
    emulated_gpu.count, table = 2, noisy_table(20, 3)
    with cupy.cuda.Device(1):
        there = cupy.asarray(table)
    for read in (
        lambda ensemble: combine(ensemble, 2).confidence,
        lambda ensemble: ensemble.labels,
        lambda ensemble: ensemble.coassociation().to_dense(),
        lambda ensemble: scores.stability(ensemble, reference=Ensemble(table)),
    ):
        found = read(Ensemble(there))
        assert found.device.id == 1
        assert_allclose(found.get(), read(Ensemble(table, backend="cpu")), rtol=1e-6)
    with cupy.cuda.Device(1):
        rows = Ensemble(there).H.rows
    with pytest.raises(ValueError, match="runs on card 0, but data is on 1"):
        dense_rows(get_backend("cuda"), rows, slice(None))


def test_cluster_obsm_takes_a_dask_array_of_device_blocks(cupy):
    blocks = dask.array.from_array(X, (15, -1)).map_blocks(cupy.asarray, meta=cupy.empty((0, 0)))
    adata = SimpleNamespace(obs=pd.DataFrame(index=range(len(X))), obsm={"X_pca": blocks}, uns={})
    annotated.cluster_obsm(adata, model=PCPA(3, **SMALL))
    assert canonical(adata.obs["consensus"].cat.codes) == TRUTH.tolist()


@pytest.mark.parametrize("dtype", [np.longdouble, ">f8"])
def test_types_that_cupy_lacks(cuda, dtype):
    model = PCPA(3, backend="cuda", **SMALL).fit(X.astype(dtype))
    assert canonical(model.predict(X.astype(dtype))) == TRUTH.tolist()


def test_cudf_frames_give_device_results(cupy):
    class DataFrame:
        """Like cuDF's, it has neither array protocol, and will not turn into NumPy unasked."""

        __module__ = "cudf.core.dataframe"

        def __init__(self, values):
            self.frame = frame = pd.DataFrame(values)
            self.iloc, self.index, self.shape, self.ndim = None, frame.index, frame.shape, 2

        def __array__(self, *arguments, **options):
            raise TypeError("Implicit conversion to a host NumPy array is not allowed")

        def to_cupy(self):
            return cupy.asarray(self.frame.to_numpy())

        def to_pandas(self):
            return self.frame

    text = np.array([["a", "x"], ["b", "y"], ["c", None]])[TRUTH]
    for labels in (PCPA(3, **SMALL).fit_predict(DataFrame(X)), combine(DataFrame(text), 3).labels):
        assert canonical(labels.get()) == TRUTH.tolist()


@pytest.mark.parametrize("linkage", ["average", "single", "complete"])
def test_weights_that_a_card_flushes_to_zero(cuda, linkage):
    """Only the faint partition parts the first two groups, and only it relates the last two."""
    table = np.array([[0, 0], [0, 1], [1, 2], [2, 2], [3, 3]]).repeat(3, axis=0)
    options = {"partition_weights": [1, 1e-40], "linkage": linkage}
    cpu, gpu = (combine(table, 3, backend=name, **options) for name in ("cpu", "cuda"))
    assert canonical(gpu.labels) == canonical(cpu.labels) == [0] * 6 + [1] * 6 + [2] * 3


def test_any_step_explains_a_full_card(emulated_gpu):
    ensemble = Ensemble(noisy_table())
    emulated_gpu.total_bytes = emulated_gpu.used_bytes
    with pytest.raises(MemoryError, match=r"^eci ran out of GPU memory.* other programs"):
        scores.eci(ensemble)
    with pytest.raises(MemoryError, match=r"^Ensemble.labels ran out of GPU memory"):
        _ = ensemble.labels
