"""Arrays that start on the GPU stay there."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import pcpa
from reference.samples import blobs, canonical, noisy_table

from coassoc import CESBNMI, PCPA, Ensemble, backends, combine, members, scores

X, TRUTH = blobs(30)
SMALL = {"n_partitions": 2, "cluster_range": (3, 3), "random_state": 0}


class DlpackOnly:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class InterfaceOnly:
    def __init__(self, array):
        self.owner, self.__cuda_array_interface__ = array, array.__cuda_array_interface__


@pytest.fixture
def cupy(cuda):
    import cupy

    return cupy


@pytest.mark.parametrize("wrap", [lambda array: array, DlpackOnly, InterfaceOnly])
def test_device_data_gives_device_labels(cupy, backend, wrap):
    data = wrap(cupy.asarray(X))
    model = PCPA(3, backend=backend, **SMALL).fit(data)
    table = members.kmeans_ensemble(data, [3], backend=backend, random_state=0).labels
    combined = combine(wrap(table), 3, backend=backend).labels
    for labels in (model.labels_, model.predict(data), combined):
        assert isinstance(labels, cupy.ndarray)
        assert canonical(labels.get()) == TRUTH.tolist()
    assert isinstance(model.predict(X), np.ndarray)


def test_everything_read_off_a_device_table_is_on_the_device(cupy):
    table = noisy_table(20, 3, abstain=0.2)
    there = Ensemble(cupy.asarray(np.where(table < 0, np.nan, table)))
    here = Ensemble(table, backend="cpu")
    for read in (
        Ensemble.contingency,
        scores.point_weights,
        scores.eci,
        scores.partition_weights,
        scores.stability,
        scores.select_clusters,
        lambda ensemble: ensemble.labels,
        lambda ensemble: ensemble.coassociation().to_dense(),
        lambda ensemble: ensemble.coassociation() @ ensemble.hypergraph(dense=True),
        lambda ensemble: ensemble.labels.T @ ensemble.coassociation(),
        lambda ensemble: combine(ensemble, 2).confidence,
    ):
        assert_allclose(read(there).get(), read(here), rtol=1e-6)
    assert_array_equal(there.hypergraph().get().toarray(), pcpa.one_hot(table))


@pytest.mark.parametrize("estimator", [PCPA, CESBNMI])
def test_nothing_of_the_datas_length_crosses_during_a_fit(cupy, emulated_gpu, estimator):
    crossed = []
    for n in (120, 1200):
        data = cupy.asarray(blobs(n, 2, spread=0.01)[0])
        emulated_gpu.reset_counters()
        estimator(3, **SMALL).fit(data).predict(data)
        crossed.append((emulated_gpu.to_host.bytes, emulated_gpu.to_device.bytes))
    assert (np.diff(crossed, axis=0) < 1080).all()


@pytest.mark.parametrize("asked", ["auto", "cuda"])
def test_a_model_fitted_on_a_gpu_loads_without_one(cupy, emulated_gpu, asked):
    model = PCPA(3, backend=asked, **SMALL).fit(cupy.asarray(X))
    labels, stored = model.predict(cupy.asarray(X)).get(), pickle.dumps(model)
    assert isinstance(model.labels_, cupy.ndarray)
    emulated_gpu.reset(present=False)
    backends.find_cuda.cache_clear()
    restored = pickle.loads(stored).set_params(backend="auto")
    assert_array_equal(restored.labels_, labels)
    assert_array_equal(restored.predict(X), labels)
    assert_array_equal(restored.consensus_.confidence, 1)
    assert_array_equal(combine(restored.ensemble_, 3).labels, labels)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([[0.0], [np.nan]], "contains NaN"),
        ([[0.0], [-np.inf]], "contains infinity"),
        ([0.0, 1.0], "2-D"),
        (np.zeros((0, 2)), "at least one row"),
        ([[1j], [2j]], "real numbers"),
    ],
)
def test_bad_device_data(cupy, data, message):
    with pytest.raises(ValueError, match=message):
        PCPA(1).fit(cupy.asarray(data))
