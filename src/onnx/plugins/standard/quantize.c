/* The quantised family. */
#include "window.h"

/* A type of 0 means that none is given. */
static void copy_dtype(const graft_onnx_node *src, graft_node *dst, const char *name) {
    if (graft_onnx_int(src, name, 0))
        graft_set_dtype(dst, name, graft_onnx_dtype(src, name, GRAFT_UNDEFINED));
}

static graft_status parse_dequantize(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_copy_int(src, dst, "axis");
    graft_onnx_copy_int(src, dst, "block_size");
    copy_dtype(src, dst, "output_dtype");
    return GRAFT_OK;
}

static graft_status parse_quantize(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_copy_bool(src, dst, "saturate");
    copy_dtype(src, dst, "precision");
    return parse_dequantize(src, dst);
}

static graft_status expand_dynamic(const graft_node *node, graft_builder *b) {
    (void)node;
    graft_value x = graft_data(b, 0);
    graft_node *range = GRAFT_EMIT(b, "QuantizeRange", x);
    graft_value scale = graft_output(range, 0), zero = graft_output(range, 1);
    graft_yield(b, 1, scale);
    graft_yield(b, 2, zero);
    return graft_yield(b, 0, GRAFT_APPLY(b, "QuantizeLinear", x, scale, zero));
}

/* The product comes in steps of the output's scale, so it only remains to round it. */
static graft_status expand_product(const graft_node *node, graft_builder *b) {
    enum { X, X_SCALE, X_ZERO, W, W_SCALE, W_ZERO, Y_SCALE, Y_ZERO, BIAS };
    graft_value in[BIAS + 1];
    for (int i = 0; i <= BIAS; i++) {
        in[i] = graft_data(b, i);
        GRAFT_REQUIRE(graft_node_ctx(node), in[i] || i == BIAS, "input %d is missing", i);
    }
    graft_node *product = GRAFT_EMIT(b, graft_builder_variant(b), in[X], in[W], in[X_ZERO],
                                     in[W_ZERO], in[BIAS], in[X_SCALE], in[W_SCALE], in[Y_SCALE]);
    graft_inherit_attrs(product, node);
    return graft_yield(b, 0,
                       GRAFT_APPLY(b, "QuantizeLinear", graft_output(product, 0),
                                   graft_const_float(b, GRAFT_F32, 1), in[Y_ZERO]));
}

static graft_status parse_either_layout(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_copy_bool(src, dst, "channels_last");
    return graft_onnx_parse_conv(src, dst);
}

const graft_plugin graft_onnx_quantize[] = {
    {"ai.onnx::10::QuantizeLinear", "QuantizeLinear", .parse = parse_quantize},
    {"ai.onnx::10::DequantizeLinear", "DequantizeLinear", .parse = parse_dequantize},
    {"ai.onnx::11::DynamicQuantizeLinear", .expand = expand_dynamic},
    {"ai.onnx::10::MatMulInteger", .op = "MatMulInteger"},
    {"ai.onnx::10::ConvInteger", "ConvInteger", .parse = graft_onnx_parse_conv},
    {"ai.onnx::10::QLinearMatMul", .expand = expand_product, .variant = "MatMulInteger"},
    {"ai.onnx::10::QLinearConv", .parse = graft_onnx_parse_conv, .expand = expand_product,
     .variant = "ConvInteger"},
    {"com.microsoft::1::QuantizeLinear", "QuantizeLinear", .parse = parse_quantize},
    {"com.microsoft::1::DequantizeLinear", "DequantizeLinear", .parse = parse_dequantize},
    {"com.microsoft::1::QLinearConv", .parse = parse_either_layout, .expand = expand_product,
     .variant = "ConvInteger"},
    {0}};
