/* What the plugins of Ascend's dialect share. */
#ifndef GRAFT_ONNX_PLUGINS_ASCEND_DIALECT_H
#define GRAFT_ONNX_PLUGINS_ASCEND_DIALECT_H

#include "base/dtype.h"
#include "base/memory.h"
#include "base/shape.h"
#include "onnx/plugins/copy.h"
#include "onnx/plugins/emit.h"

/* The rows of an operator that torch_npu writes into its own domain, and CANN also takes in ONNX's.
 */
/* clang-format off */
#define NPU_ROWS(name, ...) {"npu::1::" name, __VA_ARGS__}, {"ai.onnx::11::" name, __VA_ARGS__}
/* clang-format on */

#define F16_F32 (GRAFT_TYPE(GRAFT_F16) | GRAFT_TYPE(GRAFT_F32))
#define FLOATS (F16_F32 | GRAFT_TYPE(GRAFT_BF16))

/* Checks an input's element type, once that is known. The node's output stands for the input. */
static inline graft_node *expect(graft_builder *b, const graft_node *node, int input,
                                 const char *name, uint64_t types, graft_value like) {
    graft_value x = graft_data(b, input);
    if (!x) graft_fail(graft_node_ctx(node), GRAFT_INVALID, "input '%s' is missing", name);
    graft_node *check = GRAFT_EMIT(b, "Expect", x, like);
    graft_set_string(check, "name", name);
    graft_set_int(check, "types", (int64_t)types);
    return check;
}

/* The same for an input that has the type of the first, whose name is `first`. */
static inline graft_node *expect_like(graft_builder *b, const graft_node *node, int input,
                                      const char *name, const char *first) {
    graft_node *check = expect(b, node, input, name, GRAFT_ANY_TENSOR, graft_data(b, 0));
    graft_set_string(check, "like_name", first);
    graft_set_bool(check, "same_type", true);
    return check;
}

static inline graft_value of_rank(graft_node *check, int least, int most) {
    graft_set_int(check, "min_rank", least);
    graft_set_int(check, "max_rank", most);
    return graft_output(check, 0);
}

static inline graft_value cast(graft_builder *b, graft_value x, graft_dtype to) {
    graft_node *node = GRAFT_EMIT(b, "Cast", x);
    graft_set_dtype(node, "to", to);
    return graft_output(node, 0);
}

/* The dialect computes in float32 and rounds once, to the type of the node's first input. */
static inline graft_value wide(graft_builder *b, graft_value x) { return cast(b, x, GRAFT_F32); }
static inline graft_status yield_rounded(graft_builder *b, int index, graft_value value) {
    return graft_yield(b, index, GRAFT_APPLY(b, "CastLike", value, graft_data(b, 0)));
}

/* An input that may be absent. torch_npu writes an absent one as an empty constant. */
static inline graft_value optional(graft_builder *b, int input) {
    const graft_tensor *constant = graft_value_constant(graft_data(b, input));
    return constant && !graft_tensor_count(constant) ? NULL : graft_data(b, input);
}

static inline graft_value real(graft_builder *b, double value) {
    return graft_const_float(b, GRAFT_F32, value);
}

static inline graft_value last_dim(graft_builder *b, graft_value x) {
    return graft_emit_slice(b, GRAFT_APPLY(b, "Shape", x), 0, -1, INT64_MAX);
}

static inline graft_value concat(graft_builder *b, const graft_value *parts, size_t count,
                                 int64_t axis) {
    graft_node *node = graft_emit(b, "Concat", parts, count);
    graft_set_int(node, "axis", axis);
    return graft_output(node, 0);
}

static inline graft_value expand_to(graft_builder *b, graft_value x, graft_value shape) {
    graft_node *node = GRAFT_EMIT(b, "Expand", x);
    graft_set_from_value(node, "shape", shape);
    return graft_output(node, 0);
}

/* The axis is dropped. */
static inline graft_value reduce(graft_builder *b, const char *op, graft_value x, int64_t axis) {
    graft_node *node = GRAFT_EMIT(b, op, x);
    graft_set_ints(node, "axis", GRAFT_INTS(axis));
    graft_set_bool(node, "keep_dims", false);
    return graft_output(node, 0);
}

/* For each element of x, how many of the list are at most that, as int32. */
static inline graft_value count_at_most(graft_builder *b, graft_value list, graft_value x) {
    graft_value within = GRAFT_APPLY(b, "LessOrEqual", list, graft_emit_unsqueeze(b, x, -1));
    return reduce(b, "ReduceSum", cast(b, within, GRAFT_I32), -1);
}

/* `count` bytes, which are 1 at the listed places and 0 elsewhere. */
static inline graft_value flag_places(graft_builder *b, graft_value places, graft_value count) {
    graft_value ones =
        expand_to(b, graft_const_int(b, GRAFT_U8, 1), GRAFT_APPLY(b, "Shape", places));
    return GRAFT_APPLY(b, "ScatterElements", expand_to(b, graft_const_int(b, GRAFT_U8, 0), count),
                       places, ones);
}

#endif
