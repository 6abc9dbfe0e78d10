/* GroupNormalization, and InstanceNormalization, in which each channel is a group. */
#include "cpu/kernels/elementwise/chain.h"
#include "cpu/kernels/reduce/layer_norm.h"
#include "cpu/kernels/window/pooling.h"
#include "ops/activation.h"
#include "ops/conv/conv.h"
#include <inttypes.h>

typedef struct attrs {
    double epsilon;
    int64_t num_groups;
    bool per_group; /* opset 18: one scale and bias for a group, not for a channel */
    bool channels_last;
    GRAFT_ACTIVATION_ATTRS;
} attrs;

static const graft_field fields[] = {
    GRAFT_FIELD_OR(attrs, epsilon, 1e-5F), GRAFT_FIELD(attrs, num_groups),
    GRAFT_FIELD(attrs, per_group),         GRAFT_FIELD(attrs, channels_last),
    GRAFT_ACTIVATION_FIELDS(attrs),        {0}};

static const graft_port inputs[] = {
    {"x", GRAFT_FLOAT}, {"scale", GRAFT_FLOAT}, {"bias", GRAFT_FLOAT}, {0}};
static const graft_port outputs[] = {{"y", GRAFT_FLOAT}, {0}};

typedef struct extent {
    int64_t batch, channels, positions, groups;
} extent;

static bool by_instance(const graft_call *c) { return *(const bool *)c->variant; }

static extent measure(const graft_call *c) {
    const attrs *a = c->attrs;
    const graft_shape *x = &c->in[0].shape;
    int last = a->channels_last;
    int64_t channels = x->dims[last ? x->rank - 1 : 1];
    return (extent){x->dims[0], channels, graft_shape_product(x, 2 - last, x->rank - last),
                    by_instance(c) ? channels : a->num_groups};
}

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    GRAFT_REQUIRE(c->cx, c->in[0].shape.rank >= 2, "the input has rank %d, so no channels",
                  c->in[0].shape.rank);
    extent e = measure(c);
    GRAFT_REQUIRE(
        c->cx, by_instance(c) || (e.groups > 0 && (e.channels < 0 || e.channels % e.groups == 0)),
        "the channels of %s do not divide into %" PRId64 " groups",
        graft_shape_text(&c->in[0].shape).text, e.groups);
    int64_t length = a->per_group ? e.groups : e.channels;
    GRAFT_TRY(graft_require_length(c->cx, "scale", &c->in[1], length));
    GRAFT_TRY(graft_require_length(c->cx, "bias", &c->in[2], length));
    GRAFT_ACTIVATION_OF(c->cx, a);
    return graft_infer_same(c);
}

static void normalize_group(const graft_call *c, extent e, int64_t group, const double *x,
                            double *y) {
    const attrs *a = c->attrs;
    graft_image_strides s = graft_image_layout(a->channels_last, e.channels, e.positions);
    int64_t width = e.channels / e.groups, begin = group * width, end = begin + width;
    double count = (double)(width * e.positions), mean = 0, squares = 0;
    for (int64_t k = begin; k < end; k++)
        for (int64_t p = 0; p < e.positions; p++) mean += x[k * s.channel + p * s.position];
    mean /= count;
    graft_activation activation = GRAFT_ACTIVATION_OF(c->cx, a);
    for (int64_t k = begin; k < end; k++)
        for (int64_t p = 0; p < e.positions; p++) {
            double deviation = x[k * s.channel + p * s.position] - mean;
            squares += deviation * deviation;
        }
    for (int64_t k = begin; k < end; k++) {
        size_t parameter = (size_t)(a->per_group ? group : k);
        double scale = graft_load(&c->in[1], parameter) / sqrt(squares / count + a->epsilon);
        double bias = graft_load(&c->in[2], parameter);
        for (int64_t p = 0, at = k * s.channel; p < e.positions; p++, at += s.position)
            y[at] = graft_activate(&activation, (x[at] - mean) * scale + bias);
    }
}

static graft_status reference(graft_call *c) {
    extent e = measure(c);
    const double *x = graft_widen(c->cx, &c->in[0], GRAFT_F64);
    double *y = graft_wide_output(c->cx, &c->out[0], GRAFT_F64);
    GRAFT_TRY(graft_ctx_status(c->cx));
    for (int64_t n = 0, image = e.channels * e.positions; n < e.batch; n++)
        for (int64_t group = 0; group < e.groups; group++)
            normalize_group(c, e, group, x + n * image, y + n * image);
    graft_narrow(&c->out[0], GRAFT_F64, y);
    return GRAFT_OK;
}

/* The scale or the bias, for each channel. */
static const float *by_channel(const graft_call *c, extent e, int input) {
    const float *given = graft_widen(c->cx, &c->in[input], GRAFT_F32);
    if (!given || !((const attrs *)c->attrs)->per_group) return given;
    float *spread = graft_scratch(c->cx, (size_t)e.channels, sizeof *spread);
    for (int64_t k = 0; spread && k < e.channels; k++)
        spread[k] = given[k / (e.channels / e.groups)];
    return spread;
}

typedef struct planes_job {
    const graft_ctx *cx;
    const graft_group_norm *norm;
} planes_job;

/* With the channels first, a group is one row of a layer normalisation. */
static void normalize_planes(void *arg, size_t begin, size_t end, int worker) {
    const planes_job *j = arg;
    const graft_group_norm *n = j->norm;
    size_t width = n->channels / n->groups, length = width * n->pixels;
    graft_layer_norm rows = {.length = length, .epsilon = (float)n->epsilon, .x = n->x, .y = n->y};
    for (size_t item = begin; item < end; item++) {
        float *y = n->y + item * length;
        size_t channel = item % n->groups * width;
        const graft_operand terms[] = {
            {y, n->pixels, 1}, {n->scale + channel, 1, 0}, {n->bias + channel, 1, 0}};
        GRAFT_KERNELS(j->cx, layer_norm)->rows(&rows, item, item + 1, worker);
        GRAFT_KERNELS(j->cx, chain)->affine(y, terms, -INFINITY, INFINITY, width, n->pixels);
        GRAFT_KERNELS(j->cx, activation)->apply(&n->activation, y, 0, y, 0, 1, length);
    }
}

static graft_status run_fast(graft_call *c) {
    const attrs *a = c->attrs;
    extent e = measure(c);
    graft_group_norm norm = {
        (size_t)e.batch,     (size_t)e.positions, (size_t)e.channels,
        (size_t)e.groups,    c->in[0].data,       by_channel(c, e, 1),
        by_channel(c, e, 2), a->epsilon,          GRAFT_ACTIVATION_OF(c->cx, a),
        c->out[0].data};
    GRAFT_TRY(graft_ctx_status(c->cx));
    if (a->channels_last) return graft_normalize_groups(c->cx, &norm);
    return graft_parallel_items(c->cx, norm.batch * norm.groups,
                                3 * norm.channels / norm.groups * norm.pixels, normalize_planes,
                                &(planes_job){c->cx, &norm});
}

static graft_status prepare(graft_call *c) {
    if (c->in[0].dtype != GRAFT_F32) return GRAFT_OK;
    graft_use_kernel(c, "group_norm_f32", run_fast, 0);
    graft_allow_in_place(c, 0, 0);
    return graft_ctx_status(c->cx);
}

#define NORMALIZATION(name, instance)                                                      \
    {                                                                                      \
        name, inputs, outputs, fields, infer, reference, prepare, &(const bool){instance}, \
            .flags = GRAFT_OP_SYMBOLIC                                                     \
    }

const graft_op graft_ops_group_norm[] = {
    NORMALIZATION("GroupNormalization", false), NORMALIZATION("InstanceNormalization", true), {0}};
