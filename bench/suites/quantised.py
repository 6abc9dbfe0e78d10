"""Models in the forms that people publish, beside ONNX Runtime: speed, and error against float32.

`--make` only makes the files that build/models does not hold yet.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench import contest, models, report, runtimes
from bench.models import Feed, Model

PEER = "onnxruntime"
ERROR_FACTOR, ERROR_SLACK = 1.5, 1e-3  # graft may err by this many times the peer, and this more
CALIBRATION_SEEDS = range(1, 5)  # the feed that is timed has seed 0


@dataclass(frozen=True)
class Form:
    """`write` turns the float32 `original` into a file with the same inputs and outputs."""

    name: str
    original: str
    write: Callable[[Model, Path], None]

    @property
    def model(self) -> Model:
        return models.MODELS[self.original]

    def fetch(self) -> Path:
        path = models.MODELS_DIR / f"{self.name}.onnx"
        if not path.exists():
            self.model.fetch()
            print(f"making {path.name}", file=sys.stderr, flush=True)
            with tempfile.TemporaryDirectory(dir=models.MODELS_DIR) as folder:
                unfinished = Path(folder) / path.name
                self.write(self.model, unfinished)
                unfinished.rename(path)
        return path


# ---- Making the forms. The imports take seconds, and only a missing file needs them ----


def _dynamic_int8(model: Model, path: Path) -> None:
    from onnxruntime import quantization

    quantization.quantize_dynamic(model.path, path, per_channel=True)


class _Calibration:
    def __init__(self, feeds: Iterable[Feed]) -> None:
        self.feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self.feeds, None)


def static_int8(
    model: Model,
    path: Path,
    form: str = "QDQ",
    activations: str = "QUInt8",
    feeds: Sequence[Feed] = (),
) -> None:
    from onnxruntime import quantization

    prepared = path.with_name("prepared.onnx")
    quantization.quant_pre_process(model.path, prepared, skip_symbolic_shape=True)
    quantization.quantize_static(
        prepared,
        path,
        _Calibration(feeds or map(model.feed, CALIBRATION_SEEDS)),
        quantization.QuantFormat[form],
        per_channel=True,
        activation_type=quantization.QuantType[activations],
    )


def _fused(model: Model, path: Path) -> None:
    from onnxruntime.transformers import optimizer

    optimizer.optimize_model(str(model.path), "bert").save_model_to_file(str(path))


def _four_bits(model: Model, path: Path, **settings: int | bool) -> None:
    import onnx
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantiser = MatMulNBitsQuantizer(onnx.load(model.path), block_size=32, **settings)
    quantiser.process()
    onnx.save(quantiser.model.model, path)


def _float16(model: Model, path: Path) -> None:
    import onnx
    from onnxruntime.transformers.onnx_model import OnnxModel

    converted = OnnxModel(onnx.load(model.path))
    converted.convert_float_to_float16(use_symbolic_shape_infer=False, keep_io_types=True)
    converted.save_model_to_file(str(path))


FORMS = [
    Form("minilm-fused", "minilm-xenova", _fused),
    Form("minilm-int8", "minilm-xenova", _dynamic_int8),
    Form("minilm-q4", "minilm-xenova", partial(_four_bits, is_symmetric=True)),
    Form("minilm-q4-int8", "minilm-xenova", partial(_four_bits, accuracy_level=4)),
    Form("minilm-f16", "minilm-xenova", _float16),
    Form("resnet50-f16", "resnet50-hf-script", _float16),
    Form("resnet50-qdq", "resnet50-hf-script", static_int8),
    Form("resnet50-qdq-signed", "resnet50-hf-script", partial(static_int8, activations="QInt8")),
    Form("resnet50-qoperator", "resnet50-hf-script", partial(static_int8, form="QOperator")),
    Form("mobilenet-v2-qdq", "mobilenet-v2", static_int8),
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    names = ", ".join(form.name for form in FORMS)
    parser.add_argument("forms", nargs="*", help=f"default: {names}")
    parser.add_argument("--make", action="store_true", help="make the files, and time nothing")
    contest.add_arguments(parser)
    parser.set_defaults(peers=[PEER])


def _errors(form: Form, contenders: list[str]) -> list[float]:
    feed = form.model.feed()
    expected = runtimes.load(PEER, form.model.fetch(), feed, 1)()
    outputs = (runtimes.load(name, form.fetch(), feed, 1)() for name in contenders)
    return [contest.relative_error(output, expected) for output in outputs]


def run(arguments: argparse.Namespace) -> None:
    by_name = {form.name: form for form in FORMS}
    if unknown := set(arguments.forms) - set(by_name):
        sys.exit(f"no form {', '.join(unknown)}; choose from {', '.join(by_name)}")
    forms = [by_name[name] for name in arguments.forms] or FORMS
    # Rounding makes two runtimes drift apart, so each is held against the original instead.
    cases = [contest.Case(f.name, f.fetch(), f.model.feed(), tolerance=float("inf")) for f in forms]
    if arguments.make:
        return
    print("The largest error against the float32 original, as a part of its largest output")
    print(report.table_head("error", [arguments.graft, PEER]))
    too_far = []
    for form in forms:
        ours, theirs = _errors(form, [arguments.graft, PEER])
        print(report.table_line(form.name, [f"{ours:.2e}", f"{theirs:.2e}"]), flush=True)
        if not ours <= ERROR_FACTOR * theirs + ERROR_SLACK:
            too_far.append(form.name)
    print()
    contest.run(cases, arguments)
    if too_far:
        sys.exit(f"graft errs too much on {', '.join(too_far)}")
