from unittest import mock

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from reference.samples import blobs, canonical, separated
from scipy.cluster.hierarchy import fcluster, is_monotonic, is_valid_linkage
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.datasets import load_digits, make_blobs, make_circles, make_moons
from sklearn.metrics import normalized_mutual_info_score, roc_auc_score
from sklearn.metrics.cluster import contingency_matrix

from coassoc import ConsensusClustering, ConsensusWarning, Ensemble
from coassoc.backends import to_host
from coassoc.consensus.methods import METHODS
from coassoc.graphs import vertices
from coassoc.graphs.finder import VertexFinder
from coassoc.members import FAMILIES

X, TRUTH = separated([40, 25, 15])
OVERLAPPING = blobs(300, spread=4)[0]


def fit(data, n_clusters=3, backend="cpu", **settings):
    """Fit, and check what holds for every fit."""
    if backend == "cuda":
        settings.setdefault("n_partitions", 5)  # the emulator is slow
    model = ConsensusClustering(n_clusters, backend=backend, random_state=0, **settings).fit(data)
    labels, tree = model.labels_, model.consensus_.tree
    assert set(labels.tolist()) == set(range(model.n_clusters_))
    assert ((model.confidence_ >= 0) & (model.confidence_ <= 1)).all()
    assert (model.runner_up_ != labels).all()
    assert_array_equal(model.predict(data), labels)
    if tree is not None and len(tree):
        assert is_valid_linkage(tree, throw=True)
        assert is_monotonic(tree)
        assert canonical(fcluster(tree, model.n_clusters_, "maxclust")) == canonical(labels)
    return model


def assert_finds(data, truth, **settings):
    assert canonical(fit(data, truth.max() + 1, **settings).labels_) == canonical(truth)


def documents():
    rng = np.random.default_rng(0)
    own_words = np.arange(120) // 40 == TRUTH[:, None]
    counts = rng.random((80, 120)) < np.where(own_words, 0.4, 0.02)
    return scipy.sparse.csr_array(counts * rng.integers(1, 100, (80, 1)))


def test_it_finds_blobs(backend):
    assert_finds(X, TRUTH, backend=backend)


def test_cosine_ignores_the_length_of_sparse_documents(backend):
    assert_finds(documents(), TRUTH, backend=backend, metric="cosine")


def test_cosine_ignores_the_length_of_dense_rows():
    lengths = 10.0 ** np.random.default_rng(0).integers(-5, 5, (80, 1))
    assert_finds(documents().toarray() * lengths, TRUTH, metric="cosine")


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(X * 1e-200, id="tiny"),
        pytest.param(X * 1e200, id="huge"),
        pytest.param(X + 1e12, id="far from the origin"),
        pytest.param(np.column_stack([X, np.full((80, 60), 7)]), id="constant features"),
        pytest.param(separated([40, 25, 15], d=1)[0], id="one feature"),
        pytest.param(scipy.sparse.csr_array(X), id="sparse"),
        pytest.param(X.astype(np.int8), id="int8"),
    ],
)
def test_awkward_features(data):
    assert_finds(data, TRUTH)


@pytest.mark.parametrize("widths", [[1e3], [1e3, 1e5]])
def test_a_wide_feature_of_noise_derails_neither_fit_nor_predict(backend, widths):
    data, truth = separated([70, 60, 50])
    data = np.column_stack(
        [data, np.random.default_rng(0).normal(size=(180, len(widths))) * widths]
    )
    with pytest.warns(ConsensusWarning, match="alone decides"):
        model = fit(data[::2], backend=backend)
    assert canonical(model.predict(data)) == canonical(truth)


@pytest.mark.parametrize("levels", [1, 2, 5])
def test_a_wide_feature_still_decides_if_the_others_are_noise(levels):
    rng, truth = np.random.default_rng(0), np.arange(400) % 2
    data = np.column_stack([3 * truth + rng.normal(size=400), rng.normal(size=(400, 3)) / 20])
    data = np.column_stack([data, rng.integers(levels, size=400) / 50])
    with pytest.warns(ConsensusWarning, match="Column 0"):
        assert normalized_mutual_info_score(truth, fit(data, 2).labels_) > 0.5


@pytest.mark.parametrize("copies", [20, [2000] + [1] * 79])
def test_duplicate_rows(copies):
    assert_finds(np.repeat(X, copies, axis=0), np.repeat(TRUTH, copies))


@pytest.mark.parametrize("distinct", [1, 2])
def test_too_few_distinct_rows_are_warned_of(backend, distinct):
    with pytest.warns(ConsensusWarning, match=f"Found {distinct} clusters"):
        assert fit(np.repeat(X[:distinct], 10, axis=0), backend=backend).n_clusters_ == distinct


@pytest.mark.parametrize("outliers", [X[:1] + 1e4, 300 * np.eye(5)])
def test_outliers_take_no_cluster(outliers):
    assert canonical(fit(np.vstack([X, outliers])).labels_[:80]) == TRUTH.tolist()


@pytest.mark.parametrize("sizes", [[900, 80, 20], [12_000, 7990, 10]])
def test_rare_clusters(sizes):
    assert_finds(*separated(sizes))


def test_thousands_of_islands_stay_whole_and_join_their_continent():
    rng, (centres, continents) = np.random.default_rng(0), separated([1200, 600, 200])
    data = np.repeat(centres, 12, axis=0) + 1e-3 * rng.normal(size=(24_000, 5))
    assert_finds(data, np.repeat(continents, 12))


@pytest.mark.parametrize(("make", "shape"), [(make_moons, {}), (make_circles, {"factor": 0.5})])
def test_shapes_that_are_not_convex(make, shape):
    assert_finds(*make(600, noise=0.04, random_state=0, **shape))


@pytest.mark.parametrize(("n", "k"), [(1, 1), (2, 2), (3, 2), (5, 5), (80, 1), (80, 79), (80, 80)])
def test_the_extremes_of_n_and_k(n, k):
    assert fit(X[:n], k).n_clusters_ == k


def test_two_hundred_clusters():
    assert_finds(*separated([12] * 200, d=10), n_partitions=5)


@pytest.mark.parametrize("members", sorted(FAMILIES.keys() - {"dbscan"}))
def test_every_family_of_members(members):
    assert_finds(X, TRUTH, members=members, n_partitions=4)


def test_uspec_members_follow_shapes_and_label_new_rows(backend, monkeypatch):
    monkeypatch.setattr("coassoc.members.families.uspec._REPRESENTATIVES", 40)
    data, truth = make_moons(200, noise=0.02, random_state=0)
    ensemble = fit(data, 2, backend, members="uspec", n_partitions=1).ensemble_
    assert canonical(ensemble.labels[:, 0]) == canonical(truth)
    assert ensemble.labeller(ensemble.backend, data[:9])[0].tolist() == list(ensemble.labels[:9, 0])


def test_members_that_cannot_predict_still_give_a_model_that_can():
    assert_finds(X, TRUTH, members=AgglomerativeClustering(), n_partitions=3)


@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"hgpa"}))  # it evens out the sizes
@pytest.mark.parametrize("keep", [None, 0.4])
def test_every_method(method, keep):
    assert_finds(X, TRUTH, method=method, keep=keep, n_partitions=10)


def test_members_that_cut_through_clusters_weigh_little():
    data = make_moons(300, noise=0.04, random_state=0)[0]
    weights = fit(data, 2, members=["community", "kmeans"], n_partitions=4).member_weights_
    assert_allclose(weights.sum(), 1)
    assert weights[0] > 10 * weights[2:].max()


def test_the_walk_moves_a_few_points():
    data = blobs(300, spread=6)[0]  # with less overlap, there may be nothing to move
    plain, refined = (fit(data, refine=refine).labels_ for refine in (False, True))
    assert 0 < (plain != refined).mean() < 0.1


def test_rows_beyond_the_vertices_follow_the_nearest(backend, monkeypatch):
    monkeypatch.setattr(vertices, "MAX_VERTICES", 60)
    assert_finds(*separated([50, 40, 30]), backend=backend)


@pytest.mark.parametrize(
    "members", [["community", "spectral"], ["community", "kmeans", "spectral"]]
)
def test_the_ensemble_of_the_vertices_is_that_of_all_rows(backend, monkeypatch, members):
    monkeypatch.setattr(vertices, "MAX_VERTICES", 60)
    ours = fit(OVERLAPPING, backend=backend, members=members, n_partitions=3).ensemble_
    written_out = Ensemble(to_host(ours.labeller(ours.backend, OVERLAPPING)).T, backend=backend)
    assert (ours.n_points, ours.n_distinct_rows) == (300, written_out.n_distinct_rows)
    assert_array_equal(ours.labels, written_out.labels)
    assert_array_equal(ours.contingency(), written_out.contingency())


def test_predict_searches_the_vertices_once_among_mixed_members(monkeypatch):
    monkeypatch.setattr(vertices, "MAX_VERTICES", 60)
    model = fit(OVERLAPPING, members=["community", "kmeans", "spectral"], n_partitions=6)
    with mock.patch.object(
        VertexFinder, "locate", autospec=True, side_effect=VertexFinder.locate
    ) as find:
        model.predict(OVERLAPPING)
        model.ensemble_.labeller(model.ensemble_.backend, OVERLAPPING)
    assert find.call_count == 2


@pytest.mark.parametrize("refine", [True, False])
@pytest.mark.parametrize("members", ["kmeans", KMeans(n_init=1), "spectral"])
def test_predict_repeats_the_labels_of_rows_beyond_the_vertices(monkeypatch, members, refine):
    monkeypatch.setattr(vertices, "MAX_VERTICES", 60)
    assert fit(OVERLAPPING, members=members, n_partitions=5, refine=refine).n_clusters_ == 3


@pytest.mark.parametrize("d", [3, 70])
def test_each_rows_prediction_is_its_own(backend, d):
    rng = np.random.default_rng(0)
    model = fit(rng.random((30, d)), backend=backend)
    new = np.vstack([rng.random((4, d)), np.zeros(d), np.full(d, 1e5), np.full(d, -1e300)])
    assert_array_equal(model.predict(new), [model.predict([row])[0] for row in new])


def test_low_confidence_predicts_errors_on_the_digits():
    data, truth = load_digits(return_X_y=True)
    model = fit(data, 10)
    wrong = contingency_matrix(truth, model.labels_).argmax(axis=0)[model.labels_] != truth
    assert normalized_mutual_info_score(truth, model.labels_) > 0.85
    assert roc_auc_score(wrong, -model.confidence_) > 0.8


@pytest.mark.parametrize(
    "setting",
    [
        {"metric": "manhattan"},
        {"method": "ward"},
        {"members": "ward"},
        {"keep": 2},
        {"measure": "ward"},
        {"n_partitions": 2},
        {"cluster_range": (5, 2)},
        {"n_clusters": 81},
    ],
)
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        ConsensusClustering(**{"n_clusters": 3} | setting).fit(X)


def test_a_graph_that_moves_in_batches_gives_the_same_clusters(backend, monkeypatch):
    X, y = make_blobs([400, 200, 60], n_features=4, random_state=3)
    monkeypatch.setattr("coassoc.graphs.communities.LARGE", 12_000)
    model = ConsensusClustering(3, n_partitions=4, backend=backend, random_state=0)
    assert_array_equal(canonical(model.fit(X).labels_), canonical(y))
