/* ONNX Runtime's operators that multiply by int8 weights. */
#include "../copy.h"
#include "heads.h"

static graft_value transposed(graft_builder *b, graft_value x, graft_ints perm) {
    graft_node *node = GRAFT_EMIT(b, "Transpose", x);
    graft_set_ints(node, "perm", perm);
    return graft_output(node, 0);
}

static graft_status require_inputs(const graft_node *node, graft_builder *b, graft_ints inputs) {
    for (size_t i = 0; i < inputs.len; i++)
        GRAFT_REQUIRE(graft_node_ctx(node), graft_data(b, (int)inputs.data[i]),
                      "input %d is missing", (int)inputs.data[i]);
    return GRAFT_OK;
}

static graft_status parse_gemm(const graft_onnx_node *src, graft_node *dst) {
    graft_set_float(dst, "alpha", graft_onnx_float(src, "alpha", 1));
    graft_onnx_copy_bool(src, dst, "transA");
    graft_onnx_copy_bool(src, dst, "transB");
    return GRAFT_OK;
}

static graft_status expand_gemm(const graft_node *node, graft_builder *b) {
    enum { A, A_SCALE, A_ZERO, B, B_SCALE, B_ZERO, C, Y_SCALE, Y_ZERO };
    GRAFT_TRY(require_inputs(node, b, GRAFT_INTS(A, A_SCALE, B, B_SCALE)));
    graft_value a = graft_data(b, A), a_scale = graft_data(b, A_SCALE);
    graft_value y_scale = graft_data(b, Y_SCALE), y_zero = graft_data(b, Y_ZERO);
    GRAFT_REQUIRE(graft_node_ctx(node), !y_scale == !y_zero,
                  "y_scale and y_zero_point must be given together");
    if (graft_get_bool(node, "transA")) a = transposed(b, a, GRAFT_INTS(1, 0));
    double alpha = graft_get_float(node, "alpha");
    if (alpha != 1)
        a_scale = GRAFT_APPLY(b, "Mul", a_scale, graft_const_float(b, GRAFT_F32, alpha));
    graft_node *product = GRAFT_EMIT(b, "MatMulInteger", a, graft_data(b, B), graft_data(b, A_ZERO),
                                     graft_data(b, B_ZERO), graft_data(b, C), a_scale,
                                     graft_data(b, B_SCALE), y_scale);
    graft_inherit_attrs(product, node);
    graft_value y = graft_output(product, 0);
    if (y_zero) y = GRAFT_APPLY(b, "QuantizeLinear", y, graft_const_float(b, GRAFT_F32, 1), y_zero);
    return graft_yield(b, 0, y);
}

static graft_status yield_with_bias(graft_builder *b, graft_value y, graft_value bias) {
    return graft_yield(b, 0, bias ? GRAFT_APPLY(b, "Add", y, bias) : y);
}

/* The scales broadcast over the result, and ONNX Runtime's optimiser writes them in either order.
 */
static graft_status expand_to_float(const graft_node *node, graft_builder *b) {
    enum { A, B, A_SCALE, B_SCALE, A_ZERO, B_ZERO, BIAS };
    GRAFT_TRY(require_inputs(node, b, GRAFT_INTS(A, B, A_SCALE, B_SCALE)));
    graft_value y = GRAFT_APPLY(b, "MatMulInteger", graft_data(b, A), graft_data(b, B),
                                graft_data(b, A_ZERO), graft_data(b, B_ZERO));
    graft_value scale = GRAFT_APPLY(b, "Mul", graft_emit_cast(b, graft_data(b, A_SCALE), GRAFT_F32),
                                    graft_emit_cast(b, graft_data(b, B_SCALE), GRAFT_F32));
    y = GRAFT_APPLY(b, "Mul", graft_emit_cast(b, y, GRAFT_F32), scale);
    y = GRAFT_APPLY(b, "CastLike", y, graft_data(b, A_SCALE));
    return yield_with_bias(b, y, graft_data(b, BIAS));
}

static graft_status expand_dynamic(const graft_node *node, graft_builder *b) {
    enum { A, B, B_SCALE, B_ZERO, BIAS };
    GRAFT_TRY(require_inputs(node, b, GRAFT_INTS(A, B, B_SCALE)));
    graft_node *range = GRAFT_EMIT(b, "QuantizeRange", graft_data(b, A));
    graft_value scale = graft_output(range, 0), zero = graft_output(range, 1);
    graft_value a = GRAFT_APPLY(b, "QuantizeLinear", graft_data(b, A), scale, zero);
    graft_value y = GRAFT_APPLY(b, "MatMulInteger", a, graft_data(b, B), zero,
                                graft_data(b, B_ZERO), NULL, scale, graft_data(b, B_SCALE));
    return yield_with_bias(b, y, graft_data(b, BIAS));
}

static graft_status expand_attention(const graft_node *node, graft_builder *b) {
    enum { X, W, BIAS, X_SCALE, W_SCALE, MASK, X_ZERO, W_ZERO, PAST };
    GRAFT_TRY(require_inputs(node, b, GRAFT_INTS(X, W, BIAS, X_SCALE, W_SCALE)));
    graft_value bias = graft_data(b, BIAS);
    graft_value qkv =
        GRAFT_APPLY(b, "MatMulInteger", graft_data(b, X), graft_data(b, W), graft_data(b, X_ZERO),
                    graft_data(b, W_ZERO), NULL, graft_data(b, X_SCALE), graft_data(b, W_SCALE));
    qkv = GRAFT_APPLY(b, "Add", GRAFT_APPLY(b, "CastLike", qkv, bias), bias);
    return graft_ms_attend(node, b, qkv, graft_data(b, MASK), graft_data(b, PAST), NULL);
}

static graft_status parse_lstm(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_copy_recurrent(src, dst);
    graft_onnx_copy_bool(src, dst, "input_forget");
    return GRAFT_OK;
}

/* One number for each direction, or for each gate of each, as a column. */
static graft_value by_gate(graft_builder *b, graft_value parameter) {
    return graft_emit_reshape(b, parameter, GRAFT_INTS(0, -1, 1));
}

/* The weights are widened, in the way that pack_recurrent_integer knows. Rounding the inputs and
 * the state to 8 bits is allowed, and not required. */
static graft_status expand_lstm(const graft_node *node, graft_builder *b) {
    enum { W = 1, R, FLOAT_INPUTS = 8, W_SCALE = 8, W_ZERO, R_SCALE, R_ZERO };
    GRAFT_TRY(require_inputs(node, b, GRAFT_INTS(W, R, W_SCALE, W_ZERO, R_SCALE, R_ZERO)));
    graft_value inputs[FLOAT_INPUTS];
    for (int i = 0; i < FLOAT_INPUTS; i++) inputs[i] = graft_data(b, i);
    for (int i = W, scale = W_SCALE; i <= R; i++, scale = R_SCALE) {
        graft_value quants =
            graft_emit_cast(b, transposed(b, inputs[i], GRAFT_INTS(0, 2, 1)), GRAFT_F32);
        graft_value steps = GRAFT_APPLY(
            b, "Sub", quants, graft_emit_cast(b, by_gate(b, graft_data(b, scale + 1)), GRAFT_F32));
        inputs[i] = GRAFT_APPLY(b, "Mul", steps, by_gate(b, graft_data(b, scale)));
    }
    graft_node *lstm = graft_emit(b, "LSTM", inputs, FLOAT_INPUTS);
    graft_inherit_attrs(lstm, node);
    graft_set_bool(lstm, "allows_int8", true);
    for (int i = 0; i < 3; i++) graft_yield(b, i, graft_output(lstm, i));
    return GRAFT_OK;
}

const graft_plugin graft_onnx_integer_products[] = {
    {"com.microsoft::1::QGemm", .parse = parse_gemm, .expand = expand_gemm},
    {"com.microsoft::1::MatMulIntegerToFloat", .expand = expand_to_float},
    {"com.microsoft::1::DynamicQuantizeMatMul", .expand = expand_dynamic},
    {"com.microsoft::1::QAttention", .parse = graft_ms_parse_attention, .expand = expand_attention},
    {"com.microsoft::1::DynamicQuantizeLSTM", .parse = parse_lstm, .expand = expand_lstm},
    {0}};
