"""A real cluster of two worker processes on loopback."""

import os

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster, SchedulerPlugin
from reference.samples import blobs, canonical, noisy_table

from coassoc import CESBNMI, MREC, PCPA, ConsensusClustering, combine

MEMORY_LIMIT = 600 * 2**20
FEW = {"n_partitions": 5, "cluster_range": (3, 5), "backend": "cpu", "random_state": 0}


class Deliveries(SchedulerPlugin):
    """Notes the size of each result that a client asked for."""

    name = "deliveries"

    def start(self, scheduler):
        self.scheduler, self.sizes = scheduler, []

    def transition(self, key, start, finish, *args, **kwargs):
        if finish == "memory" and (task := self.scheduler.tasks[key]).who_wants:
            self.sizes.append(task.nbytes)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        # A paused worker would wait for ever. One that outgrows its limit is still restarted.
        dask.config.set({"distributed.worker.memory.pause": False}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            memory_limit=MEMORY_LIMIT,
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as cluster,
        Client(cluster) as client,
        dask.config.set({"coassoc.sample-rows": 500, "coassoc.kmeans-passes": 2}),
    ):
        client.register_plugin(Deliveries())
        yield client


@pytest.mark.usefixtures("client")
@pytest.mark.parametrize(
    "model",
    [CESBNMI(3, **FEW), MREC(3, n_hidden=30, **FEW), ConsensusClustering(3, **FEW)],
    ids=lambda model: type(model).__name__,
)
def test_estimators_agree_with_one_machine(model):
    X = blobs(1500)[0]
    expected = model.fit_predict(X)
    labels = model.fit_predict(da.from_array(X, chunks=400)).compute()
    assert canonical(labels) == canonical(expected)


@pytest.mark.usefixtures("client")
def test_combine_equals_one_machine():
    table = noisy_table(5000, 4)
    expected = combine(table, 3, backend="cpu")
    result = combine(da.from_array(table, chunks=500), 3, backend="cpu")
    np.testing.assert_array_equal(result.labels.compute(), expected.labels)
    np.testing.assert_allclose(result.confidence.compute(), expected.confidence)


def test_data_larger_than_a_worker_never_reaches_the_client(client):
    def make_block(block_id):
        block = np.tile(np.random.default_rng(block_id).random((3000, 64)), (10, 1))
        block[:, 0] += 50 * (np.arange(len(block)) % 3)
        return block

    X = da.map_blocks(make_block, chunks=((30_000,) * 44, (64,)), meta=np.empty((0, 0)))
    assert X.nbytes > MEMORY_LIMIT
    sizes, workers = client.cluster.scheduler.plugins["deliveries"].sizes, set(client.nthreads())
    sizes.clear()
    labels = PCPA(3, **FEW).fit(X).labels_
    assert 0 < sum(sizes) < X.nbytes / 1000
    expected = da.from_array(labels[:3].compute())[da.arange(len(X), chunks=30_000) % 3]
    assert sorted(expected[:3].compute()) == [0, 1, 2]
    assert (labels == expected).all().compute()
    assert set(client.nthreads()) == workers  # none was restarted for its memory


def test_losing_a_worker_loses_nothing(client, tmp_path):
    def read(block, block_id):
        """The third reading of the last block, in a Lloyd round, ends its worker's process."""
        if block_id[0] == 7:
            with (tmp_path / "readings").open("a") as readings:
                readings.write(".")
            if len((tmp_path / "readings").read_text()) == 3:
                os._exit(1)
        return block

    X = da.from_array(np.random.default_rng(0).normal(size=(4000, 3)), chunks=500)
    expected, workers = PCPA(4, **FEW).fit(X), set(client.nthreads())
    model = PCPA(4, **FEW).fit(X.map_blocks(read, meta=X._meta))
    assert len(workers - set(client.nthreads())) == 1
    np.testing.assert_array_equal(model.labels_.compute(), expected.labels_.compute())
    np.testing.assert_array_equal(model.confidence_.compute(), expected.confidence_.compute())
