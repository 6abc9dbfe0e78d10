/* An item of work is a patch of one image's outputs. Its inputs are copied into padded planes, one
 * for each channel and each phase of the stride, so that every tap reads a dense row. */
#include "cpu/kernels/window/planar.h"
#include "base/os/pool.h"
#include "cpu/kernels/move/copy.h"

enum { VECTOR = 16, WIDEST = 1024, PATCH = 4096 }; /* in floats */

bool graft_planar_serves(const graft_window *w) {
    const int64_t longest_stride = 32, longest_reach = 16384, largest_area = 65536;
    if (w->rank != GRAFT_SPATIAL_AXES || w->transposed) return false;
    const graft_window_axis *d = &w->axis[GRAFT_DEPTH], *h = d + 1, *a = d + 2;
    int64_t down = graft_axis_reach(h, 1), across = graft_axis_reach(a, 1);
    return d->in == 1 && graft_axis_passes_through(d) && h->stride <= longest_stride &&
           a->stride <= longest_stride && down <= WIDEST && across <= longest_reach &&
           down * across <= largest_area;
}

typedef struct job {
    const graft_ctx *cx;
    const graft_planar *p;
    const graft_window_axis *h, *w;
    int64_t height, width, down, across; /* of a patch, and the patches of an image */
    int64_t rows, pitch;                 /* of each plane of its input */
    size_t taps, *offsets;               /* of one group */
    float *row_counts, *column_counts;
    size_t planes_size, workspace_size;
    float *workspace; /* for each worker: the planes, and then a plane for each filter */
} job;

/* Of `count` places `step` apart from `origin` on, those that lie on an axis. */
static graft_tap_range on_axis(const graft_window_axis *a, int64_t origin, int64_t step,
                               int64_t count) {
    return graft_axis_taps(&(graft_window_axis){.kernel = count, .stride = 1, .dilation = step},
                           origin, 0, a->in);
}

static void copy_patch(const job *j, int64_t image, int64_t top, int64_t left, float *planes) {
    const graft_copy_kernels *copy = GRAFT_KERNELS(j->cx, copy);
    const graft_window *w = j->p->window;
    const int64_t unit = sizeof(float), step = j->w->stride;
    float padding = j->p->kind == GRAFT_PLANAR_MAX ? -INFINITY : 0;
    copy->plane((char *)planes, (const char *)&padding,
                &(graft_copy_plane){{1, 0, 0}, {(int64_t)j->planes_size, unit, 0}, unit});
    int64_t pixel = j->p->x_in_planes ? 1 : w->channels, plane = j->p->x_in_planes ? w->inputs : 1;
    graft_tap_range rows = on_axis(j->h, top * j->h->stride - j->h->before, 1, j->rows);
    for (int64_t phase = 0; rows.count && phase < step; phase++) {
        graft_tap_range columns = on_axis(j->w, left * step - j->w->before + phase, step, j->pitch);
        graft_copy_axis down = {rows.count, j->pitch * unit, j->w->in * pixel * unit};
        graft_copy_plane part = {down, {columns.count, unit, step * pixel * unit}, unit};
        if (step * pixel == 1) part = (graft_copy_plane){{1, 0, 0}, down, columns.count * unit};
        for (int64_t c = 0; columns.count && c < w->channels; c++) {
            int64_t from = image * w->channels * w->inputs + c * plane +
                           (rows.start * j->w->in + columns.start) * pixel;
            int64_t to = ((c * step + phase) * j->rows + rows.first) * j->pitch + columns.first;
            copy->plane((char *)(planes + to), (const char *)(j->p->x + from), &part);
        }
    }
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

static void run_patch(const job *j, int64_t image, int64_t top, int64_t left, float *planes) {
    const graft_planar *p = j->p;
    size_t filters = (size_t)p->filters, pitch = (size_t)j->w->out * filters;
    float *y = p->y + ((image * j->h->out + top) * j->w->out + left) * p->filters;
    float *results = filters == 1 ? y : planes + j->planes_size;
    copy_patch(j, image, top, left, planes);
    graft_tap_block b = {.offsets = j->offsets,
                         .x_pitch = (size_t)(j->h->stride * j->pitch),
                         .y_pitch = filters == 1 ? pitch : (size_t)j->width,
                         .rows = (size_t)GRAFT_MIN(j->height, j->h->out - top),
                         .columns = (size_t)GRAFT_MIN(j->width, j->w->out - left),
                         .taps = j->taps,
                         .row_counts = j->row_counts ? j->row_counts + top : NULL,
                         .column_counts = j->row_counts ? j->column_counts + left : NULL};
    for (size_t f = 0, groups = (size_t)p->groups; f < filters; f++) {
        b.x = planes + f / (filters / groups) * (j->planes_size / groups);
        b.y = results + f * (size_t)(j->height * j->width);
        b.weights = p->weights ? p->weights + f * j->taps : NULL;
        b.start = p->kind == GRAFT_PLANAR_MAX ? -INFINITY : p->bias ? p->bias[f] : 0;
        GRAFT_KERNELS(j->cx, planar)->fold(p->kind, &b);
    }
    if (filters > 1) interleave(j, y, results, &b);
    GRAFT_KERNELS(j->cx, activation)
        ->apply(&p->activation, y, pitch, y, pitch, b.rows, b.columns * filters);
}

static void run_patches(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    for (int64_t item = (int64_t)begin; item < (int64_t)end; item++)
        run_patch(j, item / j->across / j->down, item / j->across % j->down * j->height,
                  item % j->across * j->width, j->workspace + (size_t)worker * j->workspace_size);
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

static void list_taps(const job *j) {
    size_t *offset = j->offsets;
    for (int64_t c = 0; c < j->p->window->channels / j->p->groups; c++)
        for (int64_t y = 0; y < j->h->kernel; y++)
            for (int64_t x = 0; x < j->w->kernel; x++) {
                int64_t column = x * j->w->dilation;
                int64_t plane = c * j->w->stride + column % j->w->stride;
                *offset++ = (size_t)((plane * j->rows + y * j->h->dilation) * j->pitch +
                                     column / j->w->stride);
            }
}

/* The size of the fewest equal parts that are at most `most`. */
static int64_t even_part(int64_t total, int64_t most) {
    size_t parts = graft_ceil_div((size_t)total, (size_t)GRAFT_MAX(most, 1));
    return (int64_t)graft_ceil_div((size_t)total, parts);
}

graft_status graft_planar_run(graft_ctx *cx, const graft_planar *p) {
    const graft_window *w = p->window;
    job j = {cx, p, &w->axis[GRAFT_HEIGHT], .w = &w->axis[GRAFT_WIDTH]};
    int64_t planes = w->channels * j.w->stride, overlap = graft_axis_reach(j.h, 1) - 1;
    j.width = (int64_t)graft_round_up((size_t)even_part(j.w->out, WIDEST), VECTOR);
    j.pitch = j.width + (graft_axis_reach(j.w, 1) - 1) / j.w->stride;
    j.pitch = (int64_t)graft_round_up((size_t)j.pitch, VECTOR);
    j.height =
        even_part(j.h->out, GRAFT_MAX(PATCH / (planes * j.pitch), 2 * overlap) / j.h->stride);
    j.rows = graft_axis_reach(j.h, j.height);
    j.down = (j.h->out + j.height - 1) / j.height;
    j.across = (j.w->out + j.width - 1) / j.width;
    j.taps = (size_t)(w->channels / p->groups * w->taps);
    j.planes_size = (size_t)(planes * j.rows * j.pitch);
    size_t results = (size_t)(j.height * j.width * p->filters);
    j.workspace_size = j.planes_size + results;
    j.workspace = graft_scratch(cx, j.workspace_size, (size_t)graft_workers(cx) * sizeof(float));
    j.offsets = graft_scratch(cx, j.taps, sizeof *j.offsets);
    if (p->kind == GRAFT_PLANAR_MEAN) {
        j.row_counts = count_taps(cx, p, j.h);
        j.column_counts = count_taps(cx, p, j.w);
    }
    GRAFT_TRY(graft_ctx_status(cx));
    list_taps(&j);
    return graft_parallel_items(cx, (size_t)(w->batch * j.down * j.across),
                                results * j.taps / 4 + j.planes_size, run_patches, &j);
}
