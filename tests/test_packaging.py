"""The package works once installed, away from the checkout."""

import os
import runpy
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from coassoc.backends.cuda.sources import kernel_source, kernel_topics

ROOT = Path(__file__).parents[1]
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
PIP = (sys.executable, "-m", "pip", "--quiet")
OFFLINE = ("--no-deps", "--no-build-isolation", "--no-index")
PROBE = """
import sys
from importlib.metadata import distribution
for optional in ("anndata", "cupy", "matplotlib", "mtkahypar"):
    sys.modules[optional] = None
import coassoc
from coassoc.backends.cuda.sources import kernel_source, kernel_topics
print(coassoc.__file__)
print(sum(len(kernel_source(topic)) for topic in kernel_topics()))
print(coassoc.Ensemble([[0], [0], [1]], backend="cpu").cluster_sizes)
sys.argv = ["coassoc", "--version"]
distribution("coassoc").entry_points["coassoc"].load()()
"""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def as_wheel(source):
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", source / "dist", source)
    return next(source.glob("dist/*.whl"))


def as_git_url(source):
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for step in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "Test"]):
        run("git", *step, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [as_wheel, as_git_url])
def test_installed_package_runs_and_finds_its_kernels(package, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in ("src", "kernels"):
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pyc*"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    run(*PIP, "install", *OFFLINE, "--no-compile", "--target", site, package(source))
    source.rename(tmp_path / "moved")
    environment = os.environ | {"PYTHONPATH": str(site)}
    output = run(sys.executable, "-c", PROBE, cwd=tmp_path, env=environment)
    location, kernel_size, sizes, version = output.splitlines()
    assert Path(location).is_relative_to(site)
    assert int(kernel_size) == sum(len(kernel_source(topic)) for topic in kernel_topics()) > 0
    assert (sizes, version.split()[0]) == ("[2 1]", "coassoc")


def test_ctrl_c_during_the_imports_prints_nothing(tmp_path):
    (tmp_path / "coassoc.py").write_text("import signal; signal.raise_signal(signal.SIGINT)")
    script = (
        "import signal, _coassoc_command as command;"
        "signal.signal(signal.SIGINT, signal.default_int_handler); command.main()"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (done.returncode != 0, done.stderr) == (True, b"")


def requirements(extras):
    for extra in extras:
        for requirement in map(Requirement, EXTRAS[extra]):
            is_own = requirement.name == "coassoc"
            yield from requirements(requirement.extras) if is_own else [requirement.name]


@pytest.mark.parametrize(
    ("command", "cuda", "builds"),
    [
        ("demo", 0, set()),
        ("demo", 11, set()),
        ("cluster", 12, {"cupy-cuda12x"}),
        ("doctor", 14, {"cupy-cuda13x"}),
        ("test", 0, {"cupy-cuda13x"}),
        ("test", 12, {"cupy-cuda12x"}),
        ("test", 13, {"cupy-cuda13x"}),
    ],
)
def test_run_script_installs_one_cupy_for_the_driver(command, cuda, builds):
    extras = runpy.run_path(str(ROOT / "run.py"))["extras_for"](command, cuda)
    assert {name for name in requirements(extras) if name.startswith("cupy")} == builds
