"""How each default's time and memory grow from 100,000 to 1,000,000 rows.

Run from the repository root: python -m bench.growth [--only TEXT]

Each figure comes from a process of its own. Memory is its peak on the host, the input included,
less the peak after a warm-up on a few thousand rows.
"""

import argparse
import re
import warnings
from functools import partial

import coassoc
from bench import measure, synthetic
from bench.papers.tables import print_table
from coassoc.consensus.methods import METHODS

_K = 10
_DATA, _TABLE = partial(synthetic.blobs, d=32, k=_K), partial(synthetic.noisy_labels, m=30, k=_K)


def _fit(kind, *arguments):
    return _DATA, lambda X, **settings: kind(*arguments, **settings).fit(X)


def _combine(*arguments):
    return _TABLE, lambda table, **settings: coassoc.combine(table, *arguments, **settings).labels


CALLS = {
    "ConsensusClustering()": _fit(coassoc.ConsensusClustering),
    "ConsensusClustering(10)": _fit(coassoc.ConsensusClustering, _K),
    "PCPA(10)": _fit(coassoc.PCPA, _K),
    "CESBNMI(10)": _fit(coassoc.CESBNMI, _K),
    "MREC(10)": _fit(coassoc.MREC, _K),
    "UELM()": _fit(coassoc.UELM),
    "make_ensemble": (_DATA, coassoc.members.make_ensemble),
    "combine, choosing k": _combine(),
    **{f"combine {method}": _combine(_K, method) for method in METHODS},
}


def cost(name, n, backend):
    make, call = CALLS[name]
    warnings.simplefilter("ignore")
    call(make(3000)[0], backend=backend, random_state=0)
    before, data = measure.peak_memory(backend)[0], make(n, seed=1)[0]
    seconds = measure.timed(partial(call, data, backend=backend, random_state=0), backend)[1]
    return seconds, measure.peak_memory(backend)[0] - before


def row(name, backend):
    (quick, small), (slow, large) = (
        measure.isolated(cost, name, n, backend) for n in (100_000, 1_000_000)
    )
    times = [f"{quick:.2f}", f"{slow:.1f}", f"{slow / quick:.1f}"]
    return [name, *times, f"{small:.2f}", f"{large:.2f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--only", default="", help="a pattern for the calls' names")
    parser.add_argument("--backend", choices=["auto", "cuda", "cpu"], default="auto")
    arguments = parser.parse_args()
    rows = (row(name, arguments.backend) for name in CALLS if re.search(arguments.only, name))
    header = ["Call", "Seconds, 100,000", "1,000,000", "Ratio", "GB, 100,000", "1,000,000"]
    print_table("Growth", header, rows)
