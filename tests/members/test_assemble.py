"""Sharing out members, and outside clusterers as members."""

import pickle

import numpy as np
import pytest
from sklearn.base import BaseEstimator
from sklearn.cluster import DBSCAN, AgglomerativeClustering, KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.random_projection import GaussianRandomProjection

from coassoc import CESBNMI, PCPA, ConsensusWarning
from coassoc.members import MemberError, make_ensemble

X, Y = make_blobs(90, 3, centers=3, cluster_std=0.4, random_state=0)


class Fixed(BaseEstimator):
    def __init__(self, labels=None):
        self.labels = labels

    def fit(self, X):
        self.labels_ = self.labels


class HostSpy(BaseEstimator):
    def fit_predict(self, X):
        return self.predict(X)

    def predict(self, X):
        self.seen_ = type(X)
        return X[:, 0] > 0


class CumlSpy(HostSpy):
    __module__ = "cuml.cluster.kmeans"


def sizes(ensemble):
    return [len(names) for names in ensemble.label_names]


def test_kinds_share_the_partitions_in_order(backend):
    kinds = ["kmeans", AgglomerativeClustering(), GaussianMixture()]
    ensemble = make_ensemble(
        X, kinds, n_partitions=4, cluster_range=(3, 3), backend=backend, random_state=0
    )
    assert ensemble.member_names == ["kmeans"] * 2 + ["AgglomerativeClustering", "GaussianMixture"]
    assert [adjusted_rand_score(Y, column) for column in ensemble.labels.T] == [1] * 4


def test_only_a_count_left_at_its_default_is_drawn():
    by_distance = AgglomerativeClustering(None, distance_threshold=10)
    kinds = [KMeans(), KMeans(4), by_distance, make_pipeline(GaussianRandomProjection(2), KMeans())]
    ensemble = make_ensemble(X, kinds, n_partitions=4, cluster_range=(6, 6), random_state=0)
    assert sizes(ensemble) == [6, 4, 3, 6]


def test_clusterers_are_cloned_and_seeded_throughout():
    pipeline = make_pipeline(GaussianRandomProjection(1), KMeans(9, random_state=5))
    first, second = (make_ensemble(X, pipeline, n_partitions=3, random_state=1) for _ in range(2))
    np.testing.assert_array_equal(first.labels, second.labels)
    assert adjusted_rand_score(first.labels[:, 0], first.labels[:, 1]) < 1
    assert not hasattr(pipeline[-1], "labels_")
    assert pipeline[0].random_state is None


def test_noise_abstains():
    labels = np.where(Y == 0, np.nan, np.where(Y == 1, -3, 7))
    ensemble = make_ensemble(X, Fixed(labels), n_partitions=1)
    np.testing.assert_array_equal(ensemble.labels[:, 0], np.where(Y == 2, 0, -1))


@pytest.mark.parametrize("broken", [DBSCAN(eps=-1), Fixed(Y[:5]), Fixed(Y / 2), Fixed(["a"] * 90)])
def test_a_failing_member_is_named_or_skipped(broken):
    named = rf"Member 2 \({type(broken).__name__}\) failed"
    with pytest.raises(MemberError, match=named):
        make_ensemble(X, ["kmeans", broken], n_partitions=3)
    model = PCPA(3, members=["kmeans", broken], n_partitions=3, on_error="skip", random_state=0)
    with pytest.warns(ConsensusWarning, match=f"Skipped 1 of 3 members. {named}"):
        model.fit(X)
    assert model.ensemble_.member_names == ["kmeans", "kmeans"]
    assert len(model.ensemble_.skipped) == 1
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    with pytest.raises(MemberError, match="Every member failed"):
        make_ensemble(X, broken, on_error="skip")


@pytest.mark.parametrize("estimator", [PCPA, CESBNMI])
def test_estimators_predict_through_mixed_members(estimator):
    model = estimator(3, members=[GaussianMixture(), "kmeans"], n_partitions=6, random_state=0)
    loaded = pickle.loads(pickle.dumps(model.fit(X)))
    np.testing.assert_array_equal(loaded.predict(X), model.labels_)


def test_predict_names_the_member_that_cannot():
    model = PCPA(3, members=["kmeans", DBSCAN(1.0)], n_partitions=4, random_state=0).fit(X)
    with pytest.raises(MemberError, match=r"Member 2 \(DBSCAN\) cannot label new rows"):
        model.predict(X)


def test_cuml_gets_device_arrays_and_others_host_arrays(cuda, monkeypatch):
    import cupy

    on_device = cupy.asarray(X)
    ensemble = make_ensemble(on_device, [CumlSpy(), HostSpy()], n_partitions=2, backend="cuda")
    seen = [group.labeller.model.seen_ for group in ensemble.labeller.groups]
    assert seen == [cupy.ndarray, np.ndarray]
    assert isinstance(ensemble.labels, cupy.ndarray)

    addresses = []
    monkeypatch.setattr(
        CumlSpy, "predict", lambda _, X: addresses.append(X.data.ptr) or X[:, 0] > 0
    )
    make_ensemble(on_device, CumlSpy(), n_partitions=1, backend="cuda")
    assert addresses == [on_device.data.ptr]


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"members": "k-means"}, ValueError, "Use one of: kmeans"),
        ({"members": []}, ValueError, "members is empty"),
        ({"members": KMeans}, TypeError, "clusterer instance"),
        ({"members": ["kmeans"] * 3, "n_partitions": 2}, ValueError, "at least 3"),
        ({"on_error": "ignore"}, ValueError, "raise, skip"),
        ({"cluster_range": (5, 3)}, ValueError, "cluster_range"),
    ],
)
def test_bad_settings_are_refused(settings, error, message):
    with pytest.raises(error, match=message):
        make_ensemble(X, **settings)
