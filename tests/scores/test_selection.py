import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import bnmi
from reference.samples import noisy_table

from coassoc import Ensemble, scores


@pytest.mark.parametrize("measure", bnmi.MEASURES)
@pytest.mark.parametrize("abstain", [0, 0.5])
@pytest.mark.parametrize("separate", [False, True])
def test_stability_equals_the_equations(backend, measure, abstain, separate):
    table = np.c_[noisy_table(40, 4, abstain=abstain), np.zeros(40, int), np.full(40, -1)]
    reference = noisy_table(40, 3, classes=5, abstain=abstain, seed=1) if separate else None
    found = scores.stability(table, measure, reference, backend=backend)
    assert_allclose(found, bnmi.stability(table, measure, reference), atol=1e-10)


@pytest.mark.parametrize(("n", "by_nmi"), [(1000, 0.7597), (10_000, 0.7783)])
def test_the_papers_worked_example(backend, n, by_nmi):
    table = np.full((n, 2), 2)
    table[:6] = np.transpose([[0, 0, 0, 1, 1, 1], [0, 0, 1, 0, 1, 1]])
    # The paper has 50 copies of each partition, which give the same mean as 2.
    ensemble = Ensemble(np.repeat(table, 2, axis=1), backend=backend)
    assert scores.stability(ensemble, "nmi")[0] == pytest.approx(by_nmi, abs=5e-5)
    assert scores.stability(ensemble, "bnmi")[0] == pytest.approx(0.5409, abs=5e-5)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_callable_measure_is_averaged_over_the_references_that_see_a_cluster(backend):
    table = np.array([[0, 0], [0, 0], [0, 1], [1, -1]])

    def purity(overlaps):
        return overlaps.max(axis=1) / overlaps.sum(axis=1)

    assert_allclose(scores.stability(table, purity, backend=backend), [5 / 6, 1, 1, 1])


def test_a_reference_may_lie_on_another_backend(cuda):
    table, other = noisy_table(20, 2), noisy_table(20, 2, seed=1)
    found = scores.stability(table, reference=Ensemble(other, backend="cuda"), backend="cpu")
    assert_allclose(found, bnmi.stability(table, reference=other))


@pytest.mark.parametrize("keep", [1e-12, 0.3, 0.5, 1])
def test_selection_keeps_the_most_stable_share(backend, keep):
    table = noisy_table(m=5, noise=0.4)
    stability = bnmi.stability(table, "max")
    count = int(np.ceil(keep * len(stability)))
    expected = stability >= np.sort(stability)[-count]
    assert_array_equal(scores.select_clusters(table, keep, "max", backend=backend), expected)


def test_clusters_that_tie_are_kept_together():
    assert scores.select_clusters(np.tile(np.arange(12)[:, None] % 3, 4)).all()
