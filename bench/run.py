"""Time coassoc beside its peers at MNIST scale and beyond.

Run from the repository root: python -m bench.run [JOB ...] [--data DIR] [--json FILE]

Each contender runs in a process of its own, so that its peak memory is its own. It first runs on
a few thousand rows, so that compiling is not timed. The input starts on the host.
"""

import argparse
import json
import pickle
import tempfile
import warnings
from pathlib import Path

import numpy as np

from bench import measure, peers
from bench.jobs import JOBS
from bench.papers.tables import print_table
from coassoc import metrics
from coassoc.backends import get_backend, to_host

_WARM_UP_ROWS = 3000
_REPEAT_BELOW = 3  # seconds


def prepare(job, folder, path):
    with path.open("wb") as file:
        pickle.dump(JOBS[job].load(folder), file, protocol=5)


def contenders(job, backend):
    ours, rivals, gpu_rivals = JOBS[job][1:]
    return ours | (gpu_rivals if backend == "cuda" and gpu_rivals else rivals)


def contend(job, name, path, backend):
    with path.open("rb") as file:
        data, y = pickle.load(file)
    run = contenders(job, backend)[name]
    some = slice(None, None, max(1, len(y) // _WARM_UP_ROWS))
    with warnings.catch_warnings(action="ignore"):
        run(
            tuple(part[some] for part in data) if isinstance(data, tuple) else data[some].copy(),
            backend,
        )
    result, seconds, stages = measure.timed(lambda: run(data, backend), backend)
    host, gpu = measure.peak_memory(backend)
    for _ in range(2 if seconds < _REPEAT_BELOW else 0):
        again = measure.timed(lambda: run(data, backend), backend)
        seconds, stages = min((seconds, stages), again[1:], key=lambda timing: timing[0])
    figures = {"seconds": seconds, "stages": stages, "host_gb": host, "gpu_gb": gpu}
    return {"job": job, "name": name, **figures, **quality(result, data, y)}


def quality(result, data, y):
    if result is None:
        return {}
    if hasattr(result, "labels_"):
        return {
            "nmi": metrics.nmi(y, result.labels_),
            "members_nmi": _mean_nmi(y, result.ensemble_.labels),
        }
    if result.ndim == 2:
        table = to_host(result)
        return {"members_nmi": _mean_nmi(y, table), "inertia": peers.mean_inertia(data, table)}
    return {"nmi": metrics.nmi(y, result)}


def _mean_nmi(y, table):
    return float(np.mean([metrics.nmi(y[:100_000], column) for column in table[:100_000].T]))


def run_job(job, arguments, backend):
    with tempfile.TemporaryDirectory() as scratch:
        path, rows = Path(scratch) / "input.pickle", []
        measure.isolated(prepare, job, arguments.data, path)
        for name in JOBS[job].ours if arguments.no_peers else contenders(job, backend):
            try:
                rows.append(measure.isolated(contend, job, name, path, backend))
            except ModuleNotFoundError as error:
                print(f"{name} did not run: {error}. Install the bench extra.")
    peer = next((row for row in rows if row["name"] not in JOBS[job].ours), None)
    for row in rows:
        if peer and row is not peer:
            row["speed_up"] = peer["seconds"] / row["seconds"]
            if "inertia" in row:
                row["inertia_ratio"] = row["inertia"] / peer["inertia"]
    return rows


def show(job, rows):
    columns = {
        "seconds": "{:.3g}",
        "speed_up": "{:.1f}x",
        "host_gb": "{:.2f}",
        "gpu_gb": "{:.2f}",
        "nmi": "{:.3f}",
        "members_nmi": "{:.3f}",
        "inertia_ratio": "{:.4f}",
    }
    used = [key for key in columns if any(row.get(key) is not None for row in rows)]
    cells = [
        [
            row["name"],
            *("" if row.get(key) is None else columns[key].format(row[key]) for key in used),
            ", ".join(f"{stage} {seconds:.2g}" for stage, seconds in row["stages"].items()),
        ]
        for row in rows
    ]
    print_table(job, ["", *used, "stages"], cells)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("jobs", nargs="*", help=f"all by default: {', '.join(JOBS)}")
    parser.add_argument("--data", help="a folder with mnist.npz and letter.npz; else OpenML")
    parser.add_argument("--backend", choices=["auto", "cuda", "cpu"], default="auto")
    parser.add_argument("--json", type=Path, help="write the figures here, not to the screen")
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    if unknown := set(arguments.jobs) - set(JOBS):
        parser.error(f"unknown jobs: {', '.join(sorted(unknown))}")
    backend = get_backend(arguments.backend).name
    report = {"machine": measure.isolated(measure.machine, backend), "results": []}
    print(report["machine"])
    for job in arguments.jobs or JOBS:
        rows = run_job(job, arguments, backend)
        show(job, rows)
        report["results"] += rows
        if arguments.json:
            arguments.json.write_text(json.dumps(report, indent=1))
    if not arguments.json:
        print(json.dumps(report))


if __name__ == "__main__":
    main()
