/* torch_npu's quantisers and quantised products. An offset is added, where ONNX's zero point is
 * subtracted, and it comes before the rounding. */
#include "dialect.h"
#include <math.h>
#include <string.h>

/* The variant names the attribute, which holds one of GE's codes. */
static graft_status parse_type(const graft_onnx_node *src, graft_node *dst, int64_t fallback) {
    static const graft_dtype types[] = {GRAFT_F32, GRAFT_F16, GRAFT_I8,
                                        GRAFT_I32, GRAFT_U8,  [27] = GRAFT_BF16};
    const char *name = graft_onnx_variant(src);
    int64_t code = graft_onnx_int(src, name, fallback);
    if ((uint64_t)code >= GRAFT_LEN(types) || !types[code])
        return graft_fail(graft_onnx_ctx(src), GRAFT_UNSUPPORTED,
                          "%s %lld is refused: no formula is published for that type", name,
                          (long long)code);
    graft_set_dtype(dst, "dtype", types[code]);
    return GRAFT_OK;
}

static graft_status parse_to_int8(const graft_onnx_node *src, graft_node *dst) {
    graft_set_int(dst, "axis", graft_onnx_int(src, "axis", -1));
    return parse_type(src, dst, 2);
}

static graft_value quantized(graft_builder *b, graft_value x, graft_dtype dtype) {
    if (!graft_dtype_in(dtype, GRAFT_INTEGER)) return cast(b, x, dtype);
    double highest = dtype == GRAFT_I32 ? 0x1p31 - 128 : graft_dtype_highest(dtype); /* a float32 */
    return cast(b,
                GRAFT_APPLY(b, "Clip", GRAFT_APPLY(b, "Round", x),
                            real(b, graft_dtype_lowest(dtype)), real(b, highest)),
                dtype);
}

static graft_value float_x(const graft_node *node, graft_builder *b) {
    return wide(b, graft_output(expect(b, node, 0, "x", FLOATS, NULL), 0));
}

static graft_value plus(graft_builder *b, graft_value x, graft_value term) {
    return term ? GRAFT_APPLY(b, "Add", x, wide(b, term)) : x;
}

/* ---- Quantisers ---- */

/* A vector as it broadcasts along the axis of x that the node names. */
static graft_value along_axis(const graft_node *node, graft_builder *b, graft_value vector) {
    int64_t axis = graft_get_int(node, "axis");
    if (!vector) return NULL;
    vector = graft_emit_reshape(b, wide(b, vector), GRAFT_INTS(-1));
    graft_node *aligned = GRAFT_EMIT(b, "AlignAxis", vector, graft_data(b, 0));
    graft_set_int(aligned, "axis", axis);
    return graft_output(aligned, 0);
}

static graft_status parse_quantize(const graft_onnx_node *src, graft_node *dst) {
    int64_t code = graft_onnx_int(src, "dtype", 4);
    graft_set_dtype(dst, "dtype", code == 2 ? GRAFT_I8 : code == 3 ? GRAFT_I32 : GRAFT_U8);
    graft_set_int(dst, "axis", graft_onnx_int(src, "axis", 1));
    graft_set_bool(dst, "divides", graft_onnx_int(src, "div_mode", 1));
    return GRAFT_OK;
}

static graft_status expand_quantize(const graft_node *node, graft_builder *b) {
    graft_value y = GRAFT_APPLY(b, graft_get_bool(node, "divides") ? "Div" : "Mul",
                                float_x(node, b), along_axis(node, b, graft_data(b, 1)));
    y = plus(b, y, along_axis(node, b, optional(b, 2)));
    return graft_yield(b, 0, quantized(b, y, graft_get_dtype(node, "dtype")));
}

static graft_status parse_anti_quant(const graft_onnx_node *src, graft_node *dst) {
    GRAFT_TRY(graft_onnx_refuse_int(src, "src_dtype", 2));
    return parse_type(src, dst, 1);
}

static graft_status expand_anti_quant(const graft_node *node, graft_builder *b) {
    graft_value x = wide(b, graft_output(expect(b, node, 0, "x", GRAFT_TYPE(GRAFT_I8), NULL), 0));
    graft_value y = GRAFT_APPLY(b, "Mul", plus(b, x, optional(b, 2)), wide(b, graft_data(b, 1)));
    return graft_yield(b, 0, cast(b, y, graft_get_dtype(node, "dtype")));
}

/* The row of `table` for each row of x. `ends` says where each group of rows ends. */
static graft_value by_group(graft_builder *b, graft_value x, graft_value table, graft_value ends) {
    graft_value rows = GRAFT_APPLY(b, "Div", GRAFT_APPLY(b, "Size", x), last_dim(b, x));
    graft_value group = count_at_most(b, cast(b, ends, GRAFT_I64), graft_emit_count_to(b, rows));
    return GRAFT_RESHAPE_TO(b, graft_emit_gather(b, wide(b, table), group, 0),
                            GRAFT_APPLY(b, "Shape", x));
}

static graft_status expand_group_quant(const graft_node *node, graft_builder *b) {
    graft_value x = float_x(node, b);
    graft_value y = GRAFT_APPLY(b, "Mul", x, by_group(b, x, graft_data(b, 1), graft_data(b, 2)));
    return graft_yield(b, 0,
                       quantized(b, plus(b, y, optional(b, 3)), graft_get_dtype(node, "dtype")));
}

static graft_status parse_asymmetric(const graft_onnx_node *src, graft_node *dst) {
    (void)dst;
    return graft_onnx_refuse_int(src, "dst_type", 2);
}

static graft_status expand_asymmetric(const graft_node *node, graft_builder *b) {
    graft_value x = float_x(node, b), smooth = optional(b, 1), ends = optional(b, 2);
    if (smooth) x = GRAFT_APPLY(b, "Mul", x, ends ? by_group(b, x, smooth, ends) : wide(b, smooth));
    graft_value most = reduce(b, "ReduceMax", x, -1), least = reduce(b, "ReduceMin", x, -1);
    graft_value scale = GRAFT_APPLY(b, "Div", GRAFT_APPLY(b, "Sub", most, least), real(b, 255));
    graft_value offset = GRAFT_APPLY(b, "Sub", real(b, 127), GRAFT_APPLY(b, "Div", most, scale));
    graft_yield(b, 1, scale);
    graft_yield(b, 2, offset);
    x = GRAFT_APPLY(b, "Div", x, graft_emit_unsqueeze(b, scale, -1));
    return graft_yield(b, 0,
                       quantized(b, plus(b, x, graft_emit_unsqueeze(b, offset, -1)), GRAFT_I8));
}

/* ---- Products ---- */

/* A uint64 scale is TransQuantParamV2's: a float32 in its low half, and an offset in bits 37 to 45.
 */
static graft_value apply_scale(const graft_node *node, graft_builder *b, graft_value y, int input,
                               const char *name) {
    const graft_tensor *t = graft_value_constant(graft_data(b, input));
    if (!t || (t->dtype != GRAFT_U64 && t->dtype != GRAFT_I64))
        return GRAFT_APPLY(b, "Mul", y,
                           wide(b, graft_output(expect(b, node, input, name, FLOATS, NULL), 0)));
    size_t count = graft_tensor_count(t);
    float *scales = graft_scratch(graft_node_ctx(node), count, 2 * sizeof *scales);
    for (size_t i = 0; scales && i < count; i++) {
        uint64_t word = (uint64_t)graft_load_int(t, i);
        memcpy(&scales[i], &(uint32_t){(uint32_t)word}, sizeof *scales);
        scales[count + i] = (float)((int)((word >> 37 & 511) ^ 256) - 256);
    }
    if (!scales) return NULL;
    y = GRAFT_APPLY(b, "Mul", y, graft_const(b, GRAFT_F32, GRAFT_INTS((int64_t)count), scales));
    return plus(b, y, graft_const(b, GRAFT_F32, GRAFT_INTS((int64_t)count), scales + count));
}

static graft_status parse_weight_quant(const graft_onnx_node *src, graft_node *dst) {
    graft_set_int(dst, "block_size", graft_onnx_int(src, "antiquant_group_size", 0));
    return GRAFT_OK;
}

/* Whether offsets are constants whose negatives can be int8 zero points. */
static bool are_zero_points(graft_value offsets) {
    const graft_tensor *t = graft_value_constant(offsets);
    for (size_t i = 0; t && graft_dtype_in(t->dtype, GRAFT_NUMERIC) && i < graft_tensor_count(t);
         i++) {
        double offset = graft_load(t, i);
        if (offset != floor(offset) || offset < -127 || offset > 128) return false;
    }
    return t;
}

static graft_value dequantize(const graft_node *node, graft_builder *b, graft_value w,
                              graft_value scale, graft_value zero) {
    graft_node *linear = GRAFT_EMIT(b, "DequantizeLinear", w, wide(b, scale), zero);
    graft_inherit_attrs(linear, node);
    graft_set_int(linear, "axis", !graft_get_int(node, "block_size"));
    return graft_output(linear, 0);
}

/* As a DequantizeLinear before a MatMul, the weights stay narrow. Other offsets widen them. */
static graft_status expand_weight_quant(const graft_node *node, graft_builder *b) {
    enum { X, WEIGHTS, SCALE, OFFSET, OUT_SCALE, OUT_OFFSET, BIAS };
    graft_value w = graft_output(
        expect(b, node, WEIGHTS, "weight", GRAFT_TYPE(GRAFT_I8) | GRAFT_TYPE(GRAFT_I4), NULL), 0);
    graft_value scale = graft_data(b, SCALE), offset = optional(b, OFFSET), zero = NULL;
    bool whole = offset && are_zero_points(offset) &&
                 graft_value_constant(graft_data(b, WEIGHTS)) &&
                 graft_value_constant(graft_data(b, WEIGHTS))->dtype == GRAFT_I8;
    if (!graft_get_int(node, "block_size")) {
        scale = graft_emit_reshape(b, scale, GRAFT_INTS(-1));
        if (offset) offset = graft_emit_reshape(b, offset, GRAFT_INTS(-1));
    }
    if (whole) zero = cast(b, GRAFT_APPLY(b, "Neg", offset), GRAFT_I8);
    graft_value weights = dequantize(node, b, w, scale, zero);
    if (offset && !whole) {
        graft_value ones =
            expand_to(b, graft_const_int(b, GRAFT_I8, 1), GRAFT_APPLY(b, "Shape", w));
        weights = plus(b, weights,
                       dequantize(node, b, ones,
                                  GRAFT_APPLY(b, "Mul", wide(b, offset), wide(b, scale)), NULL));
    }
    graft_value y = plus(b, GRAFT_APPLY(b, "MatMul", float_x(node, b), weights), optional(b, BIAS));
    graft_value out_offset = optional(b, OUT_OFFSET);
    if (!optional(b, OUT_SCALE)) return yield_rounded(b, 0, y);
    return graft_yield(
        b, 0,
        quantized(b, plus(b, apply_scale(node, b, y, OUT_SCALE, "quant_scale"), out_offset),
                  GRAFT_I8));
}

static graft_status parse_integer_product(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_copy_bool(src, dst, "transpose_x1");
    graft_onnx_copy_bool(src, dst, "transpose_x2");
    return parse_type(src, dst, 1);
}

static graft_value operand(const graft_node *node, graft_builder *b, int input, const char *name,
                           const char *flag) {
    graft_value x = of_rank(expect(b, node, input, name, GRAFT_TYPE(GRAFT_I8), NULL), 2, 6);
    if (!graft_get_bool(node, flag)) return x;
    graft_node *swapped = GRAFT_EMIT(b, "Einsum", x);
    graft_set_string(swapped, "equation", "...ij->...ji");
    return graft_output(swapped, 0);
}

static graft_status expand_integer_product(const graft_node *node, graft_builder *b) {
    enum { SCALE = 2, OFFSET, BIAS, BY_TOKEN };
    graft_value y = GRAFT_APPLY(b, "MatMulInteger", operand(node, b, 0, "x1", "transpose_x1"),
                                operand(node, b, 1, "x2", "transpose_x2"));
    graft_value bias = optional(b, BIAS), offset = optional(b, OFFSET),
                by_token = optional(b, BY_TOKEN), late = NULL;
    if (bias) { /* an int32 bias comes before the scales, and a float one after: 1/2 tells which */
        graft_value is_float = cast(b, graft_const_like(b, bias, 0.5), GRAFT_BOOL),
                    zero = graft_const_like(b, bias, 0);
        y = GRAFT_APPLY(b, "Add", y,
                        cast(b, GRAFT_APPLY(b, "Where", is_float, zero, bias), GRAFT_I32));
        late = GRAFT_APPLY(b, "Where", is_float, bias, zero);
    }
    graft_dtype dtype = graft_get_dtype(node, "dtype");
    graft_value scaled = apply_scale(node, b, wide(b, y), SCALE, "scale");
    if (by_token)
        scaled = GRAFT_APPLY(b, "Mul", scaled, graft_emit_unsqueeze(b, wide(b, by_token), -1));
    return graft_yield(
        b, 0, dtype == GRAFT_I32 ? y : quantized(b, plus(b, plus(b, scaled, offset), late), dtype));
}

const graft_plugin graft_onnx_ascend_quantized[] = {
    NPU_ROWS("NPUQuantize", .parse = parse_quantize, .expand = expand_quantize),
    NPU_ROWS("NPUAscendQuantV2", .parse = parse_to_int8, .expand = expand_quantize,
             .variant = "dtype"),
    NPU_ROWS("NPUAntiQuant", .parse = parse_anti_quant, .expand = expand_anti_quant,
             .variant = "dst_dtype"),
    {"npu::1::NPUGroupQuant", .parse = parse_to_int8, .expand = expand_group_quant,
     .variant = "dst_type"},
    {"ai.onnx::8::NPUGroupQuant", .parse = parse_to_int8, .expand = expand_group_quant,
     .variant = "dst_type"},
    NPU_ROWS("NPUDynamicQuantV2", .parse = parse_asymmetric, .expand = expand_asymmetric),
    NPU_ROWS("NPUWeightQuantBatchMatmulV2", .parse = parse_weight_quant,
             .expand = expand_weight_quant),
    {"npu::1::WeightQuantBatchMatmulV2", .parse = parse_weight_quant,
     .expand = expand_weight_quant},
    {"ai.onnx::8::QuantBatchMatMul", .parse = parse_integer_product,
     .expand = expand_integer_product, .variant = "dtype"},
    {0}};
