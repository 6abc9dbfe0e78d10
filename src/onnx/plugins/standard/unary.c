/* Element-wise operators of one input. */
#include <graft/plugin.h>

/* A row's variant: its float attributes. Their defaults are the IR operator's. */
#define FLOATS(...) ((const char *const[]){__VA_ARGS__, NULL})

static graft_status parse(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_has(src, "consumed_inputs"); /* opset 1's hint about memory */
    for (const char *const *name = graft_onnx_variant(src); name && *name; name++)
        if (graft_onnx_has(src, *name))
            graft_set_float(dst, *name, graft_onnx_float(src, *name, 0));
    return GRAFT_OK;
}

/* Opset 1 gives the two constants to four places. */
static graft_status parse_selu(const graft_onnx_node *src, graft_node *dst) {
    bool rounded = graft_onnx_opset(src) < 6;
    graft_set_float(dst, "alpha", graft_onnx_float(src, "alpha", rounded ? 1.6732f : 1.67326319f));
    graft_set_float(dst, "gamma", graft_onnx_float(src, "gamma", rounded ? 1.0507f : 1.05070102f));
    return parse(src, dst);
}

static graft_status parse_gelu(const graft_onnx_node *src, graft_node *dst) {
    graft_set_string(dst, "approximate", graft_onnx_string(src, "approximate", "none"));
    return GRAFT_OK;
}

static graft_status parse_is_inf(const graft_onnx_node *src, graft_node *dst) {
    graft_set_bool(dst, "detect_negative", graft_onnx_int(src, "detect_negative", 1));
    graft_set_bool(dst, "detect_positive", graft_onnx_int(src, "detect_positive", 1));
    return GRAFT_OK;
}

static graft_value bound(const graft_node *node, graft_builder *b, const char *name) {
    if (!graft_has_attr(node, name)) return NULL;
    return graft_const_like(b, graft_data(b, 0), graft_get_float(node, name));
}

/* Before opset 11 the bounds are attributes. */
static graft_status expand_clip(const graft_node *node, graft_builder *b) {
    graft_value low = bound(node, b, "min"), high = bound(node, b, "max");
    return graft_yield(b, 0, GRAFT_APPLY(b, "Clip", graft_data(b, 0), low, high));
}

/* clang-format off */
#define ROW(version, name, floats) {"ai.onnx::" #version "::" #name, #name, parse, .variant = floats}

const graft_plugin graft_onnx_unary[] = {
    ROW(1, Abs, NULL), ROW(1, Neg, NULL), ROW(9, Sign, NULL), ROW(1, Reciprocal, NULL),
    ROW(1, Floor, NULL), ROW(1, Ceil, NULL), ROW(11, Round, NULL),
    ROW(1, Sqrt, NULL), ROW(1, Exp, NULL), ROW(1, Log, NULL), ROW(9, Erf, NULL),
    ROW(29, Expm1, NULL), ROW(29, Log1p, NULL),
    ROW(7, Sin, NULL), ROW(7, Cos, NULL), ROW(7, Tan, NULL),
    ROW(7, Asin, NULL), ROW(7, Acos, NULL), ROW(7, Atan, NULL),
    ROW(9, Sinh, NULL), ROW(9, Cosh, NULL), ROW(1, Tanh, NULL),
    ROW(9, Asinh, NULL), ROW(9, Acosh, NULL), ROW(9, Atanh, NULL),
    ROW(1, Not, NULL), ROW(18, BitwiseNot, NULL), ROW(9, IsNaN, NULL),
    ROW(1, Relu, NULL), ROW(1, Sigmoid, NULL), ROW(14, HardSwish, NULL),
    ROW(1, Softplus, NULL), ROW(1, Softsign, NULL), ROW(18, Mish, NULL),
    ROW(1, LeakyRelu, FLOATS("alpha")),
    ROW(1, ThresholdedRelu, FLOATS("alpha")),
    ROW(1, Elu, FLOATS("alpha")),
    ROW(8, Celu, FLOATS("alpha")), /* for CANN */
    ROW(12, Celu, FLOATS("alpha")),
    ROW(24, Swish, FLOATS("alpha")),
    ROW(1, HardSigmoid, FLOATS("alpha", "beta")),
    ROW(9, Shrink, FLOATS("lambd", "bias")),
    ROW(11, Clip, NULL),
    {"ai.onnx::1::Clip", .parse = parse, .expand = expand_clip, .variant = FLOATS("min", "max")},
    {"ai.onnx::1::Selu", "Elu", .parse = parse_selu},
    {"ai.onnx::20::Gelu", "Gelu", .parse = parse_gelu},
    {"ai.onnx::10::IsInf", "IsInf", .parse = parse_is_inf},
    {0}};
/* clang-format on */
