"""What the commands say on stderr."""

from __future__ import annotations

import sys


def say(message: object) -> None:
    """Print one line, without the control characters that a user's file may have put in it."""
    text = " ".join(str(message).split())
    printable = "".join(letter if letter.isprintable() else "?" for letter in text)
    print(f"coassoc: {printable}", file=sys.stderr)
