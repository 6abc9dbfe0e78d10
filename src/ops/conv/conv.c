/* Conv and ConvTranspose. On int8 operands, which Ascend's quantiser writes, they sum to int32. */
#include "ops/conv/conv.h"
#include <inttypes.h>

graft_status graft_conv_resolve(graft_ctx *cx, const graft_conv_attrs *attrs, bool transposed,
                                const graft_shape *x, const graft_shape *weights,
                                graft_conv_shape *shape) {
    graft_shape image = x->rank < 0 ? graft_shape_of_rank(weights->rank) : *x;
    graft_shape w = weights->rank < 0 ? graft_shape_of_rank(x->rank) : *weights;
    int64_t groups = attrs->group;
    GRAFT_REQUIRE(cx, image.rank == w.rank, "the input has rank %d, but the weights have rank %d",
                  image.rank, w.rank);
    GRAFT_REQUIRE(cx, groups >= 1 && groups <= GRAFT_MAX_SIZE, "group %" PRId64 " is out of range",
                  groups);
    GRAFT_TRY(
        graft_window_resolve(cx, &attrs->window, transposed, &image, w.dims + 2, &shape->window));
    int64_t whole = w.dims[0], joined = graft_dim_mul(cx, w.dims[1], groups);
    GRAFT_REQUIRE(cx, whole < 0 || whole % groups == 0,
                  "the weights %s do not divide into %" PRId64 " groups", graft_shape_text(&w).text,
                  groups);
    int64_t channels = transposed ? whole : joined;
    GRAFT_REQUIRE(cx, !graft_dims_differ(channels, shape->window.channels),
                  "the input has %" PRId64 " channels, but the weights %s take %" PRId64,
                  shape->window.channels, graft_shape_text(&w).text, channels);
    shape->groups = groups;
    shape->filters = transposed ? joined : whole;
    return graft_ctx_status(cx);
}

graft_status graft_require_length(graft_ctx *cx, const char *name, const graft_tensor *tensor,
                                  int64_t length) {
    const graft_shape *shape = &tensor->shape;
    GRAFT_REQUIRE(cx,
                  !graft_present(tensor) || shape->rank < 0 ||
                      (shape->rank == 1 && !graft_dims_differ(shape->dims[0], length)),
                  "'%s' has shape %s, not [%" PRId64 "]", name, graft_shape_text(shape).text,
                  length);
    return GRAFT_OK;
}

double graft_conv_flops(const graft_conv_shape *shape) {
    const graft_window *w = &shape->window;
    return 2.0 * (double)w->batch * (double)(w->transposed ? w->inputs : w->outputs) *
           (double)w->taps * (double)w->channels * (double)shape->filters / (double)shape->groups;
}

graft_status graft_conv_declare(graft_call *c, const graft_conv_shape *shape,
                                const graft_tensor *bias, graft_dtype dtype) {
    const graft_window *w = &shape->window;
    GRAFT_TRY(graft_require_length(c->cx, "bias", bias, shape->filters));
    graft_shape y = graft_window_output(w, shape->filters);
    graft_set_flops(c, graft_conv_flops(shape));
    return graft_declare_output(c, 0, dtype, y);
}

/* Outputs that the reference loop computes together, so that it reads the weights less often. */
#define BLOCK 8

typedef struct job {
    const graft_conv_shape *shape;
    const double *x, *weights, *bias;
    double *y;
    int64_t depth, blocks; /* products in one sum; blocks in one image */
    double *patches;       /* [worker][depth][BLOCK] */
} job;

static void gather_patches(const job *j, int64_t image, int64_t group, int64_t first,
                           double *patch) {
    const graft_window *w = &j->shape->window;
    graft_image_strides in = graft_image_layout(w->channels_last, w->channels, w->inputs);
    int64_t channels = w->channels / j->shape->groups;
    int64_t origin = image * in.image + group * channels * in.channel;
    for (int64_t tap = 0; channels && tap < w->taps; tap++)
        for (int i = 0; i < BLOCK; i++) {
            int64_t at = first + i < w->outputs ? graft_window_source(w, first + i, tap) : -1;
            for (int64_t c = 0; c < channels; c++)
                patch[(c * w->taps + tap) * BLOCK + i] =
                    at < 0 ? 0 : j->x[origin + c * in.channel + at * in.position];
        }
}

static void apply_filters(const job *j, int64_t image, int64_t group, int64_t first,
                          const double *patch) {
    const graft_window *w = &j->shape->window;
    graft_image_strides out = graft_image_layout(w->channels_last, j->shape->filters, w->outputs);
    int64_t filters = j->shape->filters / j->shape->groups;
    for (int64_t f = group * filters; f < (group + 1) * filters; f++) {
        const double *filter = j->weights + f * j->depth;
        double sum[BLOCK] = {0};
        for (int64_t k = 0; k < j->depth; k++)
#pragma GCC unroll 8
            for (int i = 0; i < BLOCK; i++) sum[i] += filter[k] * patch[k * BLOCK + i];
        for (int i = 0; i < BLOCK && first + i < w->outputs; i++)
            j->y[image * out.image + f * out.channel + (first + i) * out.position] =
                sum[i] + (j->bias ? j->bias[f] : 0);
    }
}

static void convolve_blocks(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    double *patch = j->patches + worker * j->depth * BLOCK;
    for (int64_t i = (int64_t)begin; i < (int64_t)end; i++) {
        int64_t plane = i / j->blocks, first = i % j->blocks * BLOCK;
        int64_t image = plane / j->shape->groups, group = plane % j->shape->groups;
        gather_patches(j, image, group, first, patch);
        apply_filters(j, image, group, first, patch);
    }
}

/* ConvTranspose's weights, [group][channel][filter][tap], in Conv's order. */
static const double *filters_first(graft_ctx *cx, const graft_conv_shape *shape,
                                   const double *weights) {
    int64_t taps = shape->window.taps, channels = shape->window.channels / shape->groups;
    int64_t filters = shape->filters / shape->groups;
    double *moved = graft_scratch(cx, (size_t)(shape->filters * channels * taps), sizeof *moved);
    for (int64_t f = 0; moved && f < shape->filters; f++)
        for (int64_t c = 0; c < channels; c++)
            memcpy(moved + (f * channels + c) * taps,
                   weights + ((f / filters * channels + c) * filters + f % filters) * taps,
                   (size_t)taps * sizeof *moved);
    return moved;
}

graft_status graft_conv_reference(graft_ctx *cx, const graft_conv_shape *shape, const double *x,
                                  const double *weights, const double *bias, double *y) {
    const graft_window *w = &shape->window;
    job j = {shape,
             x,
             w->transposed ? filters_first(cx, shape, weights) : weights,
             bias,
             y,
             .depth = w->channels / shape->groups * w->taps,
             .blocks = (w->outputs + BLOCK - 1) / BLOCK};
    j.patches =
        graft_scratch(cx, (size_t)j.depth, (size_t)graft_workers(cx) * BLOCK * sizeof(double));
    GRAFT_TRY(graft_ctx_status(cx));
    size_t cost = (size_t)(j.depth * shape->filters / shape->groups) * BLOCK;
    return graft_parallel_slices(cx, (size_t)(w->batch * shape->groups * j.blocks),
                                 graft_grain(cost), (double)cost, convolve_blocks, &j);
}

static graft_status resolve(const graft_call *c, graft_conv_shape *shape) {
    const bool *transposed = c->variant;
    return graft_conv_resolve(c->cx, c->attrs, *transposed, &c->in[0].shape, &c->in[1].shape,
                              shape);
}

static graft_status infer(graft_call *c) {
    graft_dtype dtype = c->in[0].dtype == GRAFT_I8 ? GRAFT_I32 : c->in[0].dtype;
    const graft_tensor *bias = &c->in[2];
    GRAFT_REQUIRE(c->cx, !graft_present(bias) || bias->dtype == dtype,
                  "the bias is %s, but the result is %s", graft_dtype_name(bias->dtype),
                  graft_dtype_name(dtype));
    if (c->in[0].shape.rank < 0 && c->in[1].shape.rank < 0)
        return graft_declare_output(c, 0, dtype, GRAFT_UNKNOWN_SHAPE);
    graft_conv_shape shape;
    GRAFT_TRY(resolve(c, &shape));
    return graft_conv_declare(c, &shape, bias, dtype);
}

static graft_status reference(graft_call *c) {
    graft_conv_shape shape;
    GRAFT_TRY(resolve(c, &shape));
    const double *x = graft_widen(c->cx, &c->in[0], GRAFT_F64);
    const double *weights = graft_widen(c->cx, &c->in[1], GRAFT_F64);
    const double *bias = graft_present(&c->in[2]) ? graft_widen(c->cx, &c->in[2], GRAFT_F64) : NULL;
    double *y = graft_wide_output(c->cx, &c->out[0], GRAFT_F64);
    GRAFT_TRY(graft_ctx_status(c->cx));
    GRAFT_TRY(graft_conv_reference(c->cx, &shape, x, weights, bias, y));
    graft_narrow(&c->out[0], GRAFT_F64, y);
    return GRAFT_OK;
}

/* For weights that are not constant, and so are packed on each run. */
static graft_status pack_and_run(graft_call *c) {
    graft_conv conv = {.x = c->in[0].data, .y = c->out[0].data, .bias = c->in[2].data};
    GRAFT_TRY(resolve(c, &conv.shape));
    graft_window_widen(&conv.shape.window);
    const graft_conv_method *method = graft_conv_choose(c->cx, &conv.shape, false);
    float *packed = graft_scratch(c->cx, method->packed_size(c->cx, &conv.shape), sizeof *packed);
    if (!packed) return graft_ctx_status(c->cx);
    GRAFT_TRY(method->pack(c->cx, &conv.shape, (graft_conv_weights){c->in[1].data, NULL}, packed));
    conv.weights = packed;
    return method->run(c->cx, &conv);
}

static graft_status prepare(graft_call *c) {
    graft_conv_shape shape;
    GRAFT_TRY(resolve(c, &shape));
    graft_window_widen(&shape.window);
    const graft_conv_method *method = graft_conv_choose(c->cx, &shape, false);
    if (method && c->in[0].dtype == GRAFT_F32 && shape.window.channels_last)
        graft_use_kernel(c, method->name, pack_and_run, 0);
    return graft_ctx_status(c->cx);
}

#define OPERANDS (GRAFT_FLOAT | GRAFT_TYPE(GRAFT_I8))
#define SUMS (GRAFT_FLOAT | GRAFT_TYPE(GRAFT_I32))
static const graft_port inputs[] = {
    {"x", OPERANDS}, {"w", OPERANDS | GRAFT_SAME_TYPE}, {"bias", SUMS | GRAFT_MAY_OMIT}, {0}};
static const graft_port outputs[] = {{"y", SUMS}, {0}};
static const graft_field fields[] = {GRAFT_CONV_FIELDS, {0}};

#define CONVOLUTION(name, transposed)                                                        \
    {                                                                                        \
        name, inputs, outputs, fields, infer, reference, prepare, &(const bool){transposed}, \
            .flags = GRAFT_OP_SYMBOLIC | GRAFT_OP_ANY_RANK                                   \
    }

const graft_op graft_ops_conv[] = {
    CONVOLUTION("Conv", false), CONVOLUTION("ConvTranspose", true), {0}};
