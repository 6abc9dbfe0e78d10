"""Small transformer encoders, spelled as exporters and ONNX Runtime's optimiser spell them."""

import numpy as np

from support import make_model, node, randn

WIDTH, HEADS, SIZE, WORDS, ROWS = 32, 4, 8, 50, 9
LOWEST = np.finfo(np.float32).min


class Encoder:
    """Two layers. `form` is the spelling of attention, and `quantized` makes its products int8."""

    def __init__(self, form, quantized=False, hidden_score=LOWEST):
        self.nodes, self.constants = [], {}
        self.quantized, self.hidden_score = quantized, np.float32(hidden_score)
        self.shape = self("Shape", "ids")
        self.length = self("Gather", self.shape, 1)
        self.places = self("Range", 0, self.length, 1)
        x = self("Gather", self.weights(WORDS, WIDTH), "ids")
        x = self.norm(self("Add", x, self("Gather", self.weights(64, WIDTH), self.places)))
        for _ in range(2):
            x = self.norm(self("Add", x, self.linear(getattr(self, form)(x))))
            wide = self("Gelu", self.linear(x, WIDTH, 48))
            x = self.norm(self("Add", x, self.linear(wide, 48)))
        self.hidden = x

    def __call__(self, op, *inputs, outputs=1, **attributes):
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        made = [f"t{len(self.nodes)}_{i}" for i in range(outputs)]
        self.nodes.append(node(op, names, made, **attributes))
        return made[0] if outputs == 1 else made

    def constant(self, value):
        name = f"c{len(self.constants)}"
        self.constants[name] = np.float32(value) if isinstance(value, float) else value
        return name

    def weights(self, *shape):
        return randn(*shape, seed=len(self.constants)) / np.float32(shape[0] ** 0.25)

    def norm(self, x):
        return self("LayerNormalization", x, 1 + self.weights(WIDTH), self.weights(WIDTH))

    def linear(self, x, k=WIDTH, n=WIDTH):
        w = self.weights(k, n) / 2
        if not self.quantized:
            return self("Add", self("MatMul", x, w), self.weights(n))
        q, scale, zero = self("DynamicQuantizeLinear", x, outputs=3)
        sums = self("MatMulInteger", q, np.round(w * 64).astype(np.int8), zero)
        return self("Mul", self("Cast", sums, to=1), self("Mul", scale, 1 / 64))

    def reshape(self, x, *features):
        return self("Reshape", x, self("Concat", self.shape, list(features), axis=0))

    def heads(self, x):
        return self("Transpose", self.reshape(self.linear(x), -1, SIZE), perm=[0, 2, 1, 3])

    def merge(self, y):
        return self.reshape(self("Transpose", y, perm=[0, 2, 1, 3]), -1)

    def keys(self, to):
        return self("Cast", self("Unsqueeze", "mask", [1, 2]), to=to)

    def penalty(self):
        return self("Mul", self("Sub", 1.0, self.keys(1)), self.hidden_score)

    def spelled(self, x, mask, turn=lambda heads: heads):
        q, k = turn(self.heads(x)), turn(self.heads(x))
        scores = self("Div", self("MatMul", q, self("Transpose", k, perm=[0, 1, 3, 2])), 3.0)
        return self.merge(self("MatMul", self("Softmax", mask(scores)), self.heads(x)))

    def distances(self):
        near = self("Sub", self("Unsqueeze", self.places, [1]), self.places)
        return self("Add", self("Clip", near, -(ROWS // 2), ROWS // 2), ROWS // 2)

    def added(self, x):
        return self.spelled(x, lambda scores: self("Add", scores, self.penalty()))

    def filled(self, x):
        return self.spelled(x, lambda s: self("Where", self.keys(9), s, self.hidden_score))

    def square(self, x):
        everyone = self("GreaterOrEqual", self("Unsqueeze", self.places, [1]), 0)
        mask = self("Where", self("And", everyone, self.keys(9)), 0.0, self.hidden_score)
        return self.spelled(x, lambda scores: self("Add", scores, mask))

    def biased(self, x):
        bias = self("Gather", self.weights(HEADS, ROWS), self.distances(), axis=1)
        return self.spelled(x, lambda s: self("Add", self("Add", s, bias), self.penalty()))

    def rotary(self, x):
        cos, sin = (self("Gather", self.weights(64, SIZE), self.places) for _ in range(2))

        def turn(heads):
            low, high = (self("Slice", heads, [i], [i + SIZE // 2], [3]) for i in (0, SIZE // 2))
            turned = self("Concat", self("Neg", high), low, axis=-1)
            return self("Add", self("Mul", heads, cos), self("Mul", turned, sin))

        return self.spelled(x, lambda scores: self("Add", scores, self.penalty()), turn)

    def fused(self, x, **attributes):
        weights = self.weights(WIDTH, 3 * WIDTH) / 2, self.weights(3 * WIDTH)
        mask = self("Cast", "mask", to=6)
        options = {"domain": "com.microsoft", "num_heads": HEADS}
        return self("Attention", x, *weights, mask, **options, **attributes)

    def causal(self, x):
        return self.fused(x, unidirectional=1)

    def relative(self, x, erases=False):
        """DeBERTa's."""
        length = self("Unsqueeze", self.length, [0])
        flat = self("Concat", [-1], length, [SIZE], axis=0)
        q, k, v = (self("Reshape", self.heads(x), flat) for _ in range(3))
        repeats = self("Concat", self("Slice", self.shape, [0], [1]), [1, 1], axis=0)
        square = self("Concat", self("Shape", q, end=2), length, axis=0)

        def term(tokens, indices):
            table = self("Tile", self.weights(HEADS, ROWS, SIZE), repeats)
            products = self("MatMul", tokens, self("Transpose", table, perm=[0, 2, 1]))
            indices = self("Expand", self("Unsqueeze", indices, [0]), square)
            return self("GatherElements", products, indices, axis=-1)

        by_key = term(k, self("Sub", -1, self.distances()))
        terms = term(q, self.distances()), self("Transpose", by_key, perm=[0, 2, 1])
        scores = self("MatMul", q, self("Div", self("Transpose", k, perm=[0, 2, 1]), 5.0))
        scores = self("Add", scores, self("Add", *(self("Div", t, 5.0) for t in terms)))
        scores = self("Reshape", scores, self("Concat", [-1, HEADS], length, length, axis=0))
        pairs = self("And", self.keys(9), self("Transpose", self.keys(9), perm=[0, 1, 3, 2]))
        hidden = self("Not", pairs)
        weights = self("Softmax", self("Where", hidden, LOWEST, scores))
        weights = self("Where", hidden, 0.0, weights) if erases else weights
        y = self(
            "MatMul", self("Reshape", weights, self("Concat", [-1], length, length, axis=0)), v
        )
        return self.merge(self("Reshape", y, self("Concat", [-1, HEADS], length, [SIZE], axis=0)))

    def erased(self, x):
        return self.relative(x, erases=True)

    def model(self, feed, outputs, dynamic=True):
        return make_model(self.nodes, feed, outputs, self.constants, dynamic=dynamic)
