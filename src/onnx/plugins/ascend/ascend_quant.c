/* The operators that Ascend's quantiser, AMCT, writes. The pass resolve_amct makes their implicit
 * zero points and channel axes explicit. */
#include "../copy.h"
#include <string.h>

/* In float32, as the device does. */
static float scale_of(const graft_onnx_node *src) {
    float scale = graft_onnx_float(src, "scale", 0);
    return graft_onnx_int(src, "sqrt_mode", 0) ? scale * scale : scale;
}

static bool is_padded(const char *text, const char *word) {
    size_t length = strlen(word);
    return strncmp(text, word, length) == 0 && !text[length + strspn(text + length, " ")];
}

static graft_status parse_quant(const graft_onnx_node *src, graft_node *dst) {
    const char *type = graft_onnx_string(src, "dst_type", "");
    if (is_padded(type, "INT16"))
        return graft_fail(graft_onnx_ctx(src), GRAFT_UNSUPPORTED,
                          "dst_type INT16 is not specified: CANN's operator has no int16 output");
    graft_set_dtype(dst, "dst_type", is_padded(type, "INT4") ? GRAFT_I4 : GRAFT_I8);
    graft_set_float(dst, "scale", scale_of(src));
    graft_onnx_copy_float(src, dst, "offset");
    graft_onnx_copy_string(src, dst, "round_mode");
    return GRAFT_OK;
}

/* `dtype` holds one of GE's codes, not ONNX's. */
static graft_status parse_dtype(const graft_onnx_node *src, graft_node *dst) {
    int64_t code = graft_onnx_int(src, "dtype", 0);
    GRAFT_REQUIRE(graft_onnx_ctx(src), code == 0 || code == 1,
                  "dtype is %lld, not 0 (float32) or 1 (float16)", (long long)code);
    graft_set_dtype(dst, "dtype", code ? GRAFT_F16 : GRAFT_F32);
    return GRAFT_OK;
}

static graft_status yield_cast(const graft_node *node, graft_builder *b, graft_value y) {
    if (graft_get_dtype(node, "dtype") == GRAFT_F32) return graft_yield(b, 0, y);
    graft_node *cast = GRAFT_EMIT(b, "Cast", y);
    graft_set_dtype(cast, "to", graft_get_dtype(node, "dtype"));
    return graft_yield(b, 0, graft_output(cast, 0));
}

static graft_status parse_anti_quant(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_has(src, "dst_type"); /* AMCT writes it, and CANN does not read it */
    graft_set_float(dst, "scale", scale_of(src));
    graft_set_float(dst, "offset", graft_onnx_float(src, "offset", 0));
    return parse_dtype(src, dst);
}

static graft_status expand_anti_quant(const graft_node *node, graft_builder *b) {
    graft_value y =
        GRAFT_APPLY(b, "DequantizeLinear", graft_data(b, 0), graft_const_float(b, GRAFT_F32, 1));
    y = GRAFT_APPLY(b, "Sub", y, graft_const_float(b, GRAFT_F32, graft_get_float(node, "offset")));
    y = GRAFT_APPLY(b, "Mul", y, graft_const_float(b, GRAFT_F32, graft_get_float(node, "scale")));
    return yield_cast(node, b, y);
}

static graft_status parse_dequant(const graft_onnx_node *src, graft_node *dst) {
    if (graft_onnx_int(src, "sqrt_mode", 0))
        return graft_fail(graft_onnx_ctx(src), GRAFT_UNSUPPORTED,
                          "sqrt_mode=1 is not specified: CANN's sources disagree on whether it "
                          "squares the scale or takes its root");
    graft_set_bool(dst, "relu_flag", graft_onnx_int(src, "relu_flag", 0));
    return parse_dtype(src, dst);
}

static graft_status expand_dequant(const graft_node *node, graft_builder *b) {
    graft_value y = GRAFT_APPLY(b, "AscendDequant", graft_data(b, 0), graft_data(b, 1));
    return yield_cast(node, b, graft_get_bool(node, "relu_flag") ? GRAFT_APPLY(b, "Relu", y) : y);
}

static graft_status refuse_weight_quant(const graft_onnx_node *src, graft_node *dst) {
    (void)dst;
    return graft_fail(graft_onnx_ctx(src), GRAFT_UNSUPPORTED,
                      "AscendWeightQuant, of INT4 deploy models, is not specified: CANN's open "
                      "sources do not give its arithmetic");
}

const graft_plugin graft_onnx_ascend_quant[] = {
    {"ai.onnx::8::AscendQuant", "AscendQuant", .parse = parse_quant},
    {"ai.onnx::8::AscendAntiQuant", .parse = parse_anti_quant, .expand = expand_anti_quant},
    {"ai.onnx::8::AscendDequant", .parse = parse_dequant, .expand = expand_dequant},
    {"ai.onnx::8::AscendWeightQuant", "Identity", .parse = refuse_weight_quant},
    {0}};
