/* MaxPool, AveragePool, LpPool, and their Global forms, whose window is the whole image. */
#include "cpu/kernels/elementwise/cast.h"
#include "cpu/kernels/quant/quantize.h"
#include "cpu/kernels/window/planar.h"
#include "cpu/kernels/window/pooling.h"
#include "ops/conv/window.h"

typedef enum kind { MAXIMUM, AVERAGE, NORM } kind;

typedef struct variant {
    kind kind;
    bool global;
} variant;

typedef struct attrs {
    graft_window_attrs window;
    bool count_include_pad, storage_order;
    double p;
} attrs;

static const graft_field fields[] = {GRAFT_WINDOW_FIELDS,
                                     GRAFT_FIELD(attrs, count_include_pad),
                                     GRAFT_FIELD(attrs, storage_order),
                                     GRAFT_FIELD_OR(attrs, p, 2),
                                     {0}};

/* All spatial axes count as one, which may be missing or empty. */
static graft_status resolve_global(const graft_call *c, graft_window *w) {
    const graft_shape *x = &c->in[0].shape;
    bool last = ((const attrs *)c->attrs)->window.channels_last;
    GRAFT_REQUIRE(c->cx, x->rank >= 2, "the input has rank %d, so no channels", x->rank);
    int64_t size = graft_shape_product(x, 2 - last, x->rank - last);
    *w = (graft_window){
        .rank = 1,
        .channels_last = last,
        .batch = x->dims[0],
        .channels = x->dims[last ? x->rank - 1 : 1],
        .inputs = size,
        .outputs = 1,
        .taps = size,
        .axis = {{.in = size, .out = 1, .kernel = size, .stride = 1, .dilation = 1}}};
    return GRAFT_OK;
}

static graft_status resolve(const graft_call *c, graft_window *w) {
    const variant *v = c->variant;
    if (v->global) return resolve_global(c, w);
    return graft_window_resolve(c->cx, c->attrs, false, &c->in[0].shape, NULL, w);
}

static bool wants_indices(const graft_call *c) {
    const variant *v = c->variant;
    return v->kind == MAXIMUM && !v->global && graft_present(&c->out[1]);
}

static graft_status infer(graft_call *c) {
    const variant *v = c->variant;
    const attrs *a = c->attrs;
    graft_window w;
    GRAFT_TRY(resolve(c, &w));
    if (v->kind == AVERAGE && c->in[0].dtype == GRAFT_I8)
        return graft_fail(c->cx, GRAFT_UNSUPPORTED,
                          "Ascend's quantised AveragePool, on int8, is not specified: its output "
                          "type, its rounding and its use of the zero point are not public");
    GRAFT_REQUIRE(c->cx, a->p > 0, "p must be positive, not %g", a->p);
    graft_shape y = graft_window_output(&w, w.channels);
    if (v->global) {
        y = c->in[0].shape;
        for (int i = 2; i < y.rank; i++) y.dims[i - w.channels_last] = 1;
    }
    double reads = (double)w.batch * (double)w.channels * (double)w.outputs;
    for (int i = 0; i < w.rank; i++) reads *= (double)GRAFT_MIN(w.axis[i].kernel, w.axis[i].in);
    graft_set_flops(c, reads);
    if (v->kind == MAXIMUM && !v->global) GRAFT_TRY(graft_declare_output(c, 1, GRAFT_I64, y));
    return graft_declare_output(c, 0, c->in[0].dtype, y);
}

/* The input positions under one window, in row-major order. */
typedef struct footprint {
    int64_t *at, count;
    double padded; /* taps on the input or its padding: not those that ceil_mode puts beyond */
} footprint;

static void cover(const graft_window *w, int64_t out, footprint *f) {
    int64_t stride = 1;
    f->at[0] = 0;
    f->count = 1;
    f->padded = 1;
    for (int i = w->rank - 1; i >= 0; i--) {
        const graft_window_axis *a = &w->axis[i];
        graft_tap_range span = graft_axis_taps(a, out % a->out, 0, a->in);
        for (int64_t k = span.count - 1; k >= 0; k--)
            for (int64_t j = 0; j < f->count; j++)
                f->at[k * f->count + j] = f->at[j] + (span.start + k * a->dilation) * stride;
        f->count *= span.count;
        f->padded *= (double)graft_axis_taps(a, out % a->out, -a->before, a->in + a->after).count;
        stride *= a->in;
        out /= a->out;
    }
}

/* The position of the first maximum, or of the first NaN; -1 in a window of nothing but padding. */
static int64_t find_maximum(const double *x, int64_t step, const footprint *f) {
    int64_t best = f->count ? f->at[0] : -1;
    for (int64_t k = 1; k < f->count && !isnan(x[best * step]); k++)
        if (!(x[f->at[k] * step] <= x[best * step])) best = f->at[k];
    return best;
}

static double pool_window(const graft_call *c, const double *x, int64_t step, const footprint *f) {
    const variant *v = c->variant;
    const attrs *a = c->attrs;
    if (v->kind == MAXIMUM)
        return f->count ? x[find_maximum(x, step, f) * step] : graft_dtype_lowest(c->in[0].dtype);
    double sum = 0;
    for (int64_t k = 0; k < f->count; k++) {
        double value = x[f->at[k] * step];
        sum += v->kind == AVERAGE ? value : a->p == 2 ? value * value : pow(fabs(value), a->p);
    }
    if (v->kind == NORM) return a->p == 2 ? sqrt(sum) : pow(sum, 1 / a->p);
    return sum / (a->count_include_pad ? f->padded : (double)f->count);
}

static int64_t column_major(const graft_window *w, int64_t position) {
    int64_t index = 0;
    for (int i = w->rank - 1; i >= 0; i--) {
        index = index * w->axis[i].in + position % w->axis[i].in;
        position /= w->axis[i].in;
    }
    return index;
}

/* As ONNX counts: over the whole input, with channels first. */
static int64_t index_of_maximum(const graft_call *c, const graft_window *w, int64_t plane,
                                int64_t position) {
    const attrs *a = c->attrs;
    if (position < 0) return -1;
    return plane * w->inputs + (a->storage_order ? column_major(w, position) : position);
}

static graft_status reference(graft_call *c) {
    graft_window w;
    GRAFT_TRY(resolve(c, &w));
    const double *x = graft_widen(c->cx, &c->in[0], GRAFT_F64);
    double *y = graft_wide_output(c->cx, &c->out[0], GRAFT_F64);
    int64_t *indices = wants_indices(c) ? c->out[1].data : NULL, most = 1;
    for (int i = 0; i < w.rank; i++)
        most *= GRAFT_MAX(GRAFT_MIN(w.axis[i].kernel, w.axis[i].in), 1);
    footprint f = {.at = graft_scratch(c->cx, (size_t)most, sizeof *f.at)};
    GRAFT_TRY(graft_ctx_status(c->cx));
    graft_image_strides in = graft_image_layout(w.channels_last, w.channels, w.inputs);
    graft_image_strides out = graft_image_layout(w.channels_last, w.channels, w.outputs);
    for (int64_t o = 0; o < w.outputs; o++) {
        GRAFT_TRY(graft_check_cancel(c->cx));
        cover(&w, o, &f);
        for (int64_t n = 0; n < w.batch; n++)
            for (int64_t k = 0; k < w.channels; k++) {
                const double *plane = x + n * in.image + k * in.channel;
                int64_t at = n * out.image + k * out.channel + o * out.position;
                y[at] = pool_window(c, plane, in.position, &f);
                if (indices)
                    indices[at] = index_of_maximum(c, &w, n * w.channels + k,
                                                   find_maximum(plane, in.position, &f));
            }
    }
    graft_narrow(&c->out[0], GRAFT_F64, y);
    return GRAFT_OK;
}

static graft_status run_fast(graft_call *c) {
    graft_pooling p = *(const graft_pooling *)c->state;
    p.x = graft_cast_input(c->cx, &c->in[0], GRAFT_F32);
    p.y = graft_wide_output(c->cx, &c->out[0], GRAFT_F32);
    GRAFT_TRY(graft_ctx_status(c->cx));
    GRAFT_TRY(((const variant *)c->variant)->global ? graft_pool_images(c->cx, &p)
                                                    : graft_pool_windows(c->cx, &p));
    graft_cast_output(c->cx, &c->out[0], GRAFT_F32, p.y);
    return GRAFT_OK;
}

static graft_status run_on_quants(graft_call *c) {
    graft_max_pool_quantized(c->cx, &((const graft_pooling *)c->state)->window,
                             c->in[0].dtype == GRAFT_I8, c->out[0].data, c->in[0].data);
    return GRAFT_OK;
}

static graft_status prepare(graft_call *c) {
    const variant *v = c->variant;
    graft_pooling p = {.average = v->kind == AVERAGE,
                       .count_include_pad = ((const attrs *)c->attrs)->count_include_pad};
    GRAFT_TRY(resolve(c, &p.window));
    graft_window_widen(&p.window);
    bool quants = graft_dtype_size(c->in[0].dtype) == 1;
    if (c->in[0].dtype == GRAFT_F64 || (quants && p.average) || v->kind == NORM ||
        wants_indices(c) || p.window.inputs == 0 ||
        (!v->global && !graft_pooling_serves(&p.window)))
        return GRAFT_OK;
    if (!p.window.channels_last) { /* each channel is an image of its own */
        p.window.batch *= p.window.channels;
        p.window.channels = 1;
    }
    quants &=
        p.window.channels > GRAFT_FEW_CHANNELS; /* which would leave a vector of bytes empty */
    const char *name = quants ? "max_pool_i8" : p.average ? "average_pool_f32" : "max_pool_f32";
    graft_pooling *kept = graft_use_kernel(c, name, quants ? run_on_quants : run_fast, sizeof p);
    if (kept) *kept = p;
    return graft_ctx_status(c->cx);
}

#define ORDERED (GRAFT_FLOAT | GRAFT_TYPE(GRAFT_I8) | GRAFT_TYPE(GRAFT_U8))
static const graft_port float_input[] = {{"x", GRAFT_FLOAT}, {0}};
static const graft_port float_output[] = {{"y", GRAFT_FLOAT}, {0}};
static const graft_port max_input[] = {{"x", ORDERED}, {0}};
static const graft_port max_outputs[] = {
    {"y", ORDERED}, {"indices", GRAFT_TYPE(GRAFT_I64) | GRAFT_MAY_OMIT}, {0}};

#define POOL(name, in, out, ...)                                                         \
    {                                                                                    \
        name, in, out, fields, infer, reference, prepare, &(const variant){__VA_ARGS__}, \
            .flags = GRAFT_OP_SYMBOLIC                                                   \
    }

const graft_op graft_ops_pool[] = {
    POOL("MaxPool", max_input, max_outputs, MAXIMUM, false),
    POOL("AveragePool", GRAFT_PORTS({"x", GRAFT_FLOAT | GRAFT_TYPE(GRAFT_I8)}), float_output,
         AVERAGE, false),
    POOL("LpPool", float_input, float_output, NORM, false),
    POOL("GlobalMaxPool", float_input, float_output, MAXIMUM, true),
    POOL("GlobalAveragePool", float_input, float_output, AVERAGE, true),
    POOL("GlobalLpPool", float_input, float_output, NORM, true),
    {0}};
