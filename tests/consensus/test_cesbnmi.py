import numpy as np
import pytest
from literal import combine
from numpy.testing import assert_array_equal
from reference import bnmi
from reference.linkage import assert_exact
from reference.samples import canonical, noisy_table
from scipy.cluster.hierarchy import fcluster, is_monotonic, is_valid_linkage

from coassoc import Ensemble, scores

TABLE = noisy_table(60, 5, noise=0.6)


@pytest.mark.parametrize("measure", bnmi.MEASURES)
def test_the_most_stable_half_is_selected(measure):
    other = noisy_table(seed=1)
    stability = bnmi.stability(TABLE, measure, other)
    selected = combine(TABLE, 3, "cesbnmi", measure=measure, reference=other).selected
    assert_array_equal(selected, stability >= np.median(stability))


def test_itou_of_the_selected_clusters_is_linked_exactly(backend):
    table = noisy_table(30, 8)
    result = combine(table, 3, "cesbnmi", keep=0.8, backend=backend)
    part = bnmi.selected_table(table, result.selected)
    assert not result.selected.all()
    assert (part >= 0).any(axis=1).all()
    assert_exact(result.tree, bnmi.coassociation(part, "itou"), part, "average")


@pytest.mark.parametrize("linkage", ["average", "single", "complete"])
def test_uncovered_points_join_their_closest_cluster_and_use_up_none(backend, linkage):
    result = combine(TABLE, 3, "cesbnmi", keep=0.25, consensus=linkage, backend=backend)
    covered = (bnmi.selected_table(TABLE, result.selected) >= 0).any(axis=1)
    assert (~covered).sum() > 3
    assert set(result.labels[covered]) == {0, 1, 2}
    for point in np.flatnonzero(~covered):
        support = [bnmi.support(TABLE, point, covered & (result.labels == c)) for c in range(3)]
        assert support[result.labels[point]] == max(support)
    assert is_valid_linkage(result.tree)
    assert is_monotonic(result.tree)
    assert canonical(fcluster(result.tree, 3, "maxclust")) == canonical(result.labels)


def test_the_full_ensemble_joins_pieces_that_the_selection_leaves_apart(backend):
    fine = np.repeat([0, 1, 2, 3], [2, 9, 8, 3])
    table = np.c_[fine, fine, fine, fine // 2]
    result = combine(table, 2, "cesbnmi", backend=backend)
    assert not result.selected[-2:].any()
    assert canonical(result.labels) == (fine // 2).tolist()


def test_a_group_of_unstable_clusters_is_not_lost(backend):
    stable = np.tile(np.arange(20)[:, None] % 4, 3)
    table = np.vstack([stable, 10 + noisy_table(12, 3, classes=2, noise=1) % 2])
    labels = combine(table, 5, "cesbnmi", backend=backend).labels
    assert canonical(labels) == [*stable[:, 0], *[4] * 12]


def test_the_selection_grows_until_it_can_give_k_clusters(backend):
    ensemble = Ensemble(noisy_table(30, 4), backend=backend)
    result = combine(ensemble, 8, "cesbnmi", keep=0.01)
    assert result.n_clusters == 8
    assert result.selected[scores.select_clusters(ensemble, 0.01)].all()
