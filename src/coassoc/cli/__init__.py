"""The `coassoc` command."""

from coassoc.cli.program import load_command, main, run_command

__all__ = ["load_command", "main", "run_command"]
