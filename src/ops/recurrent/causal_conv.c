/* CausalConvWithState: a depthwise convolution over a history followed by the input. */
#include "cpu/kernels/elementwise/activation.h"
#include "ops/ports.h"

enum { X, W, BIAS, PAST };

typedef struct {
    int64_t dilation;
    bool swish;
} attrs;
static const graft_field fields[] = {
    GRAFT_FIELD_OR(attrs, dilation, 1), GRAFT_FIELD(attrs, swish), {0}};

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    const graft_shape *x = &c->in[X].shape, *w = &c->in[W].shape;
    GRAFT_REQUIRE(c->cx, x->rank == 3 && w->rank == 3, "the input and the weights need rank 3");
    GRAFT_REQUIRE(c->cx, a->dilation > 0, "'dilation' must be positive");
    GRAFT_TRY(graft_require_shape(c, W, GRAFT_SHAPE(x->dims[1], 1, w->dims[2])));
    GRAFT_REQUIRE(c->cx, w->dims[2] != 0, "the kernel is empty");
    int64_t history = graft_dim_mul(c->cx, w->dims[2] < 0 ? -1 : w->dims[2] - 1, a->dilation);
    graft_shape state = GRAFT_SHAPE(x->dims[0], x->dims[1], history);
    GRAFT_TRY(graft_require_shape(c, BIAS, GRAFT_SHAPE(x->dims[1])));
    GRAFT_TRY(graft_require_shape(c, PAST, state));
    graft_declare_output(c, 1, c->in[X].dtype, state);
    return graft_declare_output(c, 0, c->in[X].dtype, *x);
}

typedef struct job {
    const attrs *a;
    size_t channels, length, taps, history;
    const float *x, *w, *bias, *past;
    float *y, *present, *lines;
    const graft_activation_kernels *kernels;
} job;

static void convolve_rows(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    size_t n = j->length, h = j->history;
    float *line = j->lines + (size_t)worker * (h + n);
    for (size_t row = begin; row < end; row++) {
        size_t channel = row % j->channels;
        for (size_t t = 0; t < h; t++) line[t] = j->past ? j->past[row * h + t] : 0;
        for (size_t t = 0; t < n; t++) line[h + t] = j->x[row * n + t];
        for (size_t t = 0; j->present && t < h; t++) j->present[row * h + t] = line[n + t];
        for (size_t t = 0; t < n; t++) {
            double z = j->bias ? j->bias[channel] : 0;
            for (size_t k = 0; k < j->taps; k++)
                z += (double)j->w[channel * j->taps + k] * line[t + k * (size_t)j->a->dilation];
            j->y[row * n + t] = (float)(j->a->swish ? z / (1 + exp(-z)) : z);
        }
    }
}

/* In float32, a tap at a time. */
static void convolve_rows_f32(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    size_t n = j->length, h = j->history;
    float *line = j->lines + (size_t)worker * (h + n);
    for (size_t row = begin, channel = begin % j->channels; row < end; row++) {
        float *y = j->y + row * n, bias = j->bias ? j->bias[channel] : 0;
        for (size_t t = 0; t < h; t++) line[t] = j->past ? j->past[row * h + t] : 0;
        for (size_t t = 0; t < n; t++) line[h + t] = j->x[row * n + t], y[t] = bias;
        for (size_t t = 0; j->present && t < h; t++) j->present[row * h + t] = line[n + t];
        for (size_t k = 0; k < j->taps; k++) {
            float weight = j->w[channel * j->taps + k], *x = line + k * (size_t)j->a->dilation;
            for (size_t t = 0; t < n; t++) y[t] += weight * x[t];
        }
        if (++channel == j->channels) channel = 0;
    }
    if (j->a->swish)
        j->kernels->apply(&(graft_activation){GRAFT_ACT_SWISH, .alpha = 1}, j->y + begin * n, 0,
                          j->y + begin * n, 0, 1, (end - begin) * n);
}

static graft_status run(graft_call *c, graft_task_fn *task) {
    const int64_t *dims = c->in[X].shape.dims;
    job j = {.a = c->attrs,
             .channels = (size_t)dims[1],
             .length = (size_t)dims[2],
             .taps = (size_t)c->in[W].shape.dims[2],
             .x = graft_input_as(c, X, GRAFT_F32),
             .w = graft_input_as(c, W, GRAFT_F32),
             .bias = graft_input_as(c, BIAS, GRAFT_F32),
             .past = graft_input_as(c, PAST, GRAFT_F32),
             .y = graft_output_as(c, 0, GRAFT_F32),
             .present = graft_output_as(c, 1, GRAFT_F32),
             .kernels = GRAFT_KERNELS(c->cx, activation)};
    j.history = (j.taps - 1) * (size_t)j.a->dilation;
    j.lines = graft_scratch(c->cx, (size_t)graft_workers(c->cx) * (j.history + j.length),
                            sizeof *j.lines);
    GRAFT_TRY(graft_ctx_status(c->cx));
    GRAFT_TRY(graft_parallel_items(c->cx, (size_t)dims[0] * j.channels,
                                   8 * j.taps * j.length + j.history, task, &j));
    graft_narrow(&c->out[0], GRAFT_F32, j.y);
    graft_narrow(&c->out[1], GRAFT_F32, j.present);
    return GRAFT_OK;
}

static graft_status reference(graft_call *c) { return run(c, convolve_rows); }
static graft_status fast(graft_call *c) { return run(c, convolve_rows_f32); }

static graft_status prepare(graft_call *c) {
    graft_use_kernel(c, "causal_conv_f32", fast, 0);
    return graft_ctx_status(c->cx);
}

#define TYPES (GRAFT_FLOAT & ~GRAFT_TYPE(GRAFT_F64))
#define ALIKE (TYPES | GRAFT_SAME_TYPE)

const graft_op graft_ops_causal_conv[] = {
    {"CausalConvWithState",
     GRAFT_PORTS({"input", TYPES}, {"weight", ALIKE}, {"bias", ALIKE | GRAFT_MAY_OMIT},
                 {"past_state", ALIKE | GRAFT_MAY_OMIT}),
     GRAFT_PORTS({"output", TYPES}, {"present_state", TYPES | GRAFT_MAY_OMIT}), fields, infer,
     reference, prepare, .flags = GRAFT_OP_SYMBOLIC},
    {0}};
