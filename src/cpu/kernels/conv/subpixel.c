/* A transposed convolution as one ordinary convolution that has a set of filters for each place
 * within the stride. That fills the vectors when filters are few, but multiplies by zeros unless
 * the stride divides the kernel. Those zeros are no terms of the sum, so an output that they may
 * have made NaN is summed again without them. */
#include "cpu/kernels/conv/direct.h"
#include "cpu/kernels/reduce/reduce.h"
#include <string.h>

static bool serves(const graft_conv_shape *shape) {
    const graft_window *w = &shape->window;
    bool dilated = false;
    for (int i = 0; i < w->rank; i++) dilated |= w->axis[i].dilation > 1;
    return w->transposed && graft_phase_count(w) && shape->groups == 1 && !dilated;
}

graft_conv_shape graft_subpixel_shape(const graft_conv_shape *shape) {
    graft_conv_shape plain = {shape->window, 1,
                              shape->filters * (int64_t)graft_phase_count(&shape->window)};
    graft_window *w = &plain.window;
    bool known = w->outputs >= 0;
    w->transposed = false;
    w->taps = w->outputs = 1;
    for (graft_window_axis *a = w->axis; a < w->axis + w->rank; a++) {
        int64_t kernel = (a->kernel + a->stride - 1) / a->stride,
                out = known ? (a->out + a->before + a->stride - 1) / a->stride : 0;
        *a = (graft_window_axis){
            a->in, out, kernel, 1, 1, kernel - 1, known ? GRAFT_MAX(out - a->in, 0) : 0};
        w->taps *= kernel;
        w->outputs *= out;
    }
    return plain;
}

static size_t packed_size(const graft_ctx *cx, const graft_conv_shape *shape) {
    graft_conv_shape plain = graft_subpixel_shape(shape);
    return graft_conv_direct.packed_size(cx, &plain);
}

/* Where a tap of the transposed kernel goes among the ordinary one's taps, and its place. */
static int64_t plain_tap(const graft_window *w, const graft_window *plain, int64_t tap,
                         int64_t *place) {
    int64_t result = 0, taps = 1, places = 1;
    *place = 0;
    for (int i = GRAFT_WIDTH; i >= 0; i--) {
        int64_t k = tap % w->axis[i].kernel, stride = w->axis[i].stride;
        result += (plain->axis[i].kernel - 1 - k / stride) * taps;
        *place += k % stride * places;
        taps *= plain->axis[i].kernel;
        places *= stride;
        tap /= w->axis[i].kernel;
    }
    return result;
}

static graft_status pack(graft_ctx *cx, const graft_conv_shape *shape, graft_conv_weights weights,
                         float *packed) {
    const graft_window *w = &shape->window;
    graft_conv_shape plain = graft_subpixel_shape(shape);
    size_t depth = (size_t)(w->channels * plain.window.taps);
    graft_mark mark = graft_arena_mark(&cx->scratch);
    float *spread = graft_scratch(cx, (size_t)plain.filters, depth * sizeof *spread);
    if (!spread) return graft_ctx_status(cx);
    memset(spread, 0, (size_t)plain.filters * depth * sizeof *spread);
    for (int64_t tap = 0, place; tap < w->taps; tap++) {
        int64_t moved = plain_tap(w, &plain.window, tap, &place);
        for (int64_t f = 0; f < shape->filters; f++)
            for (int64_t c = 0; c < w->channels; c++) {
                float weight = graft_conv_weight(
                    weights, (size_t)((c * shape->filters + f) * w->taps + tap), (size_t)f);
                spread[((place * shape->filters + f) * w->channels + c) * plain.window.taps +
                       moved] = weight;
            }
    }
    GRAFT_TRY(graft_conv_direct.pack(cx, &plain, (graft_conv_weights){spread, NULL}, packed));
    graft_arena_rewind(&cx->scratch, mark);
    return GRAFT_OK;
}

/* Copies columns [begin, end) of `count` pixels of one row. They are of one place in depth and
 * height, so each pixel's lie together in the row `y` of the output, unless its ends cut them. */
static void scatter_row(const graft_conv_shape *shape, float *y, int64_t column, const float *tile,
                        size_t ldc, int64_t count, int64_t begin, int64_t end) {
    const graft_window_axis *a = &shape->window.axis[GRAFT_WIDTH];
    for (int64_t i = 0; i < count; i++, tile += ldc) {
        int64_t origin = ((column + i) * a->stride - a->before) * shape->filters;
        int64_t from = GRAFT_MAX(begin, -origin),
                to = GRAFT_MIN(end, a->out * shape->filters - origin);
        if (from < to)
            memcpy(y + (origin + from), tile + (from - begin), (size_t)(to - from) * sizeof *y);
    }
}

static void scatter(const graft_conv_shape *shape, float *y, const graft_phase *phase,
                    const graft_gemm *g, int64_t first, size_t filter) {
    const graft_window_axis *d = &shape->window.axis[GRAFT_DEPTH], *h = d + 1, *w = d + 2,
                            *plain = phase->axis;
    int64_t run = w->stride * shape->filters, width = plain[GRAFT_WIDTH].out,
            last = (int64_t)(filter + g->n);
    for (int64_t i = 0, count; i < (int64_t)g->m; i += count) {
        int64_t line = (first + i) / width, column = (first + i) % width,
                plane = line / plain[GRAFT_HEIGHT].out;
        count = GRAFT_MIN((int64_t)g->m - i, width - column);
        for (int64_t f = (int64_t)filter, end; f < last; f = end) {
            int64_t place = f / run,
                    z = plane % plain[GRAFT_DEPTH].out * d->stride + place / h->stride - d->before;
            int64_t row =
                line % plain[GRAFT_HEIGHT].out * h->stride + place % h->stride - h->before;
            end = GRAFT_MIN(last, (place + 1) * run);
            if (z < 0 || z >= d->out || row < 0 || row >= h->out) continue;
            int64_t at = ((plane / plain[GRAFT_DEPTH].out * d->out + z) * h->out + row) * w->out *
                         shape->filters;
            scatter_row(shape, y + at, column, g->c + (size_t)i * g->ldc + ((size_t)f - filter),
                        g->ldc, count, f - place * run, end - place * run);
        }
    }
}

/* Whether a tap of the ordinary kernel holds a weight for this place, as plain_tap has put them. */
static bool holds_weight(const graft_window *w, int64_t tap, int64_t place) {
    for (int i = GRAFT_WIDTH; i >= 0; i--) {
        const graft_window_axis *a = &w->axis[i];
        int64_t kernel = (a->kernel + a->stride - 1) / a->stride;
        if ((kernel - 1 - tap % kernel) * a->stride + place % a->stride >= a->kernel) return false;
        tap /= kernel;
        place /= a->stride;
    }
    return true;
}

/* One element of a tile, before its activation, from the true taps alone. */
static float sum_again(const graft_ctx *cx, const graft_conv_shape *shape, const graft_gemm *g,
                       size_t row, size_t column, int64_t place) {
    graft_gemm_tiling tiling = graft_gemm_tiles(cx);
    size_t channels = (size_t)shape->window.channels, run = g->k / g->taps;
    size_t panel = column - column % tiling.panel,
           width = GRAFT_MIN(tiling.panel, graft_round_up(g->n - panel, tiling.lanes));
    const float *weights = g->b + panel * g->k + column % tiling.panel;
    float sum = g->bias ? g->bias[column] : 0;
    for (size_t k = 0; k < g->k && !isnan(sum); k += channels) {
        int32_t offset = g->offsets[row * g->taps + k / run];
        if (offset < 0 || !holds_weight(&shape->window, (int64_t)(k / channels), place)) continue;
        const float *x = g->a + offset + k % run;
        for (size_t c = 0; c < channels && !isnan(sum); c++) sum += x[c] * weights[(k + c) * width];
    }
    return sum;
}

static void mend_nans(const graft_ctx *cx, const graft_conv_shape *shape, const graft_gemm *g,
                      size_t filter) {
    float sums[64];
    for (size_t first = 0; first < g->n; first += GRAFT_LEN(sums)) {
        size_t end = GRAFT_MIN(first + GRAFT_LEN(sums), g->n);
        GRAFT_KERNELS(cx, reduce)
            ->columns(GRAFT_FOLD_SUM, sums, g->c + first, g->ldc, g->m, end - first);
        for (size_t column = first; column < end; column++)
            for (size_t row = 0; isnan(sums[column - first]) && row < g->m; row++) {
                float *y = g->c + row * g->ldc + column;
                if (!isnan(*y)) continue;
                *y = sum_again(cx, shape, g, row, column,
                               (int64_t)(filter + column) / shape->filters);
                GRAFT_KERNELS(cx, activation)->apply(&g->activation, y, 0, y, 0, 1, 1);
            }
    }
}

static graft_status run(graft_ctx *cx, const graft_conv *conv) {
    graft_conv plain = *conv;
    plain.shape = graft_subpixel_shape(&conv->shape);
    if (conv->bias) {
        float *bias = graft_scratch(cx, (size_t)plain.shape.filters, sizeof *bias);
        if (!bias) return graft_ctx_status(cx);
        for (int64_t f = 0; f < plain.shape.filters; f += conv->shape.filters)
            memcpy(bias + f, conv->bias, (size_t)conv->shape.filters * sizeof *bias);
        plain.bias = bias;
    }
    const graft_window *w = &conv->shape.window;
    bool padded = plain.shape.window.taps * (int64_t)graft_phase_count(w) > w->taps;
    return graft_direct_run(cx, &plain,
                            &(graft_tile_sink){scatter, &conv->shape, padded ? mend_nans : NULL});
}

const graft_conv_method graft_conv_subpixel = {"conv_subpixel_f32", serves, packed_size, pack,
                                               .run = run};
