"""A decoder layer in Ascend's dialect, beside the same layer in standard operators."""

import argparse
from functools import partial
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from bench import report, timing
from bench.models import Feed

Node = tuple[str, list[str], list[str], dict[str, Any]]
SIZE, GROUP = 64, 32


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-s", "--seconds", type=float, default=1, help="for each contender")


def layer(ascend: bool, tokens: int, width: int) -> tuple[list[Node], Feed, dict[str, Any]]:
    """The nodes, the inputs and the constants of a layer with int8 weights."""
    rng, heads = np.random.default_rng(0), width // SIZE
    nodes: list[Node] = []
    constants: dict[str, Any] = {}

    def add(op: str, *inputs: Any, **attributes: Any) -> str:
        names = [x if isinstance(x, str) else f"c{len(nodes)}_{i}" for i, x in enumerate(inputs)]
        constants.update((n, x) for n, x in zip(names, inputs, strict=True) if n is not x)
        domain = "npu" if op.startswith("NPU") else ""
        nodes.append((op, names, [f"t{len(nodes)}"], attributes | {"domain": domain}))
        return nodes[-1][2][0]

    def linear(x: str, k: int, n: int) -> str:
        w = rng.integers(-127, 128, (k, n), np.int8)
        scale = rng.uniform(1e-4, 1e-3, (k // GROUP, n)).astype(np.float32)
        if ascend:
            return add("NPUWeightQuantBatchMatmulV2", x, w, scale, antiquant_group_size=GROUP)
        return add("MatMul", x, add("DequantizeLinear", w, scale, axis=0, block_size=GROUP))

    def norm(x: str) -> str:
        op = "NPURmsNorm" if ascend else "RMSNormalization"
        return add(op, x, rng.random(width, np.float32), epsilon=1e-6)

    def split(x: str) -> str:
        x = add("Reshape", linear(x, width, width), np.array([1, tokens, heads, SIZE]))
        return add("Transpose", x, perm=[0, 2, 1, 3])

    def turn(x: str) -> str:
        angles = np.outer(np.arange(tokens), 1e4 ** -np.linspace(0, 1, SIZE // 2))[None]
        tables = [f(angles).astype(np.float32) for f in (np.cos, np.sin)]
        if ascend:
            return add("NPURotaryMul", x, *(np.tile(table, 2) for table in tables))
        return add("RotaryEmbedding", x, *tables)

    x = norm("x")
    operands = turn(split(x)), turn(split(x)), split(x)
    if ascend:
        settings = {"num_heads": heads, "input_layout": "BNSD", "sparse_mode": 2}
        y = add("NPUPromptFlashAttention", *operands, scale_value=SIZE**-0.5, **settings)
    else:
        y = add("Attention", *operands, is_causal=1)
    y = add("Reshape", add("Transpose", y, perm=[0, 2, 1, 3]), np.array([tokens, width]))
    x = add("Add", "x", linear(y, width, width))
    y = norm(x)
    gate = linear(y, width, 3 * width)
    y = add("Mul", add("Mul", gate, add("Sigmoid", gate)), linear(y, width, 3 * width))
    add("Add", x, linear(y, 3 * width, width))
    return nodes, {"x": rng.standard_normal((tokens, width), np.float32)}, constants


def _load(ascend: bool, tokens: int) -> Any:
    import graft

    nodes, feed, constants = layer(ascend, tokens, 1024)
    graph = helper.make_graph(
        [helper.make_node(*node[:3], **node[3]) for node in nodes],
        "layer",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, feed["x"].shape)],
        [helper.make_empty_tensor_value_info(nodes[-1][2][0])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid("npu", 1)]
    model = helper.make_model(graph, opset_imports=opsets)
    return partial(graft.load(model.SerializeToString(), threads=1).run, feed)


def run(arguments: argparse.Namespace) -> None:
    print(report.table_head("tokens", ["Ascend, ms", "standard, ms", "ratio"]))
    for tokens in (1, 256):
        calls = {"ascend": _load(True, tokens), "standard": _load(False, tokens)}
        np.testing.assert_allclose(calls["ascend"](), calls["standard"](), atol=1e-3)
        ours, twin = (t.median_ms for t in timing.interleave(calls, arguments.seconds).values())
        print(report.table_line(str(tokens), [*map(report.figure, (ours, twin, ours / twin))]))
