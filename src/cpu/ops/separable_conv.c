/* A depthwise convolution with a pointwise expansion before it and a projection or a mean after it,
 * each if its weights or output are there. Only passes make it, from PackedConv nodes. */
#include "cpu/kernels/conv/separable.h"
#include "cpu/ops/packed_conv.h"

typedef struct attrs {
    graft_packed_conv_attrs depthwise;
    int64_t channels, filters;    /* of the input and the output */
    const char *expand, *project; /* the activations of those stages */
    double expand_alpha, expand_beta, project_alpha, project_beta;
} attrs;

static const graft_field fields[] = {GRAFT_CONV_FIELDS,
                                     GRAFT_FIELD(graft_packed_conv_attrs, weights_shape),
                                     GRAFT_FIELD(graft_packed_conv_attrs, residual_last),
                                     GRAFT_ACTIVATION_FIELDS(graft_packed_conv_attrs),
                                     GRAFT_FIELD(attrs, channels),
                                     GRAFT_FIELD(attrs, filters),
                                     GRAFT_FIELD(attrs, expand),
                                     GRAFT_FIELD(attrs, expand_alpha),
                                     GRAFT_FIELD(attrs, expand_beta),
                                     GRAFT_FIELD(attrs, project),
                                     GRAFT_FIELD(attrs, project_alpha),
                                     GRAFT_FIELD(attrs, project_beta),
                                     {0}};

static graft_conv_shape pointwise(int64_t batch, int64_t pixels, int64_t channels,
                                  int64_t filters) {
    graft_window w = {1,
                      .channels_last = true,
                      .batch = batch,
                      .channels = channels,
                      .inputs = pixels,
                      .outputs = pixels,
                      .taps = 1,
                      .axis = {{pixels, pixels, 1, 1, 1, 0, 0}}};
    graft_window_widen(&w);
    return (graft_conv_shape){w, 1, filters};
}

static graft_status plan(const graft_call *c, graft_separable *s) {
    const attrs *a = c->attrs;
    const int64_t widest = 1 << 20;
    graft_shape x = c->in[0].shape;
    GRAFT_REQUIRE(c->cx, x.rank == 4 && !graft_dims_differ(x.dims[3], a->channels),
                  "an input of shape %s does not suit it", graft_shape_text(&x).text);
    int64_t middle = x.dims[3] = a->depthwise.conv.group;
    GRAFT_REQUIRE(c->cx,
                  a->channels > 0 && a->filters > 0 &&
                      GRAFT_MAX(GRAFT_MAX(a->channels, a->filters), middle) <= widest,
                  "its channels are out of range");
    *s = (graft_separable){0};
    GRAFT_TRY(graft_packed_conv_shape(c->cx, &a->depthwise, &x, &s->depthwise.shape));
    const graft_window *w = &s->depthwise.shape.window;
    bool expands = graft_present(&c->in[GRAFT_SEPARABLE_EXPAND]),
         projects = graft_present(&c->in[GRAFT_SEPARABLE_PROJECT]);
    GRAFT_REQUIRE(c->cx,
                  w->channels == middle && s->depthwise.shape.filters == middle &&
                      (expands || a->channels == middle) && (projects || a->filters == middle),
                  "its stages do not fit together");
    s->expand.shape = pointwise(w->batch, w->inputs, a->channels, middle);
    s->project.shape = pointwise(w->batch, w->outputs, middle, a->filters);
    s->expand.activation =
        graft_activation_named(c->cx, a->expand, a->expand_alpha, a->expand_beta);
    s->depthwise.activation = GRAFT_ACTIVATION_OF(c->cx, &a->depthwise);
    s->project.activation =
        graft_activation_named(c->cx, a->project, a->project_alpha, a->project_beta);
    s->project.residual_last = a->depthwise.residual_last;
    return graft_ctx_status(c->cx);
}

static graft_status infer(graft_call *c) {
    const graft_tensor *in = c->in, *expand = &in[GRAFT_SEPARABLE_EXPAND],
                       *project = &in[GRAFT_SEPARABLE_PROJECT];
    const graft_tensor *residual = &in[GRAFT_SEPARABLE_RESIDUAL];
    graft_separable s;
    GRAFT_TRY(plan(c, &s));
    GRAFT_TRY(graft_check_packed(c->cx, &graft_conv_depthwise, &s.depthwise.shape,
                                 &in[GRAFT_CONV_WEIGHTS], &in[GRAFT_CONV_BIAS]));
    GRAFT_TRY(graft_check_packed(c->cx, &graft_conv_direct, &s.expand.shape, expand, expand + 1));
    GRAFT_TRY(
        graft_check_packed(c->cx, &graft_conv_direct, &s.project.shape, project, project + 1));
    const graft_window *w = &s.depthwise.shape.window;
    graft_shape y = GRAFT_SHAPE(w->batch, w->axis[GRAFT_HEIGHT].out, w->axis[GRAFT_WIDTH].out,
                                s.project.shape.filters);
    bool fits = graft_present(project) && residual->shape.rank == y.rank;
    for (int i = 0; fits && i < y.rank; i++)
        fits = !graft_dims_differ(residual->shape.dims[i], y.dims[i]);
    GRAFT_REQUIRE(c->cx, fits || !graft_present(residual),
                  "a residual of shape %s does not suit it",
                  graft_shape_text(&residual->shape).text);
    graft_set_flops(c, graft_conv_flops(&s.depthwise.shape) +
                           (graft_present(expand) ? graft_conv_flops(&s.expand.shape) : 0) +
                           (graft_present(project) ? graft_conv_flops(&s.project.shape) : 0));
    GRAFT_TRY(graft_declare_output(c, 1, GRAFT_F32, GRAFT_SHAPE(w->batch, 1, 1, w->channels)));
    return graft_declare_output(c, 0, GRAFT_F32, y);
}

static void bind(graft_conv *stage, const graft_tensor *weights) {
    stage->weights = weights[0].data;
    stage->bias = weights[1].data;
}

static graft_status convolve(graft_call *c, graft_separable s) {
    bind(&s.depthwise, &c->in[GRAFT_CONV_WEIGHTS]);
    bind(&s.expand, &c->in[GRAFT_SEPARABLE_EXPAND]);
    bind(&s.project, &c->in[GRAFT_SEPARABLE_PROJECT]);
    s.project.residual = c->in[GRAFT_SEPARABLE_RESIDUAL].data;
    s.x = c->in[0].data;
    s.y = c->out[0].data;
    s.means = graft_present(&c->out[1]) ? c->out[1].data : NULL;
    if (s.depthwise.shape.window.outputs) return graft_separable_run(c->cx, &s);
    for (size_t i = 0; i < graft_tensor_count(&c->out[1]); i++)
        graft_store(&c->out[1], i, NAN); /* the mean of nothing */
    return GRAFT_OK;
}

static graft_status run_unprepared(graft_call *c) {
    graft_separable s;
    GRAFT_TRY(plan(c, &s));
    return convolve(c, s);
}

static graft_status run_prepared(graft_call *c) {
    return convolve(c, *(const graft_separable *)c->state);
}

static graft_status prepare(graft_call *c) {
    graft_separable *s = graft_use_kernel(c, "conv_separable_f32", run_prepared, sizeof *s);
    return s ? plan(c, s) : graft_ctx_status(c->cx);
}

#define F32 GRAFT_TYPE(GRAFT_F32)
#define OPTIONAL (F32 | GRAFT_MAY_OMIT)
const graft_op graft_ops_separable_conv[] = {
    {"SeparableConv",
     GRAFT_PORTS({"x", F32}, {"weights", F32}, {"bias", OPTIONAL}, {"expand_weights", OPTIONAL},
                 {"expand_bias", OPTIONAL}, {"project_weights", OPTIONAL},
                 {"project_bias", OPTIONAL}, {"residual", OPTIONAL}),
     GRAFT_PORTS({"y", F32}, {"mean", OPTIONAL}), fields, infer, run_unprepared, prepare,
     .flags = GRAFT_OP_SYMBOLIC},
    {0}};
