"""Timing one call: its stages, and the memory that it peaks at."""

import functools
import multiprocessing
import pkgutil
import platform
import resource
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from unittest import mock

import numpy as np

from coassoc.backends import get_backend
from coassoc.backends.cards import list_cards
from coassoc.backends.threads import thread_count

# Where each stage's function is looked up when it is called. A stage excludes those inside it.
_STAGES = {
    "coassoc.estimators.consensus_clustering.Neighbourhood": "graphs",
    "coassoc.estimators.consensus_clustering.assemble": "members",
    "coassoc.estimators.label_consensus.assemble": "members",
    "coassoc.consensus.combination.cluster_stability": "stability",
    "coassoc.consensus.pcpa.row_weights": "weights",
    "coassoc.consensus.linkage.agglomerate": "linkage",
    "coassoc.estimators.uelm.UELM._fit": "uelm",
    "coassoc.consensus.results.item_consensus": "confidence",
}


def timed(call, backend):
    """Return the call's result, its seconds, and those of its stages."""
    wait, stages, inner = get_backend(backend).synchronize, Counter(), [0.0]

    def watched(name, function):
        @functools.wraps(function)
        def stage(*arguments, **options):
            wait()
            start, before = time.perf_counter(), inner[0]
            result = function(*arguments, **options)
            wait()
            elapsed = time.perf_counter() - start
            stages[name] += elapsed - (inner[0] - before)
            inner[0] = before + elapsed
            return result

        return stage

    with ExitStack() as patches:
        for target, name in _STAGES.items():
            patches.enter_context(mock.patch(target, watched(name, pkgutil.resolve_name(target))))
        result = watched("other", call)()
    return result, sum(stages.values()), dict(stages) if len(stages) > 1 else {}


def isolated(function, *arguments):
    """Call a function in a fresh process, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def peak_memory(backend):
    """Return this process's peak GB on the host, data and imports included, and on the GPU."""
    host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    if get_backend(backend).name == "cpu":
        return host / 1e9, None
    # CuPy's pool keeps what it has taken, so its size is the peak.
    return host / 1e9, get_backend(backend).xp.get_default_memory_pool().total_bytes() / 1e9


def machine(backend):
    """Describe the machine, with its measured float32 GEMM rate and copy bandwidth."""
    engine = get_backend(backend)
    square, line = engine.xp.ones((3072, 3072), np.float32), engine.xp.ones(2**26, np.float32)
    target = line.copy()
    gemm, copy = (
        min(timed(call, backend)[1] for _ in range(3))
        for call in (lambda: square @ square, lambda: engine.xp.copyto(target, line))
    )
    return {
        "backend": engine.name,
        "processor": f"{platform.machine()}, {thread_count()} threads",
        "card": ", ".join(card.name for card in list_cards()) if engine.name == "cuda" else None,
        "gflops": 2 * len(square) ** 3 / gemm / 1e9,
        "gb_per_s": 2 * line.nbytes / copy / 1e9,
    }
