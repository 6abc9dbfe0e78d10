/* Convolution along one axis by Winograd's F(4, 4): 7 multiplies for 4 outputs of 4 taps. It works
 * as winograd.c does, in one dimension.
 *
 * The kernel is cut into pieces of four taps, and piece j of tile t reads the same seven inputs as
 * piece 0 of tile t + j, so each is transformed once:
 *
 *     inputs   0 1 2 3 4 5 6 7 8 9 10
 *     tile 0   [- piece 0 -]
 *                      [- piece 1 -]    which is also piece 0 of tile 1
 *
 * After the plain filters, the weights are [panel][point][piece][channel][filter]. */
#include "base/os/pool.h"
#include "cpu/kernels/conv/winograd/points.h"
#include "cpu/kernels/conv/winograd/winograd.h"
#include "cpu/kernels/prefetch.h"
#include <string.h>

enum { TILE = 4, POINTS = 7, BATCH = 48, STRETCH = 16 };

int graft_conv_line_axis(const graft_conv_shape *shape) {
    const graft_window *w = &shape->window;
    const int64_t largest = 1024, widest = 1 << 14;
    if (w->rank != GRAFT_SPATIAL_AXES || w->transposed || shape->groups != 1 ||
        w->channels < GRAFT_WIDEST_VECTOR || w->channels > widest)
        return -1;
    int along = -1;
    for (int i = 0; i < w->rank; i++) {
        const graft_window_axis *a = &w->axis[i];
        if (graft_axis_passes_through(a)) continue;
        if (along >= 0 || a->stride != 1 || a->kernel < 3 || a->kernel > largest ||
            a->dilation > largest)
            return -1;
        along = i;
    }
    return along;
}

static bool serves(const graft_conv_shape *shape) { return graft_conv_line_axis(shape) >= 0; }

static size_t pieces_of(const graft_conv_shape *shape) {
    return graft_ceil_div((size_t)shape->window.taps, TILE);
}

static size_t packed_size(const graft_ctx *cx, const graft_conv_shape *shape) {
    return graft_winograd_plain_size(cx, shape) +
           POINTS * graft_gemm_packed_size(cx, pieces_of(shape) * (size_t)shape->window.channels,
                                           (size_t)shape->filters);
}

typedef struct packing {
    const graft_ctx *cx;
    const graft_conv_shape *shape;
    float *packed;
} packing;

static void place_panel(const void *arg, const graft_filter_panel *panel) {
    const packing *p = arg;
    size_t taps = (size_t)p->shape->window.taps, channels = (size_t)p->shape->window.channels,
           width = panel->width;
    size_t depth = pieces_of(p->shape) * channels;
    graft_winograd_place_plain(p->cx, p->shape, panel, p->packed);
    float *to =
        p->packed + graft_winograd_plain_size(p->cx, p->shape) + panel->first * POINTS * depth;
    for (size_t tap = 0; tap < taps; tap += TILE)
        for (size_t c = 0; c < channels; c++, to += width) {
            float piece[TILE * GRAFT_WINOGRAD_SLAB] = {0};
            memcpy(piece, panel->data + (c * taps + tap) * width,
                   GRAFT_MIN(TILE, taps - tap) * width * sizeof *piece);
            GRAFT_KERNELS(p->cx, winograd)->line.filter(to, depth * width, piece, width);
        }
}

static graft_status pack(graft_ctx *cx, const graft_conv_shape *shape, graft_conv_weights weights,
                         float *packed) {
    return graft_each_filter_panel(cx, shape, 1, weights, place_panel,
                                   &(packing){cx, shape, packed});
}

/* The tensor is [outer][axis][inner][channel]. A line is the pixels along the axis that a dilation
 * sets apart, within one of the stretches into which a long axis is cut so that its lines meet in
 * the cache. An item of work is a batch of tiles, which run through the lines. */
typedef struct job {
    const graft_ctx *cx;
    const graft_conv *conv;
    const graft_window_axis *axis;
    bool streams;
    size_t inner, stretches, per_line, tiles, pieces, batch;
    size_t lda, input_stride, product_stride, workspace_size;
    const float *transformed, *zeros;
    float *workspace;
} job;

typedef struct place {
    int64_t outer, inner, output; /* of a tile's first output */
} place;

static place locate(const job *j, size_t tile) {
    int64_t line = (int64_t)(tile / j->per_line), dilation = j->axis->dilation,
            inner = (int64_t)j->inner;
    size_t stretch = (size_t)(line / inner / dilation),
           along = stretch % j->stretches * j->per_line + tile % j->per_line;
    return (place){(int64_t)(stretch / j->stretches), line % inner,
                   line / inner % dilation + (int64_t)along * TILE * dilation};
}

/* For `count` tiles along a line, and the further pieces of the last. */
static void transform_inputs(const job *j, place at, size_t count, float *inputs, bool *spiked) {
    const graft_window_axis *a = j->axis;
    const graft_winograd_transforms *line = &GRAFT_KERNELS(j->cx, winograd)->line;
    int64_t channels = j->conv->shape.window.channels;
    memset(spiked, 0, count);
    for (size_t t = 0; t < count + j->pieces - 1; t++, at.output += TILE * a->dilation) {
        const float *pixels[POINTS];
        for (int64_t k = 0, source = at.output - a->before; k < POINTS; k++, source += a->dilation)
            pixels[k] =
                (uint64_t)source < (uint64_t)a->in
                    ? j->conv->x +
                          ((at.outer * a->in + source) * (int64_t)j->inner + at.inner) * channels
                    : j->zeros;
        if (!line->input(inputs + t * j->lda, j->input_stride, 1, pixels, (size_t)channels))
            continue;
        for (size_t piece = 0; piece < j->pieces && piece <= t; piece++)
            if (t - piece < count) spiked[t - piece] = true;
    }
}

/* The last point is a piece's last tap, so it needs no multiply for a piece that has none. */
static void multiply(const job *j, size_t count, size_t filter, size_t end, const int32_t *offsets,
                     float *workspace, graft_prefetcher *ahead) {
    size_t channels = (size_t)j->conv->shape.window.channels, depth = j->pieces * channels;
    graft_gemm_tiling tiling = graft_gemm_tiles(j->cx);
    for (size_t f = filter; f < end; f += tiling.panel) {
        size_t width = graft_round_up(GRAFT_MIN(tiling.panel, end - f), tiling.lanes);
        graft_point_steps steps = {j->input_stride, depth * width, j->product_stride};
        graft_gemm g = {.m = count,
                        .n = width,
                        .k = depth,
                        .a = workspace,
                        .b = j->transformed + f * POINTS * depth,
                        .c = workspace + POINTS * steps.a + f - filter,
                        .ldc = GRAFT_WINOGRAD_SLAB,
                        .offsets = offsets,
                        .prefetcher = ahead};
        graft_multiply_points(j->cx, &g, POINTS - 1, steps);
        g.k = (size_t)j->axis->kernel / TILE * channels;
        g.a += (POINTS - 1) * steps.a;
        g.b += (POINTS - 1) * steps.b;
        g.c += (POINTS - 1) * steps.c;
        graft_multiply_points(j->cx, &g, 1, steps);
    }
}

static void transform_back(const job *j, size_t first, size_t count, size_t filter, size_t end,
                           const float *products, const bool *spiked) {
    const graft_conv *conv = j->conv;
    const graft_window_axis *a = j->axis;
    size_t filters = (size_t)conv->shape.filters;
    graft_winograd_tile out = graft_winograd_tile_for(
        conv, (graft_pixel_step){0, (size_t)a->dilation * j->inner * filters}, filter,
        end - filter);
    out.rows = 1;
    place at = {0};
    for (size_t t = 0; t < count; t++, at.output += TILE * a->dilation) {
        if (t == 0 || (first + t) % j->per_line == 0) at = locate(j, first + t);
        for (out.columns = 0;
             out.columns < TILE && at.output + (int64_t)out.columns * a->dilation < a->out;)
            out.columns++;
        out.spiked = spiked[t];
        if (out.columns)
            graft_winograd_finish(
                j->cx, conv, &GRAFT_KERNELS(j->cx, winograd)->line, &out,
                ((size_t)(at.outer * a->out + at.output) * j->inner + (size_t)at.inner) * filters +
                    filter,
                products + t * GRAFT_WINOGRAD_SLAB, j->product_stride);
    }
}

/* Tiles go through the pixels at a steady rate, but back and forth within a stretch. */
static graft_prefetcher look_past(const job *j, size_t first, size_t count) {
    const graft_conv *conv = j->conv;
    size_t channels = (size_t)conv->shape.window.channels, filters = (size_t)conv->shape.filters;
    size_t dilation = (size_t)j->axis->dilation, per_row = j->stretches * j->per_line * dilation;
    size_t row = first / per_row, pixels = count * TILE,
           at = (first % per_row + count + (dilation > 1 ? j->per_line * dilation : 0)) * TILE;
    size_t in = row * (size_t)j->axis->in + at + (size_t)j->axis->kernel * dilation,
           out = row * (size_t)j->axis->out + at;
    graft_prefetcher ahead = graft_prefetcher_over(count * (POINTS - 1) * j->pieces * channels *
                                                   graft_gemm_packed_size(j->cx, 1, filters));
    graft_prefetcher_add(&ahead, conv->x, in * channels, pixels * channels);
    graft_prefetcher_add(&ahead, conv->y, out * filters, pixels * filters);
    graft_prefetcher_add(&ahead, conv->residual, out * filters, pixels * filters);
    return ahead;
}

static void run_batches(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    float *workspace = j->workspace + (size_t)worker * j->workspace_size;
    size_t filters = (size_t)j->conv->shape.filters;
    int32_t offsets[BATCH];
    bool spiked[BATCH];
    for (size_t first = begin * j->batch; first < end * j->batch; first += j->batch) {
        size_t count = GRAFT_MIN(j->batch, j->tiles - first);
        for (size_t t = 0, row = 0, run; t < count; t += run, row += run + j->pieces - 1) {
            run = GRAFT_MIN(count - t, j->per_line - (first + t) % j->per_line);
            transform_inputs(j, locate(j, first + t), run, workspace + row * j->lda, spiked + t);
            for (size_t i = 0; i < run; i++) offsets[t + i] = (int32_t)((row + i) * j->lda);
        }
        graft_prefetcher ahead = look_past(j, first, count);
        for (size_t filter = 0; filter < filters; filter += GRAFT_WINOGRAD_SLAB) {
            size_t last = GRAFT_MIN(filter + GRAFT_WINOGRAD_SLAB, filters);
            multiply(j, count, filter, last, offsets, workspace, j->streams ? &ahead : NULL);
            transform_back(j, first, count, filter, last, workspace + POINTS * j->input_stride,
                           spiked);
        }
    }
}

static graft_status run(graft_ctx *cx, const graft_conv *conv) {
    const graft_window *w = &conv->shape.window;
    int along = graft_conv_line_axis(&conv->shape);
    size_t workers = (size_t)graft_workers(cx);
    job j = {cx,
             conv,
             &w->axis[along],
             .inner = 1,
             .transformed = conv->weights + graft_winograd_plain_size(cx, &conv->shape),
             .pieces = pieces_of(&conv->shape),
             .lda = (size_t)w->channels};
    for (int i = along + 1; i < w->rank; i++) j.inner *= (size_t)w->axis[i].out;
    size_t dilation = (size_t)j.axis->dilation,
           whole_line = graft_ceil_div((size_t)j.axis->out, TILE * dilation);
    j.streams = j.inner == 1 && whole_line >= (size_t)16 * STRETCH &&
                graft_prefetch_pays(
                    cx, (size_t)(w->batch * w->outputs * (w->channels + conv->shape.filters)));
    j.per_line = j.streams && dilation > 1 ? STRETCH : whole_line;
    j.stretches = graft_ceil_div(whole_line, j.per_line);
    j.tiles = (size_t)(w->batch * w->outputs / j.axis->out) * dilation * j.stretches * j.per_line;
    size_t batches = graft_round_up(graft_ceil_div(j.tiles, BATCH), workers);
    j.batch = GRAFT_MIN(graft_round_up(graft_ceil_div(j.tiles, batches), graft_gemm_tiles(cx).rows),
                        BATCH);
    j.input_stride =
        graft_staggered((j.batch + (j.batch / j.per_line + 2) * (j.pieces - 1)) * j.lda);
    j.product_stride = graft_staggered(j.batch * GRAFT_WINOGRAD_SLAB);
    j.workspace_size = POINTS * (j.input_stride + j.product_stride);
    float *zeros = graft_scratch(cx, j.lda, sizeof *zeros);
    j.workspace = graft_scratch(cx, j.workspace_size, workers * sizeof(float));
    GRAFT_TRY(graft_ctx_status(cx));
    j.zeros = memset(zeros, 0, j.lda * sizeof *zeros);
    size_t items = graft_ceil_div(j.tiles, j.batch);
    return graft_parallel_slices(cx, items, 1, graft_conv_cost(&conv->shape) / 2 / (double)items,
                                 run_batches, &j);
}

const graft_conv_method graft_conv_winograd_line = {
    "conv_winograd_line_f32", serves, packed_size, pack, run, .takes_residual = true};
