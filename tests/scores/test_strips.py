import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference.samples import noisy_table

from coassoc import Ensemble, scores
from coassoc.backends import get_backend
from coassoc.ensemble import hypergraph


def all_scores(table, backend):
    ensemble = Ensemble(table, backend=backend)
    weights = (scores.point_weights, scores.eci, scores.partition_weights, scores.pairwise_nmi)
    return [
        *(score(ensemble) for score in weights),
        *(scores.stability(ensemble, measure) for measure in ("bnmi", "apmm")),
        scores.stability(ensemble, "max", reference=table[:, ::2]),
    ]


@pytest.mark.parametrize("cells", [1, 200])
def test_scores_are_the_same_from_strips_of_the_contingency_matrix(backend, monkeypatch, cells):
    table = noisy_table(40, 7, abstain=0.2)
    table[:, [0, 3, 6]] = -1
    table = np.hstack([table, noisy_table(40, 3, seed=1), table[:, :1]])
    expected = all_scores(table, "cpu")
    monkeypatch.setattr(hypergraph, "_STRIP_ENTRIES", cells)
    assert len(list(Ensemble(table).H.strips())) > 1
    for found, wanted in zip(all_scores(table, backend), expected, strict=True):
        assert_allclose(found, wanted, rtol=1e-10, atol=1e-14)


def test_scores_need_no_room_for_the_whole_matrix(monkeypatch):
    table = np.random.default_rng(0).integers(100, size=(400, 30))
    monkeypatch.setattr(hypergraph, "_STRIP_ENTRIES", 2**20)
    monkeypatch.setattr(get_backend("cpu"), "free_bytes", lambda: 2**26)
    ensemble = Ensemble(table, backend="cpu")
    with pytest.raises(MemoryError, match="contingency"):
        ensemble.contingency()
    assert scores.point_weights(ensemble).sum() == pytest.approx(1)
    assert scores.partition_weights(ensemble).sum() == pytest.approx(1)
