"""The DBSCAN, CURE, SOM and pCluster families."""

import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from reference import uelm as reference
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score

from coassoc import PCPA
from coassoc.backends import get_backend, to_host
from coassoc.data.workspace import Workspace
from coassoc.members import FAMILIES, make_ensemble
from coassoc.members.families import cure, dbscan, pcluster, som
from coassoc.members.families.cure import cure as cure_representatives

NAMES = ["dbscan", "cure", "som", "pcluster"]


def run(name, X, counts, backend="cpu"):
    workspace = Workspace(get_backend(backend), X)
    labels, labeller = FAMILIES[name](workspace, np.array(counts), np.random.default_rng(0))
    return to_host(labels), labeller


def test_dbscan_equals_scikit_learn(backend):
    X = make_moons(200, noise=0.1, random_state=0)[0]
    labels, labeller = run("dbscan", X, [2, 2, 2], backend)
    radii = np.sqrt(labeller.radii) / labeller.reduction.frame.scale
    for ours, radius, share in zip(labels, radii, [7 / 12, 9 / 12, 11 / 12], strict=True):
        peer = DBSCAN(radius, min_samples=labeller.min_samples).fit(X)
        core = peer.core_sample_indices_
        assert len(core) / len(X) == pytest.approx(share, abs=0.02)
        assert adjusted_rand_score(peer.labels_[core], ours[core]) == 1
        np.testing.assert_array_equal(ours < 0, peer.labels_ < 0)
        nearest_core = core[cdist(X, X[core]).argmin(axis=1)]
        np.testing.assert_array_equal(ours[ours >= 0], ours[nearest_core][ours >= 0])
    assert (to_host(labeller(get_backend(backend), X[:1] + 100)) == -1).all()


@pytest.mark.parametrize(("n_clusters", "shrink"), [(2, 0.3), (5, 0.6), (25, 0.2)])
def test_cure_equals_the_literal_algorithm(n_clusters, shrink):
    X = np.random.default_rng(n_clusters).uniform(-1, 1, (60, 3)).astype(np.float32)
    found, clusters = cure_representatives(X, n_clusters, shrink)
    expected = reference.cure(X.astype(float), n_clusters, shrink)
    gaps = cdist(found, np.vstack(expected))
    assert max(gaps.min(axis=0).max(), gaps.min(axis=1).max()) < 1e-5
    owners = np.repeat(np.arange(n_clusters), [len(part) for part in expected])
    assert adjusted_rand_score(owners[gaps.argmin(axis=1)], clusters) == 1


def test_som_equals_the_batch_rule(backend):
    X = np.random.default_rng(0).uniform(-1, 1, (80, 3)).astype(np.float32)
    engine = get_backend(backend)
    units = som.train_maps(engine, engine.asarray(X), X[:8], np.array([3, 5]))
    radii = np.geomspace(1, som.LAST_RADIUS, som.EPOCHS)
    grids = [[(0, 0), (0, 1), (1, 0)], [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1)]]
    for own, grid in zip([slice(3), slice(3, 8)], grids, strict=True):
        expected = reference.batch_som(X, X[own], np.array(grid), radii)
        np.testing.assert_allclose(units[own], expected, atol=1e-5)


def test_mined_biclusters_are_delta_pclusters():
    values = np.random.default_rng(0).normal(size=(120, 8)).astype(np.float32)
    found = pcluster.mine(values, 6, np.random.default_rng(0))
    holds = found.scores(get_backend("cpu"), values) <= found.delta / 2
    assert found.columns.shape == (6, 4)
    for rows, columns in zip(holds, found.columns, strict=True):
        assert rows.sum() >= 10
        assert reference.largest_pscore(values[rows][:, columns]) <= found.delta + 1e-5


def test_pcluster_finds_shifted_patterns_that_distance_misses(backend):
    rng = np.random.default_rng(0)
    truth = np.arange(90) % 3
    X = rng.normal(size=(3, 12))[truth] + rng.normal(0, 20, (90, 1)) + rng.normal(0, 0.01, (90, 12))
    assert adjusted_rand_score(truth, run("pcluster", X, [3], backend)[0][0]) == 1
    assert adjusted_rand_score(truth, run("kmeans", X, [3])[0][0]) < 0.1


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
def test_rows_outside_the_sample_and_new_rows_are_labelled(name, layout, backend, monkeypatch):
    for module in (cure, dbscan, pcluster, som):
        monkeypatch.setattr(module, "_SAMPLE", 60)
    X, truth = make_blobs(100, 55, centers=3, cluster_std=0.2, random_state=0)
    labels, labeller = run(name, layout(X), [3], backend)
    clustered = labels[0] >= 0
    assert clustered.mean() > 0.7
    assert adjusted_rand_score(truth[clustered], labels[0][clustered]) > 0.95
    on_cpu = pickle.loads(pickle.dumps(labeller))(get_backend("cpu"), X[::-3])
    np.testing.assert_array_equal(on_cpu, labels[:, ::-3])


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("shape", [(1, 1), (2, 70), (9, 1)])
def test_tiny_and_constant_data(name, shape):
    for X in (np.ones(shape), np.random.default_rng(0).normal(size=shape)):
        labels = run(name, X, [1, shape[0]])[0]
        assert labels.shape == (2, shape[0])
        assert len(np.unique(labels[0][labels[0] >= 0])) == 1


def test_sparse_data_is_never_made_dense():
    X = scipy.sparse.random_array((3000, 20_000), density=1e-3, format="csr", random_state=0)
    settings = {"n_partitions": 4, "cluster_range": (3, 3), "backend": "cpu"}
    make_ensemble(X[:50], NAMES, **settings)
    tracemalloc.start()
    make_ensemble(X, NAMES, **settings)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 3000 * 20_000 / 3


def test_families_serve_other_estimators_and_repeat():
    X, truth = make_blobs(150, 6, centers=3, random_state=1)
    first, second = (
        PCPA(3, members=NAMES, n_partitions=12, random_state=0).fit(X) for _ in range(2)
    )
    np.testing.assert_array_equal(first.ensemble_.labels, second.ensemble_.labels)
    np.testing.assert_array_equal(first.predict(X), first.labels_)
    assert adjusted_rand_score(truth, first.labels_) == 1
