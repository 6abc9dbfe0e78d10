/* The random operators. */
#include <graft/plugin.h>

static graft_status parse_seed(const graft_onnx_node *src, graft_node *dst) {
    if (graft_onnx_has(src, "seed")) graft_set_float(dst, "seed", graft_onnx_float(src, "seed", 0));
    return GRAFT_OK;
}

/* The variant names the distribution's two parameters, whose defaults are 0 and 1. */
static const char *const bounds[] = {"low", "high"}, *const moments[] = {"mean", "scale"};

static graft_status parse_like(const graft_onnx_node *src, graft_node *dst) {
    const char *const *names = graft_onnx_variant(src);
    for (int i = 0; names && i < 2; i++)
        graft_set_float(dst, names[i], graft_onnx_float(src, names[i], (float)i));
    if (graft_onnx_has(src, "dtype"))
        graft_set_dtype(dst, "dtype", graft_onnx_dtype(src, "dtype", GRAFT_F32));
    return parse_seed(src, dst);
}

static graft_status parse_shaped(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_require(src, "shape");
    graft_set_ints(dst, "shape", graft_onnx_ints(src, "shape"));
    graft_set_dtype(dst, "dtype", GRAFT_F32);
    return parse_like(src, dst);
}

static graft_status parse_multinomial(const graft_onnx_node *src, graft_node *dst) {
    int64_t samples = graft_onnx_int(src, "sample_size", 1);
    GRAFT_REQUIRE(graft_onnx_ctx(src), samples >= 0 && samples <= INT32_MAX,
                  "sample_size %lld is out of range", (long long)samples);
    graft_set_int(dst, "sample_size", samples);
    graft_set_dtype(dst, "dtype", graft_onnx_dtype(src, "dtype", GRAFT_I32));
    return parse_seed(src, dst);
}

static graft_status expand_multinomial(const graft_node *node, graft_builder *b) {
    graft_value num_samples = graft_const_int(b, GRAFT_I32, graft_get_int(node, "sample_size"));
    graft_node *draw = GRAFT_EMIT(b, "Multinomial", graft_data(b, 0), num_samples);
    graft_inherit_attrs(draw, node);
    return graft_yield(b, 0, graft_output(draw, 0));
}

/* Before opset 7 an attribute gives the mode, and from then until opset 12 nothing trains. Before
 * opset 10 the mask has the type of the data. */
static graft_status parse_dropout(const graft_onnx_node *src, graft_node *dst) {
    int opset = graft_onnx_opset(src);
    graft_onnx_has(src, "consumed_inputs");
    if (opset < 12) graft_set_float(dst, "ratio", graft_onnx_float(src, "ratio", 0.5f));
    graft_set_bool(dst, "training", opset < 7 && !graft_onnx_int(src, "is_test", 0));
    graft_set_bool(dst, "real_mask", opset < 10);
    if (graft_onnx_has(src, "seed")) /* here alone it is an int */
        graft_set_float(dst, "seed", (double)graft_onnx_int(src, "seed", 0));
    return GRAFT_OK;
}

static bool is_off(graft_value flag) {
    const graft_tensor *known = flag ? graft_value_constant(flag) : NULL;
    return !flag || (known && known->dtype == GRAFT_BOOL && graft_tensor_count(known) == 1 &&
                     !graft_load_int(known, 0));
}

static graft_value all_true(graft_builder *b, graft_value like) {
    graft_value shape = GRAFT_APPLY(b, "Shape", like);
    graft_node *mask = GRAFT_EMIT(b, "Expand", graft_const_int(b, GRAFT_BOOL, 1));
    graft_set_from_value(mask, "shape", shape);
    return graft_output(mask, 0);
}

static graft_status expand_dropout(const graft_node *node, graft_builder *b) {
    graft_value x = graft_data(b, 0), ratio = graft_data(b, 1), training = graft_data(b, 2), y,
                mask;
    if (graft_get_bool(node, "training")) {
        ratio = graft_const_float(b, GRAFT_F32, graft_get_float(node, "ratio"));
        training = graft_const_int(b, GRAFT_BOOL, 1);
    }
    if (is_off(training)) {
        y = GRAFT_APPLY(b, "Identity", x);
        mask = graft_output_count(node) > 1 ? all_true(b, x) : NULL;
    } else {
        graft_node *drop = GRAFT_EMIT(b, "Dropout", x, ratio, training);
        graft_inherit_attrs(drop, node);
        y = graft_output(drop, 0);
        mask = graft_output(drop, 1);
    }
    if (graft_output_count(node) > 1)
        graft_yield(b, 1,
                    graft_get_bool(node, "real_mask") ? GRAFT_APPLY(b, "CastLike", mask, x) : mask);
    return graft_yield(b, 0, y);
}

const graft_plugin graft_onnx_random[] = {
    {"ai.onnx::1::RandomUniform", "RandomUniform", parse_shaped, .variant = bounds},
    {"ai.onnx::1::RandomUniformLike", "RandomUniform", parse_like, .variant = bounds},
    {"ai.onnx::1::RandomNormal", "RandomNormal", parse_shaped, .variant = moments},
    {"ai.onnx::1::RandomNormalLike", "RandomNormal", parse_like, .variant = moments},
    {"ai.onnx::15::Bernoulli", "Bernoulli", .parse = parse_like},
    {"ai.onnx::7::Multinomial", "Multinomial", .parse = parse_multinomial,
     .expand = expand_multinomial},
    {"ai.onnx::1::Dropout", .parse = parse_dropout, .expand = expand_dropout},
    {0}};
