/* Local response normalisation, across neighbouring channels. */
#include "cpu/kernels/window/channels.h"
#include "ops/conv/window.h"
#include <inttypes.h>

typedef struct attrs {
    double alpha, beta, bias;
    int64_t size;
    bool channels_last;
} attrs;

static const graft_field fields[] = {
    GRAFT_FIELD_OR(attrs, alpha, 1e-4F), GRAFT_FIELD_OR(attrs, beta, 0.75),
    GRAFT_FIELD_OR(attrs, bias, 1),      GRAFT_FIELD(attrs, size),
    GRAFT_FIELD(attrs, channels_last),   {0}};

static graft_status infer(graft_call *c) {
    const attrs *a = c->attrs;
    GRAFT_REQUIRE(c->cx, c->in[0].shape.rank >= 2, "the input has rank %d, so no channels",
                  c->in[0].shape.rank);
    GRAFT_REQUIRE(c->cx, a->size >= 1, "size must be positive, not %" PRId64, a->size);
    const graft_shape *x = &c->in[0].shape;
    int64_t reach = GRAFT_MIN(a->size, x->dims[a->channels_last ? x->rank - 1 : 1]);
    graft_set_flops(c, 2 * (double)graft_tensor_count(&c->in[0]) * (double)reach);
    return graft_infer_same(c);
}

static void normalize_pixel(const attrs *a, int64_t channels, int64_t step, const double *x,
                            double *y) {
    for (int64_t k = 0; k < channels; k++) {
        int64_t last = GRAFT_MIN(k + a->size / 2, channels - 1);
        double squares = 0;
        for (int64_t i = GRAFT_MAX(k - (a->size - 1) / 2, 0); i <= last; i++)
            squares += x[i * step] * x[i * step];
        y[k * step] = x[k * step] / pow(a->bias + a->alpha / (double)a->size * squares, a->beta);
    }
}

static graft_status reference(graft_call *c) {
    const attrs *a = c->attrs;
    const graft_shape *shape = &c->in[0].shape;
    int last = a->channels_last;
    int64_t channels = shape->dims[last ? shape->rank - 1 : 1];
    int64_t positions = graft_shape_product(shape, 2 - last, shape->rank - last);
    graft_image_strides s = graft_image_layout(last, channels, positions);
    const double *x = graft_widen(c->cx, &c->in[0], GRAFT_F64);
    double *y = graft_wide_output(c->cx, &c->out[0], GRAFT_F64);
    GRAFT_TRY(graft_ctx_status(c->cx));
    for (int64_t n = 0; n < shape->dims[0]; n++)
        for (int64_t p = 0, at = n * s.image; p < positions; p++, at += s.position) {
            GRAFT_TRY(graft_check_cancel(c->cx));
            normalize_pixel(a, channels, s.channel, x + at, y + at);
        }
    graft_narrow(&c->out[0], GRAFT_F64, y);
    return GRAFT_OK;
}

typedef struct job {
    const graft_channels_kernels *kernels;
    graft_response response;
    const float *x;
    float *y, *squares; /* for each worker, between margins of zeros */
    size_t channels, capacity;
} job;

static void normalize_pixels(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    float *squares =
        memset(j->squares + (size_t)worker * j->capacity, 0, j->capacity * sizeof(float));
    for (size_t at = begin * j->channels; at < end * j->channels; at += j->channels) {
        j->kernels->scale(squares + (j->response.size - 1) / 2, j->x + at, 1, j->channels,
                          j->x + at);
        j->kernels->normalize_response(j->y + at, j->x + at, squares, j->channels, &j->response);
    }
}

static graft_status run_fast(graft_call *c) {
    const attrs *a = c->attrs;
    job j = {GRAFT_KERNELS(c->cx, channels),
             {(size_t)a->size, (float)a->bias, (float)(a->alpha / (double)a->size), (float)a->beta},
             c->in[0].data,
             c->out[0].data,
             .channels = (size_t)c->in[0].shape.dims[c->in[0].shape.rank - 1]};
    j.capacity = graft_round_up(j.channels + j.response.size + j.kernels->lanes, GRAFT_ALIGN);
    j.squares = graft_scratch(c->cx, j.capacity, (size_t)graft_workers(c->cx) * sizeof(float));
    if (!j.squares) return graft_ctx_status(c->cx);
    return graft_parallel_items(c->cx, graft_tensor_count(&c->in[0]) / j.channels, 16 * j.channels,
                                normalize_pixels, &j);
}

/* The fast kernel takes a logarithm, so the base must be positive. */
static graft_status prepare(graft_call *c) {
    const attrs *a = c->attrs;
    const int64_t widest = 1024;
    if (c->in[0].dtype == GRAFT_F32 && a->channels_last && a->size <= widest && a->bias > 0 &&
        a->alpha >= 0 && a->beta > 0)
        graft_use_kernel(c, "lrn_f32", run_fast, 0);
    return graft_ctx_status(c->cx);
}

const graft_op graft_ops_lrn[] = {{"LRN", GRAFT_PORTS({"x", GRAFT_FLOAT}),
                                   GRAFT_PORTS({"y", GRAFT_FLOAT}), fields, infer, reference,
                                   prepare, .flags = GRAFT_OP_SYMBOLIC},
                                  {0}};
