"""Counts of points and pairs beyond int32, float64's whole numbers, and int64."""

import math
from fractions import Fraction

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from reference import bnmi, pcpa
from reference.samples import noisy_table

from coassoc import Ensemble, metrics, scores
from coassoc.backends import get_backend, to_host
from coassoc.consensus.results import Consensus
from coassoc.ensemble.hypergraph import distinct_rows
from coassoc.selection.figures import cut_quality

N = 24
TABLE = noisy_table(N, 4)
LABELS = TABLE[:, 0]
AGREED = (TABLE[:, None] == TABLE).sum(axis=2).astype(object)  # Python's integers cannot overflow


# With so many copies of each row, pairs pass 2³¹, then 2⁵³, then 2⁶³ with each count past 2³².
@pytest.fixture(params=[2**13 + 1, 2**26 + 1, 2**34 + 1])
def copies(request):
    return request.param


@pytest.fixture
def ensemble(backend, copies):
    engine = get_backend(backend)
    counts = engine.asarray(np.full(N, copies))
    return Ensemble.from_members(engine, engine.asarray(TABLE.T), counts=counts)


@pytest.fixture
def row_labels(ensemble):
    labels = np.empty(ensemble.n_distinct_rows, np.int64)
    labels[to_host(ensemble.row_of_point)] = LABELS
    return ensemble.backend.asarray(labels)


def test_contingency_and_merged_counts_are_exact(ensemble, copies):
    H, engine = pcpa.one_hot(TABLE).astype(np.int64), ensemble.backend
    np.testing.assert_array_equal(ensemble.contingency(), copies * H.T @ H)
    table, counts = engine.xp.zeros((1, N), np.int32), engine.asarray(np.full(N, copies))
    assert distinct_rows(engine, table, np.array([1]), counts)[0].n_points == N * copies


def test_weights_and_stability_do_not_change_with_copies(ensemble, copies):
    assert_allclose(copies * scores.point_weights(ensemble), pcpa.point_weights(TABLE), 1e-9)
    assert_allclose(scores.eci(ensemble), pcpa.eci(TABLE), 1e-9)
    assert_allclose(scores.partition_weights(ensemble), pcpa.partition_weights(TABLE), 1e-9)
    assert_allclose(scores.pairwise_nmi(ensemble), pcpa.pairwise_nmi(TABLE), 1e-9)
    for measure in ("bnmi", "nmi", "max", "apmm"):
        assert_allclose(scores.stability(ensemble, measure), bnmi.stability(TABLE, measure), 1e-9)


def test_confidence_counts_every_copy_but_the_point_itself(ensemble, row_labels, copies):
    same, m = LABELS[:, None] == LABELS, TABLE.shape[1]
    votes, companions = copies * (AGREED * same).sum(axis=1) - m, copies * same.sum(axis=1) - 1
    expected = (votes / (m * companions)).astype(float)
    result = Consensus(ensemble, "any", row_labels, np.ones(ensemble.n_base_clusters, bool))
    assert_allclose(result.confidence, expected, 1e-13)
    means = np.bincount(LABELS, expected) / np.bincount(LABELS)
    assert_allclose(result.cluster_stability, means, 1e-13)


def test_cut_quality_equals_whole_number_arithmetic(ensemble, row_labels, copies):
    m = TABLE.shape[1]
    pairs = (copies**2 - copies * np.eye(N, dtype=object)) * Fraction(1, 2)
    masks = [np.outer(own := label == LABELS, own) for label in set(LABELS)]
    agreed = [(pairs * AGREED)[mask].sum() for mask in masks]
    within = [m * pairs[mask].sum() for mask in masks]
    a, w, t, v = sum(agreed), sum(within), (pairs * AGREED).sum(), m * pairs.sum()
    score = (a * v - t * w) / math.sqrt(t * (v - t) * w * (v - w))
    weakest = float(min(map(Fraction, agreed, within)))
    assert_allclose(cut_quality(ensemble.H, row_labels)[:2], (score, weakest), 1e-12)


def test_metrics_up_to_the_most_rows_in_memory(monkeypatch):
    truth, labels, copies = LABELS, TABLE[:, 1], (2**31 - 1) // N
    unchanged = (metrics.nmi, metrics.accuracy, metrics.f_measure)
    expected = [metric(truth, labels) for metric in unchanged]
    table = scipy.sparse.coo_array((np.full(N, copies), (truth, labels))).tocsr().tocoo()
    monkeypatch.setattr(metrics, "_contingency", lambda *_: table)
    assert_allclose([metric(truth, labels) for metric in unchanged], expected, 1e-12)

    cells = table.toarray().astype(object)
    both, left, right, pairs = (
        sum(math.comb(size, 2) for size in sizes)
        for sizes in (cells.ravel(), cells.sum(axis=1), cells.sum(axis=0), [N * copies])
    )
    chance = Fraction(left * right, pairs)
    ari = (both - chance) / (Fraction(left + right, 2) - chance)
    assert metrics.ari(truth, labels) == pytest.approx(float(ari), rel=1e-14)
