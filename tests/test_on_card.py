"""`bench.on_card` goes on past failures, and its steps run on the emulator."""

import runpy
import sys
from pathlib import Path

on_card = runpy.run_path(str(Path(__file__).parents[1] / "bench/on_card.py"))
Step, plan, run_steps = (on_card[name] for name in ("Step", "plan", "run_steps"))


def python(name, code, seconds=60, lacking=None):
    return Step(name, seconds, [sys.executable, "-c", code], lacking)


def test_no_step_stops_the_others_and_the_report_grows(tmp_path):
    path = tmp_path / "report.md"
    steps = [
        python("fails", "raise SystemExit('broken')"),
        python("hangs", "import time; time.sleep(600)", seconds=0.1),
        python("optional", "print('ran anyway')", lacking="a-tool"),
        python("reads", f"assert 'broken' in open({str(path)!r}).read()"),
    ]
    verdicts = [verdict.split()[0] for verdict in run_steps(steps, path).values()]
    assert verdicts == ["failed", "stopped", "skipped:", "passed"]
    assert "ran anyway" not in path.read_text()
    assert run_steps(steps[:1], path, seconds=0) == {"fails": "not run: no time was left"}


def test_a_timed_step_on_the_emulator(emulated_gpu, tmp_path):
    steps = [step._replace(seconds=400) for step in plan((24, 2), True) if step.name == "cesbnmi"]
    verdicts = run_steps(steps, tmp_path / "report.md")
    report = (tmp_path / "report.md").read_text()
    assert verdicts == {"cesbnmi": "passed"}, report
    assert all(part in report for part in ("EMULATED", "warm, best of 3", "linkage", "nmi"))
