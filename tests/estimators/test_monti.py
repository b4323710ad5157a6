"""MontiConsensus against its definition, and as a user meets it."""

import pickle
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from reference import monti as literal
from reference.samples import canonical
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.spatial.distance import pdist, squareform
from scipy.stats import rankdata
from sklearn.cluster import DBSCAN, KMeans
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import kneighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import estimator_checks_generator

from coassoc import ConsensusWarning, MontiConsensus
from coassoc.backends import threads
from coassoc.members import resampling

quiet = pytest.mark.filterwarnings("ignore::coassoc.ConsensusWarning")


def tumours(sizes=(16, 12, 8), n_genes=80, effect=1.5, seed=0):
    rng, subtypes = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    profiles = effect * rng.normal(size=(len(sizes), n_genes))
    return profiles[subtypes] + rng.normal(size=(len(subtypes), n_genes)), subtypes


X, SUBTYPES = tumours()
NOISE = np.random.default_rng(1).normal(size=(30, 12))
DISTANCES = {
    "correlation": lambda X: pdist(X, "correlation"),
    "spearman": lambda X: pdist(rankdata(X, axis=1), "correlation"),
    "cosine": lambda X: pdist(X, "cosine"),
    "euclidean": pdist,
}


def fit(data, n_clusters=(2, 3, 4), **settings):
    return MontiConsensus(n_clusters, **{"n_resamples": 12, "random_state": 0} | settings).fit(data)


def cut_of(distances, method, k):
    return canonical(cut_tree(linkage(distances, method), k)[:, 0])


def resamples(model, k):
    """Yield the rows that each resample drew, and their labels."""
    for labels in model.consensus_for(k).ensemble.labels.T:
        yield np.flatnonzero(labels >= 0), canonical(labels[labels >= 0])


@quiet
def test_every_figure_follows_from_the_resamples(backend):
    model = fit(NOISE, (2, 7), n_resamples=60, final_linkage="ward", backend=backend)
    assert model.backend_ == backend
    for at, k in enumerate((2, 7)):
        table, labels = model.consensus_for(k).ensemble.labels, model.labels_for(k)
        matrix = literal.matrix(table)
        assert_allclose(model.consensus_matrix(k), matrix, atol=1e-6)
        assert canonical(labels) == cut_of(squareform(1 - matrix), "ward", k)
        assert canonical(cut_tree(model.consensus_for(k).tree, k)[:, 0]) == canonical(labels)
        items = literal.item_consensus(matrix, labels)
        assert_allclose(model.item_consensus(k), items, atol=1e-6)
        clusters = literal.cluster_consensus(matrix, labels)
        assert_allclose(model.cluster_consensus(k), clusters, atol=1e-6)
        figures = [getattr(model.evidence_, name)[at] for name in ("pac", "cdf_area", "weakest")]
        expected = [literal.pac(table), literal.cdf_area(table), np.nanmin(clusters)]
        assert_allclose(figures, expected, atol=1e-6)


@quiet
@pytest.mark.parametrize("metric", DISTANCES)
@pytest.mark.parametrize("method", ["average", "ward"])
def test_a_resample_is_the_cut_of_its_own_tree(metric, method, backend):
    data = np.random.default_rng(2).gamma(2, size=(24, 200))
    model = fit(data, (2, 5), n_resamples=5, metric=metric, linkage=method, backend=backend)
    for k in (2, 5):
        for rows, labels in resamples(model, k):
            assert len(rows) == 19
            assert labels == cut_of(DISTANCES[metric](data[rows]), method, k)


def test_correlation_is_taken_over_the_features_that_were_drawn(backend, monkeypatch):
    drawn, draw = [], resampling._draw
    monkeypatch.setattr(resampling, "_draw", lambda *given: drawn.append(draw(*given)) or drawn[-1])
    model = fit(NOISE, 4, n_resamples=6, feature_fraction=0.5, backend=backend)
    for (rows, labels), features in zip(resamples(model, 4), drawn[6:], strict=True):
        assert len(features) == 6
        assert labels == cut_of(pdist(NOISE[rows][:, features], "correlation"), "average", 4)


@quiet
def test_pam_is_build_and_swap():
    pytest.importorskip("kmedoids")
    model = fit(NOISE, (2, 4), n_resamples=5, members="pam")
    for k in (2, 4):
        for rows, labels in resamples(model, k):
            assert labels == canonical(
                literal.pam(squareform(pdist(NOISE[rows], "correlation")), k)
            )


def test_pam_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "kmedoids", None)
    with pytest.raises(ImportError, match=r"coassoc\[pam\]"):
        fit(X, members="pam")


@pytest.mark.parametrize("feature_fraction", [1, 0.7])
def test_kmeans_of_tall_data(backend, feature_fraction):
    subtypes = np.repeat([0, 1], [120, 80])
    data = np.random.default_rng(0).normal(size=(200, 2)) + 20 * subtypes[:, None]
    settings = {"members": "kmeans", "metric": "euclidean", "feature_fraction": feature_fraction}
    model = fit(data, 2, n_resamples=8, backend=backend, **settings)
    assert_array_equal(model.labels_, subtypes)
    assert {len(rows) for rows, _ in resamples(model, 2)} == {160}


def test_kmeans_of_wide_data_leaves_no_move_that_helps(backend):
    def inertia(points, labels):
        return sum(points[labels == c].var(axis=0).sum() * sum(labels == c) for c in set(labels))

    model = fit(NOISE, 3, n_resamples=5, members="kmeans", metric="euclidean", backend=backend)
    for rows, labels in resamples(model, 3):
        moved = (np.where(rows == row, c, labels) for row in rows for c in range(3))
        least = min(inertia(NOISE[rows], other) for other in moved)
        assert (max(labels), least) == (2, pytest.approx(inertia(NOISE[rows], np.array(labels))))


@pytest.mark.parametrize("feature_fraction", [1, 0.7])
def test_kmeans_finds_faint_subtypes_among_many_genes(feature_fraction):
    data, subtypes = tumours((30, 25, 20), 1000, effect=0.2)
    model = fit(data, 3, n_resamples=20, members="kmeans", feature_fraction=feature_fraction)
    assert canonical(model.labels_) == subtypes.tolist()
    assert model.cluster_consensus().min() > 0.9


@pytest.mark.parametrize(
    "members",
    [KMeans(7, n_init=3), make_pipeline(PCA(4), GaussianMixture(covariance_type="tied")), "cure"],
)
@quiet
def test_any_clusterer_is_told_each_k(members):
    model = fit(X, members=members, n_resamples=6)
    assert canonical(model.labels_for(3)) == SUBTYPES.tolist()
    assert [max(max(labels) for _, labels in resamples(model, k)) for k in (2, 4)] == [1, 3]


def test_a_clusterer_that_takes_no_k_serves_every_k():
    with pytest.warns(ConsensusWarning, match="Found 3 clusters, not 4"):
        model = fit(X, members=DBSCAN(1.0, min_samples=2), n_resamples=20)
    assert canonical(model.labels_) == SUBTYPES.tolist()


@pytest.mark.parametrize("sizes", [(30, 20), (30, 20, 10, 6), (10,) * 7])
@pytest.mark.parametrize("most", [10, 25])
def test_the_chosen_k_does_not_move_with_the_range(sizes, most):
    data, subtypes = tumours(sizes, 300, effect=0.6)
    model = fit(data, range(2, most + 1), n_resamples=40)
    assert (model.n_clusters_, model.evidence_.has_structure) == (len(sizes), True)
    assert canonical(model.labels_) == subtypes.tolist()


@pytest.mark.parametrize("sizes", [(3, 3, 3, 3), (8, 6, 6), (30, 5), (100, 5)])
def test_few_rows_and_rare_subtypes_are_not_one_cloud(sizes):
    data, subtypes = tumours(sizes, 300, effect=1)
    model = fit(data, "auto", n_resamples=40)
    assert canonical(model.labels_) == subtypes.tolist()
    assert model.evidence_.p_value < 1e-3 * max(1, 100 / len(data)) ** 2


def test_outliers_and_families_do_not_hide_the_subtypes():
    data, subtypes = tumours((15,) * 4, 300, effect=0.7)
    data += np.random.default_rng(1).normal(size=(2, 300))[subtypes // 2]
    data[0] = 3 * np.random.default_rng(2).normal(size=300)
    model = fit(data, "auto", n_resamples=60)
    assert canonical(model.labels_[1:]) == subtypes[1:].tolist()


@pytest.mark.parametrize("seed", range(3))
def test_noise_is_one_cluster_and_can_still_be_split(seed):
    rng = np.random.default_rng(seed)
    data = rng.normal(size=(80, 300)) + rng.normal(size=(80, 6)) @ rng.normal(size=(6, 300)) / 3
    with pytest.warns(ConsensusWarning, match="all rows form one cluster"):
        model = fit(data, "auto")
    assert (model.n_clusters_, model.evidence_.levels, model.labels_for(4).max()) == (1, (1,), 3)
    assert model.item_consensus().shape == (80, 1)
    with pytest.warns(ConsensusWarning, match="arbitrary"):
        assert fit(data).n_clusters_ > 1


@quiet
def test_a_flat_cloud_is_one_cluster():
    for seed in range(4):
        line = np.random.default_rng(seed).random((600, 1))
        assert fit(line, (1, 2), metric="euclidean", linkage="ward").n_clusters_ == 1


def test_gaps_are_filled_and_ids_left_out(backend):
    data = pd.DataFrame(X).add_prefix("gene").mask(np.random.default_rng(0).random(X.shape) < 0.1)
    data["sample"] = [f"TCGA-{row}" for row in range(len(X))]
    with pytest.warns(ConsensusWarning, match=r"filled .* left out 'sample' \(an id\)"):
        assert canonical(fit(data, backend=backend).labels_.to_numpy()) == SUBTYPES.tolist()


def test_a_cluster_keeps_its_number_as_k_grows():
    model = fit(tumours((20, 16, 12, 8, 6))[0], range(2, 7), n_resamples=30)
    for k in range(2, 6):
        overlaps = pd.crosstab(model.labels_for(k), model.labels_for(k + 1)).to_numpy()
        assert_array_equal(overlaps.argmax(axis=1), range(k))


@pytest.mark.parametrize("members", ["hierarchical", "kmeans", "pam"])
def test_equal_rows_are_never_split(members):
    pytest.importorskip("kmedoids" if members == "pam" else "numpy")
    with pytest.warns(ConsensusWarning, match="Found 3 clusters, not 5"):
        model = fit(np.repeat(X[[0, 20, 30]], 8, axis=0), 5, members=members, n_resamples=30)
    assert_array_equal(model.labels_, np.repeat([0, 1, 2], 8))


def test_a_row_that_is_alone_has_no_pairs():
    data = np.vstack([tumours(effect=0.8)[0], np.zeros(80)])
    model = fit(data, 4, n_resamples=30, metric="cosine")
    assert model.labels_.tolist() == [*SUBTYPES, 3]
    assert np.isnan([model.cluster_consensus()[3], model.item_consensus()[-1, 3]]).all()
    assert (model.confidence_[-1], model.runner_up_[-1]) == (1, -1)


def test_a_data_frame_keeps_its_names_through_a_pickle(backend):
    names = pd.Index([f"TCGA-{row}" for row in range(len(X))], name="sample")
    fitted = fit(pd.DataFrame(X, names), backend=backend)
    model = pickle.loads(pickle.dumps(fitted))
    matrix = model.consensus_matrix(4)
    for index in (matrix.index, matrix.columns, model.item_consensus(2).index, model.labels_.index):
        pd.testing.assert_index_equal(index, names)
    pd.testing.assert_frame_equal(matrix, fitted.consensus_matrix(4))
    pd.testing.assert_series_equal(model.labels_for(4), fitted.labels_for(4))
    assert model.consensus_.evidence.best == 3


def test_results_stay_on_the_gpu(cuda):
    import cupy

    model = fit(cupy.asarray(X), n_resamples=6)
    results = (model.labels_, model.consensus_matrix(), model.item_consensus(2))
    assert {type(array) for array in (*results, model.cluster_consensus(4))} == {cupy.ndarray}
    assert canonical(model.labels_.get()) == SUBTYPES.tolist()


def test_sparse_rows_and_their_distances_give_the_same_matrices(backend):
    data = X * (X > 1)
    expected = fit(data, metric="cosine", backend="cpu").consensus_matrix(4)
    sparse = fit(scipy.sparse.csr_array(data), metric="cosine", backend=backend)
    given = fit(1e20 * squareform(pdist(data, "cosine")), metric="precomputed", backend=backend)
    for model in (sparse, given):
        assert_allclose(model.consensus_matrix(4), expected, atol=1e-6)
        assert (model.n_clusters_, model.evidence_.has_structure) == (3, True)


def test_blocks_count_equally():
    rna, halves = tumours((24, 24), 400)
    methylation, quarters = tumours((12,) * 4, 10, effect=0)
    methylation[:, :5] += 12 * (quarters % 2 - 0.5)[:, None]
    model = fit({"rna": 1e6 * rna, "methylation": pd.DataFrame(methylation)}, range(2, 7))
    assert canonical(model.labels_.to_numpy()) == (2 * halves + quarters % 2).tolist()
    assert model.n_features_in_ == 410


def test_a_seed_repeats_on_any_number_of_threads(monkeypatch):
    data, tables = tumours((60, 60), effect=0)[0], []
    for count, seed in ((1, 0), (3, 0), (3, 1)):
        monkeypatch.setattr(threads, "thread_count", lambda count=count: count)
        tables.append(fit(data, 4, random_state=seed).ensemble_.labels)
    assert_array_equal(tables[0], tables[1])
    assert not np.array_equal(tables[0], tables[2])


def test_memory_does_not_grow_with_the_cores(monkeypatch):
    growing, most, link = [], [], resampling.link_rows

    def slow(*given):
        growing.append(None)
        time.sleep(0.01)
        most.append(len(growing))
        growing.pop()
        return link(*given)

    with ThreadPoolExecutor(6) as pool:
        monkeypatch.setattr(threads, "_pool", lambda _: pool)
        monkeypatch.setattr(threads, "thread_count", lambda: 6)
        monkeypatch.setattr(resampling, "_SCRATCH_BYTES", 1)
        monkeypatch.setattr(resampling, "link_rows", slow)
        fit(tumours((60, 60))[0], 2)
    assert max(most) <= 2


@quiet
def test_scikit_learns_checks(monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    unfitted = MontiConsensus((2, 3), n_resamples=10, metric="euclidean")
    for model, check in estimator_checks_generator(unfitted):
        check(model)


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (X[:4], {}, "A resample has 3 rows"),
        (X[:, :2], {}, "at least 3 features"),
        (X, {"n_resamples": 1}, "No resample put 8 of the rows"),
        (X, {"n_resamples": 5000}, "at most 4095"),
        (X, {"row_fraction": 80}, "row_fraction=80 is out of range"),
        (X, {"members": "hc"}, "hierarchical, pam, kmeans"),
        (X, {"linkage": "ward.D2"}, "linkage='ward.D2' is unknown"),
        (X, {"metric": "pearson"}, "correlation"),
        (X, {"metric": "precomputed"}, "square"),
        (np.corrcoef(X), {"metric": "precomputed"}, "pass 1 - X"),
        (np.triu(np.ones((9, 9)), 1), {"metric": "precomputed"}, "not symmetric"),
        (kneighbors_graph(X, 4), {"metric": "precomputed"}, "needs all distances"),
        (kneighbors_graph(X, 4).toarray(), {}, "neighbour graph of 36 rows"),
        (1 - np.eye(9), {"metric": "precomputed", "members": "kmeans"}, "no features"),
    ],
)
def test_bad_input_is_named(data, settings, message):
    with pytest.raises(ValueError, match=message):
        fit(data, **settings)


def test_other_refusals_and_warnings():
    with pytest.raises(ValueError, match=r"k=9 was not tried. Use one of \[2, 3, 4\]"):
        fit(X).labels_for(9)
    with pytest.raises(MemoryError, match="ConsensusClustering takes any number"):
        fit(np.zeros((2_000_000, 3), np.float32))
    with pytest.warns(ConsensusWarning, match="never drawn together"):
        fit(X, 3, n_resamples=30, row_fraction=0.3)
    with pytest.warns(ConsensusWarning, match="Every resample is the whole of X"):
        fit(X, 3, row_fraction=1)
    with pytest.warns(ConsensusWarning, match="at the edge"):
        fit(X, (2, 3))


def test_a_constant_row_is_named_and_takes_no_cluster():
    rows = np.random.default_rng(0).normal(size=(30, 8))
    rows[4] = 2.5
    with pytest.raises(ValueError, match=r"Row 4 .* is constant"):
        MontiConsensus(3).fit(rows)
