import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from reference.samples import blobs, canonical
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning

from coassoc import ConsensusWarning
from coassoc.backends import get_backend, to_host
from coassoc.members import kmeans_ensemble, make_ensemble
from coassoc.members.families.kmeans import coreset

X, TRUTH = blobs(45)


def labels(data, counts, backend="cpu", **settings):
    return kmeans_ensemble(data, counts, backend=backend, random_state=0, **settings).labels


@pytest.mark.parametrize(
    ("scale", "shift"), [(1, 1e12), (1e-300, 0), (1e300, 0), (1e-9, -1e3), (1e-312, 0)]
)
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_any_scale_at_any_distance_from_the_origin(backend, scale, shift, form):
    assert canonical(labels(form(X * scale + shift), [3], backend)[:, 0]) == TRUTH.tolist()


@pytest.mark.parametrize("outlier", [1e4, 1e9, 1e13])
def test_an_outlier_does_not_blur_the_other_rows(backend, outlier):
    found = labels(np.vstack([X, np.full(5, outlier)]), [4], backend)[:, 0]
    assert canonical(found) == [*TRUTH, 3]


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_a_fill_value_that_drowns_the_other_rows_is_named(backend, form):
    with pytest.warns(ConsensusWarning, match=r"value 9.97e\+36 from its median"):
        labels(form(np.vstack([X, np.full(5, 9.97e36)])), [2], backend)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int8, np.int64, np.float16, np.float32])
def test_every_dtype(backend, dtype):
    data = (127 * np.eye(3)[TRUTH]).astype(dtype)
    assert canonical(labels(data, [3], backend)[:, 0]) == TRUTH.tolist()


@pytest.mark.parametrize("d", [5, 70])
def test_duplicate_rows_are_never_split(backend, d):
    data = np.random.default_rng(0).normal(size=(3, d))[TRUTH]
    with pytest.warns(ConsensusWarning, match="1 members have fewer clusters.*distinct rows"):
        found = labels(data, [3, 6], backend)
    assert [canonical(column) for column in found.T] == [TRUTH.tolist()] * 2


def test_constant_data_is_one_cluster(backend):
    with pytest.warns(ConsensusWarning, match="distinct rows"):
        assert not labels(np.full((9, 2), 0.1), [2], backend).any()


def test_as_many_clusters_as_rows(backend):
    assert sorted(labels(X[:18], [18], backend)[:, 0]) == list(range(18))


@pytest.mark.parametrize(
    "form", [scipy.sparse.csr_matrix, scipy.sparse.csc_array, scipy.sparse.coo_array]
)
def test_sparse_equals_dense(backend, form):
    rng = np.random.default_rng(0)
    data = rng.random((30, 9)) * (rng.random((30, 9)) < 0.3)
    data[:, 0], data[4] = 5 + rng.random(30), 0
    assert_array_equal(labels(form(data), [2, 5], backend), labels(data, [2, 5]))


def test_sparse_data_is_never_made_dense():
    n, d, rng = 5000, 20_000, np.random.default_rng(0)
    data = scipy.sparse.csr_array((np.ones(5 * n), rng.integers(d, size=(2, 5 * n)) % [[n], [d]]))
    labels(data[:9], [2])
    tracemalloc.start()
    try:
        labels(data, [3, 4])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4 * n * d / 10


def test_rows_left_out_abstain_or_take_the_nearest_centre(backend):
    drawn = labels(X, [3, 3], backend, row_fraction=0.6, left_out="abstain")
    assert_array_equal((drawn >= 0).sum(axis=0), 27)
    assert ((drawn[:, 0] < 0) != (drawn[:, 1] < 0)).any()
    assigned = labels(X, [3, 3], backend, row_fraction=0.6)
    assert_array_equal(assigned[drawn >= 0], drawn[drawn >= 0])
    assert [canonical(column) for column in assigned.T] == [TRUTH.tolist()] * 2


@pytest.mark.parametrize("scale", [1, 1e5])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_each_member_sees_only_its_features(backend, scale, form):
    sides = np.c_[np.arange(24) % 2, np.arange(24) // 12]
    data = (sides + np.random.default_rng(0).normal(0, 0.01, (24, 2))) * [scale, 1]
    settings = {"feature_fraction": 0.5, "backend": backend, "random_state": 0}
    ensemble = kmeans_ensemble(form(data), [2] * 8, **settings)
    assert {tuple(canonical(column)) for column in ensemble.labels.T} == set(map(tuple, sides.T))
    assert_array_equal(to_host(ensemble.labeller(ensemble.backend, form(data))).T, ensemble.labels)


def test_members_of_one_size_differ_and_a_seed_repeats():
    data = np.random.default_rng(0).random((200, 4))
    found = labels(data, [9] * 4)
    assert len({tuple(canonical(column)) for column in found.T}) == 4
    assert_array_equal(labels(data, np.full(4, 9)), found)


def test_a_small_card_works_in_batches_with_the_same_result(emulated_gpu):
    data, counts = blobs(300, 2, 4, spread=0.1)[0], [2, 3, 4] * 4
    whole = labels(data, counts, "cuda", row_fraction=0.8)
    assert_array_equal(whole, labels(data, counts, row_fraction=0.8))
    emulated_gpu.total_bytes = emulated_gpu.peak_bytes  # which reading the labels needs
    emulated_gpu.reset_counters()
    assert_array_equal(labels(data, counts, "cuda", row_fraction=0.8), whole)
    assert emulated_gpu.launches["seed_steps"] >= 3


def test_members_that_do_not_converge_are_counted():
    with pytest.warns(ConvergenceWarning, match="2 members.*max_iter=2"):
        labels(np.random.default_rng(0).random((500, 2)), [9, 9], max_iter=2)


@pytest.mark.parametrize(
    ("counts", "settings", "message"),
    [
        ([], {}, "one count for each member"),
        (3, {}, "one count for each member"),
        ([0], {}, "cluster_counts=0 is too small"),
        ([46], {}, "cluster_counts=46 is more than"),
        ([2], {"row_fraction": 0}, "row_fraction=0"),
        ([2], {"feature_fraction": 1.5}, "feature_fraction=1.5"),
        ([2], {"left_out": "drop"}, "left_out='drop'"),
        ([2], {"max_iter": 0}, "max_iter=0"),
        ([2], {"tol": -1}, "tol=-1"),
    ],
)
def test_bad_settings(counts, settings, message):
    with pytest.raises(ValueError, match=message):
        labels(X, counts, **settings)


def test_values_too_far_apart_for_float64():
    with pytest.raises(ValueError, match="Rescale X"):
        labels([[-1.7e308], [1.7e308]], [2])


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_members_of_a_coreset_keep_a_rare_far_group(backend, monkeypatch, form):
    monkeypatch.setattr("coassoc.members.families.kmeans.MAX_ROWS", 1)
    data, truth = blobs(3000)
    data[7] += 1000
    settings = {"n_partitions": 2, "cluster_range": (4, 4), "backend": backend, "random_state": 0}
    ensemble = make_ensemble(form(data), **settings)
    truth[7] = 3
    assert canonical(ensemble.labels[:, 0]) == truth.tolist()
    assert_array_equal(to_host(ensemble.labeller(ensemble.backend, form(data))).T, ensemble.labels)


def test_an_outlier_leaves_room_in_a_coreset_for_other_far_rows():
    points = np.random.default_rng(0).normal(size=(50_000, 2)).astype(np.float32) / 1e7
    points[0], points[1:6] = 1, 1e-4
    sample, weights = coreset(get_backend("cpu"), points, 1000, np.random.default_rng(0))
    assert_array_equal(sample[:6], points[:6])
    assert_array_equal(weights[:6], 1)


def test_a_coreset_weighs_as_much_as_the_points_and_their_inertia():
    points = np.random.default_rng(0).standard_t(3, (50_000, 4)).astype(np.float32)
    sample, weights = coreset(get_backend("cpu"), points, 5000, np.random.default_rng(0))
    assert 2500 < len(sample) < 5200
    assert weights.sum() == pytest.approx(len(points), rel=0.05)
    assert weights @ ((sample - 1) ** 2).sum(axis=1) == pytest.approx(
        ((points - 1) ** 2).sum(), 0.05
    )


def test_large_wide_data_starts_on_its_components_and_loses_no_inertia(monkeypatch):
    data, counts = np.tile(load_digits().data[:900], 4), list(range(4, 36, 2))

    def inertia(table):
        return sum(
            data[own == c].var(axis=0).sum() * (own == c).sum() for own in table.T for c in set(own)
        )

    plain = labels(data, counts)
    monkeypatch.setattr("coassoc.data.kmeans._ROUGH_FROM", data.shape)
    rough = labels(data, counts)
    assert not np.array_equal(rough, plain)
    assert inertia(rough) < 1.005 * inertia(plain)
