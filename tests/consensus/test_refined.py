"""Refined co-associations against their dense definitions."""

import numpy as np
import pytest
from literal import combine
from reference import linkage, methods
from reference.samples import noisy_table

from coassoc import Ensemble
from coassoc.backends import to_host
from coassoc.consensus.cluster_graphs import trajectory_cosines

CASES = [
    ("weac", {}),
    ("weac", {"beta": 5}),
    ("wct", {}),
    ("wct", {"decay": 0.3}),
    ("srs", {}),
    *(("srs", {"decay": 0.6, "n_iter": n_iter}) for n_iter in (2, 3, 4, 8)),
    ("ecpcs", {}),
    ("ecpcs", {"n_steps": 3}),
]


def assert_links_its_definition(table, method, options, backend, rule=None):
    extra = {"linkage": rule} if rule else {}
    tree = combine(table, 3, method, backend=backend, **options, **extra).tree
    dense = getattr(methods, method)(table, **options)
    linkage.assert_exact(tree, dense, table, rule or "average")


@pytest.mark.parametrize(("method", "options"), CASES, ids=str)
@pytest.mark.parametrize("abstain", [0, 0.2])
def test_the_tree_is_that_of_the_dense_matrix(method, options, abstain):
    assert_links_its_definition(noisy_table(abstain=abstain), method, options, "cpu")


@pytest.mark.parametrize("method", ["weac", "wct", "srs", "ecpcs"])
def test_the_gpu_builds_the_same_tree(method, cuda):
    assert_links_its_definition(noisy_table(n=30, abstain=0.1), method, {}, "cuda")


@pytest.mark.parametrize("method", ["weac", "wct", "srs"])
@pytest.mark.parametrize("rule", ["single", "complete"])
def test_other_linkages(method, rule):
    assert_links_its_definition(noisy_table(), method, {}, "cpu", rule)


@pytest.mark.parametrize("method", ["wct", "srs"])
def test_more_rows_than_one_block_of_the_linkage(method):
    assert_links_its_definition(noisy_table(n=700, m=8, noise=0.7), method, {}, "cpu")


@pytest.mark.parametrize("n_steps", [1, 2, 3, 4, 7, 20])
def test_doubling_equals_walking_step_by_step(n_steps, backend):
    table = noisy_table(abstain=0.1)
    found = trajectory_cosines(Ensemble(table, backend=backend).H, n_steps)
    expected = methods.trajectory_cosines(table, n_steps)
    np.testing.assert_allclose(to_host(found), expected, atol=1e-5)
