"""The `coassoc` command."""

from coassoc.cli.program import main

__all__ = ["main"]
