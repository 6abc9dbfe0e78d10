/* The operators that select and scale features. */
#include "ml.h"
#include <math.h>

static graft_status expand_extractor(const graft_node *node, graft_builder *b) {
    (void)node;
    graft_node *indices = GRAFT_EMIT(b, "Reshape", graft_data(b, 1));
    graft_set_ints(indices, "shape", GRAFT_INTS(-1));
    graft_node *gather =
        GRAFT_EMIT(b, "Gather", graft_ml_rows(b, graft_data(b, 0)), graft_output(indices, 0));
    graft_set_int(gather, "axis", -1);
    return graft_yield(b, 0, graft_output(gather, 0));
}

static graft_status parse_binarizer(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_copy_float(src, dst, "threshold");
    return GRAFT_OK;
}

static graft_status expand_binarizer(const graft_node *node, graft_builder *b) {
    graft_value x = graft_data(b, 0),
                threshold = graft_const_float(b, GRAFT_F64, graft_get_float(node, "threshold"));
    graft_value above = GRAFT_APPLY(b, "Greater", graft_ml_cast(b, x, GRAFT_F64), threshold);
    return graft_yield(b, 0, GRAFT_APPLY(b, "CastLike", above, x));
}

static graft_status parse_scaler(const graft_onnx_node *src, graft_node *dst) {
    graft_ml_table(src, dst, "offset", GRAFT_NAMES("offset"));
    graft_ml_table(src, dst, "scale", GRAFT_NAMES("scale"));
    return GRAFT_OK;
}

static graft_status expand_scaler(const graft_node *node, graft_builder *b) {
    graft_value y = graft_ml_cast(b, graft_data(b, 0), GRAFT_F64);
    graft_value offset = graft_ml_constant(b, node, "offset"),
                scale = graft_ml_constant(b, node, "scale");
    if (offset) y = GRAFT_APPLY(b, "Sub", y, graft_ml_cast(b, offset, GRAFT_F64));
    y = graft_ml_cast(b, y, GRAFT_F32);
    return graft_yield(b, 0, scale ? GRAFT_APPLY(b, "Mul", y, scale) : y);
}

static graft_status parse_normalizer(const graft_onnx_node *src, graft_node *dst) {
    static const char *const reductions[] = {"ReduceMax", "ReduceL1", "ReduceL2"};
    graft_set_string(dst, "reduction",
                     reductions[graft_onnx_choice(src, "norm", GRAFT_NAMES("MAX", "L1", "L2"))]);
    return GRAFT_OK;
}

static graft_status expand_normalizer(const graft_node *node, graft_builder *b) {
    graft_value x = graft_ml_cast(b, graft_data(b, 0), GRAFT_F32);
    graft_node *reduce = GRAFT_EMIT(b, graft_get_string(node, "reduction"), x);
    graft_set_ints(reduce, "axis", GRAFT_INTS(-1));
    graft_set_bool(reduce, "keep_dims", true);
    graft_value norm = graft_output(reduce, 0);
    graft_value vanishes = GRAFT_APPLY(b, "Equal", norm, graft_const_float(b, GRAFT_F32, 0));
    norm = GRAFT_APPLY(b, "Where", vanishes, graft_const_float(b, GRAFT_F32, 1), norm);
    return graft_yield(b, 0, GRAFT_APPLY(b, "Div", x, norm));
}

static graft_status parse_imputer(const graft_onnx_node *src, graft_node *dst) {
    graft_dtype dtype = graft_ml_table(src, dst, "imputed",
                                       GRAFT_NAMES("imputed_value_floats", "imputed_value_int64s"));
    graft_set_bool(dst, "integral", dtype == GRAFT_I64);
    graft_onnx_copy_float(src, dst, "replaced_value_float");
    graft_onnx_copy_int(src, dst, "replaced_value_int64");
    return GRAFT_OK;
}

static graft_status expand_imputer(const graft_node *node, graft_builder *b) {
    graft_value x = graft_data(b, 0), imputed = graft_ml_constant(b, node, "imputed");
    GRAFT_REQUIRE(graft_node_ctx(node), imputed, "the imputed values are missing");
    double number = graft_get_float(node, "replaced_value_float");
    bool integral = graft_get_bool(node, "integral");
    graft_value replaced =
        integral ? graft_const_int(b, GRAFT_I64, graft_get_int(node, "replaced_value_int64"))
                 : graft_const_float(b, GRAFT_F64, number);
    graft_value wide = graft_ml_cast(b, x, integral ? GRAFT_I64 : GRAFT_F64);
    graft_value missing = !integral && isnan(number) ? GRAFT_APPLY(b, "IsNaN", wide)
                                                     : GRAFT_APPLY(b, "Equal", wide, replaced);
    return graft_yield(b, 0,
                       GRAFT_APPLY(b, "Where", missing, GRAFT_APPLY(b, "CastLike", imputed, x), x));
}

static graft_status parse_dictionary(const graft_onnx_node *src, graft_node *dst) {
    graft_dtype keys = graft_ml_table(src, dst, "vocabulary",
                                      GRAFT_NAMES("string_vocabulary", "int64_vocabulary"));
    GRAFT_REQUIRE(graft_onnx_ctx(src), keys != GRAFT_UNDEFINED, "the vocabulary is missing");
    return GRAFT_OK;
}

static graft_status parse_cast_map(const graft_onnx_node *src, graft_node *dst) {
    static const graft_dtype types[] = {GRAFT_F32, GRAFT_STRING, GRAFT_I64};
    graft_set_dtype(
        dst, "to",
        types[graft_onnx_choice(src, "cast_to", GRAFT_NAMES("TO_FLOAT", "TO_STRING", "TO_INT64"))]);
    int64_t length = graft_onnx_int(src, "max_map", 1);
    GRAFT_REQUIRE(graft_onnx_ctx(src), length >= 0, "attribute 'max_map' is negative");
    if (graft_onnx_choice(src, "map_form", GRAFT_NAMES("DENSE", "SPARSE")))
        graft_set_int(dst, "length", length);
    return GRAFT_OK;
}

static graft_status parse_vectorizer(const graft_onnx_node *src, graft_node *dst) {
    graft_ints widths = graft_onnx_ints(src, "inputdimensions");
    GRAFT_REQUIRE(graft_onnx_ctx(src), widths.len == (size_t)graft_onnx_input_count(src),
                  "attribute 'inputdimensions' does not have a size for each input");
    graft_set_ints(dst, "widths", widths);
    return GRAFT_OK;
}

/* Each input becomes rows, which are cut or filled with zeros to its width. */
static graft_status expand_vectorizer(const graft_node *node, graft_builder *b) {
    graft_ints widths = graft_get_ints(node, "widths");
    graft_value *parts = graft_scratch(graft_node_ctx(node), widths.len, sizeof(graft_value));
    for (size_t i = 0; parts && i < widths.len; i++) {
        graft_value x = graft_ml_rows(b, graft_ml_cast(b, graft_data(b, (int)i), GRAFT_F32));
        graft_node *rows = GRAFT_EMIT(b, "Flatten", x);
        graft_set_int(rows, "axis", 1);
        graft_node *filled = GRAFT_EMIT(b, "Pad", graft_output(rows, 0));
        graft_set_ints(filled, "pads", GRAFT_INTS(0, 0, 0, widths.data[i]));
        graft_node *cut = GRAFT_EMIT(b, "Slice", graft_output(filled, 0));
        graft_set_ints(cut, "starts", GRAFT_INTS(0));
        graft_set_ints(cut, "ends", GRAFT_INTS(widths.data[i]));
        graft_set_ints(cut, "axes", GRAFT_INTS(1));
        parts[i] = graft_output(cut, 0);
    }
    graft_node *joined = parts ? graft_emit(b, "Concat", parts, widths.len) : NULL;
    graft_set_int(joined, "axis", 1);
    return graft_yield(b, 0, graft_output(joined, 0));
}

const graft_plugin graft_onnx_ml_features[] = {
    {"ai.onnx.ml::1::DictVectorizer", .op = "MapToRow", .parse = parse_dictionary},
    {"ai.onnx.ml::1::CastMap", .op = "MapToRow", .parse = parse_cast_map},
    {"ai.onnx.ml::1::FeatureVectorizer", .parse = parse_vectorizer, .expand = expand_vectorizer},
    {"ai.onnx.ml::1::ArrayFeatureExtractor", .expand = expand_extractor},
    {"ai.onnx.ml::1::Binarizer", .parse = parse_binarizer, .expand = expand_binarizer},
    {"ai.onnx.ml::1::Scaler", .parse = parse_scaler, .expand = expand_scaler},
    {"ai.onnx.ml::1::Normalizer", .parse = parse_normalizer, .expand = expand_normalizer},
    {"ai.onnx.ml::1::Imputer", .parse = parse_imputer, .expand = expand_imputer},
    {0}};
