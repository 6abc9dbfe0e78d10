"""The tiled attention kernel, and attention as exporters spell it."""

import numpy as np
import pytest

from support import assert_close, check, make_model, node, node_types, one_node, randn, run

LOWEST = np.finfo(np.float32).min


def heads(queries, keys, size, value_size):
    return [
        randn(2, 4, queries, size),
        randn(2, 2, keys, size),
        randn(2, 2, keys, value_size, seed=1),
    ]


@pytest.mark.parametrize(
    "sizes", [(1, 37, 24, 32), (3, 5, 7, 9), (70, 70, 17, 33), (21, 800, 8, 16), (190, 45, 9, 11)]
)
@pytest.mark.parametrize("mask", [None, "keys", "numbers", "bools"])
def test_masks(sizes, mask):
    noise = randn(2, 1, *sizes[:2])
    masks = {"keys": noise[:, :, :1], "numbers": noise, "bools": noise > -1}
    q, k, v = heads(*sizes)
    model, feed = one_node("Attention", [q, k, v, masks.get(mask)], opset=23)
    scores = q.astype(float) @ k.repeat(2, 1).swapaxes(2, 3) / np.sqrt(sizes[2])
    scores += np.where(masks[mask], 0, -np.inf) if mask == "bools" else masks.get(mask, 0)
    weights = np.exp(scores)
    expected = weights / weights.sum(3, keepdims=True) @ v.repeat(2, 1)
    check(model, feed, expected.astype(np.float32), threads=2)


@pytest.mark.parametrize("queries", [1, 19, 180])
@pytest.mark.parametrize("cache", ["none", "past", "lengths"])
@pytest.mark.parametrize(
    "attributes",
    [
        {"is_causal": 1, "softcap": 2.0},
        {"is_causal": 1, "left_window_size": 9},
        {"left_window_size": 400, "right_window_size": 3},
    ],
)
def test_windows_agree_with_the_reference_kernel(queries, cache, attributes):
    extra = {
        "none": [],
        "past": [None, *heads(0, 11, 8, 16)[1:]],
        "lengths": [None, None, None, np.array([420, 10])],
    }
    inputs = heads(queries, 430, 8, 16) + extra[cache]
    model, feed = one_node("Attention", inputs, opset=25, **attributes)
    check(model, feed, run(model, feed, optimize=0))


# ---- Spellings. A line of a script is "output = Operator inputs... attribute=value..." ----

CONSTANTS = {
    "zero": np.float32(0),
    "four": np.float32(4),
    "half": np.float32(0.5),
    "lowest": LOWEST,
    "minus": np.float32(-3),
    "by_head": np.array([0, 0, 3, 8]),
    "joined": np.array([0, 0, 24]),
    "by_part": np.array([0, 0, 3, 3, 8]),
    **{f"i{i}": np.array(i) for i in range(3)},
}


def build(script, feed, outputs=None, shapes=None, **constants):
    nodes = []
    for line in script.replace(";", "\n").strip().splitlines():
        results, words = line.split(" = ")
        op, *words = words.split()
        pairs = (word.split("=") for word in words if "=" in word)
        numbers = {name: [int(n) for n in text.split(",")] for name, text in pairs}
        attributes = {name: v if name == "perm" else v[0] for name, v in numbers.items()}
        nodes.append(node(op, [w for w in words if "=" not in w], results, **attributes))
    constants = CONSTANTS | {name: np.array(value) for name, value in constants.items()}
    return make_model(nodes, feed, outputs, constants, shapes=shapes)


def moves_and_attention(model):
    """The node types, without those that are only another name for their input."""
    return [t for t in node_types(model) if t not in ("Reshape", "Squeeze", "Unsqueeze")]


PRODUCT = "kt = Transpose k perm=0,1,3,2; s = MatMul q kt;"
MIX = "p = Softmax t; y = MatMul p v"
GUARDED_MIX = "p = Softmax t; n = IsNaN p; g = Where n zero p; y = MatMul g v"
FEED = {name: randn(2, 3, 21, 21, seed=i) for i, name in enumerate("qkv")} | {
    "bias": np.where(np.arange(21)[:, None] == 4, -np.inf, randn(21, 21)).astype(np.float32),
    "padding": np.where(np.arange(21) < [[[[15]]], [[[0]]]], 0, LOWEST).astype(np.float32),
    "keep": np.tril(np.ones((21, 21), bool), -1),
}


@pytest.mark.parametrize(
    "scores",
    [
        "t = Div s four",
        "u = Mul half s; t = Add padding u",
        "u = Add s bias; t = Add u padding",
        "t = Where keep s minus",
        "u = Where keep lowest s; t = Add u bias",
        "a = Div s four; b = Tanh a; c = Mul b four; t = Add c padding",
    ],
)
@pytest.mark.parametrize("mix", [MIX, GUARDED_MIX])
def test_scores(scores, mix):
    model = build(f"{PRODUCT} {scores}; {mix}", FEED)
    check(model, FEED)
    assert [t for t in node_types(model) if t != "Not"] == ["Attention"]


@pytest.mark.parametrize(
    ("rest", "outputs"),
    [
        (f"u = Add s bias; t = Div u four; {MIX}", "y"),
        (f"t = Mul s keep_numbers; {MIX}", "y"),
        (f"t = Div four s; {MIX}", "y"),
        (f"t = Div s four; {MIX}", "y p"),
        (f"t = Div s four; {MIX}", "y s"),
        ("p = Softmax s axis=2; y = MatMul p v", "y"),
        ("p = Softmax s; y = MatMul v p", "y"),
        ("t = Add s bias; p = Softmax t; n = IsNaN p; g = Where n half p; y = MatMul g v", "y"),
    ],
)
def test_near_misses(rest, outputs):
    feed = FEED | {name: np.abs(FEED[name]) for name in "qk"}
    model = build(PRODUCT + rest, feed, outputs, keep_numbers=FEED["keep"].astype(np.float32))
    check(model, feed)
    assert "Attention" not in node_types(model)


@pytest.mark.parametrize(
    "shapes",
    [
        [(1, 3, 5, 8), (2, 1, 6, 8), (1, 3, 6, 4), (1, 1, 1, 1)],
        [(1, 1, 1, 8), (1, 1, 1, 8), (1, 1, 6, 16), (2, 3, 5, 6)],
        [(1, 1, 5, 8), (1, 1, 6, 8), (2, 3, 6, 4), (1, 1, 5, 1)],
        [(0, 3, 5, 8), (1, 3, 6, 8), (1, 3, 6, 4), (1, 1, 5, 6)],
    ],
)
def test_operands_broadcast_at_run_time(shapes):
    feed = {name: randn(*shape) for name, shape in zip("qkvm", shapes, strict=True)}
    model = build(f"{PRODUCT} t = Add s m; {MIX}", feed, shapes=dict.fromkeys(feed, [None] * 4))
    weights = np.exp(feed["q"] @ feed["k"].swapaxes(2, 3) + feed["m"])
    check(model, feed, weights / weights.sum(3, keepdims=True) @ feed["v"])
    assert node_types(model) == ["Attention"]


def by_head(name, source):
    return f"{name}4 = Reshape {source} by_head; {name} = Transpose {name}4 perm=0,2,1,3;"


JOIN = f"{PRODUCT} t = Div s four; {MIX}; yt = Transpose y perm=0,2,1,3; z = Reshape yt joined"
LAYOUTS = {
    "split": "a b c = Split x axis=2 num_outputs=3; half_a = Mul a half;"
    + by_head("q", "half_a")
    + by_head("k", "b")
    + by_head("v", "c"),
    "parts first": "r = Reshape x by_part; parts = Transpose r perm=2,0,3,1,4;"
    "q = Gather parts i0; unscaled = Gather parts i1; k = Div unscaled four; v = Gather parts i2;",
    "heads first": "r = Reshape x by_part; parts = Transpose r perm=3,0,2,1,4;"
    "q = Gather parts i2; k = Gather parts i0; v = Gather parts i1;",
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("shapes", [None, {"x": ["batch", "tokens", 72]}])
def test_heads_are_read_in_place(layout, shapes):
    feed = {"x": randn(2, 19, 72)}
    model = build(LAYOUTS[layout] + JOIN, feed, shapes=shapes)
    check(model, feed)
    assert moves_and_attention(model) == ["Attention"]
    if shapes:
        check(model, {"x": randn(1, 1, 72)})


@pytest.mark.parametrize(("axis", "types"), [(2, []), (1, ["Expand"])])
def test_only_neighbouring_heads_share(axis, types):
    feed = {"q": randn(2, 6, 5, 8), "x": randn(2, 2, 7, 8)}
    repeated = [2, 2, 7, 8]
    repeated.insert(axis, 3)
    script = "u = Unsqueeze x axes; e = Expand u repeated; k = Reshape e merged; v = Identity k;"
    model = build(
        f"{script} {PRODUCT} t = Div s four; {MIX}",
        feed,
        axes=[axis],
        repeated=repeated,
        merged=[2, 6, 7, 8],
    )
    check(model, feed)
    assert moves_and_attention(model) == [*types, "Attention"]


@pytest.mark.parametrize("batch", [(), (3,)])
def test_fewer_axes_and_features_across_the_rows(batch):
    feed = {name: randn(*batch, 9, 40, seed=i) for i, name in enumerate(("a", "k", "c"))}
    perm = "0,2,1" if batch else "1,0"
    script = f"q = Transpose a perm={perm}; v = Transpose c perm={perm}; t = MatMul q k; {MIX}"
    model = build(script, feed)
    check(model, feed)
    assert moves_and_attention(model) == ["Attention"]


def test_batch_entries_do_not_affect_each_other():
    model = build(f"{PRODUCT} t = Div s four; {MIX}", FEED)
    spoiled = FEED["k"].copy()
    spoiled[0, 0, 0, 0] = np.nan
    (clean,), (y,) = run(model, FEED), run(model, FEED | {"k": spoiled})
    assert np.isnan(y[0, 0]).all()
    assert_close(y[1], clean[1], 0)


def rearranged(rng, shape, name):
    """A script that takes `name` from "x" through random moves, and its constants."""
    lines, constants, value = [], {}, "x"

    def step(op, *operands, attributes=""):
        nonlocal value
        made = f"{name}{len(lines)}"
        names = [f"{made}_{i}" for i in range(len(operands))]
        constants.update(zip(names, operands, strict=True))
        lines.append(f"{made} = {op} {value} {' '.join(names)} {attributes}")
        value = made

    def reshape(rank):
        dims, left = [1] * rank, int(np.prod(shape))
        for prime in (2, 3):
            while left % prime == 0:
                dims[rng.integers(rank)] *= prime
                left //= prime
        step("Reshape", dims)
        return dims

    for move in rng.choice(["Reshape", "Transpose", "Transpose", "Slice", "Gather"], 4):
        axis = int(rng.integers(len(shape)))
        if move == "Reshape":
            shape = reshape(int(rng.integers(4, 6)))
        elif move == "Transpose":
            perm = rng.permutation(len(shape))
            step(move, attributes="perm=" + ",".join(map(str, perm)))
            shape = [shape[i] for i in perm]
        elif move == "Slice" and shape[axis] % 2 == 0:
            shape = [*shape[:axis], shape[axis] // 2, *shape[axis + 1 :]]
            start = int(rng.integers(shape[axis] + 1))
            step(move, [start], [start + shape[axis]], [axis])
        elif move == "Gather" and len(shape) > 4:
            step(move, -1 - rng.integers(shape[axis]), attributes=f"axis={axis}")
            shape = shape[:axis] + shape[axis + 1 :]
    if len(shape) > 4:
        step("Gather", 0)
    return ";".join([*lines, f"{name} = Identity {value}"]), constants


@pytest.mark.parametrize("seed", range(40))
def test_random_moves_before_the_heads(seed):
    feed = {"x": randn(2, 3, 4, 6, 8) / 4}
    script, constants = rearranged(np.random.default_rng(seed), list(feed["x"].shape), "k")
    script += f"; q = Relu k; v = Identity k; {PRODUCT} t = Div s four; {MIX}"
    shapes = {"x": ["batch", 3, 4, 6, 8]} if seed % 2 else None
    model = build(script, feed, shapes=shapes, **constants)
    assert_close(run(model, feed), run(model, feed, optimize=0))


@pytest.mark.parametrize("softcap", [0.0, 2.0])
@pytest.mark.parametrize("mode", range(4))
def test_the_fourth_output_shows_a_stage_and_changes_nothing(mode, softcap):
    q, k, v = (randn(1, 2, 5, 4, seed=seed) for seed in range(3))
    mask = randn(5, 5)
    product = q @ k.swapaxes(2, 3) / 2
    capped = softcap * np.tanh(product / softcap) if softcap else product
    masked = np.where(np.tri(5, dtype=bool), capped + mask, -np.inf)
    weights = np.exp(masked) / np.exp(masked).sum(-1, keepdims=True)
    attributes = {"is_causal": 1, "softcap": softcap, "qk_matmul_output_mode": mode}
    feed = {"q": q, "k": k, "v": v, "mask": mask}
    nodes = [node("Attention", list(feed), ["y", "", "", "shown"], **attributes)]
    expected = [weights @ v, [product, capped, masked, weights][mode]]
    check(make_model(nodes, feed, opset=23), feed, expected)
