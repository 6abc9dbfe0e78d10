/* SVMClassifier and SVMRegressor, with the layouts of libsvm. The specification names the
 * attributes only, so the scores and labels are those that ONNX Runtime gives. The arithmetic is in
 * float64: a decision is a small difference of large sums. */
#include "ml.h"
#include <string.h>

enum { LINEAR, POLY, RBF, SIGMOID };
enum { NONE, SOFTMAX, LOGISTIC }; /* of post_transform */
enum { GAMMA, COEF0, DEGREE };

static graft_status parse_machine(const graft_onnx_node *src, graft_node *dst) {
    graft_set_int(
        dst, "kernel",
        graft_onnx_choice(src, "kernel_type", GRAFT_NAMES("LINEAR", "POLY", "RBF", "SIGMOID")));
    static const char *const lists[] = {"kernel_params", "support_vectors", "coefficients", "rho"};
    for (size_t i = 0; i < GRAFT_LEN(lists); i++) graft_onnx_copy_floats(src, dst, lists[i]);
    GRAFT_REQUIRE(graft_onnx_ctx(src),
                  graft_get_floats(dst, "coefficients").len && graft_get_floats(dst, "rho").len,
                  "attributes 'coefficients' and 'rho' are required");
    graft_ml_parse_transform(src, dst);
    return GRAFT_OK;
}

static graft_status parse_regressor(const graft_onnx_node *src, graft_node *dst) {
    graft_onnx_copy_int(src, dst, "n_supports");
    graft_onnx_copy_bool(src, dst, "one_class");
    return parse_machine(src, dst);
}

static graft_status parse_classifier(const graft_onnx_node *src, graft_node *dst) {
    graft_ml_table(src, dst, "labels", GRAFT_NAMES("classlabels_strings", "classlabels_ints"));
    graft_onnx_copy_ints(src, dst, "vectors_per_class");
    graft_onnx_copy_floats(src, dst, "prob_a");
    graft_onnx_copy_floats(src, dst, "prob_b");
    return parse_machine(src, dst);
}

static graft_value wide(graft_builder *b, graft_ints dims, const float *values) {
    return graft_ml_cast(b, graft_const(b, GRAFT_F32, dims, values), GRAFT_F64);
}

static graft_value number(graft_builder *b, double value) {
    return graft_const_float(b, GRAFT_F64, value);
}

static graft_value transposed(graft_builder *b, graft_value matrix) {
    graft_node *node = GRAFT_EMIT(b, "Transpose", matrix);
    graft_set_ints(node, "perm", GRAFT_INTS(1, 0));
    return graft_output(node, 0);
}

static graft_value squared_lengths(graft_builder *b, graft_value matrix, int64_t axis) {
    graft_node *sum = GRAFT_EMIT(b, "SquareSumV1", matrix);
    graft_set_ints(sum, "axis", GRAFT_INTS(axis));
    graft_set_bool(sum, "keep_dims", true);
    return graft_output(sum, 0);
}

/* The kernel of each row of the input with each of `count` vectors, which the attribute holds. */
static graft_value emit_kernel(const graft_node *node, graft_builder *b, const char *name,
                               int64_t count, int64_t kernel) {
    graft_floats vectors = graft_get_floats(node, name),
                 given = graft_get_floats(node, "kernel_params");
    if (count <= 0 || !vectors.len || vectors.len % (size_t)count || (given.len && given.len < 3)) {
        graft_fail(graft_node_ctx(node), GRAFT_INVALID,
                   "'%s' does not hold %lld vectors, or 'kernel_params' not three numbers", name,
                   (long long)count);
        return NULL;
    }
    const float *p = given.len ? given.data : (const float[]){0, 0, 0};
    graft_value x = graft_ml_rows(b, graft_ml_cast(b, graft_data(b, 0), GRAFT_F64));
    graft_value columns =
        transposed(b, wide(b, GRAFT_INTS(count, (int64_t)vectors.len / count), vectors.data));
    graft_value dot = GRAFT_APPLY(b, "MatMul", x, columns);
    if (kernel == LINEAR) return dot;
    if (kernel == RBF) {
        graft_value lengths =
            GRAFT_APPLY(b, "Add", squared_lengths(b, x, 1), squared_lengths(b, columns, 0));
        graft_value distance =
            GRAFT_APPLY(b, "Sub", lengths, GRAFT_APPLY(b, "Mul", dot, number(b, 2)));
        return GRAFT_APPLY(b, "Exp", GRAFT_APPLY(b, "Mul", distance, number(b, -p[GAMMA])));
    }
    dot =
        GRAFT_APPLY(b, "Add", GRAFT_APPLY(b, "Mul", dot, number(b, p[GAMMA])), number(b, p[COEF0]));
    return kernel == POLY ? GRAFT_APPLY(b, "Pow", dot, number(b, p[DEGREE]))
                          : GRAFT_APPLY(b, "Tanh", dot);
}

/* A machine without support vectors is linear, and its coefficients are `rows` rows of weights. */
static graft_value emit_linear(const graft_node *node, graft_builder *b, int64_t rows) {
    return GRAFT_APPLY(b, "Add", emit_kernel(node, b, "coefficients", rows, LINEAR),
                       number(b, graft_get_floats(node, "rho").data[0]));
}

static graft_status expand_regressor(const graft_node *node, graft_builder *b) {
    int64_t count = graft_get_int(node, "n_supports");
    graft_floats weights = graft_get_floats(node, "coefficients");
    GRAFT_REQUIRE(graft_node_ctx(node), !count || weights.len == (size_t)count,
                  "there is not one coefficient for each support vector");
    graft_value y;
    if (count) {
        y = emit_kernel(node, b, "support_vectors", count, graft_get_int(node, "kernel"));
        y = GRAFT_APPLY(b, "MatMul", y, wide(b, GRAFT_INTS(count, 1), weights.data));
        y = GRAFT_APPLY(b, "Add", y, number(b, graft_get_floats(node, "rho").data[0]));
    } else {
        y = emit_linear(node, b, 1);
    }
    if (graft_get_bool(node, "one_class"))
        y = GRAFT_APPLY(b, "Where", GRAFT_APPLY(b, "Greater", y, number(b, 0)), number(b, 1),
                        number(b, -1));
    return graft_yield(b, 0, graft_ml_cast(b, graft_ml_transform(b, node, y), GRAFT_F32));
}

/* ---- One against one ---- */

static graft_value class_columns(graft_builder *b, graft_value matrix, int64_t first,
                                 int64_t count) {
    graft_node *slice = GRAFT_EMIT(b, "Slice", matrix);
    graft_set_ints(slice, "starts", GRAFT_INTS(first));
    graft_set_ints(slice, "ends", GRAFT_INTS(first + count));
    graft_set_ints(slice, "axes", GRAFT_INTS(1));
    return graft_output(slice, 0);
}

static graft_value columns_at(graft_builder *b, graft_value matrix, const int64_t *places,
                              size_t count) {
    graft_node *gather =
        GRAFT_EMIT(b, "Gather", matrix, graft_const_ints(b, (graft_ints){places, count}));
    graft_set_int(gather, "axis", 1);
    return graft_output(gather, 0);
}

/* A vector has a coefficient against each other class. Summed over its own class's vectors, those
 * give one half of a pair's decision. */
static graft_status emit_decisions(const graft_node *node, graft_builder *b, size_t classes,
                                   graft_value *decisions) {
    graft_ctx *cx = graft_node_ctx(node);
    graft_ints sizes = graft_get_ints(node, "vectors_per_class");
    graft_floats weights = graft_get_floats(node, "coefficients"),
                 rho = graft_get_floats(node, "rho");
    size_t pairs = classes * (classes - 1) / 2, count = 0;
    bool valid = sizes.len == classes && rho.len == pairs;
    for (size_t i = 0; valid && i < classes; count += (size_t)sizes.data[i++])
        valid = (size_t)sizes.data[i] <= weights.len;
    GRAFT_REQUIRE(cx, valid && weights.len == count * (classes - 1),
                  "'vectors_per_class', 'coefficients' and 'rho' do not fit %zu classes", classes);
    graft_value *halves = graft_scratch(cx, classes, sizeof(graft_value));
    int64_t *places = graft_scratch(cx, 2 * pairs, sizeof *places);
    if (!halves || !places) return graft_ctx_status(cx);
    graft_value kernel =
        emit_kernel(node, b, "support_vectors", (int64_t)count, graft_get_int(node, "kernel"));
    graft_value all = wide(b, GRAFT_INTS((int64_t)classes - 1, (int64_t)count), weights.data);
    for (size_t i = 0, first = 0, pair = 0; i < classes; first += (size_t)sizes.data[i++]) {
        halves[i] =
            GRAFT_APPLY(b, "MatMul", class_columns(b, kernel, (int64_t)first, sizes.data[i]),
                        transposed(b, class_columns(b, all, (int64_t)first, sizes.data[i])));
        for (size_t j = i + 1; j < classes; j++, pair++) {
            places[pair] = (int64_t)(i * (classes - 1) + j - 1);
            places[pairs + pair] = (int64_t)(j * (classes - 1) + i);
        }
    }
    graft_node *joined = graft_emit(b, "Concat", halves, classes);
    graft_set_int(joined, "axis", 1);
    graft_value sum = GRAFT_APPLY(b, "Add", columns_at(b, graft_output(joined, 0), places, pairs),
                                  columns_at(b, graft_output(joined, 0), places + pairs, pairs));
    *decisions = GRAFT_APPLY(b, "Add", sum, wide(b, GRAFT_INTS((int64_t)pairs), rho.data));
    return GRAFT_OK;
}

static graft_status expand_classifier(const graft_node *node, graft_builder *b) {
    const graft_tensor *labels = graft_get_tensor(node, "labels");
    GRAFT_REQUIRE(graft_node_ctx(node), labels && labels->shape.dims[0] > 1,
                  "it needs two class labels or more");
    int64_t classes = labels->shape.dims[0];
    if (!graft_get_floats(node, "support_vectors").len)
        return graft_ml_classify(b, node, emit_linear(node, b, classes));

    graft_value scores = NULL;
    GRAFT_TRY(emit_decisions(node, b, (size_t)classes, &scores));
    graft_node *contest = GRAFT_EMIT(b, "OneVsOne", scores);
    graft_inherit_attrs(contest, node);
    graft_set_int(contest, "classes", classes);
    graft_yield(
        b, 0,
        GRAFT_APPLY(b, "Gather", graft_ml_constant(b, node, "labels"), graft_output(contest, 0)));
    int64_t transform = graft_get_int(node, "post_transform");
    if (graft_get_floats(node, "prob_a").len)
        scores = graft_ml_transform(b, node, graft_output(contest, 1));
    else if (classes > 2)
        scores = graft_ml_transform(b, node, scores);
    else if (transform == LOGISTIC)
        scores = graft_ml_transform(b, node, graft_ml_both_classes(b, scores, 0));
    else
        scores = graft_ml_both_classes(b, scores, transform != NONE);
    return graft_yield(b, 1, graft_ml_cast(b, scores, GRAFT_F32));
}

const graft_plugin graft_onnx_ml_svm[] = {
    {"ai.onnx.ml::1::SVMClassifier", .parse = parse_classifier, .expand = expand_classifier},
    {"ai.onnx.ml::1::SVMRegressor", .parse = parse_regressor, .expand = expand_regressor},
    {0}};
