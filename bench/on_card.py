"""Check and time coassoc on a GPU, offline, in under eight minutes.

Run from the repository root: python -m bench.on_card [STEP ...] [--report FILE]

The most telling steps come first. Each runs in its own process, with a time limit, and a failure
stops no other. The report grows as they run, so it is of use even if the run is cut short.
"""

import argparse
import importlib.util
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

_ROOT = Path(__file__).parents[1]
_SECONDS = 470


class Step(NamedTuple):
    name: str
    seconds: float
    command: list[str]
    lacking: str | None = None  # an optional package or program that is not installed


def plan(shape, emulate):
    def own(name, seconds):
        options = ["--shape", *map(str, shape), *["--emulate"] * emulate]
        return Step(name, seconds, [sys.executable, "-m", "bench.card_steps", name, *options])

    def missing(*modules):
        return next((name for name in modules if not importlib.util.find_spec(name)), None)

    pytest = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-m",
        "gpu",
        "--tb=short",
        "-p",
        "no:cacheprovider",
    ]
    pytest += ["--emulate-gpu"] * emulate
    in_parallel = [] if missing("xdist") else ["--numprocesses=auto", "--maxprocesses=6"]
    # A test file that imports a missing extra fails to load, and must not stop the others.
    tests = [*pytest, *in_parallel, "--continue-on-collection-errors"]
    primitives = [*pytest, *map(str, sorted(_ROOT.glob("tests/backends/test_*_primitives.py")))]
    no_sanitizer = None if shutil.which("compute-sanitizer") else "compute-sanitizer"

    def sanitized(tool):
        command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", *primitives]
        return Step(tool, 45, command, no_sanitizer or missing("pytest"))

    return [
        own("doctor", 130),
        *(own(name, 50) for name in ("default", "pcpa", "cesbnmi", "mrec", "members")),
        Step("tests", 180, tests, missing("pytest")),
        *map(sanitized, ("memcheck", "racecheck", "synccheck")),
    ]


def run_steps(steps, path, seconds=_SECONDS):
    """Write each step's output and verdict to the report as it comes, and return the verdicts."""
    deadline, verdicts = time.monotonic() + seconds, {}
    path.write_text("# coassoc on a card\n")
    with path.open("a", buffering=1) as report:
        for step in steps:
            print(f"\n## {step.name}\n\n```", file=report)
            start = time.monotonic()
            verdicts[step.name] = verdict = _run(step, min(step.seconds, deadline - start), report)
            print(f"```\n\n{verdict}, after {time.monotonic() - start:.0f} s", file=report)
            print(f"{step.name}: {verdict}", flush=True)
        lines = (f"- {name}: {verdict}" for name, verdict in verdicts.items())
        print("\n## Summary\n", *lines, sep="\n", file=report)
    return verdicts


def _run(step, seconds, report):
    if step.lacking:
        return f"skipped: {step.lacking} is not installed"
    if seconds <= 0:
        return "not run: no time was left"
    options = {"stdout": report, "stderr": subprocess.STDOUT, "start_new_session": True}
    environment = os.environ | {"PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(step.command, cwd=_ROOT, env=environment, **options) as process:
        try:
            status = process.wait(seconds)
        except subprocess.TimeoutExpired:
            return f"stopped at its limit of {seconds:.0f} s"
        finally:
            if process.poll() is None:
                _stop(process)
    return f"failed with status {status}" if status else "passed"


def _stop(process):
    if hasattr(os, "killpg"):  # with the workers that it started
        os.killpg(process.pid, signal.SIGKILL)
    else:
        process.kill()


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    names = [step.name for step in plan((), False)]
    parser.add_argument("steps", nargs="*", help=f"all by default: {', '.join(names)}")
    parser.add_argument("--report", type=Path, default=Path("card-report.md"))
    parser.add_argument("--shape", nargs=2, type=int, default=(70_000, 784), help="of the data")
    parser.add_argument("--emulate", action="store_true", help="try this script without a GPU")
    arguments = parser.parse_args()
    if unknown := set(arguments.steps) - set(names):
        parser.error(f"unknown steps: {', '.join(sorted(unknown))}")
    steps = plan(arguments.shape, arguments.emulate)
    chosen = [step for step in steps if step.name in (arguments.steps or names)]
    verdicts = run_steps(chosen, arguments.report)
    print(f"The report is in {arguments.report}.")
    sys.exit(not all(verdict.startswith(("passed", "skipped")) for verdict in verdicts.values()))


if __name__ == "__main__":
    main()
