"""The wheel's `graft` command. It lies outside the package so that it starts without numpy."""

import os
import signal
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "graft", "bin", "graft")
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(program, ["graft", *sys.argv[1:]])
