#include "ops/conv/window.h"
#include "ops/sampling/sampler.h"

typedef struct {
    graft_window_attrs window; /* kernel_shape is ONNX's block_shape */
    graft_ints image_shape;
} attrs;
static const graft_field fields[] = {GRAFT_WINDOW_FIELDS, GRAFT_FIELD(attrs, image_shape), {0}};

static graft_status resolve(graft_call *c, graft_shape *y, graft_window *w) {
    const attrs *a = c->attrs;
    const graft_shape *x = &c->in[0].shape;
    GRAFT_REQUIRE(c->cx, x->rank == 3, "the input has rank %d, not 3", x->rank);
    GRAFT_REQUIRE(c->cx, !a->window.channels_last, "channels must come first");
    *y = GRAFT_SHAPE(x->dims[0], GRAFT_UNKNOWN);
    for (size_t i = 0; i < a->image_shape.len; i++) {
        int64_t size = a->image_shape.data[i];
        GRAFT_REQUIRE(c->cx, graft_is_symbol(size) || (size >= 0 && size < GRAFT_MAX_SIZE),
                      "%lld is out of range in 'image_shape'", (long long)size);
        graft_shape_append(c->cx, y, size == GRAFT_ANY_VALUE ? GRAFT_UNKNOWN : size);
    }
    for (size_t i = 0; i < a->window.kernel_shape.len; i++)
        if (graft_is_symbol(a->window.kernel_shape.data[i])) return GRAFT_OK;
    GRAFT_TRY(graft_window_resolve(c->cx, &a->window, false, y, NULL, w));
    if (x->dims[1] >= 0) y->dims[1] = x->dims[1] / w->taps;
    GRAFT_REQUIRE(c->cx,
                  (x->dims[1] < 0 || x->dims[1] % w->taps == 0) &&
                      !graft_dims_differ(x->dims[2], w->outputs),
                  "an input of shape %s does not hold %lld blocks of %lld",
                  graft_shape_text(x).text, (long long)w->outputs, (long long)w->taps);
    return GRAFT_OK;
}

static graft_status infer(graft_call *c) {
    graft_shape y;
    graft_window w;
    GRAFT_TRY(resolve(c, &y, &w));
    return graft_declare_output(c, 0, c->in[0].dtype, y);
}

/* Where each element of one channel's blocks goes in its image, or -1. */
static const int64_t *targets(graft_ctx *cx, const graft_window *w) {
    int64_t *to = graft_scratch(cx, (size_t)w->taps, (size_t)w->outputs * sizeof *to);
    for (int64_t tap = 0; to && tap < w->taps; tap++)
        for (int64_t i = 0; i < w->outputs; i++)
            to[tap * w->outputs + i] = graft_window_source(w, i, tap);
    return to;
}

/* Strings have no sum, so blocks of them must not overlap. */
static graft_status place_strings(graft_call *c, const graft_window *w, const int64_t *to) {
    const graft_string *x = c->in[0].data;
    graft_string *y = c->out[0].data;
    size_t each = (size_t)(w->taps * w->outputs);
    for (size_t i = 0, n = graft_tensor_count(&c->out[0]); i < n; i++) y[i] = (graft_string){"", 0};
    for (size_t i = 0, n = graft_tensor_count(&c->in[0]); i < n; i++) {
        if (to[i % each] < 0 || x[i].len == 0) continue;
        graft_string *place = &y[(int64_t)(i / each) * w->inputs + to[i % each]];
        GRAFT_REQUIRE(c->cx, place->len == 0, "blocks of strings overlap");
        *place = x[i];
    }
    return GRAFT_OK;
}

static graft_status reference(graft_call *c) {
    graft_shape shape;
    graft_window w = {0};
    GRAFT_TRY(resolve(c, &shape, &w));
    const int64_t *to = targets(c->cx, &w);
    if (!to) return graft_ctx_status(c->cx);
    if (c->in[0].dtype == GRAFT_STRING) return place_strings(c, &w, to);
    graft_tensor x = graft_real_view(&c->in[0]), y = graft_real_view(&c->out[0]);
    graft_dtype wide = graft_dtype_is_float(x.dtype) ? GRAFT_F64 : GRAFT_U64;
    const void *from = graft_widen(c->cx, &x, wide);
    void *sums = graft_wide_output(c->cx, &y, wide);
    if (!from || !sums) return graft_ctx_status(c->cx);
    memset(sums, 0, graft_tensor_count(&y) * graft_dtype_size(wide));
    int64_t parts = x.dtype == c->in[0].dtype ? 1 : 2, source = 0;
    for (int64_t image = 0; image < shape.dims[0] * shape.dims[1]; image++)
        for (int64_t i = 0; i < w.taps * w.outputs; i++, source += parts)
            for (int64_t part = 0; to[i] >= 0 && part < parts; part++) {
                int64_t at = (image * w.inputs + to[i]) * parts + part;
                if (wide == GRAFT_F64)
                    ((double *)sums)[at] += ((const double *)from)[source + part];
                else
                    ((uint64_t *)sums)[at] += ((const uint64_t *)from)[source + part];
            }
    graft_narrow(&y, wide, sums);
    return GRAFT_OK;
}

static void add_run(float *restrict y, const float *restrict x, int64_t count, int64_t stride) {
    typedef float four __attribute__((vector_size(16), aligned(4), may_alias));
    int64_t i = 0;
    for (; stride == 1 && i + 4 <= count; i += 4) *(four *)(y + i) += *(const four *)(x + i);
#pragma GCC unroll 4
    for (; i < count; i++) y[i * stride] += x[i];
}

/* The blocks in which a tap lies on the image. */
static graft_tap_range blocks_of(const graft_window_axis *a, int64_t tap) {
    graft_window_axis swapped = {
        .kernel = a->out, .stride = a->dilation, .dilation = a->stride, .before = a->before};
    return graft_axis_taps(&swapped, tap, 0, a->in);
}

static void sum_planes(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const graft_call *c = arg;
    const graft_window *w = c->state;
    const graft_window_axis *h = &w->axis[GRAFT_HEIGHT], *a = &w->axis[GRAFT_WIDTH];
    for (int64_t plane = (int64_t)begin; plane < (int64_t)end; plane++) {
        const float *x = (const float *)c->in[0].data + plane * w->taps * w->outputs;
        float *y = (float *)c->out[0].data + plane * w->inputs;
        memset(y, 0, (size_t)w->inputs * sizeof *y);
        for (int64_t i = 0; i < h->kernel; i++) {
            graft_tap_range rows = blocks_of(h, i);
            for (int64_t k = 0; k < a->kernel; k++, x += w->outputs) {
                graft_tap_range columns = blocks_of(a, k);
                for (int64_t r = 0; columns.count && r < rows.count; r++)
                    add_run(y + (rows.start + r * h->stride) * a->in + columns.start,
                            x + (rows.first + r) * a->out + columns.first, columns.count,
                            a->stride);
            }
        }
    }
}

static graft_status fast(graft_call *c) {
    const graft_window *w = c->state;
    return graft_parallel_items(c->cx, graft_tensor_count(&c->out[0]) / (size_t)w->inputs,
                                (size_t)(w->taps * w->outputs + w->inputs), sum_planes, c);
}

static graft_status prepare(graft_call *c) {
    graft_shape shape;
    graft_window w = {0};
    GRAFT_TRY(resolve(c, &shape, &w));
    if (c->in[0].dtype != GRAFT_F32 || w.rank > 2 || !graft_tensor_count(&c->in[0]))
        return GRAFT_OK;
    graft_window_widen(&w);
    graft_window *kept = graft_use_kernel(c, "col2im_f32", fast, sizeof w);
    if (kept) *kept = w;
    return graft_ctx_status(c->cx);
}

const graft_op graft_ops_col2im[] = {{"Col2Im", .inputs = GRAFT_PORTS({"x", GRAFT_SAMPLED_TYPES}),
                                      .outputs = GRAFT_PORTS({"y", GRAFT_SAMPLED_TYPES}),
                                      .fields = fields, .infer = infer, .reference = reference,
                                      .prepare = prepare, .flags = GRAFT_OP_SYMBOLIC},
                                     {0}};
