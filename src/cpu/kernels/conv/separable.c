#include "cpu/kernels/conv/separable.h"
#include "base/os/pool.h"
#include "cpu/kernels/conv/pointwise.h"
#include "cpu/kernels/window/sweep.h"
#include <string.h>

/* Where a worker's last item ended, so that the next may go on from the rows in its ring. */
typedef struct progress {
    _Alignas(GRAFT_ALIGN) int64_t image;
    int64_t row, expanded;
} progress;

/* An item of work is up to `step` output rows of one of an image's bands. */
typedef struct job {
    const graft_ctx *cx;
    graft_separable s;
    const graft_window_axis *h, *w;
    size_t channels;                  /* of the depthwise stage */
    int64_t bands, steps, step, held; /* `steps` in a band */
    progress *progress;
    size_t ring_size, workspace_size, runs_size;
    float *
        workspace; /* for each worker: a ring of `held` expanded rows, then `step` depthwise rows */
    graft_tap_run *runs;
    float *row_sums; /* for each output row, so that means do not depend on the bands */
} job;

static void expand_rows(const job *j, int64_t image, int64_t begin, int64_t end, float *ring) {
    size_t width = (size_t)j->w->in, channels = (size_t)j->s.expand.shape.window.channels;
    for (int64_t count; begin < end; begin += count) {
        count = GRAFT_MIN(end - begin, j->held - begin % j->held);
        size_t first = (size_t)(image * j->h->in + begin) * width;
        graft_gemm g = graft_pointwise_gemm(&j->s.expand, j->s.x + first * channels,
                                            ring + (size_t)(begin % j->held) * width * j->channels,
                                            first, (size_t)count * width);
        graft_gemm_serial(j->cx, &g);
    }
}

static void finish_rows(const job *j, int64_t image, int64_t begin, int64_t end, int worker) {
    const graft_separable *s = &j->s;
    float *ring = j->workspace + (size_t)worker * j->workspace_size;
    size_t width = (size_t)j->w->out, first = (size_t)(image * j->h->out + begin) * width;
    float *middle = s->project.weights ? ring + j->ring_size : s->y + first * j->channels;
    graft_depthwise_row row = {s->depthwise.shape.window.axis,
                               s->depthwise.weights,
                               {ring, j->held},
                               .end = j->w->out,
                               .y = middle,
                               .y_step = j->channels};
    if (!s->expand.weights)
        row.x = (graft_rows){s->x + (size_t)(image * j->h->in * j->w->in) * j->channels, INT64_MAX};
    for (row.line = begin; row.line < end; row.line++, row.y += width * j->channels) {
        graft_depthwise_sweep(j->cx, &s->depthwise, &row, j->runs + (size_t)worker * j->runs_size);
        if (s->means)
            GRAFT_KERNELS(j->cx, channels)
                ->sum(j->row_sums + (size_t)(image * j->h->out + row.line) * j->channels, row.y,
                      width, j->channels);
    }
    if (!s->project.weights) return;
    graft_gemm g =
        graft_pointwise_gemm(&s->project, middle, s->y + first * (size_t)s->project.shape.filters,
                             first, (size_t)(end - begin) * width);
    graft_gemm_serial(j->cx, &g);
}

static void run_bands(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    progress *own = &j->progress[worker];
    for (int64_t item = (int64_t)begin; item < (int64_t)end; item++) {
        int64_t image = item / j->steps / j->bands, band = item / j->steps % j->bands;
        int64_t row = j->h->out * band / j->bands + item % j->steps * j->step;
        int64_t count = GRAFT_MIN(j->step, j->h->out * (band + 1) / j->bands - row);
        if (count <= 0) continue;
        int64_t top = row * j->h->stride - j->h->before;
        int64_t bottom = GRAFT_MIN(top + graft_axis_reach(j->h, count), j->h->in);
        int64_t expanded = own->image == image && own->row == row ? own->expanded : 0;
        if (j->s.expand.weights)
            expand_rows(j, image, GRAFT_MAX(top, expanded), bottom,
                        j->workspace + (size_t)worker * j->workspace_size);
        *own = (progress){image, row + count, GRAFT_MAX(bottom, 0)};
        finish_rows(j, image, row, row + count, worker);
    }
}

static size_t weight_count(const graft_conv *stage) {
    return stage->weights ? (size_t)(stage->shape.window.channels * stage->shape.filters) : 0;
}

/* As many rows as fill a quarter of the cache, but enough to pay for reading large weights. */
static int64_t rows_per_step(const job *j) {
    size_t budget = j->cx->cpu.l2 / 4 / sizeof(float);
    bool weights_stay = weight_count(&j->s.expand) + weight_count(&j->s.project) <= budget;
    size_t per_row =
        (size_t)(j->w->in * GRAFT_MIN(j->h->stride, j->h->in) + j->w->out) * j->channels;
    size_t rows =
        GRAFT_MAX(budget / per_row, graft_ceil_div(weights_stay ? 48 : 196, (size_t)j->w->out));
    size_t band = graft_ceil_div((size_t)j->h->out, (size_t)j->bands);
    return (int64_t)graft_ceil_div(band, graft_ceil_div(band, rows));
}

static graft_status run_in_bands(graft_ctx *cx, const graft_separable *s, int64_t bands) {
    const graft_window *window = &s->depthwise.shape.window;
    size_t workers = (size_t)graft_workers(cx), batch = (size_t)window->batch;
    job j = {cx,
             *s,
             &window->axis[GRAFT_HEIGHT],
             &window->axis[GRAFT_WIDTH],
             (size_t)window->channels,
             .bands = bands,
             .runs_size = graft_round_up((size_t)window->taps, 8)};
    j.step = rows_per_step(&j);
    j.steps = ((j.h->out + bands - 1) / bands + j.step - 1) / j.step;
    j.held = GRAFT_MAX(GRAFT_MIN(graft_axis_reach(j.h, j.step), j.h->in), 1);
    j.ring_size =
        s->expand.weights ? graft_round_up((size_t)(j.held * j.w->in) * j.channels, 16) : 0;
    j.workspace_size =
        j.ring_size +
        (s->project.weights ? graft_round_up((size_t)(j.step * j.w->out) * j.channels, 16) : 0);
    j.workspace = graft_scratch(cx, j.workspace_size, workers * sizeof(float));
    j.runs = graft_scratch(cx, j.runs_size, workers * sizeof *j.runs);
    if (s->means)
        j.row_sums = graft_scratch(cx, batch * (size_t)j.h->out, j.channels * sizeof(float));
    j.progress = graft_scratch(cx, workers, sizeof *j.progress);
    GRAFT_TRY(graft_ctx_status(cx));
    memset(j.progress, 0, workers * sizeof *j.progress);
    graft_parallel_for(cx, batch * (size_t)(bands * j.steps), 1, run_bands, &j);
    for (size_t n = 0, rows = (size_t)j.h->out; s->means && n < batch; n++)
        GRAFT_KERNELS(cx, channels)
            ->sum(s->means + n * j.channels, j.row_sums + n * rows * j.channels, rows, j.channels);
    if (s->means)
        graft_divide_all(GRAFT_KERNELS(cx, channels), s->means, batch * j.channels,
                         (size_t)window->outputs);
    return GRAFT_OK;
}

static float *stage_output(graft_ctx *cx, const graft_conv *stage) {
    const graft_window *w = &stage->shape.window;
    return graft_scratch(cx, (size_t)(w->batch * w->outputs),
                         (size_t)stage->shape.filters * sizeof(float));
}

/* One stage after another, each on all threads. */
static graft_status run_in_stages(graft_ctx *cx, const graft_separable *s, int64_t bands) {
    graft_separable middle = {.depthwise = s->depthwise, .x = s->x, .y = s->y, .means = s->means};
    graft_conv expand = s->expand, project = s->project;
    expand.x = s->x;
    project.y = s->y;
    if (expand.weights) middle.x = expand.y = stage_output(cx, &expand);
    if (project.weights) project.x = middle.y = stage_output(cx, &s->depthwise);
    GRAFT_TRY(graft_ctx_status(cx));
    if (expand.weights) GRAFT_TRY(graft_pointwise_run(cx, &expand));
    GRAFT_TRY(run_in_bands(cx, &middle, bands));
    return project.weights ? graft_pointwise_run(cx, &project) : GRAFT_OK;
}

/* Neighbouring bands both expand the rows between them, so thin bands are not worth it. */
graft_status graft_separable_run(graft_ctx *cx, const graft_separable *s) {
    const graft_window *w = &s->depthwise.shape.window;
    const graft_window_axis *h = &w->axis[GRAFT_HEIGHT];
    int64_t workers = graft_workers(cx);
    int64_t bands =
        w->batch % workers == 0 || w->batch >= 4 * workers ? 1 : GRAFT_MIN(workers, h->out);
    int64_t shared = s->expand.weights ? graft_axis_reach(h, 1) - h->stride : 0;
    bool thin = bands > 1 && (h->in / bands < 3 * shared || w->outputs / bands < 48);
    return thin ? run_in_stages(cx, s, bands) : run_in_bands(cx, s, bands);
}
