"""The three kinds of rows give the same answers."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from coassoc.data.dask_rows import DaskRows
from coassoc.data.form import Form
from coassoc.data.rows import MemoryRows
from coassoc.data.streamed_rows import StreamedRows
from coassoc.data.workspace import Workspace

X = np.random.default_rng(0).integers(-50, 50, (450, 3))
KINDS = {
    "memory": lambda array, form: MemoryRows("cpu", form, array),
    "streamed": lambda array, form: StreamedRows("cpu", form, (array,), 200, "no room"),
    "dask": lambda array, _: DaskRows.of(da.from_array(array, chunks=len(array[0]) * 50), "cpu"),
}


@pytest.fixture(params=KINDS)
def make(request, sample_rows):
    return lambda array: KINDS[request.param](array, Form())


def doubled(backend, rows):
    return 2 * rows


def test_sums_and_extremes_cover_all_rows(make):
    rows = make(X).then(doubled).then(None)
    assert_array_equal(rows.sum(lambda _, piece: (piece.sum(axis=0),))[0], 2 * X.sum(axis=0))
    assert_array_equal(rows.extremes, [2 * X.min(axis=0), 2 * X.max(axis=0)])


def test_rows_pair_up_whatever_their_pieces(make):
    pairs = make(X).then(doubled).beside(make(X[:, :2]))
    assert_array_equal(pairs.sum(lambda _, pair: (pair[0].T @ pair[1],))[0], 2 * X.T @ X[:, :2])


def test_maps_keep_order_width_and_dtype(make):
    def step(backend, piece):
        return piece[:, 0] > 0, piece[:, 1:].astype(np.float32)

    rows = make(X)
    results = rows.map_several(step, ["sign", None])
    for found, expected in zip(results, step(None, X), strict=True):
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
        assert_array_equal(found, expected, strict=False)
    mean = rows.summarise(results, lambda on, rest: (rest[on].sum(axis=0), on.sum()), np.divide, 2)
    np.testing.assert_allclose(mean, X[X[:, 0] > 0, 1:].mean(axis=0), 1e-6)


def test_a_workspace_maps_all_rows_from_its_sample(make):
    workspace = Workspace.of(make(X).then(doubled), np.random.default_rng(0))
    assert workspace.n_rows == (200 if workspace.is_sample else 450)
    assert {*map(tuple, workspace.X)} <= {*map(tuple, 2 * X)}
    assert_array_equal(workspace.map(doubled, 2 * workspace.X), 4 * X)


@pytest.mark.parametrize("kind", ["memory", "streamed"])
def test_a_named_result_has_the_index(kind):
    index = pd.Index(np.arange(450)[::-1])
    found = KINDS[kind](X, Form(index=index)).map(lambda _, piece: piece[:, 0], "first")
    pd.testing.assert_series_equal(found, pd.Series(X[:, 0], index, name="first"))


@pytest.mark.usefixtures("sample_rows")
def test_a_lazy_result_runs_its_step_no_further_than_it_needs():
    def step(backend, piece):
        yield piece[:, 0]
        raise RuntimeError("the second array")

    first, second = KINDS["dask"](X, None).map_several(step, "ab", like=[X[:, 0]] * 2)
    assert_array_equal(first.compute(), X[:, 0])
    with pytest.raises(RuntimeError, match="the second array"):
        second.compute()
