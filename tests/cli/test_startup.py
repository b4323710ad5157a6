"""The command loads the library only once it has work for it."""

import re
import subprocess
import sys

import pytest

import coassoc
from coassoc.cli.arguments import build_parser
from coassoc.consensus.methods import METHODS


@pytest.mark.parametrize(
    ("arguments", "status"),
    [("--help", 0), ("--version", 0), ("combine --help", 0), ("cluster x -o y -k 0", 2)],
)
def test_help_and_wrong_arguments_need_no_numpy(arguments, status):
    command = [sys.executable, "-X", "importtime", "-m", "coassoc.cli", *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status
    assert "argparse" in done.stderr
    assert "numpy" not in done.stderr


def test_the_listed_methods_are_the_librarys(capsys):
    with pytest.raises(SystemExit):
        build_parser().parse_args(["combine", "--help"])
    assert set(METHODS) <= set(re.findall(r"[\w-]+", capsys.readouterr().out))


def test_plots_need_no_import_of_their_own():
    script = (
        "import sys, coassoc; coassoc.PCPA;"
        "assert 'matplotlib' not in sys.modules;"
        "print(coassoc.plot.heatmap.__name__)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "heatmap\n"


def test_threads_can_ask_for_the_public_names_at_once():
    script = (
        "import coassoc, concurrent.futures as futures;"
        "assert set(coassoc.__all__) <= set(dir(coassoc));"
        "pool = futures.ThreadPoolExecutor(8);"
        "print(*pool.map(lambda name: getattr(coassoc, name).__name__, coassoc.__all__))"
    )
    names = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert [name.removeprefix("coassoc.") for name in names] == coassoc.__all__
    assert not hasattr(coassoc, "absent")
