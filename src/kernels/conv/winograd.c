/* 3 x 3 convolution by Winograd's transforms. A block of tiles is transformed, multiplied by a
 * panel of filters at each point and transformed back while all of that is in the second cache.
 * The weights are [panel][point][channel][filter], so that they are read from end to end. */
#include "kernels/winograd.h"
#include "kernels/conv/panels.h"
#include "kernels/gemm.h"
#include <string.h>

static bool serves(const graft_conv_shape *shape) {
    const graft_window *w = &shape->window;
    const graft_window_axis *d = &w->axis[GRAFT_DEPTH];
    const int64_t widest_vector = 16, largest_dilation = 1024;
    if (w->rank != GRAFT_SPATIAL_AXES || w->transposed || shape->groups != 1 ||
        w->channels < widest_vector || d->kernel != 1 || d->stride != 1 || d->before || d->after)
        return false;
    for (int i = GRAFT_HEIGHT; i <= GRAFT_WIDTH; i++)
        if (w->axis[i].kernel != 3 || w->axis[i].stride != 1 ||
            w->axis[i].dilation > largest_dilation)
            return false;
    return true;
}

static size_t point_count(size_t m) { return (m + 2) * (m + 2); }

static const graft_winograd_transforms *transforms(const graft_ctx *cx, size_t m) {
    return m == 2 ? &GRAFT_KERNELS(cx, winograd)->two : &GRAFT_KERNELS(cx, winograd)->four;
}

/* ---- Packing ---- */

static size_t packed_size(const graft_ctx *cx, const graft_conv_shape *shape, size_t m) {
    return point_count(m) *
           graft_gemm_packed_size(cx, (size_t)shape->window.channels, (size_t)shape->filters);
}

typedef struct packing {
    const graft_ctx *cx;
    size_t m, channels;
    float *packed;
} packing;

static void place_panel(const void *arg, const graft_filter_panel *panel) {
    const packing *p = arg;
    float *to = p->packed + panel->first * point_count(p->m) * p->channels;
    for (size_t c = 0, width = panel->width; c < p->channels; c++)
        transforms(p->cx, p->m)
            ->filter(to + c * width, p->channels * width, panel->data + c * 9 * width, width);
}

static graft_status pack(graft_ctx *cx, const graft_conv_shape *shape, graft_conv_weights weights,
                         float *packed, size_t m) {
    return graft_each_filter_panel(cx, shape, weights, place_panel,
                                   &(packing){cx, m, (size_t)shape->window.channels, packed});
}

/* ---- Running ---- */

/* An item of work is a block of tiles by a strip of filters. */
typedef struct job {
    const graft_ctx *cx;
    const graft_conv *conv;
    size_t m, down, across, tiles; /* tiles in a column and a row of a plane, and in the batch */
    size_t block, strips, strip_width, panel;
    size_t lda, input_stride, product_stride; /* between tiles, and between points */
    const float *zeros;
    float *room; /* for each worker: the inputs of a block, then its products with a panel */
} job;

/* With a dilation, the outputs that it sets apart form tiles of their own. */
static size_t tiles_along(const graft_window_axis *a, size_t m) {
    size_t dilation = (size_t)a->dilation, whole = (size_t)a->out / (dilation * m);
    return whole * dilation + GRAFT_MIN(dilation, (size_t)a->out % (dilation * m));
}

typedef struct corner {
    int64_t plane, row, column; /* of a tile's first output */
} corner;

static int64_t first_output(const graft_window_axis *a, size_t m, size_t tile) {
    return (int64_t)tile / a->dilation * a->dilation * (int64_t)m + (int64_t)tile % a->dilation;
}

static corner locate(const job *j, size_t tile) {
    const graft_window_axis *axes = j->conv->shape.window.axis;
    size_t line = tile / j->across;
    return (corner){(int64_t)(line / j->down),
                    first_output(&axes[GRAFT_HEIGHT], j->m, line % j->down),
                    first_output(&axes[GRAFT_WIDTH], j->m, tile % j->across)};
}

static void transform_tile(const job *j, size_t tile, float *points) {
    const graft_window *window = &j->conv->shape.window;
    const graft_window_axis *h = &window->axis[GRAFT_HEIGHT], *w = &window->axis[GRAFT_WIDTH];
    const float *pixels[GRAFT_WINOGRAD_POINTS], **next = pixels;
    corner at = locate(j, tile);
    for (int64_t i = 0, side = (int64_t)j->m + 2; i < side; i++) {
        int64_t row = at.row - h->before + i * h->dilation, column = at.column - w->before;
        uint64_t width = (uint64_t)row < (uint64_t)h->in ? (uint64_t)w->in : 0;
        for (int64_t k = 0; k < side; k++, column += w->dilation)
            *next++ =
                (uint64_t)column < width
                    ? j->conv->x + ((at.plane * h->in + row) * w->in + column) * window->channels
                    : j->zeros;
    }
    transforms(j->cx, j->m)->input(points, j->input_stride, pixels, (size_t)window->channels);
}

static void aim_tile(const job *j, size_t tile, size_t filter, graft_winograd_tile *out) {
    const graft_conv *conv = j->conv;
    const graft_window_axis *h = &conv->shape.window.axis[GRAFT_HEIGHT], *w = h + 1;
    corner at = locate(j, tile);
    for (size_t i = 0, pixel = 0; i < j->m; i++, at.row += h->dilation)
        for (int64_t k = 0, column = at.column; k < (int64_t)j->m;
             k++, pixel++, column += w->dilation) {
            bool inside = at.row < h->out && column < w->out;
            int64_t offset =
                inside ? ((at.plane * h->out + at.row) * w->out + column) * conv->shape.filters : 0;
            out->y[pixel] = inside ? conv->y + offset + filter : NULL;
            out->residual[pixel] = conv->residual ? conv->residual + offset + filter : NULL;
        }
}

/* For an activation that is more than bounds: the transform writes to a buffer, from which the
 * results move on to their places. */
static void finish_by_activation(const job *j, const graft_winograd_tile *out,
                                 const float *points) {
    enum { WIDEST_PANEL = 64 };
    float buffer[16][WIDEST_PANEL];
    graft_winograd_tile staged = *out;
    size_t pixels = j->m * j->m;
    for (size_t i = 0; i < pixels; i++) {
        staged.y[i] = buffer[i];
        if (out->residual_last) staged.residual[i] = NULL;
    }
    transforms(j->cx, j->m)->output(&staged, points, j->product_stride);
    GRAFT_KERNELS(j->cx, activation)
        ->apply(&j->conv->activation, buffer[0], WIDEST_PANEL, buffer[0], WIDEST_PANEL, pixels,
                out->filters);
    transforms(j->cx, j->m)->deliver(out, buffer[0], WIDEST_PANEL);
}

static void run_panel(const job *j, size_t first, size_t count, size_t filter, const float *inputs,
                      float *products) {
    const graft_conv *conv = j->conv;
    size_t channels = (size_t)conv->shape.window.channels, points = point_count(j->m);
    graft_winograd_tile out = {.bias = conv->bias ? conv->bias + filter : NULL,
                               .residual_last = conv->residual_last,
                               .filters =
                                   GRAFT_MIN(j->panel, (size_t)conv->shape.filters - filter)};
    size_t width = graft_round_up(out.filters, graft_gemm_tiles(j->cx).lanes);
    graft_gemm g = {.m = count,
                    .n = width,
                    .k = channels,
                    .lda = j->lda,
                    .ldc = width,
                    .next_b = conv->weights + filter * points * channels};
    for (size_t p = 0; p < points; p++) {
        g.a = inputs + p * j->input_stride;
        g.b = g.next_b;
        g.next_b += channels * width;
        g.c = products + p * j->product_stride;
        graft_gemm_serial(j->cx, &g);
    }
    bool bounds_suffice = graft_activation_bounds(&conv->activation, &out.low, &out.high);
    for (size_t t = 0; t < count; t++) {
        aim_tile(j, first + t, filter, &out);
        if (bounds_suffice)
            transforms(j->cx, j->m)->output(&out, products + t * width, j->product_stride);
        else
            finish_by_activation(j, &out, products + t * width);
    }
}

static void run_items(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    size_t points = point_count(j->m);
    float *inputs = j->room + (size_t)worker * points * (j->input_stride + j->product_stride);
    for (size_t item = begin; item < end; item++) {
        size_t first = item / j->strips * j->block, count = GRAFT_MIN(j->block, j->tiles - first);
        size_t filter = item % j->strips * j->strip_width;
        size_t last = GRAFT_MIN(filter + j->strip_width, (size_t)j->conv->shape.filters);
        if (item == begin || filter == 0)
            for (size_t t = 0; t < count; t++) transform_tile(j, first + t, inputs + t * j->lda);
        for (; filter < last; filter += j->panel)
            run_panel(j, first, count, filter, inputs, inputs + points * j->input_stride);
    }
}

/* A block is as large as leaves room in the cache, but at least large enough to pay for reading
 * the weights. If blocks are too few to share out, the filters are cut up too. */
static void divide_work(graft_ctx *cx, job *j) {
    graft_gemm_tiling tiling = graft_gemm_tiles(cx);
    size_t workers = (size_t)graft_workers(cx), filters = (size_t)j->conv->shape.filters;
    size_t per_tile =
        point_count(j->m) * (j->lda + GRAFT_MIN(tiling.panel, filters)) * sizeof(float);
    size_t most = GRAFT_MIN(GRAFT_MAX(cx->cpu.l2 / 2 / per_tile, 30), 48);
    size_t blocks = graft_ceil_div(j->tiles, most);
    if (blocks > 1 || filters <= tiling.panel) blocks = graft_round_up(blocks, workers);
    j->block = graft_ceil_div(j->tiles, blocks);
    if (blocks > 4 * workers) j->block = graft_round_up(j->block, tiling.rows);
    blocks = graft_ceil_div(j->tiles, j->block);
    size_t strips = blocks % workers == 0 || blocks >= 4 * workers ? 1 : workers;
    j->panel = tiling.panel;
    j->strip_width = graft_round_up(graft_ceil_div(filters, strips), tiling.panel);
    j->strips = graft_ceil_div(filters, j->strip_width);
}

/* An odd number of cache lines, so that rows this far apart fall into different sets. */
static size_t staggered(size_t floats) {
    const size_t line = GRAFT_ALIGN / sizeof(float);
    return (graft_ceil_div(floats, line) | 1) * line;
}

static graft_status run(graft_ctx *cx, const graft_conv *conv, size_t m) {
    const graft_window *w = &conv->shape.window;
    size_t channels = (size_t)w->channels;
    job j = {cx,
             conv,
             m,
             tiles_along(&w->axis[GRAFT_HEIGHT], m),
             tiles_along(&w->axis[GRAFT_WIDTH], m),
             .lda = graft_round_up(channels, GRAFT_ALIGN / sizeof(float))};
    j.tiles = (size_t)(w->batch * w->axis[GRAFT_DEPTH].out) * j.down * j.across;
    divide_work(cx, &j);
    j.input_stride = staggered(j.block * j.lda);
    j.product_stride =
        staggered(j.block * GRAFT_MIN(j.panel, graft_round_up((size_t)conv->shape.filters, 16)));
    float *zeros = graft_scratch(cx, channels, sizeof *zeros);
    j.room = graft_scratch(cx, point_count(m) * (j.input_stride + j.product_stride),
                           (size_t)graft_workers(cx) * sizeof(float));
    GRAFT_TRY(graft_ctx_status(cx));
    j.zeros = memset(zeros, 0, channels * sizeof *zeros);
    graft_parallel_for(cx, graft_ceil_div(j.tiles, j.block) * j.strips, 1, run_items, &j);
    return GRAFT_OK;
}

#define METHOD(m)                                                                                  \
    static size_t packed_size##m(const graft_ctx *cx, const graft_conv_shape *shape) {             \
        return packed_size(cx, shape, m);                                                          \
    }                                                                                              \
    static graft_status pack##m(graft_ctx *cx, const graft_conv_shape *shape,                      \
                                graft_conv_weights weights, float *packed) {                       \
        return pack(cx, shape, weights, packed, m);                                                \
    }                                                                                              \
    static graft_status run##m(graft_ctx *cx, const graft_conv *conv) { return run(cx, conv, m); } \
    const graft_conv_method graft_conv_winograd##m = {                                             \
        "conv_winograd" #m "_f32", serves, packed_size##m, pack##m, run##m, true}
METHOD(2);
METHOD(4);
