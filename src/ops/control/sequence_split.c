/* Between a tensor and the sequence of its parts. */
#include "ops/control/control.h"

typedef struct {
    int64_t axis;
    bool keepdims, new_axis;
} attrs;
static const graft_field split_fields[] = {
    GRAFT_FIELD(attrs, axis), GRAFT_FIELD_OR(attrs, keepdims, 1), {0}};
static const graft_field concat_fields[] = {
    GRAFT_FIELD(attrs, axis), GRAFT_FIELD(attrs, new_axis), {0}};

static graft_status infer_split(graft_call *c) {
    const attrs *a = c->attrs;
    if (c->in[0].shape.rank >= 0) graft_resolve_axis(c->cx, c->in[0].shape.rank, a->axis);
    GRAFT_REQUIRE(c->cx, c->in[1].shape.rank <= 1, "'split' must be a scalar or a vector");
    return graft_declare_output(c, 0, GRAFT_SEQUENCE, graft_shape_of_rank(1));
}

static const graft_tensor *cut(graft_call *c, int axis, int64_t start, int64_t length) {
    const attrs *a = c->attrs;
    graft_tensor *part = graft_result_memory(c->cx, sizeof *part);
    if (!part) return NULL;
    *part = c->in[0];
    part->shape.dims[axis] = length;
    part->data = graft_result_memory(c->cx, graft_tensor_bytes(part));
    if (part->data) graft_copy_along(c->cx, part, 0, &c->in[0], start, axis, length);
    if (!a->keepdims && !graft_present(&c->in[1]))
        part->shape = graft_shape_without(&part->shape, axis);
    return part;
}

static graft_status split(graft_call *c) {
    const attrs *a = c->attrs;
    const graft_tensor *sizes = &c->in[1];
    int axis = graft_resolve_axis(c->cx, c->in[0].shape.rank, a->axis);
    bool listed = graft_present(sizes) && sizes->shape.rank == 1;
    int64_t whole = c->in[0].shape.dims[axis], start = 0;
    int64_t chunk = graft_present(sizes) && !listed ? graft_load_int(sizes, 0) : 1;
    GRAFT_REQUIRE(c->cx, chunk > 0, "'split' is %lld, but must be positive", (long long)chunk);
    size_t count =
        listed ? graft_tensor_count(sizes) : graft_ceil_div((size_t)whole, (size_t)chunk);
    GRAFT_TRY(graft_allocate_output(c, 0, GRAFT_SEQUENCE, GRAFT_SHAPE((int64_t)count)));
    size_t i = 0;
    for (; i < count; i++) {
        int64_t length = listed ? graft_load_int(sizes, i) : GRAFT_MIN(chunk, whole - start);
        if (length < 0 || length > whole - start) break;
        graft_items(&c->out[0])[i] = cut(c, axis, start, length);
        GRAFT_TRY(graft_ctx_status(c->cx));
        start += length;
    }
    GRAFT_REQUIRE(c->cx, i == count && start == whole,
                  "'split' does not add up to %lld, the length of axis %d", (long long)whole, axis);
    return GRAFT_OK;
}

static graft_status infer_concat(graft_call *c) {
    return graft_declare_output(c, 0, GRAFT_UNDEFINED, GRAFT_UNKNOWN_SHAPE);
}

static graft_tensor part_at(const graft_call *c, size_t index, int axis) {
    graft_tensor part = *graft_items(&c->in[0])[index];
    if (((const attrs *)c->attrs)->new_axis && axis <= part.shape.rank)
        part.shape = graft_shape_with(c->cx, &part.shape, axis, 1);
    return part;
}

static graft_status concat(graft_call *c) {
    const attrs *a = c->attrs;
    size_t count = graft_tensor_count(&c->in[0]);
    GRAFT_REQUIRE(c->cx, count, "the sequence is empty");
    const graft_tensor **items = graft_items(&c->in[0]);
    int axis = graft_resolve_axis(c->cx, items[0]->shape.rank + a->new_axis, a->axis);
    GRAFT_TRY(graft_ctx_status(c->cx));
    graft_tensor whole = part_at(c, 0, axis);
    int64_t length = 0;
    for (size_t i = 0; i < count; i++) {
        graft_tensor part = part_at(c, i, axis);
        whole.shape.dims[axis] = part.shape.dims[axis];
        GRAFT_REQUIRE(c->cx,
                      part.dtype == whole.dtype && graft_shape_equal(&part.shape, &whole.shape),
                      "%s%s and %s%s cannot be joined along axis %d", graft_dtype_name(whole.dtype),
                      graft_shape_text(&items[0]->shape).text, graft_dtype_name(part.dtype),
                      graft_shape_text(&items[i]->shape).text, axis);
        length = graft_dim_add(c->cx, length, part.shape.dims[axis]);
    }
    whole.shape.dims[axis] = length;
    GRAFT_TRY(graft_allocate_output(c, 0, whole.dtype, whole.shape));
    int64_t start = 0;
    for (size_t i = 0; i < count; i++) {
        graft_tensor part = part_at(c, i, axis);
        graft_copy_along(c->cx, &c->out[0], start, &part, 0, axis, part.shape.dims[axis]);
        start += part.shape.dims[axis];
    }
    return GRAFT_OK;
}

const graft_op graft_ops_sequence_split[] = {
    {"SplitToSequence",
     GRAFT_PORTS({"input", GRAFT_ANY_TENSOR}, {"split", GRAFT_INDEX | GRAFT_MAY_OMIT}),
     GRAFT_PORTS({"output_sequence", GRAFT_TYPE(GRAFT_SEQUENCE)}), split_fields, infer_split, split,
     .flags = GRAFT_CONTROL_FLAGS},
    {"ConcatFromSequence", GRAFT_PORTS({"input_sequence", GRAFT_TYPE(GRAFT_SEQUENCE)}),
     GRAFT_PORTS({"concat_result", GRAFT_ANY_TENSOR}), concat_fields, infer_concat, concat,
     .flags = GRAFT_CONTROL_FLAGS},
    {0}};
