import numpy as np
import pytest
from literal import combine
from reference import bnmi, pcpa
from reference.linkage import assert_exact, cut
from reference.samples import canonical, noisy_table


@pytest.mark.parametrize("linkage", ["average", "single", "complete"])
@pytest.mark.parametrize("matrix", ["mean", "eac", "eeac", "itou", "monti"])
def test_eac_links_each_matrix_exactly(backend, matrix, linkage):
    table = noisy_table(30, 4, abstain=0.2)
    result = combine(table, 4, "eac", matrix=matrix, linkage=linkage, backend=backend)
    assert_exact(result.tree, bnmi.coassociation(table, matrix), table, linkage)
    assert canonical(cut(result.tree, 4)) == canonical(result.labels)


def test_lwea_counts_each_cluster_with_its_eci(backend):
    table = noisy_table()
    h = pcpa.one_hot(table)
    tree = combine(table, 3, "lwea", theta=0.3, backend=backend).tree
    assert_exact(tree, h * pcpa.eci(table, 0.3) @ h.T, table, "average")


def test_complete_linkage_settles_ties_at_zero_by_the_mean(backend):
    chain = np.arange(8)[:, None]
    table = (chain + np.arange(2)) // 2
    table = np.vstack([table, table + 10])
    result = combine(table, 2, "eac", linkage="complete", backend=backend)
    assert canonical(result.labels) == [0] * 8 + [1] * 8


def test_pieces_that_never_meet_are_joined_smallest_first(backend):
    table = np.repeat([0, 1, 2, 3], [2, 9, 1, 7])[:, None]
    assert canonical(combine(table, 3, "eac", backend=backend).labels) == canonical(
        np.where(table[:, 0] == 2, 0, table[:, 0])
    )
