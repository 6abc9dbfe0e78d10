"""Benchmarks of graft beside other runtimes. `python -m bench --help` lists the suites."""
