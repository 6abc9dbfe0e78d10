"""Gives way to the graft package around this folder, whose parent need not be on sys.path."""

import importlib.util
import sys
from pathlib import Path

_source = Path(__file__).absolute().parents[1] / "__init__.py"
_spec = importlib.util.spec_from_file_location("graft", _source)
assert _spec and _spec.loader
sys.modules["graft"] = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(sys.modules["graft"])
