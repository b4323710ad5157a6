import pickle

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from reference import pcpa
from reference.samples import noisy_table

from coassoc import Ensemble
from coassoc.backends import to_host

TABLES = {
    "whole": noisy_table(),
    "abstentions": noisy_table(abstain=0.4),
    "silent row and partition": np.pad(noisy_table(20), (1, 0), constant_values=-1),
    "too wide for one key": np.repeat(noisy_table(35, 45, noise=0.03), 2, axis=0),
    "one cell": np.zeros((1, 1), int),
}


@pytest.mark.parametrize("name", TABLES)
def test_h_and_g_equal_their_definitions(backend, name):
    table = TABLES[name]
    ensemble, h = Ensemble(table, backend=backend), pcpa.one_hot(table)
    assert (ensemble.n_points, ensemble.n_partitions) == table.shape
    assert ensemble.n_base_clusters == h.shape[1]
    assert ensemble.n_distinct_rows == len(np.unique(table, axis=0))
    assert scipy.sparse.issparse(ensemble.hypergraph())
    assert_array_equal(ensemble.hypergraph().toarray(), h)
    assert_array_equal(ensemble.hypergraph(dense=True), h)
    assert_array_equal(ensemble.contingency(), h.T @ h)
    assert_array_equal(ensemble.cluster_sizes, h.sum(axis=0))
    assert_array_equal(ensemble.cluster_partitions, [m for m, _ in pcpa.clusters(table)])
    assert_array_equal(pcpa.one_hot(ensemble.labels), h)


def test_the_ensemble_shares_no_memory_with_its_caller(backend):
    table = noisy_table(20).astype(np.int32)
    ensemble, h = Ensemble(table, backend=backend), pcpa.one_hot(table)
    assert_array_equal(table, noisy_table(20))
    for array in (table, ensemble.labels, ensemble.contingency(), ensemble.cluster_sizes):
        array[:] = 0
    assert_array_equal(ensemble.hypergraph(dense=True), h)
    assert_array_equal(ensemble.contingency(), h.T @ h)
    assert_array_equal(ensemble.cluster_sizes, h.sum(axis=0))


def test_a_pickled_ensemble_lies_on_the_cpu(backend):
    ensemble = Ensemble(noisy_table(abstain=0.2), backend=backend)
    restored = pickle.loads(pickle.dumps(ensemble))
    assert restored.backend.name == "cpu"
    assert_array_equal(restored.labels, ensemble.labels)


@pytest.mark.filterwarnings("ignore:.*looks like an id")
def test_a_contingency_matrix_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match=r"contingency matrix.*fewer"):
        Ensemble(np.arange(500_000)[:, None], backend="cpu").contingency()


@pytest.mark.parametrize("largest", [3, 10**6])
def test_new_labels_are_numbered_like_the_known_ones(backend, largest):
    ensemble = Ensemble([[0, 1], [largest, 1], [0, 2]], backend=backend)
    new = np.tile([[0, largest, 1, -1, largest + 5, -7], [2, 1, 0, -1, largest + 5, -7]], 3)
    table = ensemble.encode(ensemble.backend, ensemble.backend.asarray(new)).table
    assert to_host(table).tolist() == [[0, 1, -1, -1, -1, -1] * 3, [3, 2, -1, -1, -1, -1] * 3]


def test_an_ensemble_cannot_be_changed():
    ensemble = Ensemble([[0, 1], [1, 0], [1, 1]])
    for name in ("index", "n_points", "label_names"):
        with pytest.raises(AttributeError, match=name):
            setattr(ensemble, name, None)
