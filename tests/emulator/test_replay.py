"""A small fit of each estimator on the real CuPy: no difference, and counts within a budget."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

# Operations, synchronisations and kernels: about a fifth above today's. Kernels count for the first
# job that needs them, so the jobs keep this order.
BUDGETS = {
    "PCPA": (1200, 85, 125),
    "CESBNMI": (1300, 85, 22),
    "MREC": (3150, 115, 52),
    "UELM": (200, 25, 10),
    "ConsensusClustering": (2850, 200, 62),
}


@pytest.fixture
def figures(emulated_gpu):
    command = [sys.executable, "-m", "emulator.replay", *BUDGETS]
    paths = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    done = subprocess.run(
        command, env=os.environ | {"PYTHONPATH": paths}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_every_estimator_keeps_to_its_budget(figures):
    for name, budget in BUDGETS.items():
        found = figures[name]
        assert found["differences"] == []
        counts = [found[key] for key in ("operations", "synchronisations", "kernels_compiled")]
        assert counts[0] > 0
        assert all(count <= most for count, most in zip(counts, budget, strict=True)), (
            name,
            counts,
        )
        assert [name for name in found["kernels"] if "cupy_cub_" in name] == []  # seconds each

    known = figures["known"]
    assert (known["operations"], known["synchronisations"], known["kernels_compiled"]) == (2, 1, 1)
    assert (known["bytes_to_device"], known["bytes_to_host"]) == (80, 80)
    (difference,) = figures["planted"]["differences"]
    assert "CuPy returns float64(3,), not float32(3,)" in difference
