/* Running totals along an axis, which is an input except in LogCumSumExp. */
#include "cpu/kernels/elementwise/cast.h"
#include "ops/reduce/fold.h"

typedef struct {
    int64_t axis;
    bool exclusive, reverse;
} attrs;
static const graft_field fields[] = {
    GRAFT_FIELD(attrs, exclusive), GRAFT_FIELD(attrs, reverse), {0}};
static const graft_field axis_fields[] = {GRAFT_FIELD(attrs, axis), {0}};

static graft_status infer(graft_call *c) {
    const graft_tensor *axis = &c->in[1];
    GRAFT_REQUIRE(c->cx, !graft_shape_is_static(&axis->shape) || graft_tensor_count(axis) == 1,
                  "axis has shape %s, but must be one number", graft_shape_text(&axis->shape).text);
    return graft_infer_same(c);
}

static graft_status accumulate(graft_call *c, attrs a) {
    const graft_fold *fold = c->variant;
    const graft_tensor *in = &c->in[0];
    int axis = graft_resolve_axis(c->cx, in->shape.rank, a.axis);
    graft_dtype wide = graft_fold_type(fold, in->dtype);
    const graft_number *x = graft_widen(c->cx, in, wide);
    graft_number *y = graft_wide_output(c->cx, &c->out[0], wide);
    GRAFT_TRY(graft_ctx_status(c->cx));
    graft_slab s = graft_slab_around(&in->shape, axis);
    graft_fold_fn *step = graft_fold_step(fold, in->dtype);
    graft_number start = graft_fold_start(fold, in->dtype);
    for (size_t outer = 0; outer < s.outer; outer++)
        for (size_t k = 0, previous = 0; k < s.length; k++) {
            size_t at = (outer * s.length + (a.reverse ? s.length - 1 - k : k)) * s.inner;
            for (size_t i = 0; i < s.inner; i++) y[at + i] = k ? y[previous + i] : start;
            if (k || !a.exclusive) step(y + at, 1, x + (a.exclusive ? previous : at), 1, s.inner);
            previous = at;
        }
    graft_narrow(&c->out[0], wide, y);
    return GRAFT_OK;
}

static graft_status along_input(graft_call *c) {
    const attrs *a = c->attrs;
    return accumulate(c, (attrs){graft_load_int(&c->in[1], 0), a->exclusive, a->reverse});
}

static graft_status along_attribute(graft_call *c) {
    return accumulate(c, (attrs){.axis = ((const attrs *)c->attrs)->axis});
}

/* The items are the lines. */
typedef struct job {
    graft_scan_fn *kernel;
    graft_slab slab;
    attrs attrs;
    bool product;
    size_t size;
    const char *x;
    char *y;
    graft_number start; /* in the elements' type */
} job;

static void scan_lines(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    graft_slab s = j->slab;
    graft_scan scan = {.length = s.length - j->attrs.exclusive,
                       .spacing = s.inner == 1 ? s.length : 1,
                       .step = j->attrs.reverse ? -(ptrdiff_t)s.inner : (ptrdiff_t)s.inner,
                       .product = j->product};
    for (; begin < end; begin += scan.lines) {
        size_t column = begin % s.inner, at = (begin - column) * s.length + column;
        if (j->attrs.reverse) at += (s.length - 1) * s.inner;
        scan.lines = GRAFT_MIN(end - begin, GRAFT_SCAN_LINES);
        if (s.inner > 1) scan.lines = GRAFT_MIN(scan.lines, s.inner - column);
        for (size_t i = 0; j->attrs.exclusive && i < scan.lines; i++)
            memcpy(j->y + (at + i * scan.spacing) * j->size, &j->start, j->size);
        if (scan.length == 0) continue;
        scan.x = j->x + at * j->size;
        scan.y = j->y + (at + (j->attrs.exclusive ? (size_t)scan.step : 0)) * j->size;
        j->kernel(&scan);
    }
}

static graft_status fast(graft_call *c) {
    const graft_typed_kernels *kernels = GRAFT_KERNELS(c->cx, typed);
    const graft_tensor *in = &c->in[0];
    int axis = graft_resolve_axis(c->cx, in->shape.rank, graft_load_int(&c->in[1], 0));
    GRAFT_TRY(graft_ctx_status(c->cx));
    bool real = graft_dtype_is_float(in->dtype), is_long = graft_dtype_size(in->dtype) == 8;
    graft_dtype wide = graft_dtype_size(in->dtype) < 4 ? graft_wider_type(in->dtype) : in->dtype;
    job j = {real      ? (is_long ? kernels->scan_f64 : kernels->scan_f32)
             : is_long ? kernels->scan_i64
                       : kernels->scan_i32,
             graft_slab_around(&in->shape, axis),
             *(const attrs *)c->attrs,
             c->variant == &graft_fold_product,
             graft_dtype_size(wide),
             graft_cast_input(c->cx, in, wide),
             .y = graft_wide_output(c->cx, &c->out[0], wide)};
    GRAFT_TRY(graft_ctx_status(c->cx));
    graft_convert(wide, &j.start, GRAFT_BOOL, &j.product, 1);
    graft_parallel_for(c->cx, j.slab.outer * j.slab.inner,
                       graft_round_up(graft_grain(2 * j.slab.length), j.slab.inner > 1 ? 128 : 4),
                       scan_lines, &j);
    graft_cast_output(c->cx, &c->out[0], wide, j.y);
    return GRAFT_OK;
}

static graft_status prepare(graft_call *c) {
    graft_use_kernel(c, "scan_typed", fast, 0);
    return graft_ctx_status(c->cx);
}

static const graft_port inputs[] = {{"x", GRAFT_NUMERIC}, {"axis", GRAFT_INDEX}, {0}};
static const graft_port result[] = {{"y", GRAFT_NUMERIC}, {0}};

const graft_op graft_ops_running[] = {
    {"CumSum", inputs, result, fields, infer, along_input, prepare, .variant = &graft_fold_sum,
     .flags = GRAFT_OP_ANY_SHAPE},
    {"CumProd", inputs, result, fields, infer, along_input, prepare, .variant = &graft_fold_product,
     .flags = GRAFT_OP_ANY_SHAPE},
    {"LogCumSumExp", GRAFT_PORTS({"x", GRAFT_FLOAT}), result, axis_fields, graft_infer_same,
     along_attribute, .variant = &graft_fold_log_sum_exp, .flags = GRAFT_OP_ANY_SHAPE},
    {0}};
