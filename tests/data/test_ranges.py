import numpy as np
import pytest
import scipy.sparse
import scipy.stats
from numpy.testing import assert_allclose, assert_array_equal

from coassoc.backends import get_backend, to_host
from coassoc.data.ranges import ROW_RESCALERS, column_extremes


@pytest.mark.parametrize("n", [1, 4097, 12_288, 12_290])
@pytest.mark.parametrize("step", [1, 2])
def test_column_extremes_see_every_row(backend, n, step):
    X = np.random.default_rng(0).random((n, 6))
    X[-1, 0], X[0, 2] = 2, -1
    low, high = column_extremes(get_backend(backend).asarray(X)[:, ::step])
    assert_array_equal(low, X[:, ::step].min(axis=0))
    assert_array_equal(high, X[:, ::step].max(axis=0))


@pytest.mark.parametrize("metric", ["correlation", "spearman"])
@pytest.mark.parametrize("kind", ["counts", "huge", "offset", "fortran", "sparse"])
def test_products_of_rescaled_rows_are_their_correlations(backend, metric, kind):
    counts = np.random.default_rng(0).poisson(1.5, (9, 14)).astype(np.uint8)
    counts[3] = 3
    given = {"huge": counts * 1e300, "offset": counts + 1e9, "fortran": np.asfortranarray(counts)}
    engine = get_backend(backend)
    X = engine.xp.asarray(given.get(kind, counts))
    X = scipy.sparse.csr_array(counts) if kind == "sparse" else X
    rows = to_host(ROW_RESCALERS[metric](engine, X))
    assert not rows[3].any()
    rows, counts = np.delete(rows, 3, axis=0), np.delete(counts, 3, axis=0)
    values = scipy.stats.rankdata(counts, axis=1) if metric == "spearman" else counts
    assert_allclose(rows @ rows.T, np.corrcoef(values), atol=1e-5)
