/* An item of work is a patch of one image's outputs. Its inputs are copied into padded planes, one
 * for each channel, each tap in depth and each phase of the stride, so that every tap reads a
 * dense row. */
#include "cpu/kernels/window/planar.h"
#include "base/os/pool.h"
#include "cpu/kernels/move/copy.h"

enum { VECTOR = 16, WIDEST = 1024, PATCH = 4096 }; /* in floats */

bool graft_planar_serves(const graft_window *w) {
    const int64_t longest_stride = 32, longest_reach = 16384, largest_area = 65536;
    if (w->rank != GRAFT_SPATIAL_AXES || w->transposed) return false;
    const graft_window_axis *d = &w->axis[GRAFT_DEPTH], *h = d + 1, *a = d + 2;
    int64_t down = graft_axis_reach(h, 1), across = graft_axis_reach(a, 1);
    return h->stride <= longest_stride && a->stride <= longest_stride && d->kernel <= WIDEST &&
           down <= WIDEST && across <= longest_reach && d->kernel * down * across <= largest_area;
}

typedef struct job {
    const graft_ctx *cx;
    const graft_planar *p;
    const graft_window_axis *d, *h, *w;
    int64_t height, width, down, across; /* of a patch, and the patches of a slice of the output */
    int64_t rows, pitch;                 /* of each plane of its input */
    size_t taps, *offsets;               /* of one group */
    size_t upright;                      /* if not 0: the first taps, which a pool folds apart */
    float *counts[GRAFT_SPATIAL_AXES];
    size_t planes_size, results_size, workspace_size;
    float *workspace; /* for each worker: the planes, one for each filter, and the upright folds */
} job;

typedef struct patch {
    int64_t image, slice, top, left;
} patch;

/* Of `count` places `step` apart from `origin` on, those that lie on an axis. */
static graft_tap_range on_axis(const graft_window_axis *a, int64_t origin, int64_t step,
                               int64_t count) {
    return graft_axis_taps(&(graft_window_axis){.kernel = count, .stride = 1, .dilation = step},
                           origin, 0, a->in);
}

/* From the slice of the input at `x`, to the first channel's planes for it. */
static void copy_slice(const job *j, patch at, const float *x, float *planes) {
    const graft_copy_kernels *copy = GRAFT_KERNELS(j->cx, copy);
    const graft_window *w = j->p->window;
    const int64_t unit = sizeof(float), step = j->w->stride;
    int64_t pixel = j->p->x_in_planes ? 1 : w->channels, plane = j->p->x_in_planes ? w->inputs : 1;
    graft_copy_axis channels = {w->channels, (int64_t)j->planes_size / w->channels * unit,
                                plane * unit};
    graft_tap_range rows = on_axis(j->h, at.top * j->h->stride - j->h->before, 1, j->rows);
    graft_copy_axis down = {rows.count, j->pitch * unit, j->w->in * pixel * unit};
    for (int64_t phase = 0; rows.count && phase < step; phase++) {
        graft_tap_range columns =
            on_axis(j->w, at.left * step - j->w->before + phase, step, j->pitch);
        if (!columns.count) continue;
        const char *from = (const char *)(x + (rows.start * j->w->in + columns.start) * pixel);
        char *to = (char *)(planes + (phase * j->rows + rows.first) * j->pitch + columns.first);
        graft_copy_axis along = {columns.count, unit, step * pixel * unit};
        graft_copy_plane part = {pixel > 1 ? channels : down, along, unit};
        if (step * pixel == 1) part = (graft_copy_plane){{1, 0, 0}, down, columns.count * unit};
        graft_copy_axis outer = pixel > 1 ? down : channels;
        for (int64_t i = 0; i < outer.count; i++)
            (pixel > 1 ? copy->transpose : copy->plane)(to + i * outer.dst, from + i * outer.src,
                                                        &part);
    }
}

/* `padded` tells that the planes hold a patch from the same place of another image. */
static void copy_patch(const job *j, patch at, float *planes, bool padded) {
    const graft_window *w = j->p->window;
    const int64_t unit = sizeof(float),
                  slice = j->h->in * j->w->in * (j->p->x_in_planes ? 1 : w->channels);
    float padding = j->p->kind == GRAFT_PLANAR_MAX ? -INFINITY : 0;
    if (!padded)
        GRAFT_KERNELS(j->cx, copy)
            ->plane((char *)planes, (const char *)&padding,
                    &(graft_copy_plane){{1, 0, 0}, {(int64_t)j->planes_size, unit, 0}, unit});
    graft_tap_range taps = graft_axis_taps(j->d, at.slice, 0, j->d->in);
    for (int64_t i = 0; i < taps.count; i++)
        copy_slice(j, at,
                   j->p->x + at.image * w->channels * w->inputs +
                       (taps.start + i * j->d->dilation) * slice,
                   planes + (taps.first + i) * j->w->stride * j->rows * j->pitch);
}

/* Folds the taps that lie above each other, and gives the block that is left to fold. */
static graft_tap_block fold_upright(const job *j, graft_tap_block b, float *folded) {
    for (int64_t phase = 0; phase < j->w->stride; phase++)
        GRAFT_KERNELS(j->cx, planar)
            ->fold(j->p->kind, &(graft_tap_block){b.x + phase * j->rows * j->pitch, NULL, b.offsets,
                                                  folded + phase * j->height * j->pitch, b.x_pitch,
                                                  (size_t)j->pitch, b.rows, (size_t)j->pitch,
                                                  j->upright, .start = b.start});
    b.x = folded;
    b.x_pitch = (size_t)j->pitch;
    b.offsets += j->upright;
    b.taps -= j->upright;
    return b;
}

static void interleave(const job *j, float *y, const float *results, const graft_tap_block *b) {
    const int64_t unit = sizeof(float), filters = j->p->filters;
    graft_copy_plane row = {{(int64_t)b->columns, filters * unit, unit},
                            {filters, unit, j->height * j->width * unit},
                            unit};
    for (int64_t r = 0; r < (int64_t)b->rows; r++)
        GRAFT_KERNELS(j->cx, copy)
            ->transpose((char *)(y + r * j->w->out * filters),
                        (const char *)(results + r * j->width), &row);
}

static void run_patch(const job *j, patch at, float *planes) {
    const graft_planar *p = j->p;
    size_t filters = (size_t)p->filters, pitch = (size_t)j->w->out * filters;
    int64_t line = (at.image * j->d->out + at.slice) * j->h->out + at.top;
    float *y = p->y + (line * j->w->out + at.left) * p->filters;
    float *results = filters == 1 ? y : planes + j->planes_size;
    graft_tap_block b = {.offsets = j->offsets,
                         .x_pitch = (size_t)(j->h->stride * j->pitch),
                         .y_pitch = filters == 1 ? pitch : (size_t)j->width,
                         .rows = (size_t)GRAFT_MIN(j->height, j->h->out - at.top),
                         .columns = (size_t)GRAFT_MIN(j->width, j->w->out - at.left),
                         .taps = j->taps};
    if (p->kind == GRAFT_PLANAR_MEAN) {
        b.count = j->counts[GRAFT_DEPTH][at.slice];
        b.row_counts = j->counts[GRAFT_HEIGHT] + at.top;
        b.column_counts = j->counts[GRAFT_WIDTH] + at.left;
    }
    for (size_t f = 0, groups = (size_t)p->groups; f < filters; f++) {
        b.x = planes + f / (filters / groups) * (j->planes_size / groups);
        b.y = results + f * (size_t)(j->height * j->width);
        b.weights = p->weights ? p->weights + f * j->taps : NULL;
        b.start = p->kind == GRAFT_PLANAR_MAX ? -INFINITY : p->bias ? p->bias[f] : 0;
        graft_tap_block rest =
            j->upright ? fold_upright(j, b, planes + j->planes_size + j->results_size) : b;
        GRAFT_KERNELS(j->cx, planar)->fold(p->kind, &rest);
    }
    if (filters > 1) interleave(j, y, results, &b);
    GRAFT_KERNELS(j->cx, activation)
        ->apply(&p->activation, y, pitch, y, pitch, b.rows, b.columns * filters);
}

static void run_patches(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    float *planes = j->workspace + (size_t)worker * j->workspace_size;
    for (int64_t item = (int64_t)begin; item < (int64_t)end; item++) {
        int64_t slice = item / j->across / j->down;
        patch at = {slice / j->d->out, slice % j->d->out, item / j->across % j->down * j->height,
                    item % j->across * j->width};
        copy_patch(j, at, planes, item > (int64_t)begin && j->d->out * j->down * j->across == 1);
        run_patch(j, at, planes);
    }
}

/* The taps that a mean counts for each output, and then a vector more. */
static float *count_taps(graft_ctx *cx, const graft_planar *p, const graft_window_axis *a) {
    float *counts = graft_scratch(cx, (size_t)a->out + VECTOR, sizeof *counts);
    int64_t low = p->count_include_pad ? -a->before : 0;
    int64_t high = p->count_include_pad ? a->in + a->after : a->in;
    for (int64_t o = 0; counts && o < a->out + VECTOR; o++)
        counts[o] = o < a->out ? (float)graft_axis_taps(a, o, low, high).count : 1;
    return counts;
}

static size_t column_offset(const job *j, int64_t tap, int64_t rows) {
    int64_t column = tap * j->w->dilation;
    return (size_t)(column % j->w->stride * rows * j->pitch + column / j->w->stride);
}

static void list_taps(const job *j) {
    size_t *offset = j->offsets;
    for (int64_t slice = 0; slice < j->p->window->channels / j->p->groups * j->d->kernel; slice++)
        for (int64_t y = 0; y < j->h->kernel; y++)
            for (int64_t x = 0; x < (j->upright ? 1 : j->w->kernel); x++)
                *offset++ =
                    (size_t)((slice * j->w->stride * j->rows + y * j->h->dilation) * j->pitch) +
                    column_offset(j, x, j->rows);
    for (int64_t x = 0; j->upright && x < j->w->kernel; x++)
        *offset++ = column_offset(j, x, j->height);
}

/* The size of the fewest equal parts that are at most `most`. */
static int64_t even_part(int64_t total, int64_t most) {
    size_t parts = graft_ceil_div((size_t)total, (size_t)GRAFT_MAX(most, 1));
    return (int64_t)graft_ceil_div((size_t)total, parts);
}

static void cut_into_patches(job *j) {
    int64_t planes = j->p->window->channels * j->d->kernel * j->w->stride;
    int64_t margin = (graft_axis_reach(j->w, 1) - 1) / j->w->stride;
    int64_t widest = GRAFT_MAX(GRAFT_MIN(WIDEST, PATCH / planes), 4 * GRAFT_MAX(margin, VECTOR));
    int64_t overlap = graft_axis_reach(j->h, 1) - 1;
    j->width = (int64_t)graft_round_up((size_t)even_part(j->w->out, widest), VECTOR);
    j->pitch = (int64_t)graft_round_up((size_t)(j->width + margin), VECTOR);
    j->height =
        even_part(j->h->out, GRAFT_MAX(PATCH / (planes * j->pitch), 2 * overlap) / j->h->stride);
    if (j->height > 2) /* the kernel takes four rows at a time */
        j->height = GRAFT_MIN((int64_t)graft_round_up((size_t)j->height, 4), j->h->out);
    if (planes * j->pitch * graft_axis_reach(j->h, j->h->out) <= 3 * PATCH / 2)
        j->height = j->h->out;
    j->rows = graft_axis_reach(j->h, j->height);
    j->down = (j->h->out + j->height - 1) / j->height;
    j->across = (j->w->out + j->width - 1) / j->width;
    j->planes_size = (size_t)(planes * j->rows * j->pitch);
    j->results_size = (size_t)(j->height * j->width * j->p->filters);
    j->workspace_size =
        j->planes_size + j->results_size + (size_t)(j->w->stride * j->height * j->pitch);
}

graft_status graft_planar_run(graft_ctx *cx, const graft_planar *p) {
    const graft_window *w = p->window;
    job j = {cx,
             p,
             w->axis,
             &w->axis[GRAFT_HEIGHT],
             &w->axis[GRAFT_WIDTH],
             .taps = (size_t)(w->channels / p->groups * w->taps)};
    cut_into_patches(&j);
    int64_t upright = j.d->kernel * j.h->kernel;
    if (p->kind != GRAFT_PLANAR_CONV && (upright + 1) * j.w->stride + j.w->kernel < w->taps) {
        j.upright = (size_t)upright;
        j.taps = (size_t)(upright + j.w->kernel);
    }
    j.workspace = graft_scratch(cx, j.workspace_size, (size_t)graft_workers(cx) * sizeof(float));
    j.offsets = graft_scratch(cx, j.taps, sizeof *j.offsets);
    for (int i = 0; p->kind == GRAFT_PLANAR_MEAN && i < GRAFT_SPATIAL_AXES; i++)
        j.counts[i] = count_taps(cx, p, &w->axis[i]);
    GRAFT_TRY(graft_ctx_status(cx));
    list_taps(&j);
    return graft_parallel_items(cx, (size_t)(w->batch * j.d->out * j.down * j.across),
                                j.results_size * j.taps / 4 + j.planes_size, run_patches, &j);
}
