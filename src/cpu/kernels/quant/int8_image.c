/* A transposed convolution without phases (int8_phases.h) is read as a plain one, of stride 1, over
 * an input whose positions are spread apart with the zero point between them. Its weights are
 * packed in reverse. */
#include "cpu/kernels/quant/int8_image.h"
#include "base/os/pool.h"
#include <string.h>

/* Input i lies at lead + i * spread, if that is within `size`. */
typedef struct placement {
    int64_t in, lead, spread, size;
} placement;

typedef struct job {
    const graft_int8_product *p;
    const graft_quantize_kernels *kernels;
    placement axis[GRAFT_SPATIAL_AXES];
    bool flips; /* between int8 and uint8 */
    int zero;
    uint8_t *copy;
} job;

static placement place_axis(const graft_window_axis *a, bool transposed) {
    int64_t span = (a->kernel - 1) * a->dilation;
    if (transposed) return (placement){a->in, span - a->before, a->stride, a->out + span};
    return (placement){a->in, a->before, 1, graft_axis_reach(a, a->out)};
}

/* The input at a place, or -1. */
static int64_t input_at(const placement *a, int64_t at) {
    at -= a->lead;
    if (a->spread > 1) at = at % a->spread ? -1 : at / a->spread;
    return at >= 0 && at < a->in ? at : -1;
}

static void copy_quants(const job *j, uint8_t *to, const uint8_t *from, int64_t count) {
    if (j->flips)
        j->kernels->unsign(to, from, (size_t)count);
    else
        memcpy(to, from, (size_t)count);
}

static void copy_row(const job *j, uint8_t *to, const uint8_t *from) {
    const placement *a = &j->axis[GRAFT_WIDTH];
    int64_t channels = j->p->shape.window.channels;
    int64_t begin = GRAFT_MAX(a->lead, 0), end = GRAFT_MIN(a->lead + a->in, a->size);
    if (from && a->spread == 1 && begin < end) {
        memset(to, j->zero, (size_t)(begin * channels));
        copy_quants(j, to + begin * channels, from + (begin - a->lead) * channels,
                    (end - begin) * channels);
        memset(to + end * channels, j->zero, (size_t)((a->size - end) * channels));
        return;
    }
    memset(to, j->zero, (size_t)(a->size * channels));
    for (int64_t i = 0, at = a->lead; from && i < a->in && at < a->size; i++, at += a->spread)
        if (at >= 0) copy_quants(j, to + at * channels, from + i * channels, channels);
}

static void copy_rows(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    const placement *d = &j->axis[GRAFT_DEPTH], *h = &j->axis[GRAFT_HEIGHT],
                    *w = &j->axis[GRAFT_WIDTH];
    int64_t channels = j->p->shape.window.channels;
    for (int64_t row = (int64_t)begin; row < (int64_t)end; row++) {
        int64_t plane = row / h->size, image = plane / d->size;
        int64_t z = input_at(d, plane % d->size), y = input_at(h, row % h->size);
        bool inside = z >= 0 && y >= 0 && w->in > 0;
        copy_row(j, j->copy + row * w->size * channels,
                 inside ? j->p->x + ((image * d->in + z) * h->in + y) * w->in * channels : NULL);
    }
}

static graft_status make_copy(graft_ctx *cx, job *j) {
    const graft_window *w = &j->p->shape.window;
    int64_t rows = w->batch, line = graft_dim_mul(cx, j->axis[GRAFT_WIDTH].size, w->channels);
    for (int i = 0; i < GRAFT_WIDTH; i++) rows = graft_dim_mul(cx, rows, j->axis[i].size);
    size_t bytes = (size_t)graft_dim_mul(cx, rows, line);
    GRAFT_TRY(graft_ctx_status(cx));
    if (!(j->copy = graft_scratch(cx, bytes + GRAFT_ALIGN, 1))) return graft_ctx_status(cx);
    memset(j->copy + bytes, 0, GRAFT_ALIGN);
    graft_parallel_for(cx, (size_t)rows, graft_grain((size_t)line / 2 + 64), copy_rows, j);
    return GRAFT_OK;
}

graft_status graft_int8_read_image(graft_ctx *cx, const graft_int8_product *p,
                                   const graft_int8_layout *l, graft_int8_image *image) {
    const graft_window *w = &p->shape.window;
    job j = {p, GRAFT_KERNELS(cx, quantize), .flips = p->x_is_signed != l->signed_inputs,
             .zero = p->x_zero + 128 * (p->x_is_signed - l->signed_inputs)};
    bool copies = j.flips || (l->depthwise ? l->channels % l->lanes : l->run % l->step);
    for (int i = 0; i < GRAFT_SPATIAL_AXES; i++) {
        placement a = j.axis[i] = place_axis(&w->axis[i], w->transposed);
        copies |= a.lead != 0 || a.spread != 1 || a.size > a.in;
    }
    if (copies) GRAFT_TRY(make_copy(cx, &j));
    size_t *taps = graft_scratch(cx, (size_t)w->taps, sizeof *taps);
    if (!taps) return graft_ctx_status(cx);
    *image = (graft_int8_image){copies ? j.copy : p->x, j.zero, .taps = taps};

    size_t stride = (size_t)w->channels, count = 1;
    taps[0] = 0;
    for (int i = GRAFT_WIDTH; i >= 0; i--) {
        const graft_window_axis *a = &w->axis[i];
        size_t kernel = i == GRAFT_WIDTH && l->taps < (size_t)w->taps ? 1 : (size_t)a->kernel;
        for (size_t k = count; k < kernel * count; k++)
            taps[k] = taps[k - count] + (size_t)a->dilation * stride;
        count *= kernel;
        image->outputs[i] = (size_t)a->out;
        image->steps[i] = stride * (w->transposed ? 1 : (size_t)a->stride);
        stride *= (size_t)(copies ? j.axis[i].size : a->in);
    }
    image->image_bytes = stride;
    return GRAFT_OK;
}

void graft_int8_locate(const graft_int8_image *image, size_t first, size_t count, size_t *offsets) {
    const size_t width = image->outputs[GRAFT_WIDTH], step = image->steps[GRAFT_WIDTH];
    const size_t height = image->outputs[GRAFT_HEIGHT], depth = image->outputs[GRAFT_DEPTH];
    for (size_t row = first / width, x = first % width; count; row++, x = 0) {
        size_t plane = row / height;
        size_t at = plane / depth * image->image_bytes + plane % depth * image->steps[GRAFT_DEPTH] +
                    row % height * image->steps[GRAFT_HEIGHT] + x * step;
        for (; x < width && count; x++, count--, at += step) *offsets++ = at;
    }
}
