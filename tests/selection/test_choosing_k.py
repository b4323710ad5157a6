import numpy as np
import pandas
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import monti
from reference.samples import canonical, noisy_table, separated
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from coassoc import (
    CESBNMI,
    MREC,
    PCPA,
    ConsensusClustering,
    ConsensusWarning,
    Ensemble,
    choose_n_clusters,
    combine,
)
from coassoc.backends import threads as runtime
from coassoc.backends import to_host
from coassoc.members import make_ensemble
from coassoc.selection.figures import ambiguity, cut_quality

X, TRUTH = separated([60, 35, 25])
NOISE = np.random.default_rng(0).normal(size=(120, 4))


def choose(data, candidates="auto", backend="cpu", **settings):
    return choose_n_clusters(data, candidates, backend=backend, random_state=0, **settings)


@pytest.mark.parametrize("abstain", [0, 0.3])
def test_the_figures_equal_those_of_montis_dense_matrix(backend, abstain):
    table = noisy_table(50, 10, noise=0.15, abstain=abstain)
    table[40:] = table[:10]
    ensemble, labels = Ensemble(table, backend=backend), np.arange(50) % 40 % 3
    of_rows = np.empty(ensemble.n_distinct_rows, np.int64)
    of_rows[to_host(ensemble.row_of_point)] = labels
    quality = cut_quality(ensemble.H, ensemble.backend.asarray(of_rows))
    assert_allclose(quality[:2], [monti.score(table, labels), monti.weakest(table, labels)])
    labelled = table.T >= 0
    rand = [
        adjusted_rand_score(own[at], labels[at]) for own, at in zip(table.T, labelled, strict=True)
    ]
    assert_allclose(quality.rand, rand)
    figures = ambiguity(ensemble.H, np.random.default_rng(0))
    assert_allclose(figures, [monti.pac(table), monti.cdf_area(table)], rtol=1e-5)


@pytest.mark.parametrize(("k", "d"), [(2, 2), (3, 50), (8, 2), (30, 10)])
def test_it_finds_the_number_of_unequal_blobs(k, d):
    evidence = choose(separated(np.linspace(25, 100, k).astype(int), d)[0])
    assert (evidence.best, evidence.has_structure) == (k, True)


@pytest.mark.parametrize("constants", [0, 2])
@pytest.mark.parametrize("sizes", [[150, 140], [120, 60, 150], [40, 150, 90, 130, 70]])
def test_it_does_not_halve_blobs_along_one_feature(sizes, constants):
    for seed in range(3):
        line = 12 * np.repeat(np.arange(len(sizes)), sizes)
        line = line + np.random.default_rng(seed).normal(size=len(line))
        data = np.column_stack([line, np.ones((len(line), constants))])
        assert choose(data, range(2, 10), null_test=False).best == len(sizes)


@pytest.mark.parametrize("row_fraction", [0.01, 0.3, 1])
@pytest.mark.filterwarnings("ignore:The best number")
def test_resamples_of_any_size(row_fraction):
    evidence = choose(
        X, [1, 2, 3], members="kmeans", row_fraction=row_fraction, null_test=False, n_resamples=3
    )
    assert np.isfinite(evidence.score).all()


def test_graph_members_mix_with_others():
    members = ["kmeans", "community", "spectral"]
    assert choose(X, range(2, 6), members=members, n_resamples=4, null_test=False).best == 3


def test_the_evidence_does_not_depend_on_the_threads(monkeypatch):
    data, found = separated([400, 300, 200], d=3)[0], []
    for threads in (1, 3):
        monkeypatch.setattr(runtime, "thread_count", lambda threads=threads: threads)
        evidence = choose(data, range(2, 7), n_resamples=4)
        found.append([evidence.p_value, *evidence.score, *evidence.pac])
    assert found[0] == found[1]


def test_structure_that_the_first_few_rows_miss_is_still_found():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(2500, 4))
    assert choose(data, [2, 3], n_resamples=2).has_structure is False
    data[:14, 0] += 12
    assert choose(data, [2, 3], n_resamples=2).has_structure


def test_the_evidence_peaks_at_the_right_number(backend):
    evidence = choose(X, [4, 2, 3, 3], backend, null_test=False)
    assert evidence.candidates.tolist() == [2, 3, 4]
    assert (evidence.best, evidence.p_value, evidence.has_structure) == (3, None, None)
    assert_allclose([evidence.score[1], evidence.weakest[1], evidence.pac[1]], [1, 1, 0])


def test_groups_along_one_line_are_structure():
    assert choose(separated([100, 60], d=1)[0], [2], n_resamples=2).has_structure


def test_evenly_spread_rows_are_not():
    assert choose(np.random.default_rng(0).random((300, 2)), n_resamples=2).has_structure is False


def test_the_null_test_runs_on_either_backend(backend):
    assert choose(X[::2], [3], backend, n_resamples=2).has_structure


@pytest.mark.parametrize("members", ["kmeans", KMeans(n_init=1)])
def test_resampling_with_kmeans_as_monti_did(members):
    assert choose(X, range(2, 7), members=members, null_test=False).best == 3


def test_rare_clusters_are_counted():
    assert choose(separated([900, 80, 20])[0], range(2, 7)).best == 3


def test_copies_of_rows_do_not_make_fine_cuts_look_stable():
    assert choose(np.repeat(X, 20, axis=0)).best == 3


def test_an_outlier_does_not_hide_the_structure():
    evidence = choose(np.vstack([X, X[0] + 1e4]))
    assert (evidence.best, evidence.has_structure) == (3, True)


@pytest.mark.parametrize("distinct", [1, 2, 5])
def test_a_few_rows_many_times_over_are_a_cluster_each(distinct):
    model = ConsensusClustering(random_state=0).fit(np.repeat(np.eye(5)[:distinct], 30, axis=0))
    assert model.n_clusters_ == model.evidence_.best == distinct


@pytest.mark.parametrize("d", [1, 2, 10, 80])
def test_correlated_gaussian_noise_has_no_structure(d):
    rng = np.random.default_rng(0)
    evidence = choose(rng.normal(size=(200, d)) @ rng.normal(size=(d, d)), n_resamples=2)
    assert evidence.has_structure is False


def test_noise_is_one_cluster_unless_the_candidates_rule_that_out():
    with pytest.warns(ConsensusWarning, match="all rows form one cluster"):
        assert not ConsensusClustering(random_state=0).fit(NOISE).labels_.any()
    with pytest.warns(ConsensusWarning, match="the clusters are arbitrary"):
        assert ConsensusClustering([3, 4], random_state=0).fit(NOISE).n_clusters_ in (3, 4)


@pytest.mark.parametrize("candidates", [[2, 3], [3, 4, 5]])
def test_a_best_at_the_edge_is_warned_of(candidates):
    with pytest.warns(ConsensusWarning, match="3, is at the edge"):
        choose(X, candidates, null_test=False)
    with pytest.warns(ConsensusWarning, match="3, is at the edge"):
        combine(noisy_table(90, 20, noise=0.1), candidates)


@pytest.mark.parametrize("make", [ConsensusClustering, PCPA, CESBNMI, MREC])
@pytest.mark.parametrize("n_clusters", ["auto", range(1, 6)])
def test_every_estimator_chooses(make, n_clusters):
    model = make(n_clusters, random_state=0).fit(X)
    assert canonical(model.labels_) == TRUTH.tolist()
    assert model.evidence_.best == model.consensus_.evidence.best == 3
    assert model.set_params(n_clusters=3).fit(X).evidence_ is None


@pytest.mark.parametrize(
    ("candidates", "error", "message"),
    [
        ("best", ValueError, "auto"),
        ([], ValueError, "no candidates"),
        ([2, 500], ValueError, "more than the number of rows"),
        ([2, 2.5], TypeError, "whole number"),
    ],
)
def test_bad_candidates(candidates, error, message):
    with pytest.raises(error, match=message):
        choose(X, candidates)
    with pytest.raises(error, match=message):
        combine(noisy_table(), candidates)


@pytest.mark.parametrize(("k", "abstain"), [(2, 0), (6, 0.2)])
def test_combine_counts_the_classes_of_noisy_copies(backend, k, abstain):
    result = combine(noisy_table(10 * k, 16, k, 0.15, abstain), backend=backend)
    assert result.n_clusters == result.evidence.best == k
    assert canonical(result.labels) == [row % k for row in range(10 * k)]


@pytest.mark.parametrize("k", [2, 7, 30])
def test_combine_counts_the_blobs_behind_kmeans_runs(k):
    data, truth = separated(np.linspace(20, 60, k).astype(int), 10)
    result = combine(make_ensemble(data, cluster_range=(k, 2 * k), random_state=0))
    assert canonical(result.labels) == truth.tolist()


def test_combine_reports_pac_for_the_partitions_of_that_size():
    table = noisy_table(60, 9, noise=0.6)
    evidence = combine(table).evidence
    assert_array_equal(evidence.candidates, [2, 3, 4, 5])
    expected = [np.nan] + [monti.pac(table[:, first::3]) for first in range(3)]
    assert_allclose(evidence.pac, expected)


def test_combine_does_not_ask_for_more_clusters_than_distinct_rows():
    assert combine(np.column_stack([TRUTH, TRUTH]), [1, 2, 3]).n_clusters == 3
    assert combine(np.zeros((9, 3), int)).n_clusters == 1


@pytest.mark.parametrize("strays", [1, 30])
def test_combine_does_not_count_strays(strays):
    result = combine(np.tile(np.append(np.arange(240) % 4, 4 + np.arange(strays)), (10, 1)).T)
    assert result.n_clusters == result.evidence.best == 4
    assert 4 in result.evidence.candidates


def test_one_number_is_no_choice():
    with pytest.raises(TypeError, match="list of candidates"):
        choose(X, 4)


def test_the_function_reads_tables_gaps_and_blocks_as_the_default_does():
    y = np.arange(150) % 3
    X = 9 * np.eye(3)[y] + np.random.default_rng(0).normal(size=(150, 3))
    table = pandas.DataFrame(X, columns=list("abc")).assign(kind=np.array(["x", "y", "z"])[y])
    table.iloc[::17, 0] = np.nan
    with pytest.warns(ConsensusWarning, match="encoded 'kind'"):
        assert choose_n_clusters(table, random_state=0).best == 3
    assert choose_n_clusters({"left": X[:, :2], "right": 100 * X[:, 2:]}, random_state=0).best == 3
