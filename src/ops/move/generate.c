/* Range, EyeLike and OneHot: tensors made from a few numbers. */
#include "cpu/kernels/elementwise/cast.h"
#include "ops/move/move.h"

/* The bounds are tensors so that they keep their type. The input only gives the output's. */
typedef struct {
    const graft_tensor *start, *limit, *delta;
} range_attrs;
static const graft_field range_fields[] = {GRAFT_FIELD(range_attrs, start),
                                           GRAFT_FIELD(range_attrs, limit),
                                           GRAFT_FIELD(range_attrs, delta),
                                           {0}};

static graft_status count_integers(graft_ctx *cx, const range_attrs *a, int64_t *count) {
    int64_t start = graft_load_int(a->start, 0), limit = graft_load_int(a->limit, 0);
    int64_t delta = graft_load_int(a->delta, 0);
    if (graft_is_symbol(start) || graft_is_symbol(limit) || graft_is_symbol(delta)) {
        *count = start == 0 && delta == 1 && limit != GRAFT_ANY_VALUE ? limit : GRAFT_UNKNOWN;
        return GRAFT_OK;
    }
    *count = 0;
    if (delta > 0 ? limit <= start : limit >= start) return GRAFT_OK;
    uint64_t distance = (uint64_t)GRAFT_MAX(start, limit) - (uint64_t)GRAFT_MIN(start, limit);
    uint64_t steps = graft_ceil_div(distance, delta > 0 ? (uint64_t)delta : -(uint64_t)delta);
    GRAFT_REQUIRE(cx, steps <= GRAFT_MAX_SIZE, "the range is too long");
    *count = (int64_t)steps;
    return GRAFT_OK;
}

static graft_status count_reals(graft_ctx *cx, const range_attrs *a, int64_t *count) {
    double steps = (graft_load(a->limit, 0) - graft_load(a->start, 0)) / graft_load(a->delta, 0);
    if (a->start->dtype != GRAFT_F64 && fabs(steps) < 1 << 24)
        steps = (float)steps; /* so that 0.3f in steps of 0.1f does not gain an element */
    GRAFT_REQUIRE(cx, steps <= (double)GRAFT_MAX_SIZE, "the range is too long, or not a number");
    *count = steps > 0 ? (int64_t)ceil(steps) : 0;
    return GRAFT_OK;
}

static graft_status infer_range(graft_call *c) {
    const range_attrs *a = c->attrs;
    const graft_tensor *bounds[] = {a->start, a->limit, a->delta};
    graft_dtype dtype = c->in[0].dtype;
    int64_t count = GRAFT_UNKNOWN;
    for (size_t i = 0; i < GRAFT_LEN(bounds); i++) {

        GRAFT_REQUIRE(c->cx,
                      bounds[i] && bounds[i]->dtype == dtype && graft_tensor_count(bounds[i]) == 1,
                      "'start', 'limit' and 'delta' must be scalars of one type");
    }
    GRAFT_REQUIRE(c->cx, graft_load(a->delta, 0) != 0, "'delta' is 0");
    GRAFT_TRY((graft_dtype_is_float(dtype) ? count_reals : count_integers)(c->cx, a, &count));
    return graft_declare_moved(c, GRAFT_SHAPE(count));
}

static graft_status range(graft_call *c) {
    const range_attrs *a = c->attrs;
    const graft_tensor *y = &c->out[0];
    graft_dtype wide = graft_dtype_is_float(y->dtype) ? GRAFT_F64 : GRAFT_I64;
    void *buffer = graft_wide_output(c->cx, y, wide);
    if (!buffer) return graft_ctx_status(c->cx);
    size_t count = graft_tensor_count(y);
    if (wide == GRAFT_F64) {
        double start = graft_load(a->start, 0), delta = graft_load(a->delta, 0);
        for (size_t i = 0; i < count; i++) ((double *)buffer)[i] = start + (double)i * delta;
    } else {
        uint64_t start = (uint64_t)graft_load_int(a->start, 0);
        uint64_t delta = (uint64_t)graft_load_int(a->delta, 0);
        for (size_t i = 0; i < count; i++) ((uint64_t *)buffer)[i] = start + i * delta;
    }
    graft_cast_output(c->cx, y, wide, buffer);
    return GRAFT_OK;
}

typedef struct {
    graft_dtype dtype; /* undefined: the input's */
    int64_t k;
} eye_attrs;
static const graft_field eye_fields[] = {
    GRAFT_FIELD(eye_attrs, dtype), GRAFT_FIELD(eye_attrs, k), {0}};

static graft_status infer_eye(graft_call *c) {
    const eye_attrs *a = c->attrs;
    graft_dtype dtype = a->dtype == GRAFT_UNDEFINED ? c->in[0].dtype : a->dtype;
    GRAFT_REQUIRE(c->cx, c->in[0].shape.rank == 2, "the input has rank %d, not 2",
                  c->in[0].shape.rank);
    GRAFT_REQUIRE(c->cx, graft_dtype_in(dtype, GRAFT_SCALAR_TYPES), "the output cannot be %s",
                  graft_dtype_name(dtype));
    return graft_declare_output(c, 0, dtype, c->in[0].shape);
}

static graft_status eye(graft_call *c) {
    const graft_tensor *y = &c->out[0];
    int64_t k = ((const eye_attrs *)c->attrs)->k;
    int64_t rows = y->shape.dims[0], columns = y->shape.dims[1];
    memset(y->data, 0, graft_tensor_bytes(y));
    if (k <= -rows) return GRAFT_OK;
    for (int64_t row = GRAFT_MAX(-k, 0); row < rows && row + k < columns; row++)
        graft_store_int(y, (size_t)(row * columns + row + k), 1);
    return GRAFT_OK;
}

typedef struct {
    int64_t depth, axis;
    bool negative_is_off; /* as in opset 9; later, a negative index counts from the end */
} hot_attrs;
static const graft_field hot_fields[] = {GRAFT_FIELD(hot_attrs, depth),
                                         GRAFT_FIELD_OR(hot_attrs, axis, -1),
                                         GRAFT_FIELD(hot_attrs, negative_is_off),
                                         {0}};

static graft_status infer_one_hot(graft_call *c) {
    const hot_attrs *a = c->attrs;
    const graft_shape *x = &c->in[0].shape, *values = &c->in[1].shape;
    GRAFT_REQUIRE(c->cx, !graft_dims_differ(graft_shape_product(values, 0, values->rank), 2),
                  "'values' must have two elements");
    int axis = graft_resolve_axis(c->cx, x->rank + 1, a->axis);
    graft_shape y = *x;
    y.rank = axis;
    graft_shape_append(c->cx, &y, graft_dim_from_attr(c->cx, "depth", a->depth));
    for (int i = axis; i < x->rank; i++) graft_shape_append(c->cx, &y, x->dims[i]);
    GRAFT_TRY(graft_ctx_status(c->cx));
    return graft_declare_output(c, 0, c->in[1].dtype, y);
}

static graft_status one_hot(graft_call *c) {
    const hot_attrs *a = c->attrs;
    const graft_tensor *y = &c->out[0];
    const int64_t *indices = graft_widen(c->cx, &c->in[0], GRAFT_I64);
    if (!indices) return graft_ctx_status(c->cx);
    graft_around n =
        graft_around_axis(&y->shape, graft_resolve_axis(c->cx, y->shape.rank, a->axis));
    size_t size = graft_dtype_size(y->dtype);
    const char *off = c->in[1].data, *on = off + size;
    bool wraps = !a->negative_is_off && c->in[0].dtype != GRAFT_U64;
    graft_fill(c->cx, y->data, off, size, graft_tensor_count(y));
    for (size_t o = 0; o < n.outer; o++) {
        for (size_t i = 0; i < n.inner; i++) {
            int64_t index = *indices++;
            if (index < 0 && wraps) index += a->depth;
            if (index < 0 || index >= a->depth) continue;
            memcpy((char *)y->data + ((o * n.length + (size_t)index) * n.inner + i) * size, on,
                   size);
        }
    }
    return GRAFT_OK;
}

const graft_op graft_ops_generate[] = {
    {"Range", GRAFT_PORTS({"like", GRAFT_FLOAT | GRAFT_SIGNED | GRAFT_SHAPE_ONLY}),
     GRAFT_MOVED_OUTPUT, range_fields, infer_range, range, .flags = GRAFT_OP_ANY_SHAPE},
    {"EyeLike", GRAFT_PORTS({"input", GRAFT_SCALAR_TYPES | GRAFT_SHAPE_ONLY}), GRAFT_MOVED_OUTPUT,
     eye_fields, infer_eye, eye, .flags = GRAFT_OP_SYMBOLIC},
    {"OneHot", GRAFT_PORTS({"indices", GRAFT_NUMERIC}, {"values", GRAFT_ANY_TENSOR}),
     GRAFT_MOVED_OUTPUT, hot_fields, infer_one_hot, one_hot, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
