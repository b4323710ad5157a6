"""Progress bars on stderr, switched on by an entry point's `verbose`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

_verbose = ContextVar("verbose", default=False)


@contextmanager
def reporting(verbose: bool) -> Iterator[None]:
    """Show the bars of all work done inside, if `verbose` is set here or further out."""
    token = _verbose.set(bool(verbose) or _verbose.get())
    try:
        yield
    finally:
        _verbose.reset(token)


class _Hidden:
    """Stands for a bar without tqdm's monitor thread and process lock."""

    def update(self, n: float = 1) -> None:
        pass


@contextmanager
def progress_bar(description: str, total: int, unit: str) -> Iterator[tqdm | _Hidden]:
    if _verbose.get():
        with tqdm(desc=description, total=total, unit=unit) as bar:
            yield bar
            bar.update(total - bar.n)  # work may finish early
    else:
        yield _Hidden()
