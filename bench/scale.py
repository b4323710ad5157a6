"""Time every interface on generated inputs of many shapes, to find the worst gaps.

Run from the repository root: python -m bench.scale [--rows 150 2000 70000] [--only TEXT]

"Floor" is the time to read the input once, or to measure each row against k centres once at the
machine's GEMM rate, whichever is longer. No method can beat it, and none that iterates comes near.
"""

import argparse
import io
import itertools
import json
import re
import subprocess
import sys
import tempfile
import warnings
from collections import defaultdict
from functools import cache, partial
from pathlib import Path

import numpy as np
import scipy.sparse
from sklearn.cluster import KMeans

import coassoc
from bench import measure, peers, synthetic
from bench.papers.tables import print_table
from coassoc.consensus.methods import METHODS

ESTIMATORS = (coassoc.ConsensusClustering, coassoc.PCPA, coassoc.CESBNMI, coassoc.MREC)
_MAX_CELLS = 10**8
_CUBIC = ("wct", "srs", "ecpcs")  # in the base clusters: minutes beyond 5,000 of them


def data_sets(n):
    """Yield a name, k and a way to make X and its classes."""
    yield "2 features", 2, partial(synthetic.blobs, n, 2, 2)
    yield "32 features", 10, partial(synthetic.blobs, n, 32, 10)
    if 1000 * n <= _MAX_CELLS:
        yield "1,000 features", 10, partial(synthetic.blobs, n, 1000, 10)
        yield "text", 10, partial(synthetic.text, n, 10)
    if 10**4 < n < 10**6:
        yield "32 features", 500, partial(synthetic.blobs, n, 32, 500)


def tables(n):
    """Noisy label tables; from M = 30 on, nearly every row is distinct."""
    for m, k in ((10, 2), (30, 10), (1000, 10), (10, 500)):
        if m * n <= _MAX_CELLS and 20 * k <= max(n, 200):
            yield f"M = {m}", k, partial(synthetic.noisy_labels, n, m, k)


def on_data(X, k, backend):
    """Yield a name, our call, and the peer's name."""
    settings = {"backend": backend, "random_state": 0}
    fitted = {kind: cache(partial(kind(k, **settings).fit, X)) for kind in ESTIMATORS}
    for kind, fit in fitted.items():
        yield kind.__name__, lambda fit=fit: fit().labels_, "KMeans(n_init=10)"
        yield f"{kind.__name__}.predict", (fit, lambda model: model.predict(X)), None
    yield "ConsensusClustering, choosing k", lambda: ESTIMATORS[0](**settings).fit_predict(X), None
    yield "UELM", partial(coassoc.UELM(**settings).fit, X), None
    yield "choose_n_clusters", partial(coassoc.choose_n_clusters, X, **settings), None
    if not scipy.sparse.issparse(X):
        yield "command cluster", partial(command, "cluster", X, k, backend), None


def on_table(table, k, backend):
    run = partial(coassoc.combine, table, backend=backend, random_state=0)
    for method in METHODS:
        if method in _CUBIC and table.shape[1] * k > 5000:
            continue
        yield f"combine {method}", lambda method=method: run(k, method).labels, "cchbgf"
    yield "combine, choosing k", lambda: run("auto").labels, None
    result = cache(partial(run, k))
    yield "confidence", (result, lambda made: made.confidence.mean()), None
    for name in ("heatmap", "dendrogram", "stability", "embedding"):
        yield f"plot {name}", (result, partial(draw, name)), None
    yield "command combine", partial(command, "combine", table, k, backend), None


def draw(name, result):
    from matplotlib.figure import Figure

    from coassoc import plot

    figure = Figure()
    getattr(plot, name)(result, ax=figure.subplots())
    figure.savefig(io.BytesIO())


def command(verb, array, k, backend):
    with tempfile.TemporaryDirectory() as folder:
        np.save(source := Path(folder) / "in.npy", array)
        options = ["-k", str(k), "--backend", backend, "-o", Path(folder) / "out.csv"]
        call = [sys.executable, "-m", "coassoc.cli", verb, source, *options]
        subprocess.run(call, check=True, capture_output=True)


PEERS = {
    "KMeans(n_init=10)": lambda X, k: KMeans(k, n_init=10, random_state=0).fit(X),
    "cchbgf": peers.cchbgf,
}


def lines(n, machine, arguments):
    for kind, inputs, calls in (("Data", data_sets, on_data), ("Label tables", tables, on_table)):
        for shape, k, make in inputs(n):
            data, y = make()
            rates = (4 / machine["gb_per_s"], 2 * k / machine["gflops"])
            case = {"kind": kind, "rows": n, "input": f"{shape}, k = {k}"}
            case["floor"] = data.size * max(rates) / 1e9
            yield from timed_lines(case, calls, data, y, k, machine["backend"], arguments)


def timed_lines(case, calls, data, y, k, backend, arguments):
    peer_time = cache(lambda peer: measure.timed(partial(PEERS[peer], data, k), backend)[1])
    for name, call, peer in calls(data, k, backend):
        if not re.search(arguments.only, f"{name}, {case['input']}"):
            continue
        line = case | {"call": name}
        try:
            # A pair is a step that is not timed, and the call that takes its result.
            call = partial(call[1], call[0]()) if isinstance(call, tuple) else call
            result, line["seconds"], _ = measure.timed(call, backend)
        except MemoryError as refusal:
            yield line | {"refused": str(refusal)}
            continue
        if getattr(result, "shape", None) == y.shape:
            line["nmi"] = coassoc.metrics.nmi(y, result)
        if peer and not arguments.no_peers:
            line |= {"peer": peer, "speed_up": peer_time(peer) / line["seconds"]}
        yield line


def cells(line):
    if "refused" in line:
        return [line["input"], line["call"], "refused", "", "", ""]
    return [
        line["input"],
        line["call"],
        f"{line['seconds']:.3g}",
        f"{line['seconds'] / line['floor']:,.0f}",
        f"{line['speed_up']:.2g}x {line['peer']}" if "peer" in line else "",
        f"{line['nmi']:.2f}" if "nmi" in line else "",
    ]


def print_summary(results):
    """Print the seconds with a row for each call and a column for each input."""
    for kind in dict.fromkeys(line["kind"] for line in results):
        ours, others = defaultdict(dict), defaultdict(dict)
        for line in (line for line in results if line["kind"] == kind):
            column = f"{line['rows']:,} rows, {line['input']}"
            ours[line["call"]][column] = line.get("seconds", "refused")
            others["**Floor**"][column] = line["floor"]
            if "peer" in line:
                others[f"**{line['peer']}**"][column] = line["seconds"] * line["speed_up"]
        columns = list(others["**Floor**"])
        rows = [
            [call, *(_short(seconds.get(column, "")) for column in columns)]
            for call, seconds in (ours | others).items()
        ]
        print_table(f"{kind}, in seconds", ["Call", *columns], rows)


def _short(seconds):
    return seconds if isinstance(seconds, str) else f"{float(f'{seconds:.2g}'):g}"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--rows", nargs="+", type=int, default=[150, 2000, 70_000, 1_000_000])
    parser.add_argument("--only", default="", help="a pattern for 'call, input'")
    parser.add_argument("--backend", choices=["auto", "cuda", "cpu"], default="auto")
    parser.add_argument("--json", type=Path)
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    report = {"machine": measure.machine(arguments.backend), "results": []}
    print(report["machine"])
    list(lines(200, report["machine"], arguments))  # compiles, and imports the peers
    for n in arguments.rows:
        found, kept = itertools.tee(lines(n, report["machine"], arguments))
        header = ["Input", "Call", "Seconds", "Over floor", "Against peer", "NMI"]
        print_table(f"{n:,} rows", header, map(cells, found))
        report["results"] += kept
        if arguments.json:
            arguments.json.write_text(json.dumps(report, indent=1))
    print_summary(report["results"])


if __name__ == "__main__":
    main()
