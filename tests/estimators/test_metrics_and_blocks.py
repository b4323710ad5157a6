"""Correlation distances, and several blocks of features for the same rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from coassoc import ConsensusClustering
from coassoc.backends import get_backend, to_host
from coassoc.data.blocks import Blocks
from coassoc.data.ranges import ROW_RESCALERS
from coassoc.metrics import ari

GROUPS = np.arange(80) % 4


def two_blocks(width=600):
    """Each block tells half of what parts the four groups."""
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(80, width)) + np.outer(GROUPS // 2, rng.normal(size=width))
    narrow = rng.normal(size=(80, 3)) + 6 * (GROUPS % 2)[:, None]
    return {"rna": 1e4 * wide, "protein": 1e-3 * narrow}


@pytest.mark.parametrize("metric", ["correlation", "spearman"])
def test_profiles_cluster_whatever_their_level_and_gain(metric):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4, 20))[GROUPS] + 0.3 * rng.normal(size=(80, 20))
    X = X * rng.lognormal(size=(80, 1)) + 50 * rng.normal(size=(80, 1))
    model = ConsensusClustering(4, metric=metric, n_partitions=4, random_state=0)
    assert ari(GROUPS, model.fit(X).labels_) == 1
    changed = (X - X.min()) ** 3 if metric == "spearman" else 3 * X - 7
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(changed), model.labels_)


def test_a_correlation_needs_three_features():
    with pytest.raises(ValueError, match="at least 3 features, and there are 2"):
        ConsensusClustering(metric="correlation").fit(np.eye(5, 2))


@pytest.mark.parametrize("metric", ROW_RESCALERS)
@pytest.mark.parametrize("is_sparse", [False, True])
def test_every_block_gets_a_total_variance_of_one(backend, metric, is_sparse):
    rna, protein = two_blocks(30).values()
    rna = scipy.sparse.csr_array(rna.clip(0)) if is_sparse else rna + 1e9
    X = {"rna": rna, "protein": get_backend(backend).asarray(protein), "flat": np.ones((80, 3))}
    blocks, joined = Blocks.fit(X, ROW_RESCALERS[metric])
    assert scipy.sparse.issparse(joined) == (is_sparse and metric in ("euclidean", "cosine"))
    joined, again = (
        part.toarray() if scipy.sparse.issparse(part) else to_host(part)
        for part in (joined, blocks(dict(reversed(X.items()))))
    )
    variances = np.add.reduceat(joined.var(axis=0, dtype=float), [0, 30, 33])
    assert_allclose(variances, [1, 1, 0], atol=1e-3)
    assert_array_equal(again, joined)


def test_a_narrow_block_in_small_units_counts_beside_a_wide_one():
    X = two_blocks()
    X["protein"] = pd.DataFrame(X["protein"], [f"tumour {row}" for row in range(80)])
    model = pickle.loads(pickle.dumps(ConsensusClustering(random_state=0).fit(X)))
    assert ari(GROUPS, model.labels_) == 1
    pd.testing.assert_index_equal(model.labels_.index, X["protein"].index)
    some = {name: block[5:9] for name, block in X.items()}
    pd.testing.assert_series_equal(model.predict(some), model.labels_[5:9])
    assert model.fit(X["rna"]).predict(X["rna"]).shape == (80,)


def test_blocks_on_the_gpu_give_results_there(cuda):
    import cupy

    X = {name: cupy.asarray(block) for name, block in two_blocks(45).items()}
    model = ConsensusClustering(4, n_partitions=4, random_state=0).fit(X)
    assert ari(GROUPS, model.predict(X).get()) == ari(GROUPS, model.labels_.get()) == 1


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ({}, "empty dict"),
        ({"a": np.eye(5), "b": np.eye(4)}, "'a' has 5, 'b' has 4"),
        ({"a": np.eye(5), "b": np.arange(5)}, "Block 'b': It is one column"),
        ({"a": pd.DataFrame(np.eye(5)), "b": pd.DataFrame(np.eye(5))[::-1]}, "different indexes"),
    ],
)
def test_blocks_that_do_not_match_are_refused(X, message):
    with pytest.raises(ValueError, match=message):
        ConsensusClustering().fit(X)


def test_new_rows_need_the_fitted_blocks():
    blocks = Blocks.fit({"a": np.eye(4), "b": np.eye(4, 2)})[0]
    with pytest.raises(ValueError, match=r"dict of the blocks \['a', 'b'\], but it has \['a'\]"):
        blocks({"a": np.eye(4)})
    with pytest.raises(ValueError, match="Block 'a' has 2 features, but had 4"):
        blocks({"b": np.eye(4), "a": np.eye(4, 2)})
