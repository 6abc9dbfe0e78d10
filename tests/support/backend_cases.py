"""ONNX's own backend cases, as its package installs them."""

import tomllib
from pathlib import Path

import onnx
from onnx import numpy_helper

from command import ROOT

DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"
SUITES = ["node", "simple", "pytorch-converted", "pytorch-operator"]
EXCUSES = tomllib.loads((ROOT / "tests/onnx/backend_excused.toml").read_text())["excuse"]
EXCUSED = {case for excuse in EXCUSES for case in excuse["cases"]}
ALL_CASES = sorted(folder for suite in SUITES for folder in (DATA / suite).iterdir())
CASES = [case for case in ALL_CASES if case.name not in EXCUSED]


def load_value(path, declared):
    message, convert = {
        "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
        "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
        "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
    }[declared.type.WhichOneof("value")]
    return convert(message.FromString(path.read_bytes()))
