"""Running a command, and turning its failures and warnings into single lines."""

from __future__ import annotations

import os
import pkgutil
import signal
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import coassoc
from coassoc.cli.arguments import build_parser
from coassoc.cli.messages import say

_EXPLAINED = (ImportError, MemoryError, OSError, TypeError, ValueError)
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line and return its exit status."""
    return run_command(load_command(argv))


def load_command(argv: Sequence[str] | None = None) -> Callable[[], int | None]:
    """Check the arguments, and only then import what their command needs."""
    arguments = build_parser().parse_args(argv)
    return partial(pkgutil.resolve_name(f"coassoc.cli.{arguments.function}"), arguments)


def run_command(command: Callable[[], int | None]) -> int:
    with warnings.catch_warnings(), _stopping_on_sigterm():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
        try:
            return command() or 0
        except KeyboardInterrupt:
            say("interrupted")
            return _INTERRUPTED
        except Exception as error:
            if os.environ.get("COASSOC_TRACEBACK"):
                raise
            if _was_interrupted(error):
                say("interrupted")
                return _INTERRUPTED
            say(f"error: {_describe(error)}")
            return 1


@contextmanager
def _stopping_on_sigterm() -> Iterator[None]:
    """Treat `docker stop` and a scheduler's time limit as Ctrl-C, so that drafts are removed."""
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _was_interrupted(error: BaseException | None) -> bool:
    """Numba can report Ctrl-C as an error of its own, caused by the interrupt."""
    return error is not None and (
        isinstance(error, KeyboardInterrupt)
        or _was_interrupted(error.__cause__ or error.__context__)
    )


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, MemoryError) and not (type(error) is MemoryError and error.args):
        return f"Out of memory. Allow the process more, or give it fewer rows. {error}"  # not ours
    if isinstance(error, (coassoc.GpuUnavailableError, *_EXPLAINED)) and str(error):
        return str(error)
    return f"{type(error).__name__}: {error} (set COASSOC_TRACEBACK=1 to see where)"
