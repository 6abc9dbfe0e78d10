/* The operators that map between labels and numbers. */
#include "ml.h"
#include <string.h>

/* Reads all three defaults, and sets `name` to the one that suits `dtype`. */
static void set_default(const graft_onnx_node *src, graft_node *dst, const char *name,
                        graft_dtype dtype) {
    const char *text = graft_onnx_string(src, "default_string", "_Unused");
    int64_t whole = graft_onnx_int(src, "default_int64", -1);
    float real = graft_onnx_float(src, "default_float", -0.0f);
    graft_string element = {text, strlen(text)}; /* has capacity for any number too */
    graft_tensor fallback = {dtype, {1, {1}}, &element};
    if (GRAFT_TYPE(dtype) & GRAFT_FLOAT)
        graft_store(&fallback, 0, real);
    else if (GRAFT_TYPE(dtype) & GRAFT_INTEGER)
        graft_store_int(&fallback, 0, whole);
    else if (dtype != GRAFT_STRING)
        return;
    graft_set_tensor(dst, name, &fallback);
}

/* Sets "values" to 0, 1, 2, ..., one for each key. */
static void number_keys(const graft_onnx_node *src, graft_node *dst) {
    const graft_tensor *keys = graft_get_tensor(dst, "keys");
    int64_t count = keys ? keys->shape.dims[0] : 0;
    int64_t *numbers = graft_scratch(graft_onnx_ctx(src), (size_t)count, sizeof *numbers);
    if (!numbers) return;
    for (int64_t i = 0; i < count; i++) numbers[i] = i;
    graft_set_tensor(dst, "values", &(graft_tensor){GRAFT_I64, {1, {count}}, numbers});
}

static graft_status set_two_way_defaults(const graft_onnx_node *src, graft_node *dst) {
    set_default(src, dst, "fallback", GRAFT_I64);
    set_default(src, dst, "reverse_fallback", GRAFT_STRING);
    return GRAFT_OK;
}

static graft_status parse_encoder_v1(const graft_onnx_node *src, graft_node *dst) {
    graft_ml_table(src, dst, "keys", GRAFT_NAMES("classes_strings"));
    number_keys(src, dst);
    return set_two_way_defaults(src, dst);
}

static graft_status parse_encoder_v2(const graft_onnx_node *src, graft_node *dst) {
    graft_ml_table(src, dst, "keys",
                   GRAFT_NAMES("keys_tensor", "keys_strings", "keys_int64s", "keys_floats"));
    graft_dtype dtype = graft_ml_table(
        src, dst, "values",
        GRAFT_NAMES("values_tensor", "values_strings", "values_int64s", "values_floats"));
    set_default(src, dst, "fallback", dtype);
    graft_ml_table(src, dst, "fallback", GRAFT_NAMES("default_tensor"));
    return GRAFT_OK;
}

static graft_status parse_mapper(const graft_onnx_node *src, graft_node *dst) {
    graft_ml_table(src, dst, "keys", GRAFT_NAMES("cats_strings"));
    graft_ml_table(src, dst, "values", GRAFT_NAMES("cats_int64s"));
    return set_two_way_defaults(src, dst);
}

static graft_status parse_one_hot(const graft_onnx_node *src, graft_node *dst) {
    graft_ml_table(src, dst, "keys", GRAFT_NAMES("cats_strings", "cats_int64s"));
    number_keys(src, dst);
    if (graft_onnx_int(src, "zeros", 1)) set_default(src, dst, "fallback", GRAFT_I64);
    return GRAFT_OK;
}

static graft_status expand_one_hot(const graft_node *node, graft_builder *b) {
    const graft_tensor *columns = graft_get_tensor(node, "values");
    GRAFT_REQUIRE(graft_node_ctx(node), columns && columns->shape.dims[0],
                  "the categories are missing");
    graft_node *lookup = GRAFT_EMIT(b, "Lookup", graft_data(b, 0));
    graft_inherit_attrs(lookup, node);
    graft_node *hot = GRAFT_EMIT(b, "OneHot", graft_output(lookup, 0),
                                 graft_const(b, GRAFT_F32, GRAFT_INTS(2), (const float[]){0, 1}));
    graft_set_int(hot, "depth", columns->shape.dims[0]);
    graft_set_bool(hot, "negative_is_off", true);
    return graft_yield(b, 0, graft_output(hot, 0));
}

static graft_status parse_zip(const graft_onnx_node *src, graft_node *dst) {
    graft_ml_table(src, dst, "labels", GRAFT_NAMES("classlabels_strings", "classlabels_int64s"));
    return GRAFT_OK;
}

static graft_status expand_zip(const graft_node *node, graft_builder *b) {
    graft_value scores = graft_ml_rows(b, graft_data(b, 0));
    return graft_yield(b, 0,
                       GRAFT_APPLY(b, "ZipMap", scores, graft_ml_constant(b, node, "labels")));
}

const graft_plugin graft_onnx_ml_labels[] = {
    {"ai.onnx.ml::1::LabelEncoder", .op = "Lookup", .parse = parse_encoder_v1},
    {"ai.onnx.ml::2::LabelEncoder", .op = "Lookup", .parse = parse_encoder_v2},
    {"ai.onnx.ml::1::CategoryMapper", .op = "Lookup", .parse = parse_mapper},
    {"ai.onnx.ml::1::OneHotEncoder", .parse = parse_one_hot, .expand = expand_one_hot},
    {"ai.onnx.ml::1::ZipMap", .parse = parse_zip, .expand = expand_zip},
    {0}};
