"""Checked by mypy, never run. It reports an `ignore` whose line is no longer an error."""

from typing import assert_type

import numpy as np

import coassoc
from coassoc import PCPA, ConsensusClustering, Ensemble, combine, members, metrics, scores
from coassoc.typing import Result


class Halves:
    def fit_predict(self, X: np.ndarray) -> np.ndarray:
        return X[:, 0] > 0


def accepted(X: np.ndarray) -> None:
    model = ConsensusClustering(range(2, 9), members=["kmeans", Halves()], metric="cosine").fit(X)
    assert_type(model, ConsensusClustering)
    assert_type(model.labels_, Result)
    assert_type(model.predict([[0.5, 1]]), Result)
    assert_type(model.ensemble_.member_names, list[str])
    assert_type(model.evidence_, coassoc.Evidence | None)
    result = combine([["a", 0], ["b", None]], np.int64(2), "pcpa", measure=np.ravel, theta=0.1)
    assert_type(metrics.nmi(["a", "b"], result.labels, "max"), float)
    assert_type(Ensemble(X).coassociation(scores.point_weights(X)) @ X, Result)
    coassoc.plot.heatmap(model)


def refused(X: np.ndarray) -> None:
    ConsensusClustering("many")  # type: ignore[arg-type]
    ConsensusClustering(metric="manhattan")  # type: ignore[arg-type]
    PCPA(members=3)  # type: ignore[arg-type]
    PCPA().fit("data.csv")  # type: ignore[arg-type]
    combine(5)  # type: ignore[arg-type]
    combine(X).label  # type: ignore[attr-defined]  # noqa: B018
    members.make_ensemble(X, on_error="ignore")  # type: ignore[arg-type]
    scores.stability(X, "enmi")  # type: ignore[arg-type]
    Ensemble(X).label_names = []  # type: ignore[misc]
    coassoc.plot.heatmap(X)  # type: ignore[arg-type]
