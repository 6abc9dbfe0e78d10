"""One file a suite. Its docstring is its help, and it defines `add_arguments` and `run`."""
