"""The public types accept what users write, and refuse mistakes."""

import subprocess
import sys
from pathlib import Path


def test_a_type_checker_follows_the_public_names():
    command = [sys.executable, "-m", "mypy", "src", "tests/typed_usage.py"]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
