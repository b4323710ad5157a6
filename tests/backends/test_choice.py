import warnings
from types import SimpleNamespace

import numpy as np
import pynvml
import pytest
import scipy.sparse
from reference.samples import blobs, noisy_table

from coassoc import PCPA, GpuUnavailableError, backends, combine, metrics
from coassoc.backends import SMALL_ROWS


@pytest.fixture
def unusable_cupy(monkeypatch):
    monkeypatch.setattr(backends, "find_cuda", lambda: "ImportError: no CuPy")
    monkeypatch.setattr(backends, "SMALL_ROWS", 0)
    backends._warn_about_idle_card.cache_clear()
    yield
    backends._warn_about_idle_card.cache_clear()


def mock_driver(monkeypatch, n_cards, cuda_version=12_040):
    answers = {
        "nvmlInit": None,
        "nvmlShutdown": None,
        "nvmlDeviceGetCount": n_cards,
        "nvmlDeviceGetHandleByIndex": 0,
        "nvmlDeviceGetMemoryInfo": SimpleNamespace(free=1, total=2),
        "nvmlDeviceGetName": "Tesla T4",
        "nvmlDeviceGetPciInfo": SimpleNamespace(busId="0"),
        "nvmlSystemGetDriverVersion": "550",
        "nvmlSystemGetCudaDriverVersion": cuda_version,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, lambda *_, answer=answer: answer)


def test_auto_takes_a_usable_gpu(cuda):
    assert combine(noisy_table(12), 2, "eac").backend == "cuda"


def test_without_a_card_auto_is_quiet_and_cuda_is_an_error(unusable_cupy, monkeypatch):
    mock_driver(monkeypatch, 0)
    assert combine(noisy_table(), 2).backend == "cpu"
    with pytest.raises(GpuUnavailableError, match=r"no CuPy.*Use backend='cpu'"):
        combine(noisy_table(), 2, backend="cuda")


@pytest.mark.parametrize(
    ("version", "advice"), [(11_080, "upgrade"), (12_040, "cuda12"), (13_000, "cuda13")]
)
def test_an_idle_card_is_mentioned_once(unusable_cupy, monkeypatch, version, advice):
    mock_driver(monkeypatch, 1, version)
    backends.get_backend("cpu")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert [combine(noisy_table(), 2).backend for _ in range(2)] == ["cpu", "cpu"]
    (warning,) = caught
    assert "Tesla T4" in str(warning.message)
    assert advice in str(warning.message)
    with pytest.raises(GpuUnavailableError, match=advice):
        backends.get_backend("cuda")


@pytest.mark.parametrize("refused", ["nvmlDeviceGetMemoryInfo", "nvmlDeviceGetPciInfo"])
def test_a_card_that_refuses_a_question_is_still_mentioned(unusable_cupy, monkeypatch, refused):
    def refuse(handle):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)

    mock_driver(monkeypatch, 1)
    monkeypatch.setattr(pynvml, refused, refuse)
    with pytest.warns(UserWarning, match="Tesla T4"):
        combine(noisy_table(), 2)


def test_small_host_data_never_wakes_the_card(monkeypatch):
    monkeypatch.setattr(backends, "find_cuda", lambda: pytest.fail("The card was asked for."))
    X, truth = blobs(150)
    model = PCPA(3, n_partitions=4).fit(X)
    assert model.backend_ == combine(noisy_table().tolist(), 2).backend == "cpu"
    assert metrics.ari(truth.tolist(), model.predict(X)) > 0.9


def test_where_auto_turns_to_the_card(cuda, monkeypatch):
    import cupy

    monkeypatch.setattr(backends, "SMALL_ROWS", SMALL_ROWS)
    for data, expected in [
        (np.empty((9_999, 100)), "cpu"),
        (np.empty((10_000, 1)), "cuda"),
        (np.empty((1_000, 1_000)), "cuda"),
        (scipy.sparse.eye_array(5_000, format="csr"), "cpu"),
        (cupy.zeros((2, 2)), "cuda"),
    ]:
        assert backends.get_backend("auto", data).name == expected
    assert backends.get_backend("cuda", np.empty((2, 2))).name == "cuda"


def test_unknown_backend():
    with pytest.raises(ValueError, match="backend='gpu' is unknown"):
        combine(noisy_table(), 2, backend="gpu")
