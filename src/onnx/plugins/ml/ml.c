#include "ml.h"

static graft_tensor vector(graft_dtype dtype, const void *data, size_t len) {
    return (graft_tensor){dtype, {1, {(int64_t)len}}, (void *)data};
}

static graft_tensor read_table(const graft_onnx_node *src, const char *name) {
    switch (graft_onnx_kind(src, name)) {
    case GRAFT_ATTR_NONE: return (graft_tensor){0};
    case GRAFT_ATTR_INTS:
        return vector(GRAFT_I64, graft_onnx_ints(src, name).data, graft_onnx_ints(src, name).len);
    case GRAFT_ATTR_FLOATS:
        return vector(GRAFT_F32, graft_onnx_floats(src, name).data,
                      graft_onnx_floats(src, name).len);
    case GRAFT_ATTR_STRINGS:
        return vector(GRAFT_STRING, graft_onnx_strings(src, name).data,
                      graft_onnx_strings(src, name).len);
    default: {
        const graft_tensor *t = graft_onnx_tensor(src, name);
        return t ? vector(t->dtype, t->data, graft_tensor_count(t)) : (graft_tensor){0};
    }
    }
}

graft_dtype graft_ml_table(const graft_onnx_node *src, graft_node *dst, const char *name,
                           const char *const *spellings) {
    graft_tensor table = {0};
    for (; *spellings; spellings++) {
        graft_tensor t = read_table(src, *spellings);
        if (!table.shape.dims[0] && t.dtype != GRAFT_UNDEFINED) table = t;
    }
    if (table.dtype != GRAFT_UNDEFINED) graft_set_tensor(dst, name, &table);
    return table.dtype;
}

graft_value graft_ml_constant(graft_builder *b, const graft_node *node, const char *name) {
    const graft_tensor *t = graft_get_tensor(node, name);
    return t && t->shape.dims[0] ? graft_const(b, t->dtype, (graft_ints){t->shape.dims, 1}, t->data)
                                 : NULL;
}

graft_value graft_ml_cast(graft_builder *b, graft_value x, graft_dtype dtype) {
    graft_node *cast = GRAFT_EMIT(b, "Cast", x);
    graft_set_dtype(cast, "to", dtype);
    return graft_output(cast, 0);
}

graft_value graft_ml_rows(graft_builder *b, graft_value x) {
    graft_node *rows = GRAFT_EMIT(b, "Expand", x);
    graft_set_ints(rows, "shape", GRAFT_INTS(1, 1));
    return graft_output(rows, 0);
}

static const char *const transform_names[] = {"NONE",         "SOFTMAX", "LOGISTIC",
                                              "SOFTMAX_ZERO", "PROBIT",  NULL};
static const char *const transform_ops[] = {"Identity", "Softmax", "Sigmoid", "SoftmaxZero",
                                            "Probit"};

void graft_ml_parse_transform(const graft_onnx_node *src, graft_node *dst) {
    const char *name = "post_transform";
    int64_t code = graft_onnx_kind(src, name) == GRAFT_ATTR_INT
                       ? graft_onnx_int(src, name, 0)
                       : graft_onnx_choice(src, name, transform_names);
    if ((uint64_t)code < GRAFT_LEN(transform_ops))
        graft_set_int(dst, name, code);
    else
        graft_fail(graft_onnx_ctx(src), GRAFT_INVALID, "%s %lld is unknown", name, (long long)code);
}

graft_value graft_ml_transform(graft_builder *b, const graft_node *node, graft_value scores) {
    int64_t code = graft_get_int(node, "post_transform");
    graft_node *transform = GRAFT_EMIT(b, transform_ops[code], scores);
    if (code == 1) graft_set_int(transform, "axis", -1);
    return graft_output(transform, 0);
}

graft_status graft_ml_classify(graft_builder *b, const graft_node *node, graft_value scores) {
    graft_value labels = graft_ml_constant(b, node, "labels");
    GRAFT_REQUIRE(graft_node_ctx(node), labels, "the class labels are missing");
    graft_node *best = GRAFT_EMIT(b, "ArgMax", scores);
    graft_set_int(best, "axis", 1);
    graft_set_bool(best, "keep_dims", false);
    graft_yield(b, 0, GRAFT_APPLY(b, "Gather", labels, graft_output(best, 0)));
    return graft_yield(b, 1, graft_ml_cast(b, graft_ml_transform(b, node, scores), GRAFT_F32));
}

graft_value graft_ml_both_classes(graft_builder *b, graft_value score, double offset) {
    graft_value other = GRAFT_APPLY(b, "Sub", graft_const_like(b, score, offset), score);
    graft_node *both = GRAFT_EMIT(b, "Concat", other, score);
    graft_set_int(both, "axis", 1);
    return graft_output(both, 0);
}
