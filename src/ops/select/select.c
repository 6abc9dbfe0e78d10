/* Trilu, Compress and ReverseSequence: the contents of another input say which elements go where.
 */
#include "ops/move/move.h"

typedef struct {
    bool upper;
} trilu_attrs;
static const graft_field trilu_fields[] = {GRAFT_FIELD_OR(trilu_attrs, upper, 1), {0}};

static graft_status infer_trilu(graft_call *c) {
    const graft_shape *k = &c->in[1].shape;
    GRAFT_REQUIRE(c->cx, c->in[0].shape.rank >= 2, "the input has rank %d, not 2 or more",
                  c->in[0].shape.rank);
    GRAFT_REQUIRE(c->cx,
                  !graft_present(&c->in[1]) ||
                      !graft_dims_differ(graft_shape_product(k, 0, k->rank), 1),
                  "'k' must be a scalar");
    return graft_infer_same(c);
}

static void trilu_task(void *arg, size_t begin, size_t end, int worker) {
    const graft_call *c = arg;
    (void)worker;
    const int64_t *dims = c->in[0].shape.dims + c->in[0].shape.rank - 2;
    bool upper = ((const trilu_attrs *)c->attrs)->upper;
    int64_t k = graft_present(&c->in[1]) ? graft_load_int(&c->in[1], 0) : 0;
    k = GRAFT_MAX(-dims[0], GRAFT_MIN(k, dims[1]));
    size_t size = graft_dtype_size(c->in[0].dtype), row_bytes = (size_t)dims[1] * size;
    for (size_t row = begin; row < end; row++) {
        int64_t column = (int64_t)row % dims[0] + k + !upper;
        size_t left = (size_t)GRAFT_MAX(0, GRAFT_MIN(column, dims[1])) * size;
        size_t kept = upper ? row_bytes - left : left, first = upper ? left : 0;
        char *y = (char *)c->out[0].data + row * row_bytes;
        const char *x = (const char *)c->in[0].data + row * row_bytes;
        if (y != x) memcpy(y + first, x + first, kept);
        memset(y + left - first, 0, row_bytes - kept);
    }
}

static graft_status trilu(graft_call *c) {
    graft_around x = graft_around_axis(&c->in[0].shape, c->in[0].shape.rank - 1);
    graft_parallel_for(c->cx, x.outer, graft_grain(x.length * 2), trilu_task, c);
    return GRAFT_OK;
}

typedef struct {
    int64_t axis;
    bool flatten; /* ONNX's "no axis" */
} compress_attrs;
static const graft_field compress_fields[] = {
    GRAFT_FIELD(compress_attrs, axis), GRAFT_FIELD(compress_attrs, flatten), {0}};

static graft_shape compressed_shape(const graft_call *c, int *axis) {
    const compress_attrs *a = c->attrs;
    return graft_shape_along(c->cx, &c->in[0].shape, a->flatten, a->axis, axis);
}

static graft_status infer_compress(graft_call *c) {
    GRAFT_REQUIRE(c->cx, c->in[1].shape.rank == 1, "the condition has rank %d, not 1",
                  c->in[1].shape.rank);
    int axis;
    graft_shape y = compressed_shape(c, &axis);
    y.dims[axis] = GRAFT_UNKNOWN;
    return graft_declare_moved(c, y);
}

static graft_status compress(graft_call *c) {
    int axis;
    graft_shape y = compressed_shape(c, &axis);
    graft_around x = graft_around_axis(&y, axis);
    const uint8_t *condition = c->in[1].data;
    size_t given = graft_tensor_count(&c->in[1]), count = 0;
    int64_t *indices = graft_scratch(c->cx, given + 1, sizeof *indices);
    if (!indices) return graft_ctx_status(c->cx);
    for (size_t i = 0; i < given; i++) {
        indices[count] = (int64_t)i;
        count += condition[i] != 0;
    }
    if (count && indices[count - 1] >= y.dims[axis])
        return graft_bad_index(c->cx, indices[count - 1], y.dims[axis]);
    y.dims[axis] = (int64_t)count;
    GRAFT_TRY(graft_allocate_output(c, 0, c->in[0].dtype, y));
    graft_take(c, x, indices, count);
    return GRAFT_OK;
}

typedef struct {
    int64_t batch_axis, time_axis;
} reverse_attrs;
static const graft_field reverse_fields[] = {
    GRAFT_FIELD_OR(reverse_attrs, batch_axis, 1), GRAFT_FIELD(reverse_attrs, time_axis), {0}};

static graft_status infer_reverse(graft_call *c) {
    const reverse_attrs *a = c->attrs;
    const graft_shape *x = &c->in[0].shape;
    GRAFT_REQUIRE(c->cx, x->rank >= 2, "the input has rank %d, not 2 or more", x->rank);
    GRAFT_REQUIRE(c->cx,
                  (a->batch_axis == 0 || a->batch_axis == 1) && a->time_axis == !a->batch_axis,
                  "one of 'batch_axis' and 'time_axis' must be 0, and the other 1");
    GRAFT_REQUIRE(c->cx, graft_shape_merge(&GRAFT_SHAPE(x->dims[a->batch_axis]), &c->in[1].shape),
                  "'sequence_lens' must have one length for each sample");
    return graft_infer_same(c);
}

static graft_status reverse(graft_call *c) {
    const reverse_attrs *a = c->attrs;
    const graft_tensor *x = &c->in[0];
    int64_t strides[GRAFT_MAX_RANK], steps = x->shape.dims[a->time_axis];
    graft_strides(&x->shape, strides);
    int64_t step = strides[a->time_axis];
    graft_copy_input(c);
    for (int64_t sample = 0; sample < x->shape.dims[a->batch_axis]; sample++) {
        int64_t length = ((const int64_t *)c->in[1].data)[sample];
        GRAFT_REQUIRE(c->cx, length >= 0 && length <= steps,
                      "sequence length %" PRId64 " is out of range for %" PRId64 " steps", length,
                      steps);
        if (length < 2) continue;
        int64_t first = sample * strides[a->batch_axis];
        const graft_copy_axis axes[] = {{length, step, -step}, {strides[1], 1, 1}};
        graft_copy_strided(c->cx, graft_element(&c->out[0], first),
                           graft_element(x, first + (length - 1) * step),
                           graft_dtype_size(x->dtype), axes, 2);
    }
    return GRAFT_OK;
}

const graft_op graft_ops_select[] = {
    {"Trilu", GRAFT_PORTS({"input", GRAFT_ANY_TENSOR}, {"k", GRAFT_INDEX | GRAFT_MAY_OMIT}),
     GRAFT_MOVED_OUTPUT, trilu_fields, infer_trilu, trilu, graft_edit_in_place,
     .flags = GRAFT_OP_SYMBOLIC},
    {"Compress", GRAFT_PORTS({"input", GRAFT_ANY_TENSOR}, {"condition", GRAFT_TYPE(GRAFT_BOOL)}),
     GRAFT_MOVED_OUTPUT, compress_fields, infer_compress, compress,
     .flags = GRAFT_OP_SYMBOLIC | GRAFT_OP_DYNAMIC},
    {"ReverseSequence",
     GRAFT_PORTS({"input", GRAFT_ANY_TENSOR}, {"sequence_lens", GRAFT_TYPE(GRAFT_I64)}),
     GRAFT_MOVED_OUTPUT, reverse_fields, infer_reverse, reverse, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
