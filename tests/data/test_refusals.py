"""Tables that one process must not take whole."""

import dask.array as da
import numpy as np
import pytest

import coassoc
from coassoc import members, scores


def _unreadable(block):
    raise AssertionError("The array was computed.")


@pytest.mark.parametrize(
    "call",
    [
        coassoc.Ensemble,
        coassoc.choose_n_clusters,
        members.make_ensemble,
        lambda X: members.kmeans_ensemble(X, [2]),
        lambda table: scores.stability(np.eye(9, 2), reference=table),
        lambda table: coassoc.UELM().fit(np.eye(9), ensemble=table),
        *(getattr(scores, name) for name in scores.__all__),
    ],
)
def test_a_dask_array_is_refused_unread(call):
    lazy = da.zeros((9, 2)).map_blocks(_unreadable, meta=np.empty((0, 0)))
    with pytest.raises(TypeError, match=r"Only combine and the estimators.* take Dask arrays"):
        call(lazy)


@pytest.mark.parametrize(
    "call", [coassoc.Ensemble, coassoc.combine, members.make_ensemble, coassoc.PCPA().fit]
)
def test_more_rows_than_int32_can_number_are_refused(call):
    with pytest.raises(ValueError, match=r"2,147,483,648 rows.* at most 2,147,483,647.* Dask"):
        call(np.broadcast_to(np.int8(0), (2**31, 2)))
