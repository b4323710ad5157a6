"""What PCPA and CESBNMI both get from their base class."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from reference import bnmi
from reference.samples import blobs, canonical

from coassoc import CESBNMI, PCPA, ConsensusWarning

X, TRUTH = blobs(45)


@pytest.fixture(params=[PCPA, CESBNMI])
def make(request):
    defaults = {"n_clusters": 3, "n_partitions": 4, "cluster_range": (3, 4), "random_state": 0}
    return lambda **settings: request.param(**defaults | settings)


def test_fit_finds_the_classes_and_predict_repeats_them(make, backend):
    model = make(backend=backend).fit(X)
    assert (model.backend_, model.n_clusters_) == (backend, 3)
    assert type(model.labels_) is type(model.confidence_) is np.ndarray
    assert canonical(model.labels_) == TRUTH.tolist()
    assert_array_equal(model.predict(X), model.labels_)
    assert_array_equal(model.predict(scipy.sparse.csr_array(X[:5] + 0.01)), model.labels_[:5])


def test_each_rows_prediction_is_its_own(backend):
    rng = np.random.default_rng(0)
    model = PCPA(3, n_partitions=3, backend=backend, random_state=0).fit(rng.random((30, 2)))
    new = np.vstack([rng.random((4, 2)), [1e5, 0], [-1e300, 1e308]])
    assert_array_equal(model.predict(new), [model.predict([row])[0] for row in new])


def test_a_far_row_is_labelled_by_its_direction(backend):
    data = np.repeat([[1, 0], [0, 0], [0, 0.6]], 4, axis=0) * 1e-3
    model = PCPA(3, n_partitions=1, cluster_range=(3, 3), backend=backend, random_state=0).fit(data)
    assert_array_equal(model.predict([[100, 0], [0, 100], [-100, -100]]), model.labels_[[0, 8, 4]])


def test_an_unseen_label_row_joins_its_closest_cluster(make):
    rng = np.random.default_rng(0)
    model = make(n_partitions=10, backend="cpu").fit(rng.random((40, 3)))
    ensemble, new = model.ensemble_, rng.random((60, 3))
    table = np.vstack([ensemble.labels, ensemble.labeller(ensemble.backend, new).T])
    unseen = [i for i in range(40, 100) if not (table[:40] == table[i]).all(axis=1).any()]
    assert unseen
    for i, label in zip(unseen, model.predict(new[np.subtract(unseen, 40)]), strict=True):
        support = [bnmi.support(table, i, np.flatnonzero(model.labels_ == c)) for c in range(3)]
        assert support[label] == max(support)


@pytest.mark.parametrize("seed", [np.int64, np.random.default_rng, np.random.RandomState])
def test_every_kind_of_seed_repeats(make, seed):
    data = np.random.default_rng(0).random((100, 4))
    settings = {"n_clusters": np.int64(3), "n_partitions": np.int32(4)}
    a, b, c = (make(random_state=seed(s), **settings).fit(data).ensemble_ for s in (1, 1, 2))
    assert_array_equal(a.labels, b.labels)
    assert not np.array_equal(a.labels, c.labels)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_narrow_integers_as_settings_do_not_overflow(dtype):
    data, k = np.random.default_rng(0).random((300, 2)), dtype(np.iinfo(dtype).max // 2 + 2)
    assert PCPA(k, n_partitions=6, random_state=0).fit(data).n_clusters_ == k


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        scipy.sparse.csc_matrix,
        lambda data: pd.DataFrame(data, columns=list("abcde")).astype({"a": "Float64"}),
    ],
)
def test_every_kind_of_table(make, form):
    assert_array_equal(make().fit_predict(form(X)), make().fit_predict(X))


def test_too_few_distinct_rows_give_a_warning(make):
    with pytest.warns(ConsensusWarning, match="Found 2 clusters"):
        assert make().fit(X[[0, 1] * 5]).n_clusters_ == 2


def test_a_pickled_model_predicts(make):
    model = make().fit(X)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.labels_)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([[0.0], [np.nan]], "NaN"),
        ([[0.0], [np.inf]], "infinity"),
        (scipy.sparse.csr_array([[0.0], [np.nan]]), "NaN"),
        (np.ma.masked_equal(X.round(), 0), "masked"),
        (np.zeros((0, 3)), "0 sample"),
        (np.zeros((3, 0)), "0 feature"),
        (np.zeros(9), "2D"),
        ([["a"], ["b"]], "holds text"),
        (X[:2], "n_clusters=3 is more than"),
    ],
)
def test_bad_data(make, backend, data, message):
    with pytest.raises(ValueError, match=message):
        make(backend=backend).fit(data)


@pytest.mark.parametrize(
    "setting",
    [
        {"n_clusters": 0},
        {"n_partitions": 0},
        {"cluster_range": 4},
        {"cluster_range": (5, 2)},
        {"cluster_range": (2, 46)},
        {"consensus": "ward"},
    ],
)
def test_bad_settings_are_named(make, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        make(**setting).fit(X)
