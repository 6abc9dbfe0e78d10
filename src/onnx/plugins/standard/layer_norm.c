/* The normalisations that go by axes, not by an image's channels. */
#include <graft/plugin.h>

static graft_status parse_layer(const graft_onnx_node *src, graft_node *dst) {
    graft_set_int(dst, "axis", graft_onnx_int(src, "axis", -1));
    graft_set_float(dst, "epsilon", graft_onnx_float(src, "epsilon", 1e-5F));
    graft_set_dtype(dst, "stash_type", graft_onnx_dtype(src, "stash_type", GRAFT_F32));
    return GRAFT_OK;
}

/* SimplifiedLayerNormalization is ONNX Runtime's older name, and has a second output. */
static graft_status expand_rms(const graft_node *node, graft_builder *b) {
    graft_node *norm = GRAFT_EMIT(b, "LayerNormalization", graft_data(b, 0), graft_data(b, 1));
    graft_inherit_attrs(norm, node);
    graft_set_bool(norm, "rms", true);
    graft_yield(b, 1, graft_output(norm, 2));
    return graft_yield(b, 0, graft_output(norm, 0));
}

static graft_value reduce(graft_builder *b, const char *op, graft_value x, graft_ints axes) {
    graft_node *node = GRAFT_EMIT(b, op, x);
    graft_set_ints(node, "axis", axes);
    graft_set_bool(node, "keep_dims", true);
    return graft_output(node, 0);
}

static graft_status parse_lp(const graft_onnx_node *src, graft_node *dst) {
    int64_t p = graft_onnx_int(src, "p", 2);
    GRAFT_REQUIRE(graft_onnx_ctx(src), p == 1 || p == 2, "attribute 'p' must be 1 or 2");
    graft_set_int(dst, "p", p);
    graft_set_int(dst, "axis", graft_onnx_int(src, "axis", -1));
    return GRAFT_OK;
}

/* A vector of zeros stays as it is. */
static graft_status expand_lp(const graft_node *node, graft_builder *b) {
    graft_value x = graft_data(b, 0);
    graft_value norm = reduce(b, graft_get_int(node, "p") == 1 ? "ReduceL1" : "ReduceL2", x,
                              GRAFT_INTS(graft_get_int(node, "axis")));
    graft_value is_zero = GRAFT_APPLY(b, "Equal", norm, graft_const_like(b, x, 0));
    graft_value divisor = GRAFT_APPLY(b, "Where", is_zero, graft_const_like(b, x, 1), norm);
    return graft_yield(b, 0, GRAFT_APPLY(b, "Div", x, divisor));
}

static graft_status parse_mean_variance(const graft_onnx_node *src, graft_node *dst) {
    bool listed = graft_onnx_has(src, "axes");
    graft_set_ints(dst, "axes", listed ? graft_onnx_ints(src, "axes") : GRAFT_INTS(0, 2, 3));
    graft_set_float(dst, "epsilon", graft_onnx_float(src, "epsilon", 1e-9F));
    return GRAFT_OK;
}

/* As an experimental operator, before opset 9. */
static graft_status parse_mean_variance_v1(const graft_onnx_node *src, graft_node *dst) {
    GRAFT_TRY(parse_mean_variance(src, dst));
    if (graft_onnx_int(src, "across_channels", 0))
        graft_set_ints(dst, "axes", GRAFT_INTS(0, 1, 2, 3));
    graft_set_bool(dst, "only_centre", !graft_onnx_int(src, "normalize_variance", 1));
    return GRAFT_OK;
}

static graft_status expand_mean_variance(const graft_node *node, graft_builder *b) {
    graft_ints axes = graft_get_ints(node, "axes");
    graft_value x = graft_data(b, 0);
    graft_value centred = GRAFT_APPLY(b, "Sub", x, reduce(b, "ReduceMean", x, axes));
    if (graft_get_bool(node, "only_centre")) return graft_yield(b, 0, centred);
    graft_value variance = reduce(b, "ReduceMean", GRAFT_APPLY(b, "Mul", centred, centred), axes);
    graft_value epsilon = graft_const_like(b, x, graft_get_float(node, "epsilon"));
    graft_value spread = GRAFT_APPLY(b, "Add", GRAFT_APPLY(b, "Sqrt", variance), epsilon);
    return graft_yield(b, 0, GRAFT_APPLY(b, "Div", centred, spread));
}

const graft_plugin graft_onnx_layer_norm[] = {
    /* ONNX has it from opset 17; ONNX Runtime's optimiser writes it at any opset. */
    {"ai.onnx::1::LayerNormalization", .op = "LayerNormalization", .parse = parse_layer},
    {"ai.onnx::1::SimplifiedLayerNormalization", .parse = parse_layer, .expand = expand_rms},
    {"ai.onnx::23::RMSNormalization", .parse = parse_layer, .expand = expand_rms},
    {"ai.onnx::1::LpNormalization", .parse = parse_lp, .expand = expand_lp},
    {"ai.onnx::1::MeanVarianceNormalization", .parse = parse_mean_variance_v1,
     .expand = expand_mean_variance},
    {"ai.onnx::9::MeanVarianceNormalization", .parse = parse_mean_variance,
     .expand = expand_mean_variance},
    {0}};
