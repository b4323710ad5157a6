"""Trees after points were moved, and after rows were gathered around anchors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import bnmi
from reference.samples import canonical, noisy_table
from scipy.cluster.hierarchy import fcluster, is_monotonic, is_valid_linkage

from coassoc import Consensus, Ensemble, combine
from coassoc.consensus import compression


def assert_cut_gives_labels(result):
    tree = result.tree
    assert len(tree) == len(result.labels) - 1
    assert is_valid_linkage(tree, throw=True)
    assert is_monotonic(tree)
    assert canonical(fcluster(tree, result.n_clusters, "maxclust")) == canonical(result.labels)


@pytest.mark.parametrize("keep", [1, 0.4])
def test_moved_points_are_moved_in_the_tree(backend, keep):
    result = combine(noisy_table(45, 4), 3, "eac", keep=keep, backend=backend)
    labels = result.labels.copy()
    labels[::4] = (labels[::4] + 1) % 3
    amended = result.amended(result.ensemble.backend.asarray(labels))
    assert_array_equal(amended.labels, labels)
    assert_cut_gives_labels(amended)
    assert_cut_gives_labels(result)


def test_any_moves_leave_a_valid_tree():
    rng = np.random.default_rng(0)
    for seed in range(60):
        k = int(rng.integers(1, 6))
        table = noisy_table(30, 4, noise=0.5, seed=seed)
        result = combine(table, k, "lwea", keep=rng.choice([0.5, 1]), backend="cpu")
        labels = np.where(rng.random(30) < rng.random(), rng.integers(k, size=30), result.labels)
        linked = np.flatnonzero(result.linked.places[result.ensemble.row_of_point] >= 0)
        kept = linked[np.unique(result.labels[linked], return_index=True)[1]]
        labels[kept] = result.labels[kept]
        assert_cut_gives_labels(result.amended(labels))


def test_labels_that_part_equal_rows_get_their_own_confidence(backend):
    table, labels, points = noisy_table(30, 3, noise=0.1), np.arange(30) % 2, np.arange(30)
    ensemble = Ensemble(table, backend=backend)
    result = Consensus.of_points(ensemble, "given", ensemble.backend.asarray(labels))
    expected = [bnmi.support(table, i, (labels == labels[i]) & (points != i)) for i in points]
    assert_array_equal(result.labels, labels)
    assert_allclose(result.confidence, expected)
    assert result.tree is None


@pytest.fixture
def few_anchors(monkeypatch):
    monkeypatch.setattr(compression, "MAX_EXACT_ROWS", 40)
    monkeypatch.setattr(compression, "MAX_AVERAGED_ROWS", 40)
    monkeypatch.setattr(compression, "_ANCHORS", 16)


@pytest.mark.usefixtures("few_anchors")
@pytest.mark.parametrize("method", ["pcpa", "cesbnmi"])
def test_linkage_on_anchors_finds_the_classes(backend, method):
    table = noisy_table(120, 20, noise=0.2)
    result = combine(table, 3, method, backend=backend, random_state=0)
    assert result.compressed
    assert canonical(result.labels) == [0, 1, 2] * 40
    assert_cut_gives_labels(result)


@pytest.mark.usefixtures("few_anchors")
@pytest.mark.parametrize("linkage", ["average", "single", "complete"])
@pytest.mark.parametrize("method", ["eac", "lwea", "weac", "wct", "srs"])
def test_linkage_on_anchors_agrees_with_the_exact_route(method, linkage):
    table = noisy_table(300, 20, noise=0.15, abstain=0.1)
    exact, result = (
        combine(table, 3, method, linkage=linkage, exact=exact, random_state=0)
        for exact in (True, False)
    )
    assert (exact.compressed, result.compressed) == (False, True)
    assert canonical(result.labels) == [0, 1, 2] * 100
    if linkage != "single":  # which chains through noisy rows that anchors leave out
        assert canonical(exact.labels) == canonical(result.labels)
    assert_cut_gives_labels(result)


@pytest.mark.usefixtures("few_anchors")
def test_anchors_reach_a_rare_cluster_and_serve_the_choice_of_k():
    table = np.vstack([noisy_table(1500, 20, noise=0.1), np.full((4, 20), 9)])
    result = combine(table, random_state=0)
    assert result.compressed
    assert canonical(result.labels) == [0, 1, 2] * 500 + [3] * 4


@pytest.mark.usefixtures("few_anchors")
def test_a_table_too_fine_to_compress_is_refused():
    with pytest.raises(ValueError, match="exact=True"):
        combine(np.arange(1000)[:, None] // [2, 2], 3, "eac")


@pytest.mark.usefixtures("few_anchors")
def test_rows_find_their_anchors_in_a_sample_of_many_partitions(backend, monkeypatch):
    monkeypatch.setattr(compression, "_VOTES", 12)
    table = noisy_table(90, 40, noise=0.2, abstain=0.2)
    table[0, 1:], table[0, 0] = -1, np.bincount(table[3::3, 0] + 1).argmax() - 1
    result = combine(table, 3, "eac", matrix="monti", backend=backend, random_state=0)
    assert result.compressed
    assert canonical(result.labels) == [0, 1, 2] * 30


@pytest.mark.usefixtures("few_anchors")
def test_exact_keeps_the_choice_of_k_off_the_anchors(monkeypatch):
    monkeypatch.delattr(compression, "gather_rows")
    assert combine(noisy_table(120, 20, noise=0.2), exact=True).n_clusters == 3


@pytest.mark.usefixtures("few_anchors")
def test_the_anchors_are_not_taken_for_the_clusters():
    table = noisy_table(300, 30, noise=0.45)
    table[:, 0] = np.arange(300) // 2
    result = combine(table, random_state=0)
    assert (result.n_clusters, result.evidence.compressed) == (3, True)


@pytest.mark.usefixtures("few_anchors")
def test_more_clusters_than_the_usual_anchors_can_be_chosen():
    assert combine(noisy_table(900, 12, 30, noise=0.1), random_state=0).n_clusters == 30
