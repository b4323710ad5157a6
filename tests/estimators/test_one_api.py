"""Options that mean the same wherever they are taken."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import pcpa
from reference.samples import blobs, noisy_table

from coassoc import CESBNMI, MREC, PCPA, ConsensusClustering, ConsensusWarning, combine, scores
from coassoc.consensus import compression

X = blobs(200, spread=5)[0]
TABLE = noisy_table(60, 8, noise=0.5)
FEW = {"members": "kmeans", "n_partitions": 6, "cluster_range": (4, 9), "random_state": 0}
LINKAGES = ("average", "single", "complete")


@pytest.mark.parametrize(
    "method", ["pcpa", "cesbnmi", "eac", "lwea", "weac", "wct", "srs", "ecpcs"]
)
def test_every_linkage_method_takes_a_linkage(method):
    average, single, complete = (combine(TABLE, 3, method, linkage=one).tree for one in LINKAGES)
    assert_array_equal(average, combine(TABLE, 3, method).tree)
    assert single[:, 2].sum() < average[:, 2].sum() < complete[:, 2].sum()


@pytest.mark.parametrize("method", ["pcpa", "cesbnmi"])
def test_consensus_names_a_linkage_too(method):
    expected = combine(TABLE, 3, method, linkage="single").tree
    assert_array_equal(combine(TABLE, 3, method, consensus="single").tree, expected)
    assert_array_equal(
        combine(TABLE, 3, method, consensus="single", linkage="single").tree, expected
    )


@pytest.mark.parametrize(
    ("method", "consensus"), [("pcpa", "average"), ("cesbnmi", "mcla"), ("ecpcs", "mc")]
)
def test_a_linkage_that_would_be_ignored_is_refused(method, consensus):
    with pytest.raises(ValueError, match=f"linkage='single' contradicts consensus='{consensus}'"):
        combine(TABLE, 3, method, consensus=consensus, linkage="single")
    with pytest.raises(ValueError, match="linkage='ward' is unknown"):
        combine(TABLE, 3, method, linkage="ward")


@pytest.mark.parametrize("make", [ConsensusClustering, PCPA, CESBNMI])
def test_estimators_can_ask_for_the_exact_tree(monkeypatch, make):
    expected = make(3, **FEW).fit(X).consensus_.tree
    monkeypatch.setattr(compression, "MAX_EXACT_ROWS", 10)
    monkeypatch.setattr(compression, "MAX_AVERAGED_ROWS", 10)
    monkeypatch.setattr(compression, "_ANCHORS", 12)
    assert make(3, **FEW).fit(X).consensus_.compressed
    exact = make(3, exact=True, **FEW).fit(X).consensus_
    assert not exact.compressed
    assert_array_equal(exact.tree, expected)


def test_member_weights_repeat_the_consensus():
    model = ConsensusClustering(3, refine=False, **FEW).fit(X)
    weighted = combine(model.ensemble_, 3, model.method, partition_weights=model.member_weights_)
    assert_allclose(weighted.tree, model.consensus_.tree, atol=1e-6)
    assert not np.allclose(combine(model.ensemble_, 3).tree, model.consensus_.tree, atol=1e-6)


def test_member_weights_are_those_of_the_method():
    def fit(method, **options):
        return ConsensusClustering(3, method=method, method_options=options, **FEW).fit(X)

    given = np.arange(6)
    assert_allclose(fit("lwea", partition_weights=given).member_weights_, given / 15)
    assert_allclose(fit("hbgf").member_weights_, np.full(6, 1 / 6))
    assert_allclose(fit("pcpa", weigh_partitions=False).member_weights_, np.full(6, 1 / 6))
    model = fit("pcpa")
    assert_allclose(model.member_weights_, pcpa.partition_weights(model.ensemble_.labels))
    model = fit("weac", beta=3)
    crowd = (scores.pairwise_nmi(model.ensemble_, "max").sum(axis=1) - 1) ** 3
    assert_allclose(model.member_weights_, crowd / crowd.sum())


def test_a_partition_without_a_selected_cluster_weighs_nothing():
    table = np.column_stack([np.arange(60) % 3] * 3 + [np.arange(60) // 20])
    assert_allclose(combine(table, 3, keep=0.75).partition_weights, [1 / 3, 1 / 3, 1 / 3, 0])


@pytest.mark.parametrize("make", [ConsensusClustering, PCPA, MREC])
def test_a_warning_points_at_the_callers_line(make):
    with pytest.warns(ConsensusWarning) as caught:
        make(4, n_partitions=5, random_state=0).fit(np.repeat(X[:2], 10, axis=0))
    assert caught[-1].filename == __file__
