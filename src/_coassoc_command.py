"""The entry point of `coassoc`. It lies outside the package so as to run before its imports."""

import gc
import os
import signal


def main() -> int:
    # The imports take a second or more, in which Ctrl-C would print a traceback.
    handler = signal.getsignal(signal.SIGINT)
    if handler is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # They also make many lasting objects. Searching those for garbage, as they are made and
    # again at exit, would take a third of a small job's time.
    gc.disable()
    # Arrow's allocator would reserve addresses by the gigabyte, and `ulimit -v` counts them.
    os.environ.setdefault("MIMALLOC_ARENA_RESERVE", "0")
    from coassoc import cli

    command = cli.load_command()
    gc.freeze()
    gc.enable()
    signal.signal(signal.SIGINT, handler)
    status = cli.run_command(command)
    gc.freeze()
    return status
