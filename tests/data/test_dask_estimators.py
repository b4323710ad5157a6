"""The estimators on Dask arrays, against one machine and the equations."""

import pickle
import subprocess
import sys

import dask
import dask.array as da
import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from matplotlib.figure import Figure
from reference import uelm as reference
from reference.samples import blobs, canonical
from sklearn.cluster import AgglomerativeClustering, KMeans

from coassoc import CESBNMI, MREC, PCPA, UELM, ConsensusClustering, plot
from coassoc.backends import get_backend, to_host
from coassoc.consensus.results import Consensus
from coassoc.data.dask_rows import DaskRows
from coassoc.data.kmeans import finish_kmeans
from coassoc.data.workspace import Workspace
from coassoc.ensemble import Ensemble
from coassoc.numerics.kmeans import KMeansSettings, kmeans

FEW = {"n_partitions": 4, "cluster_range": (3, 5), "random_state": 0}


@pytest.mark.parametrize(
    ("model", "sampled"),
    [
        (PCPA(3, **FEW), ()),
        (CESBNMI(3, **FEW), ()),
        (MREC(3, members=("kmeans", "som"), n_hidden=20, **FEW), ("som",)),
        (ConsensusClustering(3, members="spectral", metric="cosine", **FEW), None),
    ],
    ids=lambda value: type(value).__name__,
)
def test_labels_agree_with_one_machine(backend, shard, computed, model, sampled):
    X = blobs(450)[0]
    expected = model.set_params(backend="cpu").fit(X).labels_
    model.set_params(backend=backend).fit(shard(X))
    assert model.consensus_.sampled == (("spectral", "consensus") if sampled is None else sampled)
    labels = computed(model.labels_)
    assert canonical(labels) == canonical(expected)
    np.testing.assert_array_equal(computed(model.predict(shard(X))), labels)
    confidence = computed(model.confidence_)

    loaded = pickle.loads(pickle.dumps(model)).set_params(backend="cpu")
    assert loaded.labels_ is None
    np.testing.assert_array_equal(loaded.predict(X), labels)
    if isinstance(model, ConsensusClustering):  # each row has its anchor's confidence
        model = loaded._labeller
        own = loaded._map(
            lambda at, rows: [*model.results(at, model.finder.locate(at, rows))][1], X
        )
        np.testing.assert_allclose(confidence, own, 1e-4)
        return
    table = loaded._map(lambda *rows: loaded.ensemble_.labeller(*rows).T, X)
    whole = Consensus.of_points(Ensemble(table, backend="cpu"), "any", labels)
    np.testing.assert_allclose(confidence, whole.confidence)


@pytest.mark.usefixtures("sample_rows")
def test_an_array_within_the_sample_gives_one_machines_result():
    X = np.random.default_rng(0).normal(size=(150, 3))
    expected, model = PCPA(4, **FEW).fit(X), PCPA(4, **FEW).fit(da.from_array(X, chunks=40))
    np.testing.assert_array_equal(model.labels_.compute(), expected.labels_)


def test_summed_lloyd_rounds_equal_one_machines_bit_for_bit(backend, shard):
    engine, counts = get_backend(backend), np.array([2, 7, 3])
    X = np.random.default_rng(0).normal(size=(500, 3))
    X[-1] = 40  # far beyond the sample
    workspace = Workspace(engine, X[:100], DaskRows.of(shard(X), backend))
    starts, rng = workspace.points[:12], np.random.default_rng(0)
    points = workspace.frame.apply(engine, X)
    assert float(abs(points).max()) <= 1
    expected = kmeans(engine, points, counts, rng, None, KMeansSettings(max_iter=14), starts)
    assert 0 < expected.converged.sum() < 3
    with dask.config.set({"coassoc.kmeans-passes": 14}):
        labels, centres = finish_kmeans(workspace, None, starts, counts, rng)
    np.testing.assert_array_equal(to_host(centres), to_host(expected.centres))
    np.testing.assert_array_equal(to_host(labels), to_host(expected.labels)[:, :100])


@pytest.mark.parametrize("is_lazy", [True, False])
def test_uelm_solves_equation_13_over_all_rows(backend, shard, computed, is_lazy):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 12))
    table = 5 * np.digitize(X @ rng.normal(size=(12, 4)), [-4, -1, 2]) - 5
    table[-1] = 99
    model = UELM(3, n_hidden=20, regularization=1.0, backend=backend, random_state=0)
    ensemble = da.from_array(table, chunks=77) if is_lazy else table
    embedding = computed(model.fit_transform(shard(X), ensemble=ensemble))
    hidden = computed(model.hidden_layer(shard(X)))
    values, expected = reference.embed(hidden, reference.cooccurrence(table), 1.0, 3)
    assert model.sampled_ == ()
    np.testing.assert_allclose(model.eigenvalues_, values, rtol=1e-6)
    assert scipy.linalg.subspace_angles(embedding, expected).max() < 1e-6


@pytest.mark.usefixtures("sample_rows")
def test_mrec_embeds_lazily_with_sums_over_all_rows():
    X = da.from_array(blobs(450, spread=2)[0], chunks=200)
    model = MREC(3, members=KMeans(), n_hidden=20, **FEW)
    embedding = model.fit_transform(X).compute()
    np.testing.assert_allclose(embedding.T @ embedding, np.eye(2), atol=1e-6)
    later = model.transform(X)
    model.fit(-X)
    np.testing.assert_allclose(later.compute(), embedding)


@pytest.mark.usefixtures("sample_rows")
def test_steps_that_saw_only_the_sample_are_recorded():
    X = da.from_array(np.random.default_rng(0).normal(size=(600, 6)), chunks=200)
    assert UELM(n_hidden=20).fit(X).sampled_ == ("graph",)
    with dask.config.set({"coassoc.kmeans-passes": 1}):
        model = PCPA(5, n_partitions=12, random_state=0).fit(X)
    assert model.consensus_.sampled == ("kmeans", "consensus")
    model = PCPA([2, 3, 4], **FEW).fit(da.from_array(blobs(450)[0], chunks=200))
    assert (model.n_clusters_, model.consensus_.sampled) == (3, ("n_clusters",))


@pytest.mark.usefixtures("sample_rows")
def test_bad_input_is_refused_by_name():
    X = blobs(450)[0]
    lazy = da.from_array(X, chunks=200)
    with pytest.raises(ValueError, match=r"Agglomerative.* see only a sample"):
        PCPA(3, members=AgglomerativeClustering(), **FEW).fit(lazy)
    with pytest.raises(ValueError, match="X has 2 features"):
        PCPA(3, **FEW).fit(X).predict(lazy[:, :2])
    with pytest.raises(ValueError, match="labels 9 points, but X has 450"):
        UELM().fit(lazy, ensemble=da.zeros((9, 2)))
    with pytest.raises(TypeError, match="blocks of type csr_array"):
        PCPA(3).fit(lazy.map_blocks(scipy.sparse.csr_array, meta=scipy.sparse.csr_array((0, 0))))
    with pytest.raises(TypeError, match="to_dask_array"):
        PCPA(3).fit(lazy.to_dask_dataframe())
    X[-1, 0] = np.nan
    with pytest.raises(ValueError, match="contains NaN"):
        PCPA(3).fit(da.from_array(X, chunks=200))


@pytest.mark.usefixtures("sample_rows")
def test_plots_work_or_say_why_not():
    model, ax = PCPA(3, **FEW).fit(da.from_array(blobs(450)[0], chunks=200)), Figure().subplots()
    assert len(plot.stability(model, ax=ax).patches) == 3
    with pytest.raises(ValueError, match="Dask array does not keep them"):
        plot.heatmap(model, ax=ax)
    with pytest.raises(ValueError, match="Plot it before pickling"):
        plot.stability(pickle.loads(pickle.dumps(model)), ax=ax)


def test_dask_is_not_imported_without_a_dask_array():
    script = "import sys, coassoc; sys.exit('dask' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
