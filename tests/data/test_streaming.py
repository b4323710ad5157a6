"""Host arrays whose copies do not fit in free memory."""

import pickle
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import scipy.sparse
from matplotlib.figure import Figure
from reference import uelm as reference
from reference.samples import blobs, canonical

from coassoc import CESBNMI, MREC, PCPA, UELM, ConsensusClustering, ConsensusWarning, plot
from coassoc.backends import get_backend
from coassoc.consensus.results import Consensus
from coassoc.data.form import Form
from coassoc.data.streamed_rows import StreamedRows
from coassoc.ensemble import Ensemble

FEW = {"n_partitions": 4, "cluster_range": (3, 5), "random_state": 0, "backend": "cpu"}


@pytest.fixture
def host_memory(monkeypatch):
    """Set the host's free bytes. Dask is hidden, since streaming must not need it."""
    for name in ("dask", "dask.array"):
        monkeypatch.setitem(sys.modules, name, None)
    return lambda size: monkeypatch.setattr(type(get_backend("cpu")), "free_bytes", lambda _: size)


def streamed(fit, *arguments, **options):
    with pytest.warns(ConsensusWarning, match="MiB free, so X is streamed") as caught:
        result = fit(*arguments, **options)
    assert len(caught) == 1
    return result


@pytest.mark.parametrize(
    ("model", "sampled"),
    [
        (PCPA(3, **FEW), ()),
        (CESBNMI(3, **FEW), ()),
        (MREC(3, members=("kmeans", "som"), n_hidden=20, **FEW), ("som",)),
        (
            ConsensusClustering(3, members="spectral", metric="cosine", **FEW),
            ("spectral", "consensus"),
        ),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_streamed_dataframe_gives_series_that_agree_with_a_whole_fit(host_memory, model, sampled):
    X = blobs(700)[0]
    frame = pd.DataFrame(X, np.arange(700)[::-1], list("abcde"))
    expected = model.fit(frame).labels_
    host_memory(4 * X.size)
    streamed(model.fit, frame)
    assert model.consensus_.sampled == sampled
    assert model.ensemble_.n_points == 256
    assert canonical(model.labels_) == canonical(expected)
    pd.testing.assert_series_equal(model.predict(frame), model.labels_)

    table = model._map(lambda *rows: model.ensemble_.labeller(*rows).T, frame)
    ensemble = Ensemble(pd.DataFrame(table, frame.index), backend="cpu")
    whole = Consensus.of_points(ensemble, "any", model.labels_.to_numpy())
    if isinstance(model, ConsensusClustering):  # its confidence comes from the graphs
        whole = model.consensus_
        assert whole.confidence.index.equals(frame.index)
        assert whole.confidence.median() > 0.99
    for result in (model.consensus_, pickle.loads(pickle.dumps(model)).consensus_):
        pd.testing.assert_series_equal(result.confidence, whole.confidence)
        pd.testing.assert_series_equal(result.runner_up, whole.runner_up)
        np.testing.assert_allclose(result.cluster_stability, whole.cluster_stability)


def test_streamed_uelm_solves_equation_13_over_all_rows(host_memory):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 12))
    table = np.digitize(X @ rng.normal(size=(12, 4)), [-4, -1, 2]) - 1
    table[:, 0] += 1
    model = UELM(3, n_hidden=20, regularization=1.0, backend="cpu", random_state=0)
    host_memory(4 * X.size)
    embedding = streamed(model.fit_transform, X, ensemble=table)
    values, expected = reference.embed(model.hidden_layer(X), reference.cooccurrence(table), 1.0, 3)
    np.testing.assert_allclose(model.eigenvalues_, values, rtol=1e-6)
    assert scipy.linalg.subspace_angles(embedding, expected).max() < 1e-6
    assert streamed(model.fit, X).sampled_ == ("graph",)


@pytest.mark.parametrize(
    "model",
    [PCPA(3, **FEW), MREC(3, members="kmeans", n_hidden=20, **FEW)],
    ids=lambda model: type(model).__name__,
)
def test_a_memory_map_is_never_copied_whole(host_memory, tmp_path, model):
    values, truth = blobs(30_000, 200)
    np.save(tmp_path / "X.npy", values.astype(np.float32))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    model.fit(X[:300])  # loads the kernels, which would count towards the peak
    host_memory(free := X.nbytes // 3)
    tracemalloc.start()
    try:
        labels = streamed(model.fit, X).predict(X)
        embedding = model.transform(X) if isinstance(model, MREC) else None
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < free
    assert type(labels) is type(model.labels_) is np.ndarray
    assert canonical(labels) == canonical(model.labels_) == canonical(truth)
    if embedding is not None:
        np.testing.assert_allclose(embedding, model.embedding_)


def test_data_larger_than_the_card_is_streamed(emulated_gpu):
    X, truth = blobs(6000, 64)
    emulated_gpu.total_bytes = 4 * X.size * 2 // 3
    model = PCPA(3, n_partitions=2, cluster_range=(3, 3), backend="cuda", random_state=0)
    streamed(model.fit, X)
    assert type(model.labels_) is np.ndarray
    assert canonical(model.labels_) == canonical(truth)
    np.testing.assert_array_equal(model.predict(X), model.labels_)


def test_only_data_that_does_not_fit_is_streamed(emulated_gpu, host_memory):
    cuda, mnist = get_backend("cuda"), np.broadcast_to(0.0, (70_000, 784))
    emulated_gpu.total_bytes = 8 * 2**30
    host_memory(2**30)
    assert StreamedRows.if_too_large(mnist, cuda, True, Form()) is None
    host_memory(2**28)
    assert StreamedRows.if_too_large(mnist, cuda, False, Form()) is None
    assert "cpu backend has 256 MiB" in StreamedRows.if_too_large(mnist, cuda, True, Form()).cause
    emulated_gpu.total_bytes = 2**28
    assert "cuda backend has 256 MiB" in StreamedRows.if_too_large(mnist, cuda, False, Form()).cause


def test_plots_work_or_say_why_not(host_memory):
    X = blobs(700)[0]
    host_memory(4 * X.size)
    model = streamed(PCPA([2, 3, 4], **FEW).fit, X)
    assert len(plot.stability(model, ax=Figure().subplots()).patches) == 3
    assert plot.k_selection(model, ax=Figure().subplots()).get_title().startswith("Best k = 3")
    assert len(plot.embedding(model, X, ax=Figure().subplots()).texts) == 3
    for draw in (plot.heatmap, plot.dendrogram, plot.embedding):
        with pytest.raises(ValueError, match=r"streamed data .* does not keep them"):
            draw(model, ax=Figure().subplots())


@pytest.mark.parametrize(
    "model",
    [
        PCPA(3, **FEW),
        MREC(3, members=("kmeans", "som"), n_hidden=20, **FEW),
        ConsensusClustering(3, members="spectral", metric="cosine", **FEW),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.parametrize("form", [scipy.sparse.csr_array, scipy.sparse.coo_matrix])
def test_sparse_data_is_streamed_and_stays_sparse(host_memory, model, form):
    values, truth = blobs(700)
    X = scipy.sparse.hstack([np.tile(values, 8), scipy.sparse.eye(700, 3000) / 100], "csr")
    host_memory(8 * X.size)
    streamed(model.fit, form(X))
    assert model.ensemble_.n_points == 256
    assert canonical(model.labels_) == canonical(model.predict(form(X))) == canonical(truth)


def test_sparse_data_larger_than_the_card_is_streamed(emulated_gpu):
    X, truth = blobs(4000, 64)
    emulated_gpu.total_bytes = 4 * X.size
    model = PCPA(3, n_partitions=1, cluster_range=(3, 3), backend="cuda", random_state=0)
    assert canonical(streamed(model.fit, scipy.sparse.csr_array(X)).labels_) == canonical(truth)
