"""The wheel's `graft` command. It lies outside the package so that it starts without numpy."""

import os
import signal
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "graft", "bin", "graft")
    if sys.platform == "win32":  # where exec does not wait
        import subprocess

        signal.signal(signal.SIGINT, lambda *_: None)
        sys.exit(subprocess.call([program + ".exe", *sys.argv[1:]]))
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(program, ["graft", *sys.argv[1:]])
