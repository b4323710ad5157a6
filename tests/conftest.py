"""Fixtures that run CUDA code on the machine's GPU, or on the emulator if it has none."""

import contextlib
import importlib.util
import shutil
import sys
from collections.abc import Iterator
from typing import NamedTuple

import pynvml
import pytest
from emulator.card import Card, card


class Gpu(NamedTuple):
    """What the CUDA tests of this run use."""

    kind: str  # "real", "emulated" or "none"
    description: str


GPU = pytest.StashKey[Gpu]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--no-skips", action="store_true", help="fail the run if any test is skipped")
    parser.addoption("--emulate-gpu", action="store_true", help="emulate even if there is a GPU")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "gpu: uses the GPU, or the emulator")
    config.stash[GPU] = _choose_gpu(config.getoption("--emulate-gpu"))
    if config.stash[GPU].kind != "real":
        pynvml.nvmlDeviceGetCount = lambda: 0  # or an unused card would be warned of


def _choose_gpu(emulate: bool) -> Gpu:
    if importlib.util.find_spec("cupy") is None:
        return Gpu("none", "CuPy is not installed")
    import cupy

    with contextlib.suppress(cupy.cuda.runtime.CUDARuntimeError):
        if not emulate and cupy.cuda.runtime.getDeviceCount():
            return Gpu("real", cupy.cuda.runtime.getDeviceProperties(0)["name"].decode())
    if sys.platform != "linux" or not shutil.which("g++"):
        return Gpu("none", "there is no GPU, and the emulator needs Linux and g++")
    from emulator import modules

    modules.install()
    return Gpu("emulated", "kernels run on the CPU, with race and bounds checks")


def pytest_report_header(config: pytest.Config) -> str:
    gpu = config.stash[GPU]
    return f"GPU for the CUDA tests: {gpu.kind} ({gpu.description})"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """Mark the tests that use a GPU. On a real one, leave out the emulator's own."""
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if "cuda" in item.fixturenames or parameters.get("backend") == "cuda":
            item.add_marker("gpu")
    if config.stash[GPU].kind == "real":
        left_out = [item for item in items if "emulated_gpu" in item.fixturenames]
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]


def _refuse_skip(report: pytest.TestReport | pytest.CollectReport, config: pytest.Config) -> None:
    if config.getoption("--no-skips") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"--no-skips forbids this skip. {report.longrepr[2]}"


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item) -> Iterator[None]:
    report = yield
    _refuse_skip(report, item.config)
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Iterator[None]:
    report = yield
    _refuse_skip(report, collector.config)
    return report


def _plug_in_card(present: bool) -> None:
    card.reset(present=present)
    _forget_backend()


def _forget_backend() -> None:
    if backends := sys.modules.get("coassoc.backends"):
        backends.find_cuda.cache_clear()


@pytest.fixture(autouse=True)
def _real_card_hidden(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    """Make "auto" the CPU unless a test asks for `cuda`, as it is with the emulator."""
    if request.config.stash[GPU].kind == "real":
        monkeypatch.setattr("cupy.cuda.runtime.getDeviceCount", lambda: 0)
        monkeypatch.setattr(pynvml, "nvmlDeviceGetCount", lambda: 0)
        _forget_backend()


@pytest.fixture
def cuda(request: pytest.FixtureRequest) -> Iterator[None]:
    """Give the test a GPU, which "auto" takes for any size. Other tests see none."""
    gpu = request.config.stash[GPU]
    if gpu.kind == "none":
        pytest.skip(gpu.description)
    if gpu.kind == "real":
        request.getfixturevalue("monkeypatch").undo()
    _plug_in_card(True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("coassoc.backends.SMALL_ROWS", 0)
        yield
    _plug_in_card(False)


@pytest.fixture(params=["cpu", "cuda"])
def backend(request: pytest.FixtureRequest) -> str:
    """Run the test once with the name of each backend."""
    if request.param == "cuda":
        request.getfixturevalue("cuda")
    return request.param


@pytest.fixture
def emulated_gpu(cuda: None) -> Card:
    """Give the test the emulated card, to read its counters or set its size."""
    return card
