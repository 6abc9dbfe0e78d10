/* torch_npu's fused layers. Where CANN ignores an attribute that the exporter writes, the exporter
 * is followed. */
#include "dialect.h"
#include <string.h>

static graft_value checked_x(const graft_node *node, graft_builder *b) {
    return graft_output(expect(b, node, 0, "x", FLOATS, NULL), 0);
}

/* ---- Activations. The variant is the IR operator ---- */

static graft_status parse_fast_gelu(const graft_onnx_node *src, graft_node *dst) {
    (void)src;
    graft_set_float(dst, "alpha", 1.702F);
    return GRAFT_OK;
}

static const char *const gelu_forms[] = {"none", "tanh", NULL};

static graft_status parse_gelu(const graft_onnx_node *src, graft_node *dst) {
    graft_set_string(dst, "approximate",
                     gelu_forms[graft_onnx_choice(src, "approximate", gelu_forms)]);
    return GRAFT_OK;
}

static graft_status expand_activation(const graft_node *node, graft_builder *b) {
    graft_node *activation = GRAFT_EMIT(b, graft_builder_variant(b), checked_x(node, b));
    graft_inherit_attrs(activation, node);
    return graft_yield(b, 0, graft_output(activation, 0));
}

static graft_status parse_geglu(const graft_onnx_node *src, graft_node *dst) {
    int64_t form = graft_onnx_int(src, "approximate", 1);
    GRAFT_REQUIRE(graft_onnx_ctx(src), form == 0 || form == 1,
                  "attribute 'approximate' is %lld, not 0 (erf) or 1 (tanh)", (long long)form);
    graft_set_string(dst, "approximate", gelu_forms[form]);
    graft_set_int(dst, "axis", graft_onnx_int(src, "dim", -1));
    graft_set_bool(dst, "activate_left", graft_onnx_int(src, "activate_left", 0));
    return GRAFT_OK;
}

static graft_status expand_geglu(const graft_node *node, graft_builder *b) {
    graft_node *halves = GRAFT_EMIT(b, "Split", wide(b, checked_x(node, b)));
    graft_inherit_attrs(halves, node);
    graft_set_output_count(halves, 2);
    int left = graft_get_bool(node, "activate_left");
    graft_node *gelu = GRAFT_EMIT(b, "Gelu", graft_output(halves, !left));
    graft_inherit_attrs(gelu, node);
    yield_rounded(b, 1, graft_output(gelu, 0));
    return yield_rounded(b, 0,
                         GRAFT_APPLY(b, "Mul", graft_output(halves, left), graft_output(gelu, 0)));
}

/* ---- Normalisations ---- */

/* The exporter writes NPUAddRmsNorm as an NPURmsNorm with three inputs. */
static graft_status parse_rms_norm(const graft_onnx_node *src, graft_node *dst) {
    graft_set_float(dst, "epsilon", graft_onnx_float(src, "epsilon", 1e-6F));
    graft_set_bool(dst, "adds", graft_onnx_variant(src) || graft_onnx_input_count(src) > 2);
    return GRAFT_OK;
}

static graft_status expand_rms_norm(const graft_node *node, graft_builder *b) {
    enum { Y, RSTD = 2, SUM }; /* of LayerNormalization */
    bool adds = graft_get_bool(node, "adds");
    const char *first = adds ? "x1" : "x";
    graft_value x = graft_output(expect(b, node, 0, first, FLOATS, NULL), 0);
    graft_node *x2 = adds ? expect_like(b, node, 1, "x2", first) : NULL;
    if (adds) graft_set_bool(x2, "same_shape", true);
    graft_node *gamma = expect_like(b, node, 1 + adds, "gamma", first);
    graft_set_bool(gamma, "same_tail", true);
    graft_value axes = GRAFT_APPLY(b, "Size", GRAFT_APPLY(b, "Shape", graft_data(b, 1 + adds)));
    graft_value axis = GRAFT_APPLY(b, "Neg", axes);

    graft_node *norm = GRAFT_EMIT(b, "LayerNormalization", x, of_rank(gamma, 1, GRAFT_MAX_RANK),
                                  NULL, adds ? graft_output(x2, 0) : NULL);
    graft_inherit_attrs(norm, node);
    graft_set_bool(norm, "rms", true);
    graft_set_from_value(norm, "axis", axis);
    if (adds) graft_yield(b, 2, graft_output(norm, SUM));
    graft_yield(b, 1, graft_output(norm, RSTD));
    return graft_yield(b, 0, graft_output(norm, Y));
}

static graft_status parse_deep_norm(const graft_onnx_node *src, graft_node *dst) {
    graft_set_float(dst, "alpha", graft_onnx_float(src, "alpha", 0.3F));
    graft_set_float(dst, "epsilon", graft_onnx_float(src, "epsilon", 1e-6F));
    return GRAFT_OK;
}

static graft_status expand_deep_norm(const graft_node *node, graft_builder *b) {
    enum { GX = 1, BETA, GAMMA };
    graft_value x =
        GRAFT_APPLY(b, "Mul", wide(b, checked_x(node, b)), real(b, graft_get_float(node, "alpha")));
    graft_value axes = GRAFT_APPLY(b, "Size", GRAFT_APPLY(b, "Shape", graft_data(b, GAMMA)));
    graft_value axis = GRAFT_APPLY(b, "Neg", axes);
    graft_node *norm = GRAFT_EMIT(b, "LayerNormalization", x, wide(b, graft_data(b, GAMMA)),
                                  wide(b, graft_data(b, BETA)), wide(b, graft_data(b, GX)));
    graft_inherit_attrs(norm, node);
    graft_set_from_value(norm, "axis", axis);
    for (int i = 0; i < 2; i++) graft_yield(b, i, graft_output(norm, 1 + i));
    return yield_rounded(b, 2, graft_output(norm, 0));
}

static graft_status expand_cross_entropy(const graft_node *node, graft_builder *b) {
    graft_value logarithms = GRAFT_APPLY(b, "LogSoftmax", wide(b, checked_x(node, b)));
    graft_value terms = GRAFT_APPLY(b, "Mul", wide(b, graft_data(b, 1)), logarithms);
    return yield_rounded(b, 0, GRAFT_APPLY(b, "Neg", reduce(b, "ReduceSum", terms, -1)));
}

static graft_status parse_group_norm(const graft_onnx_node *src, graft_node *dst) {
    graft_ctx *cx = graft_onnx_ctx(src);
    GRAFT_REQUIRE(cx, graft_onnx_has(src, "group") || graft_onnx_has(src, "num_groups"),
                  "attribute 'group' or 'num_groups' is required");
    int64_t groups = graft_onnx_int(src, "group", graft_onnx_int(src, "num_groups", 0));
    GRAFT_REQUIRE(cx, groups == graft_onnx_int(src, "num_groups", groups),
                  "attributes 'group' and 'num_groups' differ");
    GRAFT_REQUIRE(cx, groups > 0, "the number of groups is %lld, not 1 or more", (long long)groups);
    graft_set_int(dst, "num_groups", groups);
    graft_set_float(dst, "epsilon", graft_onnx_float(src, "eps", 1e-5F));
    return GRAFT_OK;
}

/* gamma or beta in float32, or `fallback` for each channel. */
static graft_value by_channel(const graft_node *node, graft_builder *b, int input, const char *name,
                              double fallback) {
    if (graft_data(b, input)) return wide(b, of_rank(expect_like(b, node, input, name, "x"), 1, 1));
    graft_node *channels = GRAFT_EMIT(b, "Shape", graft_data(b, 0));
    graft_set_int(channels, "start", 1);
    graft_set_int(channels, "end", 2);
    graft_node *filled = GRAFT_EMIT(b, "Expand", graft_const_float(b, GRAFT_F32, fallback));
    graft_set_from_value(filled, "shape", graft_output(channels, 0));
    return graft_output(filled, 0);
}

/* The statistics come from a node of their own, which goes if nothing reads them. */
static graft_status expand_group_norm(const graft_node *node, graft_builder *b) {
    int64_t groups = graft_get_int(node, "num_groups");
    graft_value x = wide(b, of_rank(expect(b, node, 0, "x", FLOATS, NULL), 2, GRAFT_MAX_RANK));
    graft_value gamma = by_channel(node, b, 1, "gamma", 1),
                beta = by_channel(node, b, 2, "beta", 0);
    graft_node *norm = GRAFT_EMIT(b, "GroupNormalization", x, gamma, beta);
    graft_inherit_attrs(norm, node);
    yield_rounded(b, 0, GRAFT_APPLY(b, "Swish", graft_output(norm, 0)));

    graft_node *statistics =
        GRAFT_EMIT(b, "LayerNormalization", graft_emit_reshape(b, x, GRAFT_INTS(0, groups, -1)));
    graft_inherit_attrs(statistics, node);
    for (int i = 1; i <= 2; i++)
        yield_rounded(b, i,
                      graft_emit_reshape(b, graft_output(statistics, i), GRAFT_INTS(0, groups)));
    return graft_ctx_status(graft_node_ctx(node));
}

/* ---- Those with IR operators of their own ---- */

static graft_status parse_rotary(const graft_onnx_node *src, graft_node *dst) {
    graft_set_bool(
        dst, "interleaves",
        graft_onnx_choice(src, "rotary_mode", (const char *const[]){"half", "interleave", NULL}));
    return GRAFT_OK;
}

static graft_status expand_rotary(const graft_node *node, graft_builder *b) {
    graft_value x = graft_data(b, 0), r1 = graft_data(b, 1), r2 = graft_data(b, 2);
    if (!graft_get_bool(node, "interleaves"))
        return graft_yield(b, 0, GRAFT_APPLY(b, "RotaryMul", x, r1, r2));
    x = wide(b, checked_x(node, b));
    graft_value shape = GRAFT_APPLY(b, "Shape", x);
    graft_value pairs = GRAFT_RESHAPE_TO(b, x, graft_emit_slice(b, shape, 0, 0, -1),
                                         graft_const_ints(b, GRAFT_INTS(-1, 2)));
    pairs = GRAFT_APPLY(b, "Mul",
                        graft_emit_gather(b, pairs, graft_const_ints(b, GRAFT_INTS(1, 0)), -1),
                        graft_const(b, GRAFT_F32, GRAFT_INTS(2), (const float[]){-1, 1}));
    graft_value turned = GRAFT_APPLY(b, "Mul", GRAFT_RESHAPE_TO(b, pairs, shape), wide(b, r2));
    return yield_rounded(b, 0,
                         GRAFT_APPLY(b, "Add", GRAFT_APPLY(b, "Mul", x, wide(b, r1)), turned));
}

static graft_status parse_dynamic_quant(const graft_onnx_node *src, graft_node *dst) {
    (void)dst;
    int64_t code = graft_onnx_int(src, "dst_type", 2);
    if (code == 2) return GRAFT_OK;
    return graft_fail(graft_onnx_ctx(src), GRAFT_UNSUPPORTED,
                      "dst_type %lld is refused: CANN specifies a formula for 2 (int8) only",
                      (long long)code);
}

#define ACTIVATION(op) .expand = expand_activation, .variant = (op)

const graft_plugin graft_onnx_ascend_layers[] = {
    NPU_ROWS("NPUFastGelu", .parse = parse_fast_gelu, ACTIVATION("Swish")),
    NPU_ROWS("NPUMish", ACTIVATION("Mish")),
    {"npu::1::NPUGeluV2", .parse = parse_gelu, ACTIVATION("Gelu")},
    NPU_ROWS("NPUGeglu", .parse = parse_geglu, .expand = expand_geglu),
    NPU_ROWS("NPUGeGlu", .parse = parse_geglu, .expand = expand_geglu),
    NPU_ROWS("NPURmsNorm", .parse = parse_rms_norm, .expand = expand_rms_norm),
    NPU_ROWS("NPUAddRmsNorm", .parse = parse_rms_norm, .expand = expand_rms_norm,
             .variant = "adds"),
    NPU_ROWS("NPUFusedAddRmsNorm", .parse = parse_rms_norm, .expand = expand_rms_norm,
             .variant = "adds"),
    NPU_ROWS("NPUDeepNorm", .parse = parse_deep_norm, .expand = expand_deep_norm),
    NPU_ROWS("NPUSoftmaxCrossEntropyWithLogits", .expand = expand_cross_entropy),
    NPU_ROWS("NPUGroupNormSilu", .parse = parse_group_norm, .expand = expand_group_norm),
    NPU_ROWS("NPURotaryMul", .op = "RotaryMul", .parse = parse_rotary, .expand = expand_rotary),
    NPU_ROWS("NPUDynamicQuant", .op = "DynamicQuant", .parse = parse_dynamic_quant),
    {0}};
