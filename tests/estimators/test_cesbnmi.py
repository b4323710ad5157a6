import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reference.samples import blobs
from sklearn.datasets import load_digits
from sklearn.utils.estimator_checks import estimator_checks_generator

from coassoc import CESBNMI, combine, metrics


@pytest.mark.filterwarnings("ignore::coassoc.ConsensusWarning")
def test_scikit_learns_estimator_checks(monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    for estimator, check in estimator_checks_generator(CESBNMI(3, n_partitions=8, backend="cpu")):
        check(estimator)


def test_defaults_follow_the_paper():
    model = CESBNMI(3, random_state=0).fit(blobs(36, spread=3)[0])
    sizes = model.ensemble_.labels.max(axis=0) + 1
    assert len(sizes) == 30
    assert set(sizes) == {2, 3, 4, 5, 6}
    paper = combine(model.ensemble_, 3, "eac", keep=0.5, measure="bnmi", matrix="itou")
    assert_array_equal(model.consensus_.tree, paper.tree)


@pytest.mark.parametrize(
    "options", [{"keep": 0.8}, {"measure": "apmm"}, {"matrix": "eeac"}, {"consensus": "single"}]
)
def test_settings_reach_the_consensus(options):
    model = CESBNMI(3, n_partitions=8, random_state=0, **options).fit(blobs(spread=3)[0])
    tree = model.consensus_.tree
    assert_array_equal(tree, combine(model.ensemble_, 3, "cesbnmi", **options).tree)
    assert not np.array_equal(tree, combine(model.ensemble_, 3, "cesbnmi").tree)


def test_the_consensus_beats_its_members_on_digits():
    X, truth = load_digits(return_X_y=True)
    model = CESBNMI(10, random_state=0).fit(X)
    members = [metrics.nmi(truth, labels) for labels in model.ensemble_.labels.T]
    assert metrics.nmi(truth, model.labels_) > np.mean(members)
