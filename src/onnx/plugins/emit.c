#include "onnx/plugins/emit.h"
#include <inttypes.h>

graft_status graft_onnx_refuse_input(const graft_onnx_node *src, int index, const char *name) {
    if (!graft_onnx_has_input(src, index)) return GRAFT_OK;
    return graft_fail(graft_onnx_ctx(src), GRAFT_UNSUPPORTED, "input '%s' is not supported", name);
}

graft_status graft_onnx_refuse_int(const graft_onnx_node *src, const char *name, int64_t only) {
    if (graft_onnx_int(src, name, only) == only) return GRAFT_OK;
    return graft_fail(graft_onnx_ctx(src), GRAFT_UNSUPPORTED,
                      "attribute '%s' is supported only as %" PRId64, name, only);
}

graft_status graft_onnx_parse_heads(const graft_onnx_node *src, graft_node *dst, const char *name,
                                    const char *as) {
    graft_onnx_require(src, name);
    int64_t heads = graft_onnx_int(src, name, 1);
    GRAFT_REQUIRE(graft_onnx_ctx(src), heads > 0 && heads <= INT32_MAX,
                  "attribute '%s' cannot be %" PRId64, name, heads);
    graft_set_int(dst, as, heads);
    return GRAFT_OK;
}

graft_value graft_emit_reshape(graft_builder *b, graft_value x, graft_ints shape) {
    graft_node *node = GRAFT_EMIT(b, "Reshape", x);
    graft_set_ints(node, "shape", shape);
    return graft_output(node, 0);
}

graft_value graft_emit_slice(graft_builder *b, graft_value x, int64_t axis, int64_t start,
                             int64_t end) {
    graft_node *node = GRAFT_EMIT(b, "Slice", x);
    graft_set_ints(node, "axes", GRAFT_INTS(axis));
    graft_set_ints(node, "starts", GRAFT_INTS(start));
    graft_set_ints(node, "ends", GRAFT_INTS(end));
    return graft_output(node, 0);
}

graft_value graft_emit_unsqueeze(graft_builder *b, graft_value x, int64_t axis) {
    graft_node *node = GRAFT_EMIT(b, "Unsqueeze", x);
    graft_set_ints(node, "axes", GRAFT_INTS(axis));
    return graft_output(node, 0);
}

graft_value graft_emit_transpose(graft_builder *b, graft_value x, graft_ints perm) {
    graft_node *node = GRAFT_EMIT(b, "Transpose", x);
    graft_set_ints(node, "perm", perm);
    return graft_output(node, 0);
}

graft_value graft_emit_gather(graft_builder *b, graft_value x, graft_value indices, int64_t axis) {
    graft_node *node = GRAFT_EMIT(b, "Gather", x, indices);
    graft_set_int(node, "axis", axis);
    return graft_output(node, 0);
}

graft_value graft_emit_reshape_to(graft_builder *b, graft_value x, const graft_value *dims,
                                  size_t count) {
    graft_value shape = graft_output(graft_emit(b, "Concat", dims, count), 0);
    graft_node *node = GRAFT_EMIT(b, "Reshape", x);
    graft_set_from_value(node, "shape", shape);
    graft_set_bool(node, "allowzero", true);
    return graft_output(node, 0);
}

graft_value graft_emit_slice_at(graft_builder *b, graft_value x, int64_t axis, graft_value start,
                                graft_value end) {
    graft_node *node = GRAFT_EMIT(b, "Slice", x);
    graft_set_ints(node, "axes", GRAFT_INTS(axis));
    graft_set_from_value(node, "starts", start ? start : graft_emit_size(b, 0));
    graft_set_from_value(node, "ends", end);
    return graft_output(node, 0);
}

graft_value graft_emit_size(graft_builder *b, int64_t size) {
    return graft_const_ints(b, GRAFT_INTS(size));
}

graft_value graft_emit_cast(graft_builder *b, graft_value x, graft_dtype to) {
    graft_node *node = GRAFT_EMIT(b, "Cast", x);
    graft_set_dtype(node, "to", to);
    return graft_output(node, 0);
}

graft_value graft_emit_dim(graft_builder *b, graft_value x, int64_t axis) {
    graft_node *node = GRAFT_EMIT(b, "Shape", x);
    graft_set_int(node, "start", axis);
    if (axis != -1) graft_set_int(node, "end", axis + 1);
    return graft_output(node, 0);
}

graft_value graft_emit_count_to(graft_builder *b, graft_value count) {
    graft_value zero = graft_const_int(b, GRAFT_I64, 0);
    graft_value limit = graft_emit_reshape(b, count, (graft_ints){0});
    graft_node *range = GRAFT_EMIT(b, "Range", zero);
    graft_set_from_value(range, "start", zero);
    graft_set_from_value(range, "limit", limit);
    graft_set_from_value(range, "delta", graft_const_int(b, GRAFT_I64, 1));
    return graft_output(range, 0);
}

graft_value graft_emit_flatten(graft_builder *b, graft_value x, int64_t axis) {
    graft_node *node = GRAFT_EMIT(b, "Flatten", x);
    graft_set_int(node, "axis", axis);
    return graft_output(node, 0);
}

graft_value graft_emit_expand(graft_builder *b, graft_value x, graft_value shape) {
    graft_node *node = GRAFT_EMIT(b, "Expand", x);
    graft_set_from_value(node, "shape", shape);
    return graft_output(node, 0);
}

graft_value graft_emit_sum(graft_builder *b, graft_value x, int64_t axis, bool keep_dims) {
    graft_node *node = GRAFT_EMIT(b, "ReduceSum", x);
    graft_set_ints(node, "axis", GRAFT_INTS(axis));
    graft_set_bool(node, "keep_dims", keep_dims);
    return graft_output(node, 0);
}

graft_value graft_emit_rms_norm(graft_builder *b, graft_value x, graft_value scale,
                                double epsilon) {
    graft_node *node = GRAFT_EMIT(b, "LayerNormalization", x, scale);
    graft_set_bool(node, "rms", true);
    graft_set_float(node, "epsilon", epsilon);
    return graft_output(node, 0);
}

graft_value graft_emit_dims(graft_builder *b, graft_value x, int64_t start, int64_t end) {
    return graft_emit_slice(b, GRAFT_APPLY(b, "Shape", x), 0, start, end);
}
