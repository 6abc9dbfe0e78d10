#include "ops/sampling/resize.h"
#include "ops/quant/quantize.h"
#include "ops/sampling/sampler.h"

typedef graft_resize_attrs attrs;
static const graft_field fields[] = {GRAFT_FIELD(attrs, roi),
                                     GRAFT_FIELD(attrs, scales),
                                     GRAFT_FIELD(attrs, sizes),
                                     GRAFT_FIELD(attrs, axes),
                                     GRAFT_FIELD(attrs, mode),
                                     GRAFT_FIELD(attrs, coordinate_transformation_mode),
                                     GRAFT_FIELD(attrs, nearest_mode),
                                     GRAFT_FIELD(attrs, keep_aspect_ratio_policy),
                                     GRAFT_FIELD(attrs, antialias),
                                     GRAFT_FIELD(attrs, exclude_outside),
                                     GRAFT_FIELD_OR(attrs, cubic_coeff_a, -0.75),
                                     GRAFT_FIELD(attrs, extrapolation_value),
                                     {0}};

static graft_status infer(graft_call *c) {
    graft_shape shape;
    GRAFT_TRY(graft_resize_shape(c, &shape));
    return graft_declare_output(c, 0, c->in[0].dtype, shape);
}

/* Writes the extrapolation value wherever a crop reaches past the input. */
static void extrapolate(graft_call *c, const graft_resize_tables *tables) {
    const graft_tensor *y = &c->out[0];
    size_t size = graft_dtype_size(y->dtype), count = graft_tensor_count(y), inner = count;
    double element[2] = {0}, value = ((const attrs *)c->attrs)->extrapolation_value;
    for (const graft_resize_axis *axis = tables->axes; axis < tables->axes + tables->rank; axis++) {
        inner /= axis->out;
        if (!axis->outside) continue;
        graft_tensor fill = graft_real_view(&(graft_tensor){y->dtype, GRAFT_SHAPE(1), element});
        if (y->dtype != GRAFT_STRING) graft_store(&fill, 0, value);
        for (size_t i = 0; i < count; i++)
            if (axis->outside[i / inner % axis->out])
                memcpy((char *)y->data + i * size, element, size);
    }
}

static void interpolate_axis(const graft_resize_axis *axis, size_t outer, size_t inner,
                             const double *x, double *y) {
    for (size_t o = 0; o < outer; o++, x += axis->in * inner)
        for (size_t i = 0; i < axis->out; i++)
            for (size_t k = 0; k < inner; k++) {
                double sum = 0;
                for (size_t t = i * axis->taps; t < (i + 1) * axis->taps; t++)
                    sum += axis->weight[t] * x[axis->index[t] * inner + k];
                *y++ = sum;
            }
}

static graft_status interpolate(graft_call *c, const graft_resize_tables *tables) {
    graft_tensor x = graft_real_view(&c->in[0]), y = graft_real_view(&c->out[0]);
    const double *from = graft_widen(c->cx, &x, GRAFT_F64);
    double *result = graft_wide_output(c->cx, &y, GRAFT_F64);
    if (!from || !result) return graft_ctx_status(c->cx);
    size_t outer = 1, inner = graft_tensor_count(&x);
    for (const graft_resize_axis *axis = tables->axes; axis < tables->axes + tables->rank; axis++) {
        inner /= axis->in;
        if (axis->taps) {
            double *to = graft_scratch(c->cx, outer * axis->out, inner * sizeof *to);
            if (!to) return graft_ctx_status(c->cx);
            interpolate_axis(axis, outer, inner, from, to);
            from = to;
        }
        outer *= axis->out;
    }
    memcpy(result, from, graft_tensor_count(&y) * sizeof *result);
    graft_narrow_rounded(&y, result);
    return GRAFT_OK;
}

typedef struct state {
    graft_resize_tables tables;
    const graft_resize_plan *plan; /* if there is a fast way */
} state;

static graft_status resize(graft_call *c, const state *s) {
    if (s->plan)
        GRAFT_TRY(graft_resize_run_f32(c, s->plan));
    else if (s->tables.nearest)
        graft_resize_nearest(c, &s->tables);
    else
        GRAFT_TRY(interpolate(c, &s->tables));
    extrapolate(c, &s->tables);
    return GRAFT_OK;
}

static graft_status reference(graft_call *c) {
    state s = {0};
    GRAFT_TRY(graft_resize_tabulate(c, graft_call_scratch, &s.tables));
    return resize(c, &s);
}

static graft_status run_prepared(graft_call *c) { return resize(c, c->state); }

static graft_status prepare(graft_call *c) {
    if (graft_tensor_count(&c->out[0]) == 0) return GRAFT_OK;
    state s = {0};
    GRAFT_TRY(graft_resize_tabulate(c, graft_plan_memory, &s.tables));
    bool copies_runs =
        s.tables.nearest && !(s.tables.rank && s.tables.axes[s.tables.rank - 1].taps);
    bool are_quants = graft_dtype_in(c->in[0].dtype, GRAFT_BYTES);
    if (are_quants ? !s.tables.nearest : c->in[0].dtype == GRAFT_F32 && !copies_runs)
        s.plan = graft_resize_plan_f32(c, &s.tables);
    const char *name = s.plan ? "resize_f32" : s.tables.nearest ? "resize_nearest" : "resize_f64";
    state *kept = graft_use_kernel(c, name, run_prepared, sizeof s);
    if (kept) *kept = s;
    return graft_ctx_status(c->cx);
}

const graft_op graft_ops_resize[] = {{"Resize", .inputs = GRAFT_PORTS({"x", GRAFT_SAMPLED_TYPES}),
                                      .outputs = GRAFT_PORTS({"y", GRAFT_SAMPLED_TYPES}),
                                      .fields = fields, .infer = infer, .reference = reference,
                                      .prepare = prepare, .flags = GRAFT_OP_SYMBOLIC},
                                     {0}};
