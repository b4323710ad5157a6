"""The entry point of `coassoc`. It lies outside the package so as to run before its imports."""

import signal


def main() -> int:
    # The imports take a second or more, in which Ctrl-C would print a traceback.
    handler = signal.getsignal(signal.SIGINT)
    if handler is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    from coassoc import cli

    signal.signal(signal.SIGINT, handler)
    return cli.main()
