"""Runs clang-tidy on every C file of a build: `tidy.py BUILD_FOLDER [PATH_PREFIX...]`.

A kernel source is built once per instruction set. It is checked once, in the first of those builds.
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def main(build: str, *prefixes: str) -> int:
    commands = json.loads(Path(build, "compile_commands.json").read_text())
    by_file = {command["file"]: command for command in reversed(commands)}
    wanted = tuple(os.path.abspath(prefix) for prefix in prefixes or ["."])
    files = sorted(file for file in by_file if file.startswith(wanted))

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "compile_commands.json").write_text(json.dumps(list(by_file.values())))

        def is_clean(file: str) -> bool:
            command = ["clang-tidy", "--quiet", "-p", folder, file]
            result = subprocess.run(command, capture_output=True, text=True, check=False)
            if result.returncode:
                print(result.stdout or result.stderr, end="", flush=True)
            return result.returncode == 0

        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            clean = sum(pool.map(is_clean, files))
    print(f"clang-tidy: {clean} of {len(files)} files are clean")
    return clean != len(files)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
