"""Kinds of data on which the default must give the obvious answer, each on ten seeds."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from reference.samples import far_blobs
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, load_wine, make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from coassoc import ConsensusClustering, ConsensusWarning

SEEDS = range(10)


def fit(X, n_clusters="auto", seed=0, sample_weight=None, **settings):
    model = ConsensusClustering(n_clusters, backend="cpu", random_state=seed, **settings)
    return model.fit(X, sample_weight=sample_weight)


def copies_of_zero(rng):
    X, y = far_blobs(rng, [150, 150], 10)
    return np.vstack([X + 20, np.zeros((300, 10))]), np.append(y, [2] * 300)


def coin_flip_column(rng):
    X, y = far_blobs(rng, [70, 70], 2)
    return np.column_stack([X, rng.integers(2, size=140)]), y


def background_noise(rng):
    X, y = far_blobs(rng, [300, 30, 20], 2)
    return np.vstack([X, rng.uniform(X.min(0), X.max(0), (35, 2))]), np.append(y, [-1] * 35)


def gross_outliers(rng):
    X, y = far_blobs(rng, [60, 60, 60], 3)
    return np.vstack([X, 1e4 * rng.normal(size=(10, 3))]), np.append(y, [-1] * 10)


CLEAN = {
    "copies of zero": copies_of_zero,
    "a coin-flip column": coin_flip_column,
    "background noise": background_noise,
    "gross outliers": gross_outliers,
    "three of five rows": lambda rng: far_blobs(rng, [5] * 3, 2),
    "three of eight rows": lambda rng: far_blobs(rng, [8] * 3, 2),
    "four of six rows": lambda rng: far_blobs(rng, [6] * 4, 5),
    "unequal": lambda rng: far_blobs(rng, np.linspace(15, 150, 9).astype(int), 20),
    "on a line": lambda rng: far_blobs(rng, [120, 60, 150], 1),
    "a rare cluster": lambda rng: far_blobs(rng, [10_000, 100, 15], 2),
}


@pytest.mark.parametrize("n_clusters", ["auto", "told"])
@pytest.mark.parametrize("kind", CLEAN)
def test_separate_groups_come_back_exactly(kind, n_clusters):
    for seed in SEEDS:
        X, y = CLEAN[kind](np.random.default_rng(seed))
        model = fit(X, "auto" if n_clusters == "auto" else y.max() + 1, seed)
        assert model.n_clusters_ == y.max() + 1, seed
        assert adjusted_rand_score(y[y >= 0], model.labels_[y >= 0]) == 1, seed


def test_a_hundred_and_fifty_clusters():
    for seed in SEEDS:
        X, y = make_blobs(4500, 50, centers=150, random_state=seed)
        assert adjusted_rand_score(y, fit(X, seed=seed).labels_) == 1, seed


def test_more_clusters_than_the_first_survey_has(monkeypatch):
    monkeypatch.setattr("coassoc.selection.choice._FINEST", (16, 128))
    X, y = make_blobs(1200, 20, centers=60, random_state=0)
    assert adjusted_rand_score(y, fit(X).labels_) == 1
    monkeypatch.setattr("coassoc.selection.choice._FINEST", (8, 16))
    with pytest.warns(ConsensusWarning, match="may have more than the 16 clusters"):
        fit(X)


def test_five_hundred_clusters():
    X, y = make_blobs(10_000, 20, centers=500, random_state=0)
    assert adjusted_rand_score(y, fit(X).labels_) == 1


def rounded(step):
    def make(rng):
        y = rng.integers(3, size=5000)
        X = np.array([[0, 0], [6, 0], [3, 5]])[y] + rng.normal(size=(5000, 2))
        return (X / step).round() * step, y

    return make


def scales(count):
    def make(rng):
        y = rng.integers(2, size=2000)
        return (2 + 2 * y[:, None] + 0.7 * rng.normal(size=(2000, count))).round().clip(1, 5), y

    return make


def yes_or_no(count):
    def make(rng):
        y = rng.integers(2, size=2000)
        return rng.random((2000, count)) < 0.1 + 0.8 * y[:, None], y

    return make


FEW_VALUES = {
    "rounded to 0.5": rounded(0.5),
    "rounded to 1": rounded(1),
    "two scales": scales(2),
    "three scales": scales(3),
    "four items": yes_or_no(4),
    "six items": yes_or_no(6),
}


@pytest.mark.parametrize("kind", FEW_VALUES)
def test_ties_and_few_values_do_as_well_as_kmeans_that_is_told(kind):
    losses = []
    for seed in SEEDS:
        X, y = FEW_VALUES[kind](np.random.default_rng(seed))
        model, peer = fit(X, seed=seed), KMeans(y.max() + 1, n_init=3, random_state=0).fit(X)
        assert model.n_clusters_ == y.max() + 1, seed
        assert_array_equal(model.predict(X), model.labels_)
        losses.append(adjusted_rand_score(y, peer.labels_) - adjusted_rand_score(y, model.labels_))
    assert np.mean(losses) < 0.015
    assert max(losses) < 0.05


def test_repeated_values_are_clusters_only_if_they_lie_apart():
    answers = scales(2)(np.random.default_rng(8))[0]
    assert [fit(answers, seed=seed).n_clusters_ for seed in (12, 16)] == [2, 2]
    lattice = 3 * np.indices((4, 4)).reshape(2, -1).T
    spikes = np.vstack([np.repeat(lattice, 60, axis=0), lattice[::5] + 1, lattice[3:13:3] + 1])
    assert adjusted_rand_score(np.arange(960) // 60, fit(spikes).labels_[:960]) == 1


CLOUDS = {
    "lognormal": lambda rng: rng.lognormal(size=(200, 5)),
    "exponential": lambda rng: rng.exponential(size=(300, 1)),
    "uniform square": lambda rng: rng.random((300, 2)),
    "uniform cube": lambda rng: rng.random((300, 3)),
    "heavy tails": lambda rng: rng.normal(size=(200, 4)) / rng.chisquare(4, (200, 1)) ** 0.5,
    "counts": lambda rng: rng.poisson(3, (200, 4)),
}


@pytest.mark.parametrize("kind", CLOUDS)
def test_one_cloud_is_one_cluster(kind):
    for seed in SEEDS:
        with pytest.warns(ConsensusWarning, match="all rows form one cluster"):
            model = fit(CLOUDS[kind](np.random.default_rng(seed)), seed=seed)
        assert model.n_clusters_ == 1
        assert model.levels_.shape[1] == 1


def test_real_groups_that_overlap_are_not_called_noise():
    X = scale(load_wine().data)
    assert [fit(X, seed=seed).n_clusters_ for seed in SEEDS] == [3] * 10


def test_shapes_are_counted():
    X, y = make_moons(600, noise=0.07, random_state=0)
    assert adjusted_rand_score(y, fit(X).labels_) > 0.99


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_the_order_of_the_rows_changes_nothing(form):
    X = load_digits().data
    first = fit(form(X))
    for seed in range(3):
        order = np.random.default_rng(seed).permutation(len(X))
        other = fit(form(X[order]))
        for name in ("labels_", "levels_", "confidence_", "outlier_score_"):
            assert_array_equal(getattr(other, name), getattr(first, name)[order])


def test_the_order_changes_nothing_in_a_sample_either(monkeypatch):
    monkeypatch.setattr("coassoc.graphs.vertices.MAX_VERTICES", 300)
    X, order = load_digits().data, np.random.default_rng(0).permutation(1797)
    assert_array_equal(fit(X[order], 10).labels_, fit(X, 10).labels_[order])


def test_the_seed_changes_little():
    X, y = load_digits(return_X_y=True)
    found = [fit(X, seed=seed).labels_ for seed in SEEDS]
    assert min(adjusted_rand_score(found[0], labels) for labels in found) > 0.8
    assert min(adjusted_rand_score(y, labels) for labels in found) > 0.75


@pytest.mark.parametrize("decimals", [0, 9])
def test_weights_count_as_copies(decimals):
    rng = np.random.default_rng(0)
    X = make_blobs(300, centers=4, cluster_std=1.5, random_state=1)[0].round(decimals)
    weights = rng.integers(4, size=300)
    weighed, copied = fit(X, sample_weight=weights), fit(np.repeat(X, weights, axis=0))
    assert_array_equal(np.repeat(weighed.labels_, weights), copied.labels_)
    assert_array_equal(weighed.labels_, copied.predict(X))


@pytest.mark.parametrize("factor", [1e-9, 0.3, 1e12])
def test_only_the_ratios_of_the_weights_matter(factor):
    X, y = far_blobs(np.random.default_rng(0), [60, 40, 30], 3)
    weights = factor * np.random.default_rng(1).lognormal(sigma=0.5, size=130)
    assert adjusted_rand_score(y, fit(X, sample_weight=weights).labels_) == 1


def test_rows_without_weight_form_no_cluster():
    X, y = far_blobs(np.random.default_rng(0), [60, 40, 30], 3)
    assert fit(X, sample_weight=y < 2).n_clusters_ == 2


@pytest.mark.parametrize("weights", [np.ones(9), -np.ones(10), np.zeros(10), [np.nan] * 10])
def test_bad_weights_are_named(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        fit(np.eye(10), 2, sample_weight=weights)


@pytest.mark.parametrize("seed", range(3))
def test_copies_and_mild_weights_do_not_split_a_cloud(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 2))
    for data, weights in ((X[rng.integers(300, size=300)], None), (X, rng.integers(1, 10, 300))):
        with pytest.warns(ConsensusWarning, match="all rows form one cluster"):
            assert fit(data, seed=seed, sample_weight=weights).n_clusters_ == 1


@pytest.mark.parametrize("n_clusters", ["auto", 3])
@pytest.mark.parametrize("weights", [(20, 1, 1), (100, 1, 1), (30, 30, 1)])
def test_a_heavy_blob_is_not_shattered_nor_a_light_one_lost(weights, n_clusters):
    X, y = far_blobs(np.random.default_rng(0), [100] * 3, 2)
    model = fit(X, n_clusters, sample_weight=np.take(weights, y))
    assert adjusted_rand_score(y, model.labels_) == 1


@pytest.mark.parametrize("sizes", [[300, 8], [1000, 8], [3000, 10]])
def test_one_blob_and_a_rare_one_are_two(sizes):
    for seed in range(3):
        X, y = far_blobs(np.random.default_rng(seed), sizes, 2)
        assert adjusted_rand_score(y, fit(X, seed=seed).labels_) == 1, seed


@pytest.mark.parametrize("d", [1, 20])
def test_two_rows_many_times_over_are_two_clusters(d):
    assert fit(np.repeat([[0] * d, [100] * d], 500, axis=0)).n_clusters_ == 2
