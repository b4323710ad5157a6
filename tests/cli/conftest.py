import csv
from typing import NamedTuple

import pytest
import without_cupy  # noqa: F401

from coassoc.cli import main
from coassoc.cli.arguments import build_parser
from coassoc.cli.files import read_file


class Outcome(NamedTuple):
    status: int
    messages: list[str]
    rows: list[list[str]] | None


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command on the CPU in an empty folder, and read the out.csv that it writes."""
    monkeypatch.chdir(tmp_path)

    def run(command, source, *options):
        output = tmp_path / "out.csv"
        output.unlink(missing_ok=True)
        try:
            status = main([command, source, "-o", "out.csv", "-k", "3", "--backend=cpu", *options])
        except SystemExit as stop:
            status = stop.code
        printed, rows = capsys.readouterr(), None
        assert printed.out == ""
        assert not list(tmp_path.glob(".*"))
        if output.exists():
            with output.open(newline="", encoding="utf-8") as file:
                rows = list(csv.reader(file))
        return Outcome(status, printed.err.splitlines(), rows)

    return run


@pytest.fixture
def matrix_of(run):
    """Read a file of that folder, as a command would."""

    def matrix_of(name, *options, command="cluster"):
        return read_file(build_parser().parse_args([command, name, "-o", "out.csv", *options]))

    return matrix_of


@pytest.fixture
def refusal(run):
    """Run a command that must fail, and return its one line of error."""

    def refusal(*arguments):
        status, messages, rows = run(*arguments)
        assert status != 0
        assert rows is None
        assert all(line.startswith("coassoc: ") for line in messages)
        assert [line for line in messages if "error:" in line] == messages[-1:]
        assert "COASSOC_TRACEBACK" not in messages[-1]
        return messages[-1]

    return refusal
