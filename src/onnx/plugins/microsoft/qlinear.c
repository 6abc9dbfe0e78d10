/* ONNX Runtime's QLinear family. Each is a float operator between DequantizeLinear and
 * QuantizeLinear, as in a QDQ model, so the same passes serve both. */
#include "../standard/window.h"

/* The tensor at `first`, which its scale and its zero point follow. */
static graft_value dequantized(graft_builder *b, int first) {
    return GRAFT_APPLY(b, "DequantizeLinear", graft_data(b, first), graft_data(b, first + 1),
                       graft_data(b, first + 2));
}

/* Quantises the result to the type of input `like`, by the scale at `scale` and the zero point
 * after it. */
static graft_status yield_quantized(graft_builder *b, graft_node *result, int scale, int like) {
    graft_value zero = graft_data(b, scale + 1);
    if (!zero) zero = graft_const_like(b, graft_data(b, like), 0);
    return graft_yield(
        b, 0,
        GRAFT_APPLY(b, "QuantizeLinear", graft_output(result, 0), graft_data(b, scale), zero));
}

static graft_status expand_unary(const graft_node *node, graft_builder *b) {
    graft_node *result = GRAFT_EMIT(b, graft_builder_variant(b), dequantized(b, 0));
    graft_inherit_attrs(result, node);
    return yield_quantized(b, result, 3, 0);
}

static graft_status expand_binary(const graft_node *node, graft_builder *b) {
    (void)node;
    graft_value left = dequantized(b, 0), right = dequantized(b, 3);
    return yield_quantized(b, GRAFT_EMIT(b, graft_builder_variant(b), left, right), 6, 0);
}

static graft_status expand_where(const graft_node *node, graft_builder *b) {
    (void)node;
    graft_value x = dequantized(b, 1), y = dequantized(b, 4);
    return yield_quantized(b, GRAFT_EMIT(b, "Where", graft_data(b, 0), x, y), 7, 1);
}

static graft_status expand_concat(const graft_node *node, graft_builder *b) {
    graft_ctx *cx = graft_node_ctx(node);
    int inputs = graft_input_count(node), count = inputs / 3;
    GRAFT_REQUIRE(cx, count > 0 && inputs % 3 != 0,
                  "it needs a scale and a zero point, and then each tensor with its own");
    graft_value *parts = graft_scratch(cx, (size_t)count, sizeof(graft_value));
    if (!parts) return graft_ctx_status(cx);
    for (int i = 0; i < count; i++) parts[i] = dequantized(b, 2 + 3 * i);
    graft_node *result = graft_emit(b, "Concat", parts, (size_t)count);
    graft_inherit_attrs(result, node);
    return yield_quantized(b, result, 0, 2);
}

static graft_status parse_concat(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_require(src, "axis");
    graft_onnx_copy_int(src, dst, "axis");
    return GRAFT_OK;
}

static graft_status parse_leaky_relu(const graft_onnx_node *src, graft_node *dst) {
    graft_set_float(dst, "alpha", graft_onnx_float(src, "alpha", 0.01F));
    return GRAFT_OK;
}

/* `opset` is that of the Softmax that it stands for. */
static graft_status parse_softmax(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_require(src, "opset");
    graft_set_int(dst, "axis", graft_onnx_int(src, "axis", -1));
    graft_set_bool(dst, "flatten", graft_onnx_int(src, "opset", 13) < 13);
    return GRAFT_OK;
}

static graft_status parse_global_pool(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_copy_bool(src, dst, "channels_last");
    return GRAFT_OK;
}

static graft_status parse_pool(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_require(src, "kernel_shape");
    graft_onnx_copy_bool(src, dst, "ceil_mode");
    graft_onnx_copy_bool(src, dst, "count_include_pad");
    GRAFT_TRY(graft_onnx_parse_window(src, dst));
    return parse_global_pool(src, dst);
}

static graft_status parse_max_pool(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_require(src, "kernel_shape");
    graft_onnx_copy_bool(src, dst, "ceil_mode");
    graft_set_bool(dst, "channels_last", true);
    return graft_onnx_parse_window(src, dst);
}

#define QLINEAR(op, parse_, expand_) \
    { "com.microsoft::1::QLinear" op, .parse = (parse_), .expand = (expand_), .variant = (op) }

const graft_plugin graft_onnx_qlinear[] = {
    QLINEAR("Add", NULL, expand_binary),
    QLINEAR("Mul", NULL, expand_binary),
    QLINEAR("Sigmoid", NULL, expand_unary),
    QLINEAR("LeakyRelu", parse_leaky_relu, expand_unary),
    QLINEAR("Softmax", parse_softmax, expand_unary),
    QLINEAR("AveragePool", parse_pool, expand_unary),
    QLINEAR("GlobalAveragePool", parse_global_pool, expand_unary),
    QLINEAR("Concat", parse_concat, expand_concat),
    QLINEAR("Where", NULL, expand_where),
    {"com.microsoft::1::NhwcMaxPool", "MaxPool", .parse = parse_max_pool},
    {0}};
