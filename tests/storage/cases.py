"""Things that pickle, and what can be read off them.

With coassoc 0.1.0 installed, `python -m storage.cases` in `tests/` writes the folder `version1`.
"""

import gzip
import json
import pickle
import warnings
from functools import partial
from pathlib import Path
from unittest import mock

import dask
import dask.array as da
import joblib
import numpy as np
import pandas as pd
import scipy.sparse

import coassoc
from coassoc import CESBNMI, MREC, PCPA, UELM, ConsensusClustering, Ensemble, combine, members
from coassoc.backends import get_backend

VERSION1 = Path(__file__).with_name("version1")


def blobs(n, d=3, seed=0, spread=1.5):
    """Whole numbers, from a generator whose stream NumPy keeps, so that every machine agrees."""
    centres = 4 * np.eye(3, d) + 3 * (np.arange(d) % 4 == np.arange(3)[:, None])
    noise = spread * np.random.RandomState(seed).standard_normal((n, d))
    return (8 * (centres[np.arange(n) % 3] + noise)).round()


def frame(X):
    return pd.DataFrame(X, 7 * np.arange(len(X))[::-1])


def sparse(X):
    return scipy.sparse.csr_array(np.hstack([X * (X > 0), np.zeros((len(X), 9))]))


class Thresholds:
    """A user's clusterer."""

    def fit(self, X):
        self.edges = np.quantile(X[:, 0], [0.3, 0.7])
        return self

    def predict(self, X):
        return np.digitize(X[:, 0], self.edges)


class Signs:
    """One that cannot label new rows."""

    def fit_predict(self, X):
        return X[:, 1] > 8


def fitted(make, k=3, form=np.asarray, d=3, n=36, spread=1.5, **settings):
    few = {"n_hidden": 12} if make in (MREC, UELM) else {}
    few |= {} if make is UELM else {"n_partitions": 5}
    return make(k, backend="cpu", random_state=0, **few | settings).fit(
        form(blobs(n, d, 0, spread))
    )


def streamed(make, **settings):
    with mock.patch.object(type(get_backend("cpu")), "free_bytes", return_value=1000):
        return fitted(make, n=300, **settings)


def lazy(call, *arguments, **settings):
    with dask.config.set({"scheduler": "synchronous", "coassoc.sample-rows": 24}):
        return call(*arguments, **settings)


def beyond_the_vertices():
    """Some rows have another label than their vertex, so `predict` asks the members too."""
    home = "graphs.vertices" if hasattr(coassoc, "storage") else "members.neighbourhood"
    with mock.patch(f"coassoc.{home}.MAX_VERTICES", 12):
        return fitted(ConsensusClustering, n=60, spread=3, members="kmeans")


TABLE = np.digitize(blobs(36, 4), [-6, 8, 30]) - 1
TABLE[:, 0] += 1
TEXT = np.array(["a", "b", "c", None], object)[TABLE]
FAMILIES = ["kmeans", "kmeans-scaled", "spectral", "spectral-scaled", "community"]
FAMILIES += ["community-scaled", "uspec", "dbscan", "cure", "som", "pcluster"]
ESTIMATORS = {"default": ConsensusClustering, "pcpa": PCPA, "cesbnmi": CESBNMI, "mrec": MREC}
in_blocks = partial(da.from_array, chunks=20)

CASES = {
    **{name: partial(fitted, make) for name, make in ESTIMATORS.items()},
    **{
        f"{name}-auto": partial(fitted, make, "auto", spread=0.5)
        for name, make in ESTIMATORS.items()
    },
    "default-cosine-sparse": partial(fitted, ConsensusClustering, form=sparse, metric="cosine"),
    "default-frame": partial(fitted, ConsensusClustering, form=frame),
    "default-wide": partial(fitted, ConsensusClustering, d=52, n=9),
    "default-beyond-vertices": beyond_the_vertices,
    "default-no-predict": partial(fitted, ConsensusClustering, members=["spectral", Signs()]),
    "default-dask": partial(lazy, fitted, ConsensusClustering, form=in_blocks),
    "pcpa-families": partial(fitted, PCPA, members=FAMILIES, n_partitions=11),
    "pcpa-clusterers": partial(fitted, PCPA, members=[Thresholds(), "kmeans"]),
    "pcpa-wide": partial(fitted, PCPA, d=52, n=9, members="som"),
    "pcpa-streamed": partial(streamed, PCPA, form=frame),
    "pcpa-dask": partial(lazy, fitted, PCPA, form=in_blocks),
    "pcpa-unfitted": partial(PCPA, 4, theta=0.3),
    "mrec-sparse": partial(fitted, MREC, form=sparse, rescale=False),
    "mrec-dask": partial(lazy, fitted, MREC, form=in_blocks),
    "uelm": partial(fitted, UELM, 2),
    "combine": partial(combine, TEXT, 3, "cesbnmi", backend="cpu"),
    "combine-auto-frame": partial(combine, frame(TABLE), backend="cpu"),
    "combine-dask": partial(lazy, combine, in_blocks(TABLE), 3, backend="cpu", random_state=0),
    "ensemble": partial(Ensemble, TEXT, backend="cpu"),
    "ensemble-kmeans": partial(members.kmeans_ensemble, blobs(36), [2, 4], random_state=0),
    "ensemble-members": partial(
        members.make_ensemble, blobs(36), ["cure", "spectral"], n_partitions=2, random_state=0
    ),
    "coassociation": lambda: Ensemble(TABLE, backend="cpu").coassociation(np.arange(36)),
    "coassociation-ratio": lambda: Ensemble(TABLE, backend="cpu").coassociation(matrix="itou"),
    "evidence": partial(coassoc.choose_n_clusters, blobs(36), [2, 3, 4], random_state=0),
}
JOBLIB = ("default", "pcpa-families", "mrec", "uelm", "combine")
OLDEST_PROTOCOL = "cesbnmi"

_DOCUMENTED = {
    "Evidence": "candidates score pac cdf_area weakest best p_value has_structure compressed",
    "Ensemble": "n_points n_partitions n_base_clusters n_distinct_rows label_names index labels "
    "cluster_sizes cluster_partitions",
    "Consensus": "labels confidence runner_up cluster_stability tree selected compressed sampled "
    "evidence n_clusters method backend ensemble",
    "CoAssociation": "shape",
}
_DOCUMENTED["MemberEnsemble"] = _DOCUMENTED["Ensemble"] + " member_names skipped"


def build(name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", coassoc.ConsensusWarning)
        return CASES[name]()


def observed(thing, at=""):
    """Return every documented attribute and prediction, as arrays of numbers or text."""
    kind = type(thing).__name__.removeprefix("Sharded")
    if hasattr(thing, "get_params"):
        parts = {name: value for name, value in vars(thing).items() if name.endswith("_")}
        parts |= {name: value for name, value in thing.get_params().items() if name != "members"}
        if "n_features_in_" in parts:
            new = blobs(20, thing.n_features_in_, seed=1, spread=3)
            methods = [
                name for name in ("predict", "transform", "hidden_layer") if hasattr(thing, name)
            ]
            parts |= {name: getattr(thing, name)(new) for name in methods}
    elif kind in _DOCUMENTED:
        parts = {name: getattr(thing, name) for name in _DOCUMENTED[kind].split()}
        if kind == "CoAssociation":
            parts |= {"dense": thing.to_dense(), "product": thing @ np.arange(36)}
        if kind.endswith("Ensemble"):
            parts["contingency"] = thing.contingency()
    elif isinstance(thing, pd.Series):
        parts = {"values": thing.to_numpy(), "index": thing.index, "name": thing.name}
    elif isinstance(thing, list):
        return {at: np.array([str(np.asarray(item).tolist()) for item in thing], str)}
    else:
        value = np.asarray(thing)
        return {at: value.astype(str) if value.dtype == object else value}
    return {k: v for name, part in parts.items() for k, v in observed(part, f"{at}/{name}").items()}


def write_version1():
    assert not hasattr(coassoc, "storage"), "This needs coassoc 0.1.0."
    VERSION1.mkdir(exist_ok=True)
    expected = {}
    for name in CASES:
        thing = build(name)
        stored = pickle.dumps(thing, 1 if name == OLDEST_PROTOCOL else None)
        (VERSION1 / f"{name}.pickle").write_bytes(stored)
        if name in JOBLIB:
            joblib.dump(thing, VERSION1 / f"{name}.joblib")
        found = observed(pickle.loads(stored))
        expected[name] = {key: (value.dtype.str, value.tolist()) for key, value in found.items()}
    (VERSION1 / "expected.json.gz").write_bytes(
        gzip.compress(json.dumps(expected).encode(), mtime=0)
    )


if __name__ == "__main__":
    from storage import cases  # so that pickles name the clusterers by this module

    cases.write_version1()
