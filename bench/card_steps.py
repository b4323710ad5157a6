"""The doctor and the timed jobs, as `bench.on_card` runs them: one in a process."""

import argparse
import sys
import warnings
from pathlib import Path

from bench import measure, synthetic
from bench.jobs import JOBS
from bench.run import quality
from coassoc import cli

_H100_SECONDS = {"default": 0.5, "pcpa": 1, "cesbnmi": 2, "mrec": 2}
_LEAD = 2  # over the best GPU baseline


def time_job(name, shape):
    X, y = synthetic.images(*shape)
    job = JOBS[name]
    ((label, ours),) = job.ours.items()
    first = measure.timed(lambda: ours(X, "cuda"), "cuda")[1]
    print(f"{label} on {X.shape[0]:,} x {X.shape[1]:,}: first call {first:.2f} s")
    runs = (measure.timed(lambda: ours(X, "cuda"), "cuda") for _ in range(3))
    result, seconds, stages = min(runs, key=lambda run: run[1])
    target = f" (target on an H100: {_H100_SECONDS[name]} s)" if name in _H100_SECONDS else ""
    print(f"warm, best of 3: {seconds:.3f} s{target}")
    figures = stages | {"GPU peak GB": measure.peak_memory("cuda")[1]}
    for key, value in (figures | (quality(result, X, y) if target else {})).items():
        print(f"  {key}: {value:.3f}")
    if name == "members":
        ((label, peer),) = job.gpu_peers.items()
        peer(X[:2000], "cuda")
        theirs = measure.timed(lambda: peer(X, "cuda"), "cuda")[1]
        print(f"{label}: {theirs:.3f} s, {theirs / seconds:.1f} times ours (target: {_LEAD})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["doctor", "members", *_H100_SECONDS])
    parser.add_argument("--shape", nargs=2, type=int, required=True)
    parser.add_argument("--emulate", action="store_true")
    arguments = parser.parse_args()
    if arguments.emulate:
        sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
        from emulator import card, modules

        modules.install()
        card.card.reset(present=True)
        print("EMULATED on the CPU: these times say nothing about a GPU.")
    if arguments.step == "doctor":
        sys.exit(cli.main(["doctor"]))
    with warnings.catch_warnings(action="ignore"):
        time_job(arguments.step, arguments.shape)


if __name__ == "__main__":
    main()
