"""Work that cannot fit in host memory is refused before it takes any."""

import tracemalloc

import numpy as np
import pytest

from coassoc import Ensemble, combine
from coassoc.backends import get_backend

FREE = 2**26


@pytest.fixture
def little_memory(monkeypatch):
    return lambda: monkeypatch.setattr(type(get_backend("cpu")), "free_bytes", lambda _: FREE)


def refused(call, message):
    tracemalloc.start()
    try:
        with pytest.raises(MemoryError, match=message + r".* needs [\d.]+ GiB.* free\. \w"):
            call()
        assert tracemalloc.get_traced_memory()[1] < FREE / 4
    finally:
        tracemalloc.stop()


def test_a_long_table(little_memory):
    little_memory()
    table = np.broadcast_to(np.int8(0), (1_000_000, 30))
    refused(lambda: Ensemble(table, backend="cpu"), "Reading the label table")


def test_a_wide_embedding(little_memory):
    ensemble = Ensemble(np.random.default_rng(0).integers(99, size=(40_000, 3)), backend="cpu")
    little_memory()
    refused(lambda: combine(ensemble, 200, "hbgf"), "Embedding .* rows in 200 dimensions")


def test_confidence_among_thousands_of_clusters(little_memory):
    result = combine(np.arange(4000)[:, None] // [2, 2], 2000, "eac", backend="cpu")
    little_memory()
    refused(lambda: result.confidence, "Counting 4,000 base clusters by 2,000")
