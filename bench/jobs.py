"""The benchmark's jobs: an input, our ways of doing it, and the peers'."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from sklearn.cluster import KMeans

import coassoc
from bench import datasets, peers, synthetic
from coassoc.backends import get_backend


class Job(NamedTuple):
    """Contenders take the input and the backend's name, and return labels, a table or None."""

    load: Callable  # from the data folder, to the input and its classes
    ours: dict[str, Callable]
    peers: dict[str, Callable]  # the first that ran is the one that ratios refer to
    gpu_peers: dict[str, Callable] | None = None  # in their place on the GPU


def _counts(m, low, high):
    return np.random.default_rng(0).integers(low, high + 1, m).tolist()


def _members(data, m, low, high):
    counts = _counts(m, low, high)

    def ours(X, backend):
        return coassoc.members.kmeans_ensemble(X, counts, backend=backend, random_state=0).labels

    return Job(
        partial(datasets.load, data),
        {"kmeans_ensemble": ours},
        {"scikit-learn loop": lambda X, _: peers.sklearn_loop(X, counts)},
        {"GPU k-means loop": lambda X, _: peers.gpu_loop(X, counts)},
    )


def _table(data, m, low, high):
    def load(folder):
        X, y = datasets.load(data, folder)
        return coassoc.members.kmeans_ensemble(X, _counts(m, low, high), random_state=0).labels, y

    return load


def _combine(k, *methods, **options):
    def run(method, table, backend):
        return coassoc.combine(table, k, method, backend=backend, random_state=0, **options).labels

    return {method: partial(run, method) for method in methods}


def _fit(kind, k):
    return {kind.__name__: lambda X, backend: kind(k, backend=backend, random_state=0).fit(X)}


def _uelm_input(folder):
    X, y = datasets.load("mnist", folder)
    return (X, _table("mnist", 30, 2, 20)(folder)[0]), y


def _uelm(data, backend):
    model = coassoc.UELM(9, n_hidden=1000, backend=backend, random_state=0)
    model.fit(data[0], ensemble=coassoc.Ensemble(data[1], backend=backend))


def _products(dtype):
    return lambda data, name: peers.uelm_products(get_backend(name).xp, data[0], 1000, dtype)


def _cchbgf(k):
    return {"cchbgf": lambda table, _: peers.cchbgf(table, k)}


_MNIST, _EVOC = partial(datasets.load, "mnist"), {"evoc": lambda X, _: peers.evoc(X)}

JOBS = {
    "default": Job(_MNIST, _fit(coassoc.ConsensusClustering, "auto"), _EVOC),
    "consensus": Job(_MNIST, _fit(coassoc.ConsensusClustering, 10), {}),
    "pcpa": Job(
        _MNIST,
        _fit(coassoc.PCPA, 10),
        {},
        {"GPU k-means loop, members only": lambda X, _: peers.gpu_loop(X, _counts(100, 2, 20))},
    ),
    "cesbnmi": Job(_MNIST, _fit(coassoc.CESBNMI, 10), {}),
    "mrec": Job(
        _MNIST,
        _fit(coassoc.MREC, 10),
        {"KMeans(n_init=10)": lambda X, _: KMeans(10, n_init=10, random_state=0).fit_predict(X)},
    ),
    "uelm": Job(
        _uelm_input,
        {"UELM": _uelm},
        {"its bare products": _products(np.float64), "all in float32": _products(np.float32)},
    ),
    "members": _members("mnist", 30, 2, 20),
    "members-fine": _members("mnist", 30, 2, 264),
    "members-letter": _members("letter", 30, 26, 52),
    "linkage-letter": Job(
        _table("letter", 30, 2, 141),
        _combine(26, "pcpa", exact=True),
        {"dense H·Hᵀ, fastcluster": lambda table, _: peers.dense_linkage(table, 26)},
    ),
    "cuts": Job(_table("mnist", 30, 2, 20), _combine(10, "hbgf", "cspa", "mcla"), _cchbgf(10)),
    "combine-1m": Job(
        lambda _: synthetic.noisy_labels(1_000_000, 30, 10),
        _combine(10, "nwca", "pcpa", "cesbnmi", "hbgf", "lwgp"),
        _cchbgf(10),
    ),
    "consensus-1m": Job(
        lambda _: synthetic.blobs(1_000_000, 32, 20),
        _fit(coassoc.ConsensusClustering, "auto"),
        _EVOC,
    ),
    "shapes-10m": Job(
        lambda _: synthetic.shapes(10_000_000), _fit(coassoc.ConsensusClustering, 4), {}
    ),
    "consensus-10m": Job(
        lambda _: synthetic.blobs(10_000_000, 32, 20), _fit(coassoc.ConsensusClustering, 20), {}
    ),
}
