"""The MREC estimator."""

import pickle

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from reference import uelm as reference
from sklearn.cluster import AgglomerativeClustering
from sklearn.datasets import load_wine, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from coassoc import MREC, ConsensusWarning

X, Y = make_blobs(120, 5, centers=3, random_state=1)
SMALL = {"n_partitions": 5, "n_hidden": 30, "random_state": 0}


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
def test_fits_predicts_and_transforms(backend, layout):
    model = MREC(3, backend=backend, **SMALL).fit(layout(X[:80]))
    assert model.ensemble_.member_names == ["kmeans", "dbscan", "cure", "som", "pcluster"]
    assert (model.backend_, model.n_clusters_, model.embedding_.shape) == (backend, 3, (80, 2))
    predicted = model.predict(layout(X))
    np.testing.assert_array_equal(predicted[:80], model.labels_)
    assert adjusted_rand_score(Y, predicted) == 1
    np.testing.assert_allclose(model.transform(X)[:80], model.embedding_, atol=1e-6)


def test_embedding_solves_equation_13_for_its_ensemble():
    model = MREC(3, rescale=False, **SMALL).fit(X)
    W = reference.cooccurrence(model.ensemble_.labels)
    values, embedding = reference.embed(model.uelm_.hidden_layer(X), W, model.regularization, 2)
    np.testing.assert_allclose(model.uelm_.eigenvalues_, values, rtol=1e-4)
    assert scipy.linalg.subspace_angles(model.embedding_, embedding).max() < 1e-4


def test_confidence_is_the_mean_coassociation_within_the_cluster():
    model = MREC(5, members=["kmeans", "som"], **SMALL).fit(X)
    together = reference.cooccurrence(model.ensemble_.labels) / 5
    others = (model.labels_[:, None] == model.labels_) & ~np.eye(len(X), dtype=bool)
    np.testing.assert_allclose(model.confidence_, (together * others).sum(1) / others.sum(1))


def test_units_of_features_do_not_matter():
    wine, cultivars = load_wine(return_X_y=True)
    model = MREC(3, n_hidden=200, random_state=0)
    labels = model.fit_predict(wine)
    assert adjusted_rand_score(cultivars, labels) > 0.8
    np.testing.assert_array_equal(model.fit_predict(wine * 8.0 ** np.arange(-6, 7)), labels)


def test_predicts_though_its_members_cannot():
    model = MREC(3, members=AgglomerativeClustering(), **SMALL).fit(X)
    np.testing.assert_array_equal(model.predict(X), model.labels_)


def test_too_few_distinct_rows_are_reported():
    with pytest.warns(ConsensusWarning) as caught:
        model = MREC(4, **SMALL).fit(np.tile([[0, 1], [1, 0]], (10, 1)))
    assert "Found 2 clusters" in str(caught[-1].message)
    assert sorted(set(model.labels_)) == [0, 1]


@pytest.mark.parametrize("seed", range(3))
def test_copies_of_a_row_are_not_split_to_reach_k(seed):
    rows = make_blobs(150, 4, centers=3, cluster_std=0.5, random_state=0)[0][:3]
    with pytest.warns(ConsensusWarning) as caught:
        model = MREC(5, random_state=seed).fit(np.repeat(rows, 50, axis=0))
    assert "Found 3 clusters" in str(caught[-1].message)
    assert np.bincount(model.labels_).tolist() == [50, 50, 50]


def test_a_gpu_model_loads_on_the_cpu(cuda):
    import cupy

    model = MREC(3, backend="cuda", **SMALL).fit(cupy.asarray(X))
    assert isinstance(model.embedding_, cupy.ndarray)
    assert isinstance(model.predict(cupy.asarray(X)), cupy.ndarray)
    saved = pickle.dumps(model)
    assert b"emulator" not in saved
    assert b"cupy" not in saved
    loaded = pickle.loads(saved).set_params(backend="cpu")
    np.testing.assert_array_equal(loaded.predict(X), model.labels_.get())


@pytest.mark.filterwarnings("ignore::coassoc.ConsensusWarning")
@parametrize_with_checks([MREC(3, n_partitions=10, n_hidden=40)])
def test_scikit_learn_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(estimator)
