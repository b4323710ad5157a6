"""`coassoc demo`."""

from __future__ import annotations

import argparse
import time
from typing import Any

from sklearn.cluster import KMeans
from sklearn.datasets import load_digits

import coassoc
from coassoc.cli.choices import DEFAULT_ESTIMATOR, ESTIMATORS
from coassoc.cli.messages import say
from coassoc.metrics import nmi


def demo(arguments: argparse.Namespace) -> None:
    X, digits = load_digits(return_X_y=True)
    settings = {"n_clusters": 10, "random_state": arguments.seed}
    model = getattr(coassoc, ESTIMATORS[DEFAULT_ESTIMATOR])(backend=arguments.backend, **settings)
    say("warming up; the first run after an install compiles the kernels")
    first_seconds, kmeans = _time_fit(model, X), KMeans(**settings).fit(X)
    print(f"{len(X):,} handwritten digits of {X.shape[1]} pixels, in 10 clusters")
    print(f"backend: {model.backend_} (first fit, with loading kernels: {first_seconds:.2f} s)\n")
    print(f"{'':<20}{'time':>8}{'NMI':>8}")
    for name, estimator in ((type(model).__name__, model), ("plain k-means", kmeans)):
        seconds = _time_fit(estimator, X)
        print(f"{name:<20}{seconds:>6.2f} s{nmi(digits, estimator.labels_, backend='cpu'):>8.3f}")


def _time_fit(estimator: Any, X: Any) -> float:
    start = time.perf_counter()
    estimator.fit(X)
    return time.perf_counter() - start
