#include "cpu/kernels/quant/int8_phases.h"
#include "base/dtype.h"
#include "cpu/kernels/move/copy.h"

static int64_t count_phases(const graft_window *w) {
    return w->axis[GRAFT_DEPTH].stride * w->axis[GRAFT_HEIGHT].stride * w->axis[GRAFT_WIDTH].stride;
}

bool graft_int8_has_phases(const graft_conv_shape *shape) {
    const graft_window *w = &shape->window;
    bool suits = w->transposed;
    for (int i = 0; suits && i < GRAFT_SPATIAL_AXES; i++)
        suits = w->axis[i].dilation == 1 && w->axis[i].stride <= w->axis[i].kernel;
    return suits && count_phases(w) > 1;
}

/* What all the phases share. Those with fewer taps are filled up with zeros. */
static graft_conv_shape plain_shape(const graft_conv_shape *shape) {
    graft_conv_shape plain = *shape;
    graft_window *w = &plain.window;
    w->transposed = false;
    w->taps = 1;
    for (graft_window_axis *a = w->axis; a < w->axis + GRAFT_SPATIAL_AXES; a++) {
        w->taps *= a->kernel = (a->kernel + a->stride - 1) / a->stride;
        a->stride = 1;
    }
    return plain;
}

size_t graft_int8_phases_size(const graft_ctx *cx, const graft_conv_shape *shape, bool asymmetric) {
    graft_conv_shape plain = plain_shape(shape);
    return (size_t)count_phases(&shape->window) * graft_int8_packed_size(cx, &plain, asymmetric);
}

/* The tap of the transposed window that a phase has at this place, or -1. They run backwards. */
static int64_t source_tap(const graft_window *w, const graft_window *plain, int64_t phase,
                          int64_t tap) {
    int64_t source = 0, step = 1;
    for (int i = GRAFT_WIDTH; i >= 0; i--) {
        const graft_window_axis *a = &w->axis[i];
        int64_t taps = plain->axis[i].kernel,
                at = phase % a->stride + (taps - 1 - tap % taps) * a->stride;
        if (at >= a->kernel) return -1;
        source += at * step;
        step *= a->kernel, phase /= a->stride, tap /= taps;
    }
    return source;
}

void graft_int8_pack_phases(graft_ctx *cx, const graft_conv_shape *shape,
                            const graft_int8_weights *w, uint8_t *packed) {
    graft_conv_shape plain = plain_shape(shape);
    int64_t filters = shape->filters / shape->groups, rows = shape->window.channels * filters;
    int64_t taps = plain.window.taps;
    size_t size =
        graft_int8_packed_size(cx, &plain, graft_int8_is_asymmetric(w, (size_t)shape->filters));
    uint8_t *own = graft_scratch(cx, (size_t)rows, (size_t)taps);
    for (int64_t phase = 0; own && phase < count_phases(&shape->window); phase++, packed += size) {
        for (int64_t tap = 0; tap < taps; tap++) {
            int64_t source = source_tap(&shape->window, &plain.window, phase, tap);
            for (int64_t row = 0; row < rows; row++)
                own[row * taps + tap] =
                    source >= 0
                        ? w->data[row * shape->window.taps + source]
                        : (uint8_t)w->zeros[row / (rows / shape->groups) * filters + row % filters];
        }
        graft_int8_pack(cx, &plain, &(graft_int8_weights){own, w->is_signed, true, w->zeros},
                        packed);
    }
}

enum { AXES = GRAFT_SPATIAL_AXES + 2 };

/* Completes `plain` for one phase, and finds its outputs among all: `axes` copy them there, from
 * the element that it gives on. */
static int64_t place_phase(const graft_conv_shape *shape, int64_t phase, graft_window *plain,
                           graft_copy_axis axes[AXES]) {
    int64_t first = 0, step = shape->filters;
    plain->outputs = 1;
    axes[AXES - 1] = (graft_copy_axis){shape->filters, 1, 1};
    for (int i = GRAFT_WIDTH; i >= 0; i--) {
        const graft_window_axis *a = &shape->window.axis[i];
        graft_window_axis *own = &plain->axis[i];
        int64_t input = (a->before - phase % a->stride + a->stride - 1) /
                        a->stride; /* the last that its first output reads */
        int64_t output = input * a->stride + phase % a->stride - a->before;
        own->before = own->kernel - 1 - input;
        own->out = (a->out - output + a->stride - 1) / a->stride;
        axes[i + 1] =
            (graft_copy_axis){own->out, step * a->stride, plain->outputs * shape->filters};
        first += output * step;
        step *= a->out, plain->outputs *= own->out, phase /= a->stride;
    }
    axes[0] = (graft_copy_axis){plain->batch, step, plain->outputs * shape->filters};
    return first;
}

static graft_status multiply_phase(graft_ctx *cx, const graft_int8_product *whole,
                                   graft_int8_product p, int64_t phase) {
    graft_copy_axis out[AXES], in[AXES];
    size_t first = (size_t)place_phase(&whole->shape, phase, &p.shape.window, out);
    size_t count = (size_t)(out[0].count * out[0].src), size = graft_dtype_size(p.epilogue.y.dtype);
    if (!count) return GRAFT_OK;
    if (p.residual) {
        size_t bytes = graft_dtype_size(p.epilogue.residual);
        void *own = graft_scratch(cx, count, bytes);
        for (int i = 0; i < AXES; i++)
            in[i] = (graft_copy_axis){out[i].count, out[i].src, out[i].dst};
        if (own)
            graft_copy_strided(cx, own, (const char *)p.residual + first * bytes, bytes, in, AXES);
        p.residual = own;
    }
    p.y = graft_scratch(cx, count, size);
    GRAFT_TRY(graft_ctx_status(cx));
    GRAFT_TRY(graft_int8_multiply(cx, &p));
    graft_copy_strided(cx, (char *)whole->y + first * size, p.y, size, out, AXES);
    return GRAFT_OK;
}

graft_status graft_int8_multiply_phases(graft_ctx *cx, const graft_int8_product *p) {
    graft_int8_product plain = *p;
    plain.shape = plain_shape(&p->shape);
    graft_mark mark = graft_arena_mark(&cx->scratch);
    for (int64_t phase = 0; phase < count_phases(&p->shape.window); phase++) {
        GRAFT_TRY(multiply_phase(cx, p, plain, phase));
        plain.weights += graft_int8_packed_size(cx, &plain.shape, p->asymmetric);
        graft_arena_rewind(&cx->scratch, mark);
    }
    return GRAFT_OK;
}
