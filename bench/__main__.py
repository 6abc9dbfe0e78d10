"""python -m bench [SUITE] [OPTIONS]: times graft beside its peers. The default suite is models."""

import argparse
import importlib
import pkgutil
import sys

from bench import suites
from bench.models import ROOT


def main() -> None:
    sys.path.insert(0, str(ROOT / "build" / "python"))
    names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
    words = sys.argv[1:]
    name = words.pop(0) if words and words[0] in names else "models"
    suite = importlib.import_module(f"bench.suites.{name}")
    parser = argparse.ArgumentParser(
        f"python -m bench {name}", description=suite.__doc__, epilog=f"suites: {', '.join(names)}"
    )
    suite.add_arguments(parser)
    suite.run(parser.parse_args(words))


if __name__ == "__main__":
    main()
