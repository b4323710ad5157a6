"""What the commands say on stderr."""

from __future__ import annotations

import importlib.util
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager


def say(message: object) -> None:
    """Print one line, without the control characters that a user's file may have put in it."""
    text = " ".join(str(message).split())
    printable = "".join(letter if letter.isprintable() else "?" for letter in text)
    print(f"coassoc: {printable}", file=sys.stderr)


def require_extra(module: str, extra: str, purpose: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise ImportError(f"{purpose} needs {module}. Run: pip install 'coassoc[{extra}]'")


@contextmanager
def in_our_words(names: Sequence[str]) -> Iterator[None]:
    """Make an estimator's warnings and errors speak of options, and of the file's columns."""

    def named(match: re.Match[str]) -> str:
        at = int(match[1])
        return f"Column {names[at]!r} " if names and names[at] else f"Feature {at + 1} "

    def reworded(message: object) -> str:
        text = re.sub(r"\w+\((metric=[^,)]+)\)", r"\1", str(message))
        text = re.sub(r"""metric=['"](\w+)['"]""", r"--metric \1", text)
        text = re.sub(r"\bn_clusters(=|\b)", lambda match: "-k " if match[1] else "-k", text)
        return re.sub(r"^Column (\d+) ", named, text).replace("StandardScaler", "--standardize")

    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: say(f"warning: {reworded(message)}")
        try:
            yield
        except ValueError as error:
            raise ValueError(reworded(error)) from error
