/* Products and convolutions with what ONNX Runtime's optimiser folds into them. They come apart
 * here, and graft's own passes join them again. */
#include "fused.h"
#include "../standard/window.h"
#include <string.h>

static graft_status parse_matmul(const graft_onnx_node *src, graft_node *dst) {
    static const char *const flags[] = {"transA", "transB", "transBatchA", "transBatchB"};
    for (size_t i = 0; i < GRAFT_LEN(flags); i++) graft_onnx_copy_bool(src, dst, flags[i]);
    graft_set_float(dst, "alpha", graft_onnx_float(src, "alpha", 1));
    return GRAFT_OK;
}

static graft_value operand(const graft_node *node, graft_builder *b, int index, const char *flag) {
    if (!graft_get_bool(node, flag)) return graft_data(b, index);
    graft_node *move = GRAFT_EMIT(b, "Einsum", graft_data(b, index));
    graft_set_string(move, "equation", "a...b->...ab");
    return graft_output(move, 0);
}

static graft_status expand_matmul(const graft_node *node, graft_builder *b) {
    graft_value left = operand(node, b, 0, "transBatchA");
    graft_node *product = GRAFT_EMIT(b, "MatMul", left, operand(node, b, 1, "transBatchB"));
    graft_inherit_attrs(product, node);
    graft_value y = graft_output(product, 0);
    double alpha = graft_get_float(node, "alpha");
    return graft_yield(b, 0,
                       alpha == 1 ? y : GRAFT_APPLY(b, "Mul", y, graft_const_like(b, left, alpha)));
}

/* The activations, by the names of their operators, and the attributes that each has. */
static const struct activation {
    const char *op, *attributes[3];
    const char *lowered; /* the IR operator, if it has another name */
} activations[] = {{.op = "Relu"},
                   {.op = "Tanh"},
                   {.op = "Sigmoid"},
                   {.op = "HardSwish"},
                   {.op = "Softplus"},
                   {.op = "Softsign"},
                   {"LeakyRelu", .attributes = {"alpha"}},
                   {"ThresholdedRelu", .attributes = {"alpha"}},
                   {"Elu", .attributes = {"alpha"}},
                   {"Celu", .attributes = {"alpha"}},
                   {"Selu", {"alpha", "gamma"}, "Elu"},
                   {"ScaledTanh", {"alpha", "beta"}, "Tanh"},
                   {"ParametricSoftplus", {"alpha", "beta"}, "Softplus"},
                   {"HardSigmoid", .attributes = {"alpha", "beta"}},
                   {"Clip", .attributes = {"min", "max"}}};

static const struct activation *find_activation(const char *op) {
    for (size_t i = 0; i < GRAFT_LEN(activations); i++)
        if (strcmp(op, activations[i].op) == 0) return &activations[i];
    return NULL;
}

static graft_status parse_activation(const graft_onnx_node *src, graft_node *dst,
                                     graft_floats parameters) {
    const char *op = graft_onnx_string(src, "activation", "");
    if (!*op) return GRAFT_OK;
    const struct activation *a = find_activation(op);
    if (!a)
        return graft_fail(graft_onnx_ctx(src), GRAFT_UNSUPPORTED,
                          "attribute 'activation' is not supported as '%s'", op);
    size_t count = 0;
    while (a->attributes[count]) count++;
    GRAFT_REQUIRE(graft_onnx_ctx(src), parameters.len == count,
                  "the activation %s takes %zu parameters, not %zu", op, count, parameters.len);
    graft_set_string(dst, "fused_activation", op);
    graft_set_floats(dst, "parameters", parameters);
    return GRAFT_OK;
}

static graft_value activate(const graft_node *node, graft_builder *b, graft_value x) {
    if (!graft_has_attr(node, "fused_activation")) return x;
    const struct activation *a = find_activation(graft_get_string(node, "fused_activation"));
    graft_floats p = graft_get_floats(node, "parameters");
    if (strcmp(a->op, "Clip") == 0) {
        graft_value low = graft_const_like(b, x, p.data[0]);
        return GRAFT_APPLY(b, "Clip", x, low, graft_const_like(b, x, p.data[1]));
    }
    if (a->lowered && strcmp(a->attributes[1], "beta") == 0) { /* alpha * f(beta * x) */
        graft_value inner = GRAFT_APPLY(b, "Mul", x, graft_const_like(b, x, p.data[1]));
        return GRAFT_APPLY(b, "Mul", GRAFT_APPLY(b, a->lowered, inner),
                           graft_const_like(b, x, p.data[0]));
    }
    graft_node *y = GRAFT_EMIT(b, a->lowered ? a->lowered : a->op, x);
    for (size_t i = 0; i < p.len; i++) graft_set_float(y, a->attributes[i], p.data[i]);
    return graft_output(y, 0);
}

static graft_status parse_gemm(const graft_onnx_node *src, graft_node *dst) {
    static const char *const names[] = {"activation_alpha", "activation_beta", "activation_gamma"};
    float parameters[GRAFT_LEN(names)];
    size_t count = 0;
    for (size_t i = 0; i < GRAFT_LEN(names); i++)
        if (graft_onnx_has(src, names[i])) parameters[count++] = graft_onnx_float(src, names[i], 0);
    graft_onnx_copy_bool(src, dst, "transA");
    graft_onnx_copy_bool(src, dst, "transB");
    graft_onnx_copy_float(src, dst, "alpha");
    graft_onnx_copy_float(src, dst, "beta");
    return parse_activation(src, dst, (graft_floats){parameters, count});
}

static graft_status expand_gemm(const graft_node *node, graft_builder *b) {
    graft_node *gemm = GRAFT_EMIT(b, "Gemm", graft_data(b, 0), graft_data(b, 1), graft_data(b, 2));
    graft_inherit_attrs(gemm, node);
    return graft_yield(b, 0, activate(node, b, graft_output(gemm, 0)));
}

graft_status graft_ms_parse_fused_conv(const graft_onnx_node *src, graft_node *dst) {
    GRAFT_TRY(graft_onnx_parse_conv(src, dst));
    return parse_activation(src, dst, graft_onnx_floats(src, "activation_params"));
}

graft_status graft_ms_fused_conv(const graft_node *node, graft_builder *b, graft_value weights) {
    graft_node *conv = GRAFT_EMIT(b, "Conv", graft_data(b, 0), weights, graft_data(b, 2));
    graft_inherit_attrs(conv, node);
    graft_value y = graft_output(conv, 0), z = graft_data(b, 3);
    return graft_yield(b, 0, activate(node, b, z ? GRAFT_APPLY(b, "Add", y, z) : y));
}

static graft_status expand_conv(const graft_node *node, graft_builder *b) {
    return graft_ms_fused_conv(node, b, graft_data(b, 1));
}

const graft_plugin graft_onnx_ms_fused[] = {
    {"com.microsoft::1::FusedMatMul", .parse = parse_matmul, .expand = expand_matmul},
    {"com.microsoft::1::TransposeMatMul", .parse = parse_matmul, .expand = expand_matmul},
    {"com.microsoft::1::FusedGemm", .parse = parse_gemm, .expand = expand_gemm},
    {"com.microsoft::1::FusedConv", .parse = graft_ms_parse_fused_conv, .expand = expand_conv},
    {0}};
