"""The methods that need the features, against their dense definitions."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from literal import combine
from numpy.testing import assert_allclose
from reference import methods, newer
from reference.samples import blobs, canonical, noisy_table
from scipy.cluster.hierarchy import cophenet
from scipy.spatial.distance import squareform

from coassoc import ConsensusWarning
from coassoc.backends import to_host
from coassoc.consensus import objects, paths
from coassoc.consensus.methods import FEATURE_METHODS

TABLE, X = noisy_table(36, 4, noise=0.3), blobs(36, spread=2)[0]
CLEAN, TRUTH = blobs(36)


def embedding_of(monkeypatch, module, name, method, backend):
    """Return the points' rows of the embedding that a method hands to its last step."""
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args: calls.append(args) or function(*args))
    result = combine(TABLE, 3, method, X=X, backend=backend, random_state=0)
    rows = to_host(calls[0][1])[to_host(result.ensemble.row_of_point)]
    return rows @ rows.T


def test_wosp(backend, monkeypatch):
    units = [methods.unit_rows(p) for p in newer.soft_memberships(TABLE, X)]
    expected = methods.spectral_embedding(np.mean([q @ q.T for q in units], axis=0), 3)
    found = embedding_of(monkeypatch, objects, "_cut", "wosp", backend)
    assert_allclose(found, expected @ expected.T, atol=1e-4)


def test_wohb(backend, monkeypatch):
    expected = methods.transfer_cut(np.hstack(newer.soft_memberships(TABLE, X)), 3)
    found = embedding_of(monkeypatch, objects, "_cut", "wohb", backend)
    assert_allclose(found, expected @ expected.T, atol=1e-4)


def test_tme(backend, monkeypatch):
    def short_blocks(n, _):
        return [slice(start, min(start + 15, n)) for start in range(0, n, 15)]

    trees, build, expected = [], paths.refined_tree, newer.tme_paths(TABLE, X)
    monkeypatch.setattr(paths, "row_blocks", short_blocks)
    monkeypatch.setattr(paths, "refined_tree", lambda *args: trees.append(build(*args)) or trees[0])
    found = embedding_of(monkeypatch, paths, "_discretised", "tme", backend)
    order = np.lexsort(TABLE.T[::-1])
    levels = 1 - squareform(cophenet(trees[0].to_scipy()))
    assert_allclose(levels, expected[np.ix_(order, order)], atol=1e-4)
    embedding = newer.tme_embedding(expected, 3)
    assert_allclose(found, embedding @ embedding.T, atol=1e-3)


@pytest.mark.parametrize("method", ["wosp", "wohb"])
def test_balanced_cuts(method):
    labels = combine(TABLE, 3, method, X=CLEAN, balanced=True, random_state=0).labels
    assert canonical(labels) == canonical(TRUTH)


@pytest.mark.parametrize("method", FEATURE_METHODS)
def test_sparse_features_selection_and_abstentions(method):
    table = noisy_table(36, 8, noise=0.05, abstain=0.1)
    table[[3, 4]] = -1
    with pytest.warns(ConsensusWarning, match="abstains on 2 points"):
        result = combine(
            table, 3, method, X=scipy.sparse.csr_array(CLEAN), keep=0.8, random_state=0
        )
    assert canonical(result.labels) == canonical(np.where(table.max(axis=1) < 0, -1, TRUTH))


def test_features_part_equal_label_rows():
    table = np.column_stack([TRUTH == 0, TRUTH == 0, np.zeros(36)])
    assert canonical(combine(table, 3, "tme", X=CLEAN, random_state=0).labels) == canonical(TRUTH)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"method": "tme"}, "needs the points' features"),
        ({"select": "validity"}, "needs the points' features"),
        ({"X": X}, "X is of use only"),
        ({"method": "wosp", "X": X[1:]}, "35 rows"),
        ({"method": "wosp", "X": X * np.nan}, "NaN"),
        ({"method": "wohb", "X": pd.DataFrame(X)[::-1]}, "another index"),
    ],
)
def test_wrong_features_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        combine(pd.DataFrame(TABLE), 3, **settings)
