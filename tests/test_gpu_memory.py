"""Fits on a small card, and on one whose memory another process takes."""

from functools import partial

import numpy as np
import pytest
from reference.samples import blobs, canonical, noisy_table

from coassoc import CESBNMI, MREC, PCPA, ConsensusClustering, combine
from coassoc.backends import get_backend, to_host
from coassoc.data.frame import normalise
from coassoc.metrics import ari
from coassoc.numerics.kmeans import Batch, KMeansSettings, kmeans, nearest_centres

COUNTS = np.array([2, 3, 4] * 4)


@pytest.fixture
def points(emulated_gpu):
    return normalise(get_backend("cuda"), blobs(300, 2, 4, spread=1)[0])[0]


def run(points, starts=None, make_batch=None):
    rng, settings = np.random.default_rng(0), KMeansSettings(max_iter=4, row_fraction=0.8)
    runs = kmeans(get_backend("cuda"), points, COUNTS, rng, None, settings, starts, make_batch)
    return list(map(to_host, runs))


@pytest.mark.parametrize("is_seeded", [True, False])
def test_a_batch_that_runs_out_midway_is_retried_smaller(emulated_gpu, points, is_seeded):
    starts, sizes, room = (
        None if is_seeded else points[: COUNTS.sum()],
        [],
        emulated_gpu.total_bytes,
    )

    class Crowded(Batch):
        """Loses the card once its centres have moved, unless it is small."""

        def iterate(self, report):
            result = super().iterate(report)
            sizes.append(len(self.counts))
            emulated_gpu.total_bytes = room if len(self.counts) <= 3 else emulated_gpu.used_bytes
            try:
                self.centres.copy()
                return result
            finally:
                emulated_gpu.total_bytes = room

    np.testing.assert_equal(run(points, starts, Crowded), run(points, starts))
    assert sizes[0] == len(COUNTS)
    assert sum(size for size in sizes if size <= 3) == len(COUNTS)


def test_a_budget_that_is_too_hopeful_ends_in_a_clear_error(emulated_gpu, points, monkeypatch):
    cuda, held = get_backend("cuda"), emulated_gpu.used_bytes
    emulated_gpu.reset_counters()
    expected, peak = run(points), emulated_gpu.peak_bytes
    monkeypatch.setattr(type(cuda), "batch_bytes", lambda _: 2**30)
    emulated_gpu.total_bytes = peak * 2 // 3
    np.testing.assert_equal(run(points), expected)

    emulated_gpu.total_bytes = held + expected[0].nbytes + 4096
    with pytest.raises(MemoryError, match=r"even with one member at a time.* other programs"):
        run(points)
    assert emulated_gpu.used_bytes == held

    emulated_gpu.total_bytes = held + expected[0].nbytes * 2
    labels = nearest_centres(cuda, points, cuda.asarray(expected[1]), COUNTS)
    np.testing.assert_array_equal(to_host(labels), expected[0])


@pytest.mark.parametrize("matrix", ["mean", "itou"])
def test_a_linkage_takes_smaller_blocks_and_then_explains(emulated_gpu, matrix):
    table = noisy_table(330, 10, noise=0.4)
    run = partial(combine, table, 3, "eac", matrix=matrix, backend="cuda")
    expected, peak = canonical(run().labels), emulated_gpu.peak_bytes
    emulated_gpu.total_bytes = peak // 2
    assert ari(run().labels, expected) > 0.9  # ties may fall otherwise
    emulated_gpu.total_bytes = peak // (12 if matrix == "mean" else 20)
    with pytest.raises(MemoryError, match=r"The linkage ran out .* other programs"):
        run()
    emulated_gpu.total_bytes = 2 * peak
    assert canonical(run().labels) == expected


@pytest.mark.parametrize(
    "model",
    [
        PCPA(3, n_partitions=12),
        CESBNMI(3, n_partitions=4, cluster_range=(3, 6)),
        MREC(3, n_partitions=5, n_hidden=125, cluster_range=(3, 6)),
        ConsensusClustering(3, n_partitions=5),
    ],
    ids=lambda model: type(model).__name__,
)
def test_mnist_proportions_fit_an_8_gib_card_unstreamed(emulated_gpu, model):
    """An eighth of the features, and so about an eighth of the default members and units."""
    X = blobs(300, 98)[0].astype(np.float32)
    emulated_gpu.total_bytes = 8 * 2**30 * X.size // (70_000 * 784)
    model.set_params(backend="cuda", random_state=0).fit(X)
    assert model.ensemble_.n_points == len(X)
    assert emulated_gpu.peak_bytes < emulated_gpu.total_bytes / 2
