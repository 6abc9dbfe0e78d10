"""Recognising activations, simplifying arithmetic and fusing chains, with near misses."""

import ast
import itertools

import numpy as np
import pytest
from onnx import TensorProto

from support import check, inspect, make_model, node, node_types, randn, run

OPERATORS = {ast.Add: "Add", ast.Sub: "Sub", ast.Mult: "Mul", ast.Div: "Div", ast.Pow: "Pow"}
X = {"x": 3 * randn(2, 5, 19)}


def formula(text, feed, constants=None, also=(), **options):
    """A model of a Python expression. Equal parts share a node; `also` are more outputs."""
    nodes, constants, names = [], dict(constants or {}), {}

    def emit(tree):
        key = ast.unparse(tree)
        if isinstance(tree, ast.Name) or key in names:
            return names.get(key, key)
        names[key] = f"v{len(names)}"
        if isinstance(tree, ast.Constant):
            constants[names[key]] = np.float32(tree.value)
        elif isinstance(tree, ast.Call):
            attributes = {k.arg: ast.literal_eval(k.value) for k in tree.keywords}
            nodes.append(node(tree.func.id, [*map(emit, tree.args)], names[key], **attributes))
        else:
            operands = [emit(tree.left), emit(tree.right)]
            nodes.append(node(OPERATORS[type(tree.op)], operands, names[key]))
        return names[key]

    outputs = [emit(ast.parse(part, mode="eval").body) for part in (text, *also)]
    return make_model(nodes, feed, outputs, constants, **options)


def compiled(text, feed=X, **options):
    model = formula(text, feed, **options)
    check(model, feed)
    return node_types(model)


ERF = "Erf(x / 1.4142135)"
TANH = "Tanh(0.7978846 * (x + 0.044715 * x ** 3))"


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("text", "op"),
    [
        (f"x * ({ERF} + 1) * 0.5", "Gelu"),
        (f"(x * 0.5) * (1 + {ERF})", "Gelu"),
        (f"x * (0.5 * ({ERF} + 1))", "Gelu"),
        ("(Erf(0.70710678 * x) * 0.5 + 0.5) * x", "Gelu"),
        ("x / 2 * (1 - Erf(Neg(x) * 0.70710678))", "Gelu"),
        (f"0.5 * x * (1 + {TANH})", "Gelu"),
        ("x * (0.5 * (Tanh((x * x * x * 0.044715 + x) * 0.797885) + 1))", "Gelu"),
        ("0.5 * x * (1 + Tanh(x * 0.7978845608 * (1 + 0.044715 * x * x)))", "Gelu"),
        ("x * Sigmoid(x)", "Swish"),
        ("Sigmoid(1.702 * x) * x", "Swish"),
        ("x * HardSigmoid(x, alpha=0.16666667, beta=0.5)", "HardSwish"),
        ("x * Clip(x + 3, 0, 6) / 6", "HardSwish"),
        ("x * (Min(Relu(x + 3), 6) * 0.16666667)", "HardSwish"),
        ("Clip(x + 3, 0, 6) / 6", "HardSigmoid"),
        ("x * Tanh(Softplus(x))", "Mish"),
        ("Max(0, x)", "Relu"),
        ("Min(Max(x, 1), 2)", "Clip"),
        ("Max(Min(x, 1), 2)", "Clip"),
        ("Exp(Cast(1 * x / 1 + 0 - 0, to=1) ** 1)", "Exp"),
        ("Exp(Dropout(CastLike(x, 1)))", "Exp"),
    ],
)
def test_becomes_one_operator(text, op, dynamic):
    assert compiled(text, dynamic=dynamic) == [op]


@pytest.mark.parametrize(
    "text",
    [
        "x * (Erf(x / 1.42) + 1) * 0.5",
        f"x * ({ERF} + 1.01) * 0.5",
        f"x * ({ERF} + 1) * 0.51",
        f"x * (1 - {ERF}) * 0.5",
        f"z * ({ERF} + 1) * 0.5",
        f"(x + 1) * ({ERF} + 1) * 0.5",
        "0.5 * x * (1 + Tanh(0.7978846 * (x + 0.044715 * x ** 2)))",
        "x * Sigmoid(x + 1)",
        "Sigmoid(x) / x",
        "x * Sigmoid(x * wide)",
        "x * HardSigmoid(x)",
        "x * Clip(x + 3, 1, 6) / 6",
        "x * Tanh(Softplus(z))",
        "Exp(1 / (x * x + 1))",
        "Exp(0 - x)",
        "Exp(x * wide)",
        "Exp(Max(x, wide))",
    ],
)
def test_near_miss_is_only_a_chain(text):
    feed = X | {"z": randn(2, 5, 19, seed=1)}
    constants = {"wide": np.ones((1, 1, 1, 1), np.float32)} if "wide" in text else {}
    model = formula(text, feed, constants)
    check(model, feed)
    (chain,) = (n for n in inspect(model)["nodes"] if n["type"] not in ("Const", "Data"))
    assert not {"Gelu", "GeluTanh", "Swish", "HardSwish", "Mish"} & set(chain["attrs"]["steps"])


def test_constants_that_were_rounded_to_float16():
    model = formula("x * (Erf(x / 1.4140625) + 1) * 0.5", X)
    check(model, X, tolerance=1e-4)
    assert node_types(model) == ["Gelu"]


def random_expression(rng, size):
    """Later parts reuse earlier ones, and most are stages of the merged affine kernel."""
    forms = ["({} * {})", "({} + {})"] * 3 + [
        "({} - {})",
        "Relu({})",
        "Clip({}, 0.5, 2)",
        "Abs({})",
    ]
    parts = ["a", "b", "c", "(a * 1.5)", "(0.25 + b)"]
    for _ in range(size):
        operands = [parts[-1], rng.choice(parts)]
        parts.append(rng.choice(forms).format(*rng.permutation(operands)))
    return parts[-1]


@pytest.mark.parametrize("seed", range(40))
def test_random_chains_round_as_separate_operators_do(seed):
    rng = np.random.default_rng(seed)
    full = rng.choice([2, 3, 16, 37], 3)
    feed = {name: randn(*np.where(rng.random(3) < 0.3, 1, full), seed=ord(name)) for name in "abc"}
    model = formula(random_expression(rng, 8), feed, dynamic=True)
    check(model, feed, run(model, feed, optimize=0), tolerance=0)


def test_a_value_that_is_an_output_stays():
    assert compiled("x * Sigmoid(x)", also=["Sigmoid(x)"]) == ["Sigmoid", "Mul"]


def test_what_is_broadcast_is_computed_once():
    feed = X | {"s": randn(2, 5, 1)}
    assert compiled("Relu(x * Sigmoid(s) + x)", feed) == ["Sigmoid", "Chain"]


@pytest.mark.parametrize(
    "shapes",
    [
        [(3, 40, 300), (3, 40, 300), (3, 40, 300)],
        [(3, 40, 1), (1, 1, 300), (3, 1, 1)],
        [(1, 1, 1), (2, 1, 2500), (1, 3, 1)],
        [(1, 700, 3), (1, 1, 3), (1, 700, 1)],
        [(2, 0, 3), (1, 1, 3), (1, 1, 1)],
    ],
    ids=str,
)
def test_one_chain_serves_any_broadcast(shapes):
    feed = {name: randn(*shape, seed=ord(name)) for name, shape in zip("abc", shapes, strict=True)}
    text = "Tanh(a) + Sin(b * Tanh(a)) ** 2 / (Abs(c) + 1) - Max(Elu(c), Cos(b * Tanh(a)))"
    model = formula(text, feed, dynamic=True)
    check(model, feed, threads=2)
    assert node_types(model) == ["Chain"]


def test_chains_past_the_limits_are_cut():
    feed = {f"x{i}": randn(33, seed=i) for i in range(20)}
    assert compiled(" + ".join(feed), feed) == ["Chain"] * 3
    operators = itertools.islice(itertools.cycle(["+ 1.5)", "* 0.75)"]), 40)
    assert compiled("(" * 40 + "x" + "".join(operators)) == ["Chain"] * 2


def test_only_a_lossless_cast_is_skipped():
    int64, int32, half, single = (
        TensorProto.INT64,
        TensorProto.INT32,
        TensorProto.FLOAT16,
        TensorProto.FLOAT,
    )
    assert compiled(f"Cast(Cast(m, to={int64}), to={single})", {"m": randn(9) > 0}) == ["Cast"]
    for narrow in (int32, half):
        model = formula(f"Cast(Cast(x, to={narrow}), to={single})", X)
        check(
            model, X, X["x"].astype(np.int32 if narrow == int32 else np.float16).astype(np.float32)
        )


def test_shapes_are_followed_through_an_exported_expand():
    shape = "Cast(Concat(Shape(x, end=1), keep, axis=0), to=7)"
    text = f"Expand(x, Where(Equal({shape}, minus), ones, {shape}))"
    constants = {"keep": [-1, 19], "minus": [-1, -1, -1], "ones": [1, 1, 1]}
    types = compiled(text, constants=constants, shapes={"x": ["batch", 5, 19]})
    assert "Equal" not in types
