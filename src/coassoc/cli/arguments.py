"""The commands and their options."""

from __future__ import annotations

import argparse
import codecs
from functools import partial
from pathlib import Path
from typing import NoReturn

from coassoc import __version__
from coassoc.cli.choices import CLUSTER_METHODS, DEFAULT_ESTIMATOR, METRICS
from coassoc.cli.messages import say
from coassoc.consensus.names import MODULE_OF_METHOD

_COMMANDS = {
    "cluster": ("clustering", "Cluster the rows of a table of features."),
    "combine": ("clustering", "Combine a table of labelings, one a column, into one."),
    "demo": ("demo", "Cluster scikit-learn's digits, beside plain k-means."),
    "doctor": ("doctor", "Describe the GPU, and check its results against the CPU's."),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        say(f"error: {message}. See `{self.prog} --help`.")
        self.exit(2)


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="coassoc", description="Consensus clustering on a GPU or the CPU.")
    parser.add_argument("--version", action="version", version=f"coassoc {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    parsers = {}
    for name, (module, summary) in _COMMANDS.items():
        parsers[name] = commands.add_parser(name, help=summary, description=summary)
        parsers[name].set_defaults(function=f"{module}:{name}")
    _add_job_options(parsers["cluster"], "DATA", list(CLUSTER_METHODS), DEFAULT_ESTIMATOR)
    _add_job_options(parsers["combine"], "LABELS", list(MODULE_OF_METHOD), "nwca")
    parsers["cluster"].set_defaults(as_labels=False)
    parsers["combine"].set_defaults(as_labels=True, metric=None)
    _add_cluster_options(parsers["cluster"])
    _add_engine_options(parsers["demo"])
    return parser


def _add_cluster_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--metric", type=str.lower, choices=METRICS, help="default: euclidean; monti: correlation")
    for *names, meaning in (
        ("--standardize", "--standardise", "scale each feature to unit variance first"),
        ("--levels", "also write the other levels that are worth looking at; monti: every k"),
        ("--noise", "give outliers the cluster -1, and write each row's outlier score"),
    ):
        add(*names, action="store_true", help=meaning)
    add = parser.add_argument_group("for --method monti").add_argument
    add("--members", type=str.lower, choices=("hierarchical", "pam", "kmeans"))
    add("--resamples", type=partial(_count, least=1), metavar="N", help="default: 200")


def _add_engine_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--backend", choices=("auto", "cuda", "cpu"), default="auto", help="default: auto"
    )
    parser.add_argument("--seed", type=_count, default=0, help="default: 0")


def _add_job_options(
    parser: argparse.ArgumentParser, source: str, methods: list[str], method: str
) -> None:
    add = parser.add_argument
    add(
        "input", type=Path, metavar=source, help="CSV, TSV, xlsx, Parquet, npy, npz, mtx, mat, h5ad"
    )
    add("-o", "--output", type=Path, required=True, metavar="OUT.csv", help="CSV or TSV")
    add(
        "-k",
        "--n-clusters",
        type=_n_clusters,
        default="auto",
        metavar="K",
        help="a number, candidates such as 2,4,8 or 2-12, or auto (the default)",
    )
    add("--method", type=str.lower, choices=methods, default=method, help=f"default: {method}")
    add("--report", type=Path, metavar="PAGE.html", help="also write a page of plots")
    _add_engine_options(parser)
    add("--progress", action=argparse.BooleanOptionalAction, help="default: on in a terminal")

    add("--transpose", action="store_true", help="cluster the file's columns, not its rows")
    add("--key", help="the array of an npz, mat or h5ad file, or the sheet of a workbook")

    add = parser.add_argument_group(
        "columns, by name, position from 1 or pattern such as 'pc*'"
    ).add_argument
    for option, meaning in (
        ("--id", "copy these to the output, and do not cluster them"),
        ("--ignore", "leave these out"),
        ("--columns", "use only these"),
    ):
        add(option, action="append", default=[], metavar="A,B", help=meaning)
    add("--no-id", action="store_true", help="also use columns that look like ids")

    add = parser.add_argument_group("delimited text, where detection needs help").add_argument
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row is names")
    add("--skip", type=_count, metavar="N", help="the number of lines above the table")
    add("--delimiter", type=_delimiter, help="one character, or tab")
    add("--decimal", choices=(".", ","), metavar="MARK", help="a point or a comma")
    add("--encoding", type=_encoding, help="if it is not UTF-8, UTF-16 or cp1252")


def _n_clusters(text: str) -> int | str | list[int]:
    if text.lower() == "auto":
        return "auto"
    candidates: list[int] = []
    for part in text.split(","):
        ends = [int(end) if end.strip().isdecimal() else 0 for end in part.split("-", 1)]
        if not 0 < ends[0] <= ends[-1] < 10**7:
            raise argparse.ArgumentTypeError(
                f"{text!r} is not auto, a number from 1, or a list such as 2,4,8 or 2-12"
            )
        candidates += range(ends[0], ends[-1] + 1)
    return candidates[0] if len(candidates) == 1 else candidates


def _count(text: str, least: int = 0) -> int:
    if not text.isdecimal() or int(text) < least:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least}")
    return int(text)


def _delimiter(text: str) -> str:
    text = "\t" if text.lower() in ("tab", r"\t") else text
    if len(text) != 1 or not text.isascii() or text in '"\r\n':
        raise argparse.ArgumentTypeError(f"{text!r} is not one character, or tab")
    return text


def _encoding(text: str) -> str:
    try:
        return codecs.lookup(text).name
    except LookupError:
        raise argparse.ArgumentTypeError(f"{text!r} is not an encoding") from None
