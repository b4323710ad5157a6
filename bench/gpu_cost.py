"""Count what a fit would ask of a GPU. It needs none, and its figures are not timings.

Run from the repository root: python -m bench.gpu_cost [JOB ...] [--data DIR] [--json FILE]

The CUDA backend's host code runs on the real CuPy over a mock driver, and NVRTC compiles every
kernel from cold. No kernel runs. `floor_seconds` estimates the least time on a card: the host's
CPU time with its threaded parts over 8 cores, 10 µs an operation, 20 µs a synchronisation and
5 GB/s for transfers. The kernels' own time comes on top.
"""

import argparse
import json
import sys
from functools import partial
from pathlib import Path

import coassoc
from bench import datasets, measure, synthetic
from bench.papers.tables import print_table

_MNIST = partial(datasets.load, "mnist")
JOBS = {
    "default": ("ConsensusClustering", "auto", _MNIST),
    "consensus": ("ConsensusClustering", 10, _MNIST),
    "pcpa": ("PCPA", 10, _MNIST),
    "cesbnmi": ("CESBNMI", 10, _MNIST),
    "mrec": ("MREC", 10, _MNIST),
    "million": ("ConsensusClustering", "auto", lambda _: synthetic.blobs(1_000_000, 32, 10)),
}
_COLUMNS = {
    "compile_seconds": "{:.1f}",
    "kernels_compiled": "{:,}",
    "operations": "{:,}",
    "synchronisations": "{:,}",
    "bytes_to_device": "{:,}",
    "bytes_to_host": "{:,}",
    "host_seconds": "{:.2f}",
    "floor_seconds": "{:.2f}",
}


def count(job, folder, compile_kernels):
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from emulator import replay

    replay.start(compile_kernels=compile_kernels)
    name, n_clusters, load = JOBS[job]
    X = load(folder)[0]

    def fit(rows):
        getattr(coassoc, name)(n_clusters, backend="cuda", random_state=0).fit(rows)

    fit(synthetic.blobs(500, 4, 10)[0])  # so that imports are not counted
    figures = replay.measure(partial(fit, X))
    return figures if compile_kernels else figures | {"compile_seconds": None}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("jobs", nargs="*", help=f"all by default: {', '.join(JOBS)}")
    parser.add_argument("--data", help="a folder with mnist.npz; else OpenML")
    parser.add_argument("--json", type=Path, help="also write the figures, by line of source too")
    parser.add_argument("--no-compile", action="store_true", help="count kernels without compiling")
    arguments = parser.parse_args()
    if unknown := set(arguments.jobs) - set(JOBS):
        parser.error(f"unknown jobs: {', '.join(sorted(unknown))}")
    report = {}
    for job in arguments.jobs or JOBS:
        report[job] = measure.isolated(count, job, arguments.data, not arguments.no_compile)
        if arguments.json:
            arguments.json.write_text(json.dumps(report, indent=1))
    cells = [
        [
            job,
            *("" if row[key] is None else form.format(row[key]) for key, form in _COLUMNS.items()),
        ]
        for job, row in report.items()
    ]
    print_table("Counts and estimates", ["", *_COLUMNS], cells)
    if differences := [line for row in report.values() for line in row["differences"]]:
        raise SystemExit("The emulator differs from CuPy:\n" + "\n".join(differences))


if __name__ == "__main__":
    main()
