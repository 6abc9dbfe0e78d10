/* Running totals along an axis, which is an input except in LogCumSumExp. */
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

static const graft_port inputs[] = {{"x", GRAFT_NUMERIC}, {"axis", GRAFT_INDEX}, {0}};
static const graft_port result[] = {{"y", GRAFT_NUMERIC}, {0}};

const graft_op graft_ops_running[] = {
    {"CumSum", inputs, result, fields, infer, along_input, .variant = &graft_fold_sum,
     .flags = GRAFT_OP_ANY_SHAPE},
    {"CumProd", inputs, result, fields, infer, along_input, .variant = &graft_fold_product,
     .flags = GRAFT_OP_ANY_SHAPE},
    {"LogCumSumExp", GRAFT_PORTS({"x", GRAFT_FLOAT}), result, axis_fields, graft_infer_same,
     along_attribute, .variant = &graft_fold_log_sum_exp, .flags = GRAFT_OP_ANY_SHAPE},
    {0}};
