/* The sampling half of a deformable convolution: what each tap of each output reads, as
 * [batch, channels * taps, outputs]. A pointwise convolution of that finishes the job. */
#include "ops/conv/window.h"
#include "ops/sampling/sampler.h"

typedef struct {
    graft_window_attrs window;
    int64_t offset_group;
} attrs;
static const graft_field fields[] = {
    GRAFT_WINDOW_FIELDS, GRAFT_FIELD_OR(attrs, offset_group, 1), {0}};

enum { X, WEIGHTS, OFFSET, MASK };

static graft_status resolve(graft_call *c, graft_window *w) {
    const attrs *a = c->attrs;
    const graft_shape *x = &c->in[X].shape, *weights = &c->in[WEIGHTS].shape;
    GRAFT_REQUIRE(c->cx, weights->rank == x->rank, "the weights have rank %d, but the input %d",
                  weights->rank, x->rank);
    GRAFT_REQUIRE(c->cx, !a->window.channels_last, "channels must come first");
    return graft_window_resolve(c->cx, &a->window, false, x, weights->dims + 2, w);
}

static graft_status check_map(graft_call *c, int port, const graft_window *w, int64_t channels) {
    const graft_shape *shape = &c->in[port].shape;
    graft_shape expected = graft_window_output(w, channels);
    bool fits = shape->rank == expected.rank;
    for (int i = 0; fits && i < shape->rank; i++)
        fits = !graft_dims_differ(shape->dims[i], expected.dims[i]);
    GRAFT_REQUIRE(c->cx, fits, "the %s has shape %s, not %s", port == MASK ? "mask" : "offset",
                  graft_shape_text(shape).text, graft_shape_text(&expected).text);
    return GRAFT_OK;
}

static graft_status infer(graft_call *c) {
    int64_t groups = ((const attrs *)c->attrs)->offset_group;
    graft_window w;
    GRAFT_TRY(resolve(c, &w));
    GRAFT_REQUIRE(c->cx, groups > 0 && (w.channels < 0 || w.channels % groups == 0),
                  "offset_group %lld does not divide the channels", (long long)groups);
    int64_t maps = graft_dim_mul(c->cx, groups, w.taps);
    GRAFT_TRY(check_map(c, OFFSET, &w, graft_dim_mul(c->cx, maps, w.rank)));
    if (graft_present(&c->in[MASK])) GRAFT_TRY(check_map(c, MASK, &w, maps));
    graft_shape y = GRAFT_SHAPE(w.batch, graft_dim_mul(c->cx, w.channels, w.taps), w.outputs);
    return graft_declare_output(c, 0, c->in[X].dtype, y);
}

typedef struct deformation {
    graft_window window;
    size_t channels; /* of one offset group */
    const double *offset, *mask;
} deformation;

/* Points are in the order of the mask: image, offset group, tap, output. */
static graft_point locate(const void *arg, size_t point, graft_tap *taps) {
    const deformation *d = arg;
    const graft_window *w = &d->window;
    int64_t map = (int64_t)point / w->outputs, output = (int64_t)point % w->outputs;
    int64_t group = map / w->taps, tap = map % w->taps;
    double at[GRAFT_MAX_RANK];
    int64_t o = output, t = tap;
    for (int i = w->rank - 1; i >= 0; i--) {
        const graft_window_axis *a = &w->axis[i];
        at[i] = (double)(o % a->out * a->stride - a->before + t % a->kernel * a->dilation) +
                d->offset[(map * w->rank + i) * w->outputs + output];
        o /= a->out;
        t /= a->kernel;
    }
    size_t count = 1;
    taps[0] = (graft_tap){0, d->mask ? d->mask[point] : 1};
    for (int i = 0; i < w->rank; i++) {
        graft_tap along[2];
        size_t n = graft_taps_linear(at[i], w->axis[i].in, along);
        count = graft_taps_cross(taps, count, along, n, w->axis[i].in);
    }
    int64_t channel = group * (int64_t)d->channels;
    return (graft_point){(size_t)(channel * w->inputs),
                         (size_t)((channel * w->taps + tap) * w->outputs + output), count};
}

static graft_status reference(graft_call *c) {
    int64_t groups = ((const attrs *)c->attrs)->offset_group;
    deformation d = {.offset = graft_widen(c->cx, &c->in[OFFSET], GRAFT_F64)};
    if (graft_present(&c->in[MASK])) d.mask = graft_widen(c->cx, &c->in[MASK], GRAFT_F64);
    GRAFT_TRY(graft_first_error(c->cx, resolve(c, &d.window)));
    const graft_window *w = &d.window;
    d.channels = (size_t)(w->channels / groups);
    graft_sampler sampler = {.points = (size_t)(w->batch * groups * w->taps * w->outputs),
                             .max_taps = (size_t)1 << w->rank,
                             .channels = d.channels,
                             .x_stride = (size_t)w->inputs,
                             .y_stride = (size_t)(w->taps * w->outputs),
                             .locate = locate,
                             .arg = &d};
    return graft_sample(c->cx, &sampler, &c->in[X], &c->out[0]);
}

const graft_op graft_ops_deform_columns[] = {
    {"DeformColumns",
     .inputs = GRAFT_PORTS({"x", GRAFT_FLOAT}, {"weights", GRAFT_FLOAT | GRAFT_SHAPE_ONLY},
                           {"offset", GRAFT_FLOAT}, {"mask", GRAFT_FLOAT | GRAFT_MAY_OMIT}),
     .outputs = GRAFT_PORTS({"y", GRAFT_FLOAT}), .fields = fields, .infer = infer,
     .reference = reference, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
