"""What the default says beside its labels: levels, confidence, chances and outliers."""

import pickle
from itertools import pairwise

import dask.array
import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference.samples import far_blobs
from sklearn.cluster import AgglomerativeClustering
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from coassoc import ConsensusClustering

SEEDS = range(10)
X, TRUTH = far_blobs(np.random.default_rng(0), [60, 40, 30], 3)


def fit(data, n_clusters="auto", seed=0, backend="cpu", **settings):
    return ConsensusClustering(n_clusters, backend=backend, random_state=seed, **settings).fit(data)


def nested(seed):
    """Three far groups, each of four blobs that nearly touch."""
    rng, y = np.random.default_rng(seed), np.arange(720) % 12
    centres = 30 * np.eye(7)[np.arange(12) // 4] + 4 * np.eye(7)[3 + np.arange(12) % 4]
    return centres[y] + rng.normal(size=(720, 7)) * 0.8, y


def assert_nested(model):
    levels = model.levels_.T
    assert any(np.array_equal(level, model.labels_) for level in levels)
    for coarse, fine in pairwise(levels):
        assert coarse.max() < fine.max()
        assert len(set(zip(coarse, fine, strict=True))) == len(set(fine))


@pytest.mark.parametrize("seed", range(2))
def test_close_pairs_inside_far_groups_make_a_level_and_halves_of_clouds_none(seed):
    rng, y = np.random.default_rng(seed), np.arange(600) % 8
    centres = 40 * np.eye(6)[y // 2] + 4 * np.eye(6)[4] * (y % 2)[:, None]
    levels = fit(centres + rng.normal(size=(600, 6)), seed=seed).levels_.T
    assert adjusted_rand_score(y // 2, levels[0]) == 1
    assert adjusted_rand_score(y, levels[-1]) > 0.85
    clouds = make_blobs(600, centers=20 * np.arange(3)[:, None] * np.ones(2 + seed), random_state=0)
    assert fit(clouds[0]).evidence_.levels == (3,)


@pytest.mark.parametrize("seed", range(3))
def test_both_levels_of_nested_groups_are_found(seed):
    data, y = nested(seed)
    model = fit(data, seed=seed)
    assert_nested(model)
    assert model.evidence_.levels == tuple(model.levels_.max(axis=0) + 1) == (3, 12)
    assert adjusted_rand_score(y // 4, model.levels_[:, 0]) == 1
    assert adjusted_rand_score(y, model.levels_[:, 1]) > 0.95


def test_a_level_that_is_nearly_as_good_is_named(monkeypatch):
    assert fit(X).evidence_.rivals == ()
    monkeypatch.setattr("coassoc.selection.evidence._NEARLY", 5)
    evidence = fit(nested(0)[0]).evidence_
    assert {evidence.best, *evidence.rivals} == {3, 12}
    assert evidence.candidates[evidence.score.argmax()] == evidence.best


@pytest.mark.parametrize("noise", [False, True])
def test_levels_of_real_data_nest(noise):
    assert_nested(fit(load_digits().data, noise=noise))


def test_told_k_there_is_one_level():
    model = fit(X, 3)
    assert_array_equal(model.levels_, model.labels_[:, None])


@pytest.mark.parametrize("members", [{}, {"members": AgglomerativeClustering(3)}])
def test_clean_clusters_are_stable_and_noise_is_not(members):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        clean = fit(far_blobs(rng, [50] * 3, 2)[0], 3, seed, n_partitions=12, **members)
        noise = fit(rng.normal(size=(128, 200)), 3, seed, n_partitions=12, **members)
        assert clean.cluster_stability_.min() > 0.95
        assert noise.cluster_stability_.max() < 0.5


@pytest.mark.parametrize("k", [1, 3, 40])
def test_the_chances_sum_to_one_and_agree_with_predict(k):
    data = make_blobs(400, 4, centers=20, cluster_std=3, random_state=0)[0]
    model, new = fit(data[:300], k), np.vstack([data, np.full(4, 1e9)])
    chances = model.predict_proba(new)
    assert chances.shape == (401, k)
    assert chances.min() >= 0
    assert_allclose(chances.sum(axis=1), 1)
    assert_array_equal(chances.argmax(axis=1), model.predict(new))


def test_the_chances_are_even_on_a_border():
    data = make_blobs(1000, centers=[[-2, 0], [2, 0]], random_state=0)[0]
    sureness = fit(data, 2).predict_proba(data).max(axis=1)
    assert (
        sureness[abs(data[:, 0]) < 0.2].mean() < 0.8 < 0.99 < sureness[abs(data[:, 0]) > 2].mean()
    )


@pytest.mark.parametrize("d", [2, 10])
def test_gross_outliers_are_marked(d):
    for seed in SEEDS:
        rng = np.random.default_rng(seed)
        data = np.vstack([far_blobs(rng, [100] * 3, d)[0], 1e3 * rng.normal(size=(10, d))])
        plain, marking = (fit(data, 3, seed, noise=noise) for noise in (False, True))
        assert plain.labels_.min() == 0
        assert plain.outlier_score_[300:].min() > plain.outlier_score_[:300].max()
        assert plain.confidence_[300:].max() < 0.1
        assert (marking.labels_[300:] == -1).all()
        assert (marking.labels_[:300] == -1).mean() < 0.05
        assert_array_equal(marking.labels_ < 0, plain.outlier_score_ > plain.outlier_threshold_)
        assert_array_equal(marking.predict(data), marking.labels_)


def test_strays_among_embeddings_are_noise_and_no_cluster():
    rng, y = np.random.default_rng(0), np.arange(700).clip(max=600) // 20
    topics = rng.normal(size=(31, 96)) * np.append(np.linspace(1, 3, 30), 0)[:, None]
    model = fit(topics[y] + rng.normal(size=(700, 96)), metric="cosine", noise=True)
    assert (model.labels_[600:] == -1).mean() > 0.9
    assert (model.labels_[:600] == -1).mean() < 0.05
    assert np.unique(model.labels_).tolist() == list(range(-1, model.n_clusters_))
    assert model.n_clusters_ in (29, 30)  # the loosest topic may be lost among the strays
    assert_nested(model)


def test_a_sparse_cluster_is_not_noise():
    data, y = make_blobs(
        [400, 100], centers=[[0, 0], [200, 0]], cluster_std=[1, 15], random_state=0
    )
    assert (fit(data, 2, noise=True).labels_[y == 1] >= 0).mean() > 0.7


def test_new_rows_score_lower_the_farther_they_lie(backend):
    model = fit(X, 3, backend=backend, noise=True, n_partitions=4)
    far = X[0] + 10.0 ** np.arange(2, 7)[:, None] * np.ones(3)
    scores = model.score_samples(np.vstack([X[:1], far]))
    assert (np.diff(scores) < 0).all()
    assert (model.predict(far) == -1).all()
    assert_allclose(model.score_samples(X), -model.outlier_score_, rtol=1e-4)


def test_new_rows_of_an_unseen_class_score_low():
    data, y = load_digits(return_X_y=True)
    seen = (y < 8) & (np.arange(len(y)) % 2 == 0)
    assert roc_auc_score(y[~seen] < 8, fit(data[seen], 8).score_samples(data[~seen])) > 0.9


def test_a_dataframe_keeps_its_index():
    frame = pandas.DataFrame(X, index=np.arange(len(X))[::-1])
    model = fit(frame)
    assert model.outlier_score_.index.equals(frame.index)
    assert model.score_samples(frame).index.equals(frame.index)


def test_a_dask_array_gives_the_same_lazily():
    weights = 1 + np.arange(len(X)) % 2
    model, lazy = (
        ConsensusClustering(noise=True, random_state=0).fit(data, sample_weight=weights)
        for data in (X, dask.array.from_array(X, (50, 3)))
    )
    for name in ("labels_", "levels_", "outlier_score_", "confidence_", "cluster_stability_"):
        assert_allclose(getattr(lazy, name).compute(), getattr(model, name), rtol=1e-4)
    rows = dask.array.from_array(X, (50, 3))
    assert_allclose(model.predict_proba(rows).compute(), model.predict_proba(X))


def test_a_stored_model_scores_as_it_did():
    model = fit(X, noise=True)
    loaded = pickle.loads(pickle.dumps(model))
    for method in ("predict", "predict_proba", "score_samples"):
        assert_array_equal(getattr(loaded, method)(X + 0.5), getattr(model, method)(X + 0.5))
    assert_array_equal(loaded.consensus_.confidence, model.confidence_)
