/* LinearClassifier and LinearRegressor. */
#include "ml.h"

static graft_status parse_model(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_copy_floats(src, dst, "coefficients");
    graft_ml_table(src, dst, "intercepts", GRAFT_NAMES("intercepts"));
    graft_ml_parse_transform(src, dst);
    return GRAFT_OK;
}

static graft_status parse_regressor(const graft_onnx_node *src, graft_node *dst) {
    graft_set_int(dst, "targets", graft_onnx_int(src, "targets", 1));
    return parse_model(src, dst);
}

static graft_status parse_classifier(const graft_onnx_node *src, graft_node *dst) {
    graft_ml_table(src, dst, "labels", GRAFT_NAMES("classlabels_strings", "classlabels_ints"));
    const graft_tensor *labels = graft_get_tensor(dst, "labels");
    GRAFT_REQUIRE(graft_onnx_ctx(src), labels, "the class labels are missing");
    bool one_score = labels->shape.dims[0] == 2 && graft_onnx_floats(src, "intercepts").len == 1;
    graft_set_int(dst, "targets", one_score ? 1 : labels->shape.dims[0]);
    graft_set_bool(dst, "one_score", one_score);
    graft_onnx_has(src, "multi_class"); /* says how it was trained; post_transform has the effect */
    return parse_model(src, dst);
}

static graft_status emit_scores(const graft_node *node, graft_builder *b, graft_value *scores) {
    graft_floats coefficients = graft_get_floats(node, "coefficients");
    int64_t targets = graft_get_int(node, "targets"), count = (int64_t)coefficients.len;
    GRAFT_REQUIRE(graft_node_ctx(node), targets > 0 && count % targets == 0,
                  "%lld coefficients do not make %lld rows", (long long)count, (long long)targets);
    graft_node *weights = GRAFT_EMIT(
        b, "Transpose",
        graft_const(b, GRAFT_F32, GRAFT_INTS(targets, count / targets), coefficients.data));
    graft_set_ints(weights, "perm", GRAFT_INTS(1, 0));
    graft_value x = graft_ml_rows(b, graft_ml_cast(b, graft_data(b, 0), GRAFT_F32));
    graft_value intercepts = graft_ml_constant(b, node, "intercepts");
    *scores = GRAFT_APPLY(b, "MatMul", x, graft_output(weights, 0));
    if (intercepts) *scores = GRAFT_APPLY(b, "Add", *scores, intercepts);
    return GRAFT_OK;
}

static graft_status expand_regressor(const graft_node *node, graft_builder *b) {
    graft_value scores;
    GRAFT_TRY(emit_scores(node, b, &scores));
    return graft_yield(b, 0, graft_ml_transform(b, node, scores));
}

static graft_status expand_classifier(const graft_node *node, graft_builder *b) {
    graft_value scores;
    GRAFT_TRY(emit_scores(node, b, &scores));
    return graft_ml_classify(
        b, node, graft_get_bool(node, "one_score") ? graft_ml_both_classes(b, scores, 0) : scores);
}

const graft_plugin graft_onnx_ml_linear[] = {
    {"ai.onnx.ml::1::LinearClassifier", .parse = parse_classifier, .expand = expand_classifier},
    {"ai.onnx.ml::1::LinearRegressor", .parse = parse_regressor, .expand = expand_regressor},
    {0}};
