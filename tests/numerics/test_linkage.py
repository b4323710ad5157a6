import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from reference import bnmi, pcpa
from reference.linkage import replay, scipy_tree
from reference.samples import noisy_table

from coassoc.backends import get_backend, to_host
from coassoc.backends.base import Measure, Pooling
from coassoc.backends.points import sparse_rows
from coassoc.numerics.linkage.agglomeration import agglomerate
from coassoc.numerics.linkage.groups import MeanGroups, PooledGroups
from coassoc.numerics.linkage.similarity import Similarity
from coassoc.numerics.linkage.spanning import spanning_forest

LINKAGES = ["average", "single", "complete"]


def set_block_size(monkeypatch, size):
    for groups in (MeanGroups, PooledGroups):
        monkeypatch.setattr(groups, "block_size", staticmethod(lambda *_: size))
    monkeypatch.setattr(PooledGroups, "rows_worth_keeping", staticmethod(lambda _: 4))


def example(backend, kind, n, seed):
    """Return a similarity and its dense matrix."""
    engine, rng = get_backend(backend), np.random.default_rng(seed)
    table = noisy_table(n, 5, 4, noise=0.5, abstain=0.3, seed=seed)
    if kind == "pieces":
        table = np.where(table >= 0, table + 10 * (np.arange(n)[:, None] % 5), -1)
    f = pcpa.one_hot(table) / 4
    if kind == "hubs":
        f = f * rng.random(f.shape[1]) * rng.random((n, 1)) ** 4
    if kind == "all tied":
        f = np.c_[np.eye(n), np.ones(n)] / 2
    if kind == "ratio":
        rows = sparse_rows(engine, scipy.sparse.csr_array(4 * f))
        totals, itou = engine.asarray(4 * f.sum(axis=1), np.float32), Measure(total=1, product=-1)
        similarity = Similarity(engine, rows, measure=itou, totals=totals)
        return similarity, bnmi.coassociation(table, "itou")
    return Similarity(engine, sparse_rows(engine, scipy.sparse.csr_array(f))), f @ f.T


def link(similarity, sizes, linkage):
    if linkage == "single":
        return spanning_forest(similarity)
    return agglomerate(similarity, sizes, Pooling.MEAN if linkage == "average" else Pooling.MIN)


def assert_every_merge_is_a_best_pair(backend, kind, linkage, n, seed):
    similarity, dense = example(backend, kind, n, seed)
    sizes = np.random.default_rng(seed).integers(1, 10, n) ** 3
    merges = link(similarity, sizes, linkage)
    pairs = zip(merges.first, merges.second, strict=True)
    levels, left_over = replay(dense, pairs, linkage, sizes)
    assert_allclose(merges.levels, levels, rtol=1e-5)
    assert left_over == 0


@pytest.mark.parametrize("linkage", LINKAGES)
@pytest.mark.parametrize("kind", ["ties", "all tied", "pieces", "hubs", "ratio"])
def test_every_merge_is_a_best_pair(backend, monkeypatch, kind, linkage):
    set_block_size(monkeypatch, 12)
    assert_every_merge_is_a_best_pair(backend, kind, linkage, 25, 0)


@pytest.mark.parametrize("linkage", LINKAGES)
@pytest.mark.parametrize("kind", ["ties", "all tied", "pieces", "hubs", "ratio"])
@pytest.mark.parametrize("size", [2, 5, 32])
def test_many_rounds_of_small_blocks(monkeypatch, kind, linkage, size):
    set_block_size(monkeypatch, size)
    assert_every_merge_is_a_best_pair("cpu", kind, linkage, 60 + 4 * size, size)


@pytest.mark.parametrize("linkage", LINKAGES)
@pytest.mark.parametrize("width", [6, 300])
def test_heights_equal_scipys_at_the_default_block_size(linkage, width):
    rng = np.random.default_rng(0)
    engine, f = get_backend("cpu"), rng.random((1200, 6)) ** 3 @ rng.random((6, width)) ** 9
    f /= np.linalg.norm(f, axis=1).max()
    similarity = Similarity(engine, sparse_rows(engine, scipy.sparse.csr_array(f)))
    expected = (1 - scipy_tree(f @ f.T, linkage)[:, 2]) * (f @ f.T).max()
    assert_allclose(link(similarity, np.ones(1200), linkage).levels, expected, rtol=1e-5)


def test_dense_products_equal_the_tile(backend, monkeypatch):
    monkeypatch.setattr(
        "coassoc.numerics.linkage.similarity.row_blocks", lambda n, *_, **__: halves(n)
    )
    similarity, dense = example(backend, "hubs", 21, 0)
    rows = np.arange(20, 3, -1)
    products = similarity.dense_products(similarity.backend.asarray(rows))
    assert_allclose(to_host(products), dense[rows][:, rows], rtol=1e-5)


def halves(n):
    return [slice(0, n // 2), slice(n // 2, n)]
