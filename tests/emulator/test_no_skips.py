"""``--no-skips`` turns a skip into a failure, in workers too."""

import os
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).parents[1]


def test_skipped_test_and_skipped_module_fail_the_run(tmp_path):
    (tmp_path / "test_one.py").write_text("import pytest\ndef test(): pytest.skip('no reason')")
    (tmp_path / "test_all.py").write_text("import pytest\npytest.importorskip('not_installed')")
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "conftest", "--no-skips", "-n", "1"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(TESTS)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert "1 failed, 1 error" in result.stdout
