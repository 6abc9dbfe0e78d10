"""float32 models at the precision bf16, beside OpenVINO's: speed, and error against float32."""

import argparse

from bench import contest, models, report, runtimes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    default = ["minilm-xenova", "bert-base", "resnet50-hf-script"]
    parser.add_argument("models", nargs="*", default=default, help="default: %(default)s")
    contest.add_arguments(parser)
    parser.set_defaults(graft="graft:precision=bf16", peers=["openvino:precision=bf16", "graft"])


def run(arguments: argparse.Namespace) -> None:
    chosen = models.select(arguments.models)
    cases = [contest.Case(m.name, m.fetch(), m.feed(), tolerance=0.25) for m in chosen]
    contenders = [arguments.graft, *arguments.peers]
    print("The largest error against ONNX Runtime in float32, as a part of its largest output")
    print(report.table_head("error", contenders))
    for case in cases:
        expected = runtimes.load("onnxruntime", case.path, case.feed, 1)()
        outputs = (runtimes.load(name, case.path, case.feed, 1)() for name in contenders)
        errors = [f"{contest.relative_error(output, expected):.2e}" for output in outputs]
        print(report.table_line(case.name, errors), flush=True)
    print()
    contest.run(cases, arguments)
