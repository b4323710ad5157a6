"""`combine` on Dask arrays, against one machine."""

import pickle

import dask.array as da
import numpy as np
import pytest
from reference.samples import noisy_table

from coassoc import ConsensusWarning, Ensemble, combine, plot
from coassoc.consensus.results import Consensus
from coassoc.data import shards


@pytest.mark.parametrize("method", ["pcpa", "cesbnmi", "hbgf"])
def test_few_distinct_rows_give_one_machines_result(backend, shard, computed, method):
    table = 7 * noisy_table(600, 4, noise=0.2, abstain=0.03)
    table[-1] = 1000  # clusters that only the last block has
    expected = combine(table, 3, method, backend=backend, random_state=0)
    result = combine(shard(table), 3, method, backend=backend, random_state=0)
    assert result.sampled == ()
    np.testing.assert_array_equal(computed(result.labels), expected.labels)
    np.testing.assert_array_equal(computed(result.runner_up), expected.runner_up)
    np.testing.assert_allclose(computed(result.confidence), expected.confidence)
    np.testing.assert_allclose(result.cluster_stability.compute(), expected.cluster_stability)
    np.testing.assert_array_equal(result.ensemble.contingency(), expected.ensemble.contingency())


def test_many_distinct_rows_are_sampled_but_confidence_counts_all(backend, shard, computed):
    table = noisy_table(900, 12, noise=0.3)
    result = combine(shard(table), [2, 3, 4], "lwea", backend=backend, random_state=0)
    assert (result.sampled, result.n_clusters) == (("n_clusters", "consensus"), 3)
    labels = computed(result.labels)
    assert np.mean(labels == labels[:3][np.arange(900) % 3]) > 0.98
    whole = Consensus.of_points(Ensemble(table, backend="cpu"), "lwea", labels)
    np.testing.assert_allclose(computed(result.confidence), whole.confidence)
    with pytest.raises(ValueError, match=r"exact=True needs .* over 200"):
        combine(shard(table), 3, exact=True, backend=backend)


@pytest.mark.usefixtures("sample_rows")
def test_chunks_and_pieces_do_not_change_the_result(monkeypatch):
    table = noisy_table(900, 12, noise=0.4)
    expected = combine(da.from_array(table), 3, random_state=0).labels.compute()
    monkeypatch.setattr(shards, "_PIECE", 50)
    by_columns = da.from_array(table, chunks=(70, 5))
    unknown = by_columns[by_columns[:, 0] >= 0]
    for lazy in (by_columns, unknown):
        np.testing.assert_array_equal(combine(lazy, 3, random_state=0).labels.compute(), expected)
    assert np.isnan(unknown.shape[0])


def test_a_block_of_nan_abstains(backend, shard, computed):
    table = noisy_table(100, 3).astype(float)
    table[:20] = np.nan
    with pytest.warns(ConsensusWarning, match="20 points"):
        result = combine(shard(table), 3, backend=backend)
    with pytest.warns(ConsensusWarning, match="20 points"):
        expected = combine(table, 3, backend=backend)
    np.testing.assert_array_equal(computed(result.labels), expected.labels)
    assert pickle.loads(pickle.dumps(result)).labels is None


@pytest.mark.usefixtures("sample_rows")
def test_masked_labels_abstain():
    table = np.ma.masked_less(noisy_table(200, 4, abstain=0.2), 0)
    table.data[table.mask] = 1
    result = combine(da.from_array(table, chunks=70, asarray=False), 3)
    np.testing.assert_allclose(result.confidence.compute(), combine(table, 3).confidence)


@pytest.mark.usefixtures("sample_rows")
def test_a_row_whose_clusters_the_sample_missed_is_left_unlabelled():
    table = noisy_table(5000, 12)
    table[-1] = 50
    with pytest.warns(ConsensusWarning, match="1 points lie in no base cluster of the sample"):
        labels = combine(da.from_array(table, chunks=900), 3, random_state=0).labels.compute()
    assert np.flatnonzero(labels < 0).tolist() == [4999]


@pytest.mark.usefixtures("sample_rows")
@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ([[0.0, 1], [1, 0.5]], {}, "Column 1 .* holds 0.5"),
        ([[0, 1], [1, 2**50]], {}, "below 2⁴⁰"),
        ([["a", "b"], ["b", "a"]], {}, "must hold real numbers"),
        ([0, 1], {}, "must be 2-D"),
        ([[-1, -1], [-1, -1]], {}, "has no cluster"),
        ([[0, 1], [1, 0]], {"keep": 0.5, "reference": [[0], [1]]}, "reference cannot"),
    ],
)
def test_bad_tables_are_refused(table, options, message):
    with pytest.raises(ValueError, match=message):
        combine(da.from_array(np.array(table), chunks=1), 2, **options)


@pytest.mark.usefixtures("sample_rows")
def test_the_heatmap_does_not_mistake_distinct_rows_for_points():
    result = combine(da.from_array(np.eye(4, dtype=int)[::-1], chunks=2), 2)
    with pytest.raises(ValueError, match="Dask array does not keep them"):
        plot.heatmap(result)
