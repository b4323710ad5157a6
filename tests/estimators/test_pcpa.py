import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference.samples import blobs
from sklearn.datasets import load_digits
from sklearn.utils.estimator_checks import estimator_checks_generator

from coassoc import PCPA, combine, metrics


@pytest.mark.filterwarnings("ignore::coassoc.ConsensusWarning")
def test_scikit_learns_estimator_checks(monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    for estimator, check in estimator_checks_generator(PCPA(3, n_partitions=8, backend="cpu")):
        check(estimator)


def test_members_follow_the_paper():
    sizes = PCPA(3, random_state=0).fit(blobs()[0]).ensemble_.labels.max(axis=0) + 1
    assert len(sizes) == 100
    assert set(sizes) == {2, 3, 4, 5, 6}


@pytest.mark.parametrize(
    "options",
    [
        {"theta": 0.1},
        {"weigh_points": False},
        {"weigh_clusters": False},
        {"weigh_partitions": False},
        {"consensus": "single"},
    ],
)
def test_settings_reach_the_consensus(options):
    model = PCPA(3, n_partitions=6, random_state=0, **options).fit(blobs(spread=3)[0])
    assert_array_equal(model.consensus_.tree, combine(model.ensemble_, 3, "pcpa", **options).tree)
    assert not np.array_equal(model.consensus_.tree, combine(model.ensemble_, 3, "pcpa").tree)


def test_the_consensus_beats_its_members_on_digits():
    X, truth = load_digits(return_X_y=True)
    model = PCPA(10, n_partitions=40, random_state=0).fit(X)
    members = [metrics.nmi(truth, labels) for labels in model.ensemble_.labels.T]
    assert metrics.nmi(truth, model.labels_) > np.mean(members)


def test_a_contingency_matrix_that_cannot_fit_is_refused_before_the_members(monkeypatch):
    monkeypatch.setattr(
        "coassoc.estimators.label_consensus.assemble", lambda *_: pytest.fail("members ran")
    )
    with pytest.raises(MemoryError, match=r"contingency matrix .* fewer partitions"):
        PCPA(2000, n_partitions=5000, backend="cpu").fit(np.zeros((4000, 2)))
