"""scikit-learn-style clusterers as members, cuML's included."""

from __future__ import annotations

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import DensityMixin, clone
from sklearn.pipeline import Pipeline

from coassoc.backends import is_on_device, to_host
from coassoc.backends.base import Array, Backend
from coassoc.data.workspace import Workspace
from coassoc.members.family import Members
from coassoc.storage.parts import stored


@stored("clusterer")
@dataclass(frozen=True)
class ClustererLabeller:
    """Labels rows with a fitted clusterer's `predict`."""

    model: Any

    def __call__(self, backend: Backend, X: Any) -> Array:
        labels = self.model.predict(_placed_for(self.model, backend, X))
        return _checked_labels(backend, labels, X.shape[0])


def is_clusterer(candidate: Any) -> bool:
    return not isinstance(candidate, type) and (
        hasattr(candidate, "fit_predict") or hasattr(candidate, "fit")
    )


def name_of(clusterer: Any) -> str:
    return type(_step(clusterer, -1)).__name__


def clusterer_member(
    clusterer: Any, workspace: Workspace, counts: np.ndarray, rng: np.random.Generator
) -> Members:
    """Fit one seeded clone. With `clusterer` bound, this is a family of one member."""
    model = clone(clusterer, safe=False)
    _seed(model, rng)
    _offer_count(_step(model, -1), int(counts[0]))
    X = _placed_for(model, workspace.backend, workspace.X)
    if hasattr(model, "fit_predict"):
        labels = model.fit_predict(X)
    else:
        model.fit(X)
        labels = model.labels_ if hasattr(model, "labels_") else model.predict(X)
    labeller = ClustererLabeller(model) if hasattr(model, "predict") else None
    return _checked_labels(workspace.backend, labels, workspace.n_rows), labeller


def _step(clusterer: Any, index: int) -> Any:
    """Return a pipeline's first or last step, or the clusterer itself."""
    while isinstance(clusterer, Pipeline):
        clusterer = clusterer.steps[index][1]
    return clusterer


def _settings(model: Any) -> dict[str, Any]:
    return model.get_params(deep=True) if hasattr(model, "get_params") else {}


def _seed(model: Any, rng: np.random.Generator) -> None:
    for name in sorted(_settings(model)):
        if name.rpartition("__")[2] == "random_state":
            model.set_params(**{name: int(rng.integers(2**31 - 1))})


def _offer_count(model: Any, count: int) -> None:
    """Set the number of clusters, unless the caller has moved it from its default."""
    name = "n_components" if isinstance(model, DensityMixin) else "n_clusters"
    settings, declared = _settings(model), inspect.signature(type(model).__init__).parameters
    if name in settings and name in declared and settings[name] == declared[name].default:
        model.set_params(**{name: count})


def _placed_for(model: Any, backend: Backend, X: Any) -> Any:
    """Return X on the device for cuML, which is known by name so that it is never imported."""
    if scipy.sparse.issparse(X):
        return X
    lineage = type(_step(model, 0)).__mro__
    if not any(ancestor.__module__.partition(".")[0] == "cuml" for ancestor in lineage):
        return to_host(X)
    return X if is_on_device(X) else backend.asarray(X)


def _checked_labels(backend: Backend, labels: Any, n_rows: int) -> Array:
    labels = backend.asarray(labels) if is_on_device(labels) else np.asarray(labels)
    if labels.shape != (n_rows,) or labels.dtype.kind not in "biuf":
        raise ValueError(
            f"It gave {labels.dtype} labels of shape {labels.shape}, "
            f"not one whole number for each of the {n_rows} rows."
        )
    labels = backend.asarray(labels, np.float64)
    labels = backend.xp.where(labels >= 0, labels, -1)  # NaN abstains too
    if bool(((labels != labels.round()) | (labels >= 2**31)).any()):
        raise ValueError("It gave labels that are not whole numbers below 2³¹.")
    return labels.astype(np.int32)[None]
