"""The commands and their options."""

from __future__ import annotations

import argparse
from typing import NoReturn

from coassoc import __version__
from coassoc.cli.demo import demo
from coassoc.cli.doctor import doctor
from coassoc.cli.messages import say


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        say(f"error: {message}. See `{self.prog} --help`.")
        self.exit(2)


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="coassoc", description="Consensus clustering on a GPU or the CPU.")
    parser.add_argument("--version", action="version", version=f"coassoc {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    parsers = {}
    for run in (demo, doctor):
        summary = run.__doc__
        parsers[run.__name__] = commands.add_parser(run.__name__, help=summary, description=summary)
        parsers[run.__name__].set_defaults(run=run)
    _add_engine_options(parsers["demo"])
    return parser


def _add_engine_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--backend", choices=("auto", "cuda", "cpu"), default="auto", help="default: auto"
    )
    parser.add_argument("--seed", type=int, default=0, help="default: 0")
