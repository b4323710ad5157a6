"""Run coassoc from a checkout, with nothing installed but Python and pip.

    python run.py demo        or any other coassoc command
    python run.py test        further arguments go to pytest
    python run.py test-lowest a quick part of the tests, with the lowest versions allowed
    python run.py lint
    python run.py docs        build the manual in build/site

The first call makes .venv beside this file, with CuPy if there is an NVIDIA driver.
"""

from __future__ import annotations

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / os.environ.get("COASSOC_VENV", ".venv")
TOOLS = VENV / ("Scripts" if os.name == "nt" else "bin")
LINTERS = (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"])
# Between them, these reach every dependency of the CPU backend and of its extras.
LOWEST_TESTS = (
    "tests/test_docstrings.py::test_the_examples_give_what_they_show",
    "tests/test_annotated.py",
    "tests/test_progress.py",
    "tests/cli/test_formats.py",
    "tests/cli/test_reading.py",
    "tests/consensus/test_cuts.py",
    "tests/data/test_dask_combination.py",
    "tests/storage/test_version1.py::test_a_file_opens_whole_and_can_be_stored_again",
)


def cuda_major() -> int:
    """Return the newest CUDA that the driver runs, or 0 without a driver or a card."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return 0
    version = ctypes.c_int()
    failed = driver.cuInit(0) or driver.cuDriverGetVersion(ctypes.byref(version))
    return 0 if failed else version.value // 1000


def extras_for(command: str, cuda: int) -> list[str]:
    gpu = [f"cuda{min(cuda, 13)}"] if cuda >= 12 else []
    if command in ("test", "test-lowest", "lint", "docs"):
        return ["docs", "lint", "test-cuda12" if cuda == 12 else "test", *gpu]
    return gpu if command in ("demo", "doctor") else ["anndata", "plot", *gpu]


def install(extras: list[str]) -> None:
    """Install the checkout in editable mode, unless that was done for this pyproject.toml."""
    target = f".[{','.join(extras)}]" if extras else "."
    stamp, project = VENV / f"installed{target}.toml", (ROOT / "pyproject.toml").read_bytes()
    if stamp.exists() and stamp.read_bytes() == project:
        return
    print(f"Installing {target} into {VENV}; later calls skip this.", file=sys.stderr)
    if not any(TOOLS.glob("pip*")):
        call(sys.executable, "-m", "venv", VENV)
    call(TOOLS / "python", "-m", "pip", "install", "--quiet", "--editable", target, cwd=ROOT)
    stamp.write_bytes(project)


def test_lowest(options: list[str]) -> None:
    """Test a wheel of the checkout, in an environment with each dependency at its floor."""
    venv, uv = VENV / "lowest", TOOLS / "uv"
    python = venv / TOOLS.name / "python"
    shutil.rmtree(venv, ignore_errors=True)
    call(uv, "venv", "--quiet", "--python", sys.executable, venv)
    add = (uv, "pip", "install", "--quiet", "--python", venv)
    lowest = ("--resolution=lowest-direct", "--refresh-package=coassoc")
    call(*add, *lowest, ".[anndata,balanced,dask,plot]", cwd=ROOT)
    call(*add, "hypothesis", "numpydoc", "openpyxl", "pytest", cwd=ROOT)
    # Old releases call what their own, newer dependencies have deprecated.
    settings = ("-W", "ignore::DeprecationWarning", "-k", "not cuda")
    call(python, "-m", "pytest", *settings, *LOWEST_TESTS, *options, cwd=ROOT)


def call(*command: object, cwd: Path | None = None) -> None:
    if status := subprocess.call(list(map(str, command)), cwd=cwd):
        sys.exit(status)


def main(arguments: list[str]) -> None:
    if not arguments:
        sys.exit(__doc__)
    if sys.version_info < (3, 14):
        sys.exit("coassoc needs Python 3.14 or later.")
    command, *rest = arguments
    install(extras_for(command, cuda_major()))
    if command == "test":
        call(TOOLS / "pytest", "--numprocesses=auto", "--maxprocesses=4", *rest, cwd=ROOT)
    elif command == "test-lowest":
        test_lowest(rest)
    elif command == "docs":
        strict = ("--quiet", "--fail-on-warning", "--fresh-env")
        call(TOOLS / "sphinx-build", *strict, "--conf-dir=docs", ".", "build/site", *rest, cwd=ROOT)
    elif command == "lint":
        for linter, *options in LINTERS:
            call(TOOLS / linter, *options, cwd=ROOT)
    else:
        call(TOOLS / "coassoc", *arguments)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
