/* 3 x 3 convolution by Winograd's minimal filtering, F(m x m, 3 x 3) for m of 2 and 4 (Lavin and
 * Gray, "Fast Algorithms for Convolutional Neural Networks", 2016).
 *
 * The (m + 2)^2 inputs of a tile, and each filter, are transformed to as many points. At each point
 * the sum over the channels is one matrix multiply, and the products transform back to m x m
 * outputs. A worker takes a batch of tiles through all three steps while it is in the L2 cache:
 *
 *     inputs                  weights                      products
 *     [point][tile][channel]  [point][channel][filter]  -> [point][tile][filter of a slab]
 *
 * Every output of a tile is mixed from all its inputs, and those outside its own window only
 * cancel. So the transforms look out for a NaN, an infinity or an outlier, and plain.c computes
 * such a tile again. Tiles and slabs do not depend on the threads, so neither does that. */
#include "cpu/kernels/conv/winograd/winograd.h"
#include "base/os/pool.h"
#include "cpu/kernels/conv/winograd/points.h"
#include <string.h>

#define LARGEST_BATCH 48

/* What a worker knows of the transformed inputs that it holds. */
typedef struct held {
    _Alignas(GRAFT_ALIGN) size_t end; /* of their batch of tiles; 0 for none */
    bool spiked[LARGEST_BATCH];
} held;

/* An item of work is a batch of tiles by a strip of the weights' blocks. With groups a strip is one
 * slab, and only its own channels are transformed. */
typedef struct job {
    const graft_ctx *cx;
    const graft_conv *conv;
    graft_winograd_plan plan;
    size_t down, across, tiles; /* in a column and a row of an image, and in all */
    size_t batch, strips, strip_blocks, slab_blocks;
    size_t channels;                               /* that a strip transforms */
    size_t lda, ldc, input_stride, product_stride; /* between tiles, and between points */
    size_t products_start, workspace_size;
    const float *zeros;
    float *workspace;
    held *held;
} job;

typedef struct corner {
    int64_t image, row, column; /* of a tile's first output */
} corner;

static int64_t first_output(const graft_window_axis *a, size_t m, size_t tile) {
    if (a->dilation == 1) return (int64_t)(tile * m);
    return (int64_t)tile / a->dilation * a->dilation * (int64_t)m + (int64_t)tile % a->dilation;
}

/* A batch of tiles in one worker's workspace. */
typedef struct batch {
    size_t count, channel;
    float *inputs, *products;
    size_t product_stride;
    corner corners[LARGEST_BATCH];
    bool *spiked; /* for each tile; it lasts as long as the inputs */
} batch;

static void locate(const job *j, size_t first, batch *b) {
    const graft_window_axis *axes = j->conv->shape.window.axis;
    size_t across = first % j->across, down = first / j->across % j->down,
           image = first / j->across / j->down;
    for (size_t t = 0; t < b->count; t++) {
        b->corners[t] = (corner){(int64_t)image, first_output(&axes[GRAFT_HEIGHT], j->plan.m, down),
                                 first_output(&axes[GRAFT_WIDTH], j->plan.m, across)};
        if (++across == j->across) across = 0, down++;
        if (down == j->down) down = 0, image++;
    }
}

/* The plane of the input that a tap along the depth reads for a plane of the output, or -1. */
static int64_t source_plane(const graft_window_axis *d, int64_t plane, int64_t tap) {
    if (graft_axis_passes_through(d)) return plane;
    int64_t source = graft_axis_source(d, false, plane % d->out, tap);
    return source < 0 ? -1 : plane / d->out * d->in + source;
}

/* For the piece that starts at `taps`. */
static void aim_at_pixels(const job *j, const float *x, corner at, const int64_t *taps,
                          const float **pixels) {
    const graft_window *window = &j->conv->shape.window;
    const graft_window_axis *h = &window->axis[GRAFT_HEIGHT], *w = &window->axis[GRAFT_WIDTH];
    int64_t plane = source_plane(&window->axis[GRAFT_DEPTH], at.image, taps[GRAFT_DEPTH]),
            row = at.row * h->stride - h->before + taps[GRAFT_HEIGHT] * h->dilation,
            left = at.column * w->stride - w->before + taps[GRAFT_WIDTH] * w->dilation;
    int64_t side = (int64_t)j->plan.m + 2, across = w->dilation * w->stride,
            down = h->dilation * h->stride;
    int64_t step = across * window->channels, height = plane < 0 ? 0 : h->in;
    bool all_columns = left >= 0 && left + (side - 1) * across < w->in;
    for (int64_t i = 0; i < side; i++, row += down, pixels += side) {
        bool inside = row >= 0 && row < height;
        int64_t start = inside ? (plane * height + row) * w->in * window->channels : 0;
        if (inside && all_columns) {
            const float *first = x + start + left * window->channels;
#pragma GCC unroll 6
            for (int64_t k = 0; k < 6; k++)
                if (k < 4 || side == 6) pixels[k] = first + k * step;
            continue;
        }
        for (int64_t k = 0, column = left; k < side; k++, column += across)
            pixels[k] = inside && column >= 0 && column < w->in
                            ? x + start + column * window->channels
                            : j->zeros;
    }
}

static void transform_inputs(const job *j, const batch *b) {
    size_t tile_step = j->plan.lean ? j->plan.lanes : j->lda,
           vector_step = j->plan.lean ? j->plan.points * j->batch : 1;
    memset(b->spiked, 0, b->count);
    for (size_t piece = 0; piece < j->plan.pieces; piece++) {
        int64_t taps[GRAFT_SPATIAL_AXES];
        graft_piece_taps(&j->conv->shape.window, piece, taps);
        for (size_t t = 0; t < b->count; t++) {
            const float *pixels[GRAFT_WINOGRAD_POINTS];
            aim_at_pixels(j, j->conv->x + b->channel, b->corners[t], taps, pixels);
            b->spiked[t] |=
                j->plan.transforms->input(b->inputs + t * tile_step + piece * j->channels,
                                          j->input_stride, vector_step, pixels, j->channels);
        }
    }
}

graft_winograd_tile graft_winograd_tile_for(const graft_conv *conv, graft_pixel_step step,
                                            size_t filter, size_t filters) {
    graft_winograd_tile tile = {.y_step = step,
                                .residual_step = step,
                                .bias = conv->bias ? conv->bias + filter : NULL,
                                .filters = filters,
                                .residual_last = conv->residual_last};
    graft_activation_bounds(&conv->activation, &tile.low, &tile.high);
    return tile;
}

/* For an activation that is more than bounds, the transform writes to a buffer, from which the
 * results move on to their places. */
static unsigned transform_staged(const graft_ctx *cx, const graft_conv *conv,
                                 const graft_winograd_transforms *transforms,
                                 const graft_winograd_tile *tile, const float *points,
                                 size_t stride) {
    _Alignas(GRAFT_ALIGN) float buffer[4 * 4 * GRAFT_WINOGRAD_SLAB];
    graft_winograd_tile staged = *tile;
    staged.y = buffer;
    staged.y_step = (graft_pixel_step){tile->filters * tile->columns, tile->filters};
    if (tile->residual_last) staged.residual = NULL;
    unsigned lost = transforms->output(&staged, points, stride);
    GRAFT_KERNELS(cx, activation)
        ->apply(&conv->activation, buffer, 0, buffer, 0, 1, tile->rows * staged.y_step.row);
    GRAFT_KERNELS(cx, winograd)->deliver(tile, buffer);
    return lost;
}

/* An outlier also harms the pixels whose windows hold it, in those filters that give it little
 * weight, so it costs the whole tile. It shows in the first pixel: as a spike inside that window,
 * or by losing it from outside. A stray pixel or two are small by chance, as happens with few
 * filters. */
static void compute_again(const graft_ctx *cx, const graft_conv *conv,
                          const graft_winograd_tile *tile, size_t offset, unsigned lost) {
    bool whole = tile->spiked || lost & 1 || __builtin_popcount(lost) > 2;
    for (size_t i = 0; i < tile->rows; i++)
        for (size_t j = 0; j < tile->columns; j++)
            if (whole || lost >> (4 * i + j) & 1)
                graft_winograd_convolve_pixel(
                    cx, conv, offset + i * tile->y_step.row + j * tile->y_step.column,
                    tile->filters);
}

void graft_winograd_finish(const graft_ctx *cx, const graft_conv *conv,
                           const graft_winograd_transforms *transforms, graft_winograd_tile *tile,
                           size_t offset, const float *points, size_t stride) {
    tile->y = conv->y + offset;
    tile->residual = conv->residual ? conv->residual + offset : NULL;
    unsigned lost = conv->activation.kind <= GRAFT_ACT_CLIP
                        ? transforms->output(tile, points, stride)
                        : transform_staged(cx, conv, transforms, tile, points, stride);
    if (lost || tile->spiked) compute_again(cx, conv, tile, offset, lost);
}

static void transform_back(const job *j, const batch *b, size_t filter, size_t filters) {
    const graft_window_axis *h = &j->conv->shape.window.axis[GRAFT_HEIGHT], *w = h + 1;
    size_t pixel = (size_t)j->conv->shape.filters, m = j->plan.m;
    graft_pixel_step step = {(size_t)(h->dilation * w->out) * pixel, (size_t)w->dilation * pixel};
    graft_winograd_tile out = graft_winograd_tile_for(j->conv, step, filter, filters);
    for (size_t t = 0; t < b->count; t++) {
        corner at = b->corners[t];
        out.spiked = b->spiked[t];
        for (out.rows = 1; out.rows < m && at.row + (int64_t)out.rows * h->dilation < h->out;)
            out.rows++;
        for (out.columns = 1;
             out.columns < m && at.column + (int64_t)out.columns * w->dilation < w->out;)
            out.columns++;
        graft_winograd_finish(j->cx, j->conv, j->plan.transforms, &out,
                              (size_t)((at.image * h->out + at.row) * w->out + at.column) * pixel +
                                  filter,
                              b->products + t * j->ldc, b->product_stride);
    }
}

/* By one block of the weights, which has this `place` in its slab. */
static void multiply(const job *j, const batch *b, size_t block, size_t place) {
    const graft_conv_shape *shape = &j->conv->shape;
    const graft_winograd_plan *plan = &j->plan;
    size_t channel = shape->groups > 1 ? block * plan->channels : 0;
    graft_gemm g = {
        .m = b->count,
        .n = GRAFT_MIN(plan->filters, (size_t)shape->filters - block * plan->filters),
        .k = GRAFT_MIN(plan->channels, (size_t)shape->window.channels * plan->pieces - channel),
        .a = b->inputs + channel - b->channel,
        .lda = j->lda,
        .b = j->conv->weights + plan->plain_size + graft_winograd_block_offset(plan, block),
        .c = b->products + place * plan->filters,
        .ldc = j->ldc};
    graft_multiply_points(j->cx, &g, plan->points,
                          (graft_point_steps){j->input_stride,
                                              graft_winograd_matrix_size(plan, shape, block),
                                              b->product_stride});
}

static void run_slab(const job *j, const batch *b, size_t block, size_t end_block) {
    const graft_winograd_plan *plan = &j->plan;
    size_t filter = block * plan->filters,
           filters = GRAFT_MIN(end_block * plan->filters, (size_t)j->conv->shape.filters) - filter;
    for (size_t i = block; !plan->lean && i < end_block; i++) multiply(j, b, i, i - block);
    for (size_t f = 0; plan->lean && f < filters; f += plan->lanes)
        GRAFT_KERNELS(j->cx, winograd)
            ->multiply_lean(b->products + f, b->product_stride, j->ldc, b->inputs,
                            j->conv->weights + (filter + f) * plan->channels * 9, plan->channels);
    transform_back(j, b, filter, filters);
}

/* The last slab to read the inputs writes each point's products over those of the point before,
 * which are still in the first cache. */
static void run_items(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    bool grouped = j->conv->shape.groups > 1;
    float *workspace = j->workspace + (size_t)worker * j->workspace_size;
    held *own = &j->held[worker];
    for (size_t item = begin; item < end; item++) {
        size_t block = item % j->strips * j->strip_blocks,
               last = GRAFT_MIN(block + j->strip_blocks, j->plan.blocks);
        size_t first = item / j->strips * j->batch;
        batch b = {GRAFT_MIN(j->batch, j->tiles - first), .inputs = workspace + j->input_stride,
                   .spiked = own->spiked};
        locate(j, first, &b);
        b.channel = grouped ? GRAFT_MIN(block * j->plan.channels,
                                        (size_t)j->conv->shape.window.channels - j->channels)
                            : 0;
        if (own->end != first + b.count || grouped) {
            if (j->plan.lean && b.count < j->batch)
                memset(b.inputs, 0, j->plan.points * j->batch * j->lda * sizeof(float));
            transform_inputs(j, &b);
            own->end = first + b.count;
        }
        for (; block < last; block += j->slab_blocks) {
            bool overwrites = !j->plan.lean && j->slab_blocks == 1 && block + 1 == last &&
                              (grouped || j->strips == 1);
            b.products = overwrites ? workspace : workspace + j->products_start;
            b.product_stride = overwrites ? j->input_stride : j->product_stride;
            run_slab(j, &b, block, GRAFT_MIN(block + j->slab_blocks, last));
        }
    }
}

/* As many tiles as fit beside the weights in the cache; but if those cannot stay there anyway,
 * enough to pay for reading them. */
static size_t largest_batch(const job *j) {
    size_t cache = j->cx->cpu.l2 / sizeof(float) * 3 / 4, rows = graft_gemm_tiles(j->cx).rows;
    size_t weights = graft_winograd_block_offset(
        &j->plan, j->conv->shape.groups > 1 ? j->slab_blocks : j->plan.blocks);
    size_t per_tile =
        j->plan.points *
        (j->plan.blocks > j->slab_blocks ? j->lda + j->ldc : GRAFT_MAX(j->lda, j->ldc));
    size_t fitting = (weights < cache ? cache - weights : 0) / per_tile / rows * rows;
    return fitting >= 2 * rows ? GRAFT_MIN(fitting, 4 * rows) : 5 * rows;
}

/* If the batches are too few for a fast core to relieve a slow one, the filters are cut up too. */
static void divide_work(graft_ctx *cx, job *j) {
    size_t workers = (size_t)graft_workers(cx), blocks = j->plan.blocks;
    if (j->plan.lean) {
        j->batch = GRAFT_KERNELS(cx, winograd)->lean_tiles;
    } else {
        size_t batches = graft_ceil_div(j->tiles, largest_batch(j));
        if (batches > 1 || blocks < workers) batches = graft_round_up(batches, workers);
        j->batch = graft_ceil_div(j->tiles, batches);
        if (batches > 4 * workers) j->batch = graft_round_up(j->batch, graft_gemm_tiles(cx).rows);
    }
    size_t batches = graft_ceil_div(j->tiles, j->batch);
    bool whole = workers == 1 || batches >= 4 * workers;
    j->strip_blocks = whole && j->conv->shape.groups == 1 ? blocks : j->slab_blocks;
    j->strips = graft_ceil_div(blocks, j->strip_blocks);
}

graft_status graft_winograd_run(graft_ctx *cx, const graft_conv *conv,
                                const graft_winograd_plan *plan) {
    const graft_window *w = &conv->shape.window;
    const size_t line = GRAFT_ALIGN / sizeof(float);
    job j = {cx,
             conv,
             *plan,
             graft_tiles_along(&w->axis[GRAFT_HEIGHT], plan->m),
             graft_tiles_along(&w->axis[GRAFT_WIDTH], plan->m),
             .slab_blocks = GRAFT_MIN(GRAFT_WINOGRAD_SLAB / plan->filters, plan->blocks)};
    j.tiles = (size_t)(w->batch * w->axis[GRAFT_DEPTH].out) * j.down * j.across;
    j.channels = GRAFT_MIN(GRAFT_MAX(j.slab_blocks * plan->channels, line), (size_t)w->channels);
    j.lda = graft_round_up(j.channels * plan->pieces, line);
    j.ldc = graft_round_up(j.slab_blocks * plan->filters, line);
    divide_work(cx, &j);
    size_t input_stride = graft_staggered(j.batch * GRAFT_MAX(j.lda, j.ldc));
    j.input_stride = plan->lean ? j.batch * plan->lanes : input_stride;
    j.product_stride = graft_staggered(j.batch * j.ldc);
    j.products_start = (plan->points + 1) * input_stride;
    j.workspace_size = j.products_start + plan->points * j.product_stride;
    float *zeros = graft_scratch(cx, j.channels, sizeof *zeros);
    j.workspace = graft_scratch(cx, j.workspace_size, (size_t)graft_workers(cx) * sizeof(float));
    j.held = graft_scratch(cx, (size_t)graft_workers(cx), sizeof *j.held);
    GRAFT_TRY(graft_ctx_status(cx));
    for (int i = 0; i < graft_workers(cx); i++) j.held[i].end = 0;
    j.zeros = memset(zeros, 0, j.channels * sizeof *zeros);
    size_t items = graft_ceil_div(j.tiles, j.batch) * j.strips;
    return graft_parallel_slices(cx, items, 1, graft_conv_cost(&conv->shape) / 4 / (double)items,
                                 run_items, &j);
}
