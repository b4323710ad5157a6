"""`coassoc doctor`."""

from __future__ import annotations

import argparse
import platform
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse

import coassoc
from coassoc import UELM, Ensemble, MontiConsensus, __version__, combine, members
from coassoc.backends import get_backend, to_host
from coassoc.backends.base import Moves
from coassoc.backends.cards import Card, list_cards
from coassoc.backends.points import rows_on
from coassoc.cli.choices import ESTIMATORS
from coassoc.cli.shadow import PRIMITIVES, Shadow
from coassoc.consensus.methods import METHODS
from coassoc.data.frame import normalise
from coassoc.graphs.neighbour_graph import NeighbourGraph, nearest_others
from coassoc.metrics import ari
from coassoc.numerics.neighbours import nearest_neighbours

_N_CLUSTERS = 3
_LEAST_ARI = 0.95  # rounding may move a few border points


def doctor(arguments: argparse.Namespace) -> int:
    print(f"coassoc {__version__}, Python {platform.python_version()}, {platform.platform()}")
    cards = list_cards()
    if cards:
        print(f"driver: {cards[0].driver}, for CUDA up to {cards[0].cuda_major}")
    else:
        print("driver: NVML reports no card")
    gpu = get_backend("cuda")
    print(f"CuPy: {gpu.xp.__version__}")
    print(f"card: {_describe_card(cards, gpu.xp.cuda.Device().pci_bus_id)}\n")
    shadow, passes = Shadow(gpu), []
    with shadow.watching():
        for name, job in jobs().items():
            passes.append(_report(name, *_check(job)))
    for name in PRIMITIVES:
        calls, mismatch = shadow.calls[name], shadow.mismatches.get(name)
        passed = calls > 0 and not mismatch
        passes.append(_report(f"primitive {name}", passed, mismatch or f"{calls:,} calls compared"))
    print(f"\n{sum(passes)} of {len(passes)} checks passed.")
    return 0 if all(passes) else 1


def jobs() -> dict[str, Callable[[str], Any]]:
    """Name the jobs that run on both backends. Each takes a backend's name and returns labels."""
    rng = np.random.default_rng(0)
    truth = rng.integers(_N_CLUSTERS, size=300)
    X = 3 * rng.standard_normal((_N_CLUSTERS, 20))[truth] + rng.standard_normal((len(truth), 20))
    table = 2 * truth[:, None] + rng.integers(2, size=(len(truth), 8)) * (np.arange(8) % 2)
    table = np.where(rng.random(table.shape) < 0.1, rng.integers(-1, 6, table.shape), table)
    return {
        **{name: partial(_fit, getattr(coassoc, name), X) for name in ESTIMATORS.values()},
        "MontiConsensus": partial(_resample, X),
        "UELM": partial(_embed, X),
        "k-means on sparse rows": partial(_kmeans, scipy.sparse.csr_array(X * (X > 0))),
        "single linkage": partial(_combine, "eac", table, linkage="single"),
        "nearest neighbours": partial(_second_nearest, X),
        "communities": partial(_communities, X),
        "co-association product": partial(_vote, table, np.eye(_N_CLUSTERS)[truth]),
        **{f"combine {method}": partial(_combine, method, table) for method in METHODS},
    }


def _fit(kind: Any, X: np.ndarray, backend: str) -> np.ndarray:
    model = kind(n_clusters=_N_CLUSTERS, n_partitions=6, backend=backend, random_state=0)
    return np.append(model.fit(X).labels_, model.predict(X[::5]))


def _resample(X: np.ndarray, backend: Any) -> np.ndarray:
    model = MontiConsensus(_N_CLUSTERS, n_resamples=6, backend=backend, random_state=0)
    return model.fit(X[:100]).labels_


def _embed(X: np.ndarray, backend: Any) -> np.ndarray:
    model = UELM(_N_CLUSTERS - 1, n_hidden=100, backend=backend, random_state=0)
    return _kmeans(model.fit_transform(X), "cpu")


def _kmeans(X: Any, backend: Any) -> np.ndarray:
    ensemble = members.kmeans_ensemble(X, [_N_CLUSTERS], backend=backend, random_state=0)
    return ensemble.labels[:, 0]


def _second_nearest(X: np.ndarray, name: str) -> np.ndarray:
    backend = get_backend(name)
    return to_host(nearest_neighbours(backend, normalise(backend, X)[0], 10)[1][:, 1])


def _communities(X: np.ndarray, name: str) -> np.ndarray:
    """Move in batches, as a fit does only on a large graph. Count each group's neighbours."""
    backend, cpu, rng = get_backend(name), get_backend("cpu"), np.random.default_rng(0)
    points = normalise(cpu, X)[0]
    graph = NeighbourGraph.of(cpu, points, *nearest_others(cpu, points, 10, rng), 0)
    moves = Moves(10 / graph.degrees.sum(), 2.0**-32, batch=40, sweeps=3, few=6.0)
    order = backend.asarray(rng.permutation(len(X)))
    groups = backend.move_vertices(edges := rows_on(backend, graph.edges), order, moves)
    between = backend.contract(edges, groups, len(X))
    return to_host((between.stops - between.starts)[groups])


def _vote(table: np.ndarray, groups: np.ndarray, backend: Any) -> np.ndarray:
    return (Ensemble(table, backend=backend).coassociation() @ groups).argmax(axis=1)


def _combine(method: str, table: np.ndarray, backend: Any, **options: Any) -> np.ndarray:
    return combine(table, _N_CLUSTERS, method, backend=backend, random_state=0, **options).labels


def _check(job: Callable[[str], Any]) -> tuple[bool, str]:
    try:
        agreement = ari(job("cpu"), job("cuda"), backend="cpu")
    # One broken kernel should not hide the state of the others.
    except Exception as error:
        return False, f"{type(error).__name__}: {error}"
    return agreement >= _LEAST_ARI, f"ARI to the CPU's labels {agreement:.3f}"


def _report(name: str, passed: bool, detail: str) -> bool:
    print(f"{'ok' if passed else 'FAIL':<6}{name:<32}{detail}", flush=True)
    return passed


def _describe_card(cards: list[Card], bus_id: str) -> str:
    """Match by bus id, because NVML numbers the cards without regard to CUDA_VISIBLE_DEVICES."""
    for card in cards:
        # NVML pads the PCI domain to eight digits and CUDA to four.
        if card.pci_bus_id.lower().lstrip("0") == bus_id.lower().lstrip("0"):
            if card.free_bytes is None or card.total_bytes is None:
                return f"{card.name} at {bus_id}, memory not reported by NVML"
            memory = f"{card.free_bytes / 2**30:.1f} of {card.total_bytes / 2**30:.1f} GiB free"
            return f"{card.name} at {bus_id}, {memory}"
    return f"at {bus_id}, not listed by NVML"
