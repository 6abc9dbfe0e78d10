/* DeformableOffsets: what the taps of a deformable convolution read, as an image in which each
 * output has a patch of the kernel's size. The channels of `offsets` are all the shifts along x,
 * then all those along y, then all the masks. The window's attributes are in ONNX's form. */
#include "ops/ascend/ascend.h"
#include "ops/conv/window.h"
#include "ops/sampling/sampler.h"

typedef struct {
    graft_window_attrs window;
    int64_t deformable_groups;
} attrs;
static const graft_field fields[] = {
    GRAFT_WINDOW_FIELDS, GRAFT_FIELD_OR(attrs, deformable_groups, 1), {0}};

enum { X, OFFSETS };

static graft_status resolve(graft_call *c, graft_window *w) {
    const attrs *a = c->attrs;
    GRAFT_REQUIRE(c->cx, c->in[X].shape.rank == 4, "x has rank %d, not 4", c->in[X].shape.rank);
    GRAFT_REQUIRE(c->cx, !a->window.channels_last, "channels must come first");
    return graft_window_resolve(c->cx, &a->window, false, &c->in[X].shape, NULL, w);
}

static graft_status infer(graft_call *c) {
    int64_t groups = ((const attrs *)c->attrs)->deformable_groups;
    graft_window w;
    GRAFT_TRY(resolve(c, &w));
    GRAFT_REQUIRE(c->cx, groups > 0 && (w.channels < 0 || w.channels % groups == 0),
                  "deformable_groups %" PRId64 " does not divide the channels of %s", groups,
                  graft_shape_text(&c->in[X].shape).text);
    int64_t maps = graft_dim_mul(c->cx, groups, graft_dim_mul(c->cx, w.taps, 3));
    GRAFT_TRY(graft_require_shape(c, OFFSETS, graft_window_output(&w, maps)));
    graft_shape y = c->in[X].shape;
    for (int i = 0; i < 2; i++)
        y.dims[2 + i] = graft_dim_mul(c->cx, w.axis[i].out, w.axis[i].kernel);
    return graft_declare_output(c, 0, c->in[X].dtype, y);
}

typedef struct deformation {
    graft_window window;
    int64_t groups;
    const float *offsets;
} deformation;

/* Points are in the order of one channel of the result, for each image and group. */
static graft_point locate(const void *arg, size_t point, graft_tap *taps) {
    const deformation *d = arg;
    const graft_window *w = &d->window;
    int64_t plane = w->taps * w->outputs, width = w->axis[1].out * w->axis[1].kernel;
    int64_t group = (int64_t)point / plane, pixel = (int64_t)point % plane;
    int64_t at[] = {pixel / width, pixel % width}, output[2], tap[2];
    for (int i = 0; i < 2; i++) {
        output[i] = at[i] / w->axis[i].kernel;
        tap[i] = at[i] % w->axis[i].kernel;
    }
    int64_t part = d->groups * plane; /* of an image's offsets: x, y or mask */
    const float *o = d->offsets + group / d->groups * 3 * part + group % d->groups * plane +
                     (tap[0] * w->axis[1].kernel + tap[1]) * w->outputs +
                     output[0] * w->axis[1].out + output[1];
    size_t count = 1;
    taps[0] = (graft_tap){0, o[2 * part]};
    for (int i = 0; i < 2; i++) {
        const graft_window_axis *a = &w->axis[i];
        double position =
            (double)(output[i] * a->stride - a->before + tap[i] * a->dilation) + o[(1 - i) * part];
        graft_tap along[2];
        size_t n = graft_taps_linear(position, a->in, along);
        count = graft_taps_cross(taps, count, along, n, a->in);
    }
    int64_t channel = group * (w->channels / d->groups);
    return (graft_point){(size_t)(channel * w->inputs), (size_t)(channel * plane + pixel), count};
}

static graft_status reference(graft_call *c) {
    deformation d = {.groups = ((const attrs *)c->attrs)->deformable_groups,
                     .offsets = graft_widen(c->cx, &c->in[OFFSETS], GRAFT_F32)};
    GRAFT_TRY(graft_first_error(c->cx, resolve(c, &d.window)));
    const graft_window *w = &d.window;
    graft_sampler sampler = {.points = (size_t)(w->batch * d.groups * w->taps * w->outputs),
                             .max_taps = 4,
                             .channels = (size_t)(w->channels / d.groups),
                             .x_stride = (size_t)w->inputs,
                             .y_stride = (size_t)(w->taps * w->outputs),
                             .locate = locate,
                             .arg = &d};
    return graft_sample(c->cx, &sampler, &c->in[X], &c->out[0]);
}

const graft_op graft_ops_deformable_offsets[] = {
    {"DeformableOffsets",
     GRAFT_PORTS({"x", GRAFT_ASCEND_FLOAT}, {"offsets", GRAFT_ASCEND_FLOAT | GRAFT_SAME_TYPE}),
     GRAFT_PORTS({"y", GRAFT_ASCEND_FLOAT}), fields, infer, reference, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
