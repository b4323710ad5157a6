import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference.linkage import cut
from reference.samples import canonical, noisy_table
from scipy.cluster.hierarchy import is_monotonic, is_valid_linkage

from coassoc import ConsensusWarning, Ensemble, combine

METHODS = ["pcpa", "eac", "lwea", "cesbnmi"]
LINKAGES = ["average", "single", "complete"]


@pytest.mark.parametrize("method", METHODS)
def test_a_unanimous_ensemble_comes_back_unchanged(backend, method):
    truth = np.repeat([0, 1, 2], [900, 80, 20])
    result = combine((truth[:, None] + np.arange(10)) % 3, 3, method, backend=backend)
    assert_array_equal(result.labels, truth)
    assert_array_equal(result.confidence, 1)


@pytest.mark.parametrize("method", METHODS)
def test_classes_are_recovered_when_half_the_rows_abstain_in_five_of_six(backend, method):
    truth = np.arange(60) % 3
    table = np.tile(truth[:, None], 6).astype(float)
    table[30:, 1:] = np.nan
    assert canonical(combine(table, 3, method, backend=backend).labels) == truth.tolist()


@pytest.mark.parametrize("method", METHODS)
def test_points_that_no_partition_labels_get_minus_one(backend, method):
    table = noisy_table(20, 3)
    table[[0, 7]] = -1
    with pytest.warns(ConsensusWarning, match="abstains on 2 points"):
        result = combine(table, 3, method, backend=backend)
    assert np.flatnonzero(result.labels < 0).tolist() == [0, 7]
    assert set(result.labels) == {-1, 0, 1, 2}
    assert not result.confidence[[0, 7]].any()
    assert is_valid_linkage(result.tree)


@pytest.mark.parametrize("method", METHODS)
def test_equal_rows_are_not_split_to_reach_k(backend, method):
    with pytest.warns(ConsensusWarning, match="Found 2 clusters.*only 2 distinct"):
        result = combine([[0, 5], [1, 7]] * 4, 3, method, backend=backend)
    assert_array_equal(result.labels, [0, 1] * 4)


@pytest.mark.parametrize("method", METHODS)
def test_the_smallest_problems(backend, method):
    assert combine([[4]], 1, method, backend=backend).labels.tolist() == [0]
    assert combine([[0], [1]], 1, method, backend=backend).labels.tolist() == [0, 0]
    assert combine([[0], [1]], np.int64(2), method, backend=backend).labels.tolist() == [0, 1]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(3))
def test_label_names_and_the_order_of_rows_and_partitions_do_not_matter(method, seed):
    rng, table = np.random.default_rng(seed), noisy_table(80, 12, 4, abstain=0.1, seed=seed)
    expected, rows = combine(table, 4, method), rng.permutation(80)
    renamed = np.array([np.append(rng.permutation(50), -1)[column] for column in table.T]).T
    for changed, order in [(table[rows], rows), (table[:, ::-1], ...), (renamed, ...)]:
        result = combine(changed, 4, method)
        assert canonical(result.labels) == canonical(expected.labels[order])
        assert_allclose(result.confidence, expected.confidence[order])


@pytest.mark.parametrize("method", METHODS)
def test_row_order_does_not_even_break_ties(method):
    table = noisy_table(80, 3, noise=1)
    assert_array_equal(
        combine(table[::-1], 5, method).labels[::-1], combine(table, 5, method).labels
    )


@pytest.mark.filterwarnings("ignore::coassoc.ConsensusWarning")
@pytest.mark.parametrize("method", METHODS)
def test_random_small_tables_give_consecutive_labels_and_a_tree_that_makes_them(method):
    rng = np.random.default_rng(0)
    for _ in range(60):
        n, m, span = rng.integers(2, 25), rng.integers(1, 6), rng.integers(1, 9)
        table = np.where(rng.random((n, m)) < rng.random(), -1, rng.integers(span, size=(n, m)))
        table[0, 0], k = 0, rng.integers(1, min(n, 6) + 1)
        linkage = {"consensus" if method in ("pcpa", "cesbnmi") else "linkage": LINKAGES[n % 3]}
        result = combine(table, k, method, keep=rng.choice([0.2, 0.5, 1]), **linkage)
        labelled = (table >= 0).any(axis=1)
        found = min(k, len(np.unique(table[labelled], axis=0)))
        assert_array_equal(np.unique(result.labels[labelled]), np.arange(found))
        assert (result.labels[~labelled] == -1).all()
        assert ((result.confidence >= 0) & (result.confidence <= 1)).all()
        assert is_valid_linkage(result.tree)
        assert is_monotonic(result.tree)
        assert canonical(cut(result.tree, found + (not labelled.all()))) == canonical(result.labels)


def test_an_ensemble_moves_to_the_backend_asked_for(cuda):
    ensemble = Ensemble(noisy_table(20), backend="cpu")
    there = combine(ensemble, 3, backend="cuda")
    assert (there.backend, combine(ensemble, 3).backend) == ("cuda", "cpu")
    assert_array_equal(combine(there.ensemble, 3, backend="cpu").labels, there.labels)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"n_clusters": 0}, ValueError, "n_clusters=0 is too small"),
        ({"n_clusters": 61}, ValueError, "n_clusters=61 is more than.*at most 60"),
        ({"n_clusters": 2.5}, TypeError, "whole number"),
        ({"n_clusters": True}, TypeError, "whole number"),
        ({"method": "vote"}, ValueError, "method='vote' is unknown.*pcpa"),
        ({"teta": 1}, TypeError, "no option 'teta'.*theta"),
        ({"theta": 0}, ValueError, "theta=0"),
        ({"theta": np.nan}, ValueError, "theta=nan"),
        ({"keep": 50}, ValueError, "keep=50"),
        ({"method": "eac", "linkage": "ward"}, ValueError, "linkage='ward'"),
        ({"keep": 0.5, "measure": "enmi"}, ValueError, "measure='enmi'"),
        ({"keep": 0.5, "measure": np.sum}, ValueError, "one finite score for each"),
        ({"keep": 0.5, "reference": [[0], [1]]}, ValueError, "same points"),
        ({"random_state": -1}, ValueError, "random_state=-1"),
        ({"random_state": "seed"}, TypeError, "random_state must be"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        combine(noisy_table(), **{"n_clusters": 3} | arguments)
