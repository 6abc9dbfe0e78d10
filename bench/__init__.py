"""Benchmarks of graft beside other runtimes. `python -m bench --help` lists the suites."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before any module here, or a child, starts it
