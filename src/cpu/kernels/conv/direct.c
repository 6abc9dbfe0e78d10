/* Convolution as a matrix multiply that reads its patches from the image where they lie.
 * The weights are one packed [tap][channel] x [filter] matrix for each group and phase. */
#include "cpu/kernels/conv/direct.h"
#include "base/os/pool.h"
#include "cpu/kernels/conv/gather.h"
#include "cpu/kernels/conv/live_taps.h"
#include "cpu/kernels/conv/panels.h"
#include "cpu/kernels/prefetch.h"

#include <string.h>

/* ---- Packing ---- */

static bool serves_ordinary(const graft_conv_shape *shape) {
    return !shape->window.transposed && graft_phase_count(&shape->window);
}

static bool serves_transposed(const graft_conv_shape *shape) {
    return shape->window.transposed && graft_phase_count(&shape->window);
}

/* The floats that one tap of one group takes. */
static size_t tap_size(const graft_ctx *cx, const graft_conv_shape *shape) {
    return graft_gemm_packed_size(cx, (size_t)(shape->window.channels / shape->groups),
                                  (size_t)(shape->filters / shape->groups));
}

static size_t packed_size(const graft_ctx *cx, const graft_conv_shape *shape) {
    return tap_size(cx, shape) * (size_t)(shape->groups * shape->window.taps);
}

static size_t matrix_offset(const graft_ctx *cx, const graft_conv_shape *shape, size_t group,
                            const graft_phase *phase) {
    return tap_size(cx, shape) * (group * (size_t)shape->window.taps + (size_t)phase->earlier_taps);
}

typedef struct packing {
    const graft_ctx *cx;
    const graft_conv_shape *shape;
    const graft_phase *phases;
    float *packed;
} packing;

static void place_panel(const void *arg, const graft_filter_panel *panel) {
    const packing *p = arg;
    const graft_window *w = &p->shape->window;
    size_t channels = (size_t)(w->channels / p->shape->groups), width = panel->width;
    for (const graft_phase *phase = p->phases; phase < p->phases + graft_phase_count(w); phase++) {
        float *to = p->packed + matrix_offset(p->cx, p->shape, panel->bundle, phase) +
                    panel->first * (size_t)phase->taps * channels;
        for (int64_t tap = 0; tap < phase->taps; tap++) {
            const float *from = panel->data + (size_t)graft_phase_tap(w, phase, tap) * width;
            for (size_t c = 0; c < channels; c++, to += width)
                memcpy(to, from + c * (size_t)w->taps * width, width * sizeof *to);
        }
    }
}

static graft_status pack(graft_ctx *cx, const graft_conv_shape *shape, graft_conv_weights weights,
                         float *packed) {
    packing p = {cx, shape, graft_phases(cx, &shape->window), packed};
    if (!p.phases) return graft_ctx_status(cx);
    return graft_each_filter_panel(cx, shape, 1, weights, place_panel, &p);
}

/* ---- Running ---- */

/* An item of work is a chunk of one phase's pixels, by a strip of one group's filters. */
typedef struct job {
    const graft_ctx *cx;
    graft_conv conv;
    const graft_tile_sink *sink;
    graft_phase *phases;
    size_t phase_count, chunks, chunk_rows, strips, strip_width;
    bool streams;
    const float *zeros;
    int32_t *offsets; /* [worker][chunk_rows][taps] */
    size_t offsets_size;
    float *tiles;               /* [worker][chunk_rows][strip_width], for a sink */
    graft_live_workspace *live; /* for each worker, if padding is left out */
} job;

static void scatter_phase(const graft_conv_shape *shape, float *y, const graft_phase *phase,
                          const graft_gemm *g, int64_t first, size_t filter) {
    const graft_window *w = &shape->window;
    int64_t width = phase->axis[GRAFT_WIDTH].out, filters = shape->filters;
    for (size_t i = 0; i < g->m;) {
        int64_t pixel = first + (int64_t)i, image = pixel / phase->outputs;
        int64_t at = image * w->outputs + graft_phase_output(w, phase, pixel % phase->outputs);
        size_t end = GRAFT_MIN(g->m, i + (size_t)(width - pixel % width));
        for (; i < end; i++, at += phase->place[GRAFT_WIDTH].out_step)
            memcpy(y + at * filters + filter, g->c + i * g->ldc, g->n * sizeof(float));
    }
}

/* The next chunk's new input begins about where this one's last tap ends. */
static graft_prefetcher look_past(const job *j, const graft_gemm *g, size_t first) {
    const graft_conv *conv = &j->conv;
    const graft_window *w = &conv->shape.window;
    graft_prefetcher ahead = graft_prefetcher_over(g->m * g->n * g->k);
    int32_t last = g->offsets[g->m * g->taps - 1];
    if (last >= 0)
        graft_prefetcher_add(&ahead, conv->x, (size_t)last,
                             g->m * (size_t)(w->channels * w->axis[GRAFT_WIDTH].stride));
    if (j->tiles) return ahead;
    graft_prefetcher_add(&ahead, conv->y, (first + g->m) * g->n, g->m * g->n);
    graft_prefetcher_add(&ahead, conv->residual, (first + g->m) * g->n, g->m * g->n);
    return ahead;
}

static void multiply(const job *j, const graft_phase *phase, graft_gemm g, size_t first,
                     size_t part, int worker) {
    const graft_conv *conv = &j->conv;
    size_t groups = (size_t)conv->shape.groups, filters = (size_t)conv->shape.filters;
    size_t channels = (size_t)conv->shape.window.channels / groups;
    size_t group = part / j->strips, column = part % j->strips * j->strip_width;
    size_t filter = group * (filters / groups) + column;
    g.n = GRAFT_MIN(j->strip_width, filters / groups - column);
    g.k = (size_t)phase->taps * channels;
    g.a = conv->x + group * channels;
    g.b = conv->weights + matrix_offset(j->cx, &conv->shape, group, phase) + column * g.k;
    g.c = j->tiles ? j->tiles + (size_t)worker * j->chunk_rows * j->strip_width
                   : conv->y + first * filters + filter;
    g.ldc = j->tiles ? j->strip_width : filters;
    g.bias = conv->bias ? conv->bias + filter : NULL;
    g.residual = conv->residual ? conv->residual + first * filters + filter : NULL;
    g.ldr = filters;
    g.residual_last = conv->residual_last;
    g.activation = conv->activation;
    graft_prefetcher ahead;
    if (j->streams && g.taps) {
        ahead = look_past(j, &g, first);
        g.prefetcher = &ahead;
    }
    if (j->live)
        graft_multiply_live_taps(j->cx, &g, j->live[worker]);
    else
        graft_gemm_serial(j->cx, &g);
    if (!j->tiles) return;
    if (j->sink->mend) j->sink->mend(j->cx, j->sink->shape, &g, filter);
    j->sink->scatter(j->sink->shape, conv->y, phase, &g, (int64_t)first, filter);
}

static void run_items(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    const graft_window *w = &j->conv.shape.window;
    int32_t *offsets = j->offsets + (size_t)worker * j->offsets_size;
    size_t parts = (size_t)j->conv.shape.groups * j->strips;
    for (size_t item = begin; item < end; item++) {
        const graft_phase *phase = &j->phases[item / parts % j->phase_count];
        size_t first = item / parts / j->phase_count * j->chunk_rows;
        size_t pixels = (size_t)(w->batch * phase->outputs);
        if (first >= pixels) continue;
        const graft_window_axis *a = phase->axis;
        graft_gemm g = {.m = GRAFT_MIN(j->chunk_rows, pixels - first),
                        .offsets = offsets,
                        .zeros = j->zeros,
                        .taps = (size_t)(a[GRAFT_DEPTH].kernel * a[GRAFT_HEIGHT].kernel *
                                         a[GRAFT_WIDTH].kernel)};
        if (item == begin || item % parts == 0)
            graft_gather_offsets(a, w->channels, (int64_t)first, (int64_t)g.m, offsets);
        multiply(j, phase, g, first, item % parts, worker);
    }
}

typedef struct padding {
    const float *x;
    float *padded;
    size_t before, length, whole; /* floats in a row */
} padding;

static void pad_rows(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const padding *p = arg;
    for (size_t row = begin; row < end; row++) {
        float *to = p->padded + row * p->whole;
        memset(to, 0, p->before * sizeof *to);
        memcpy(to + p->before, p->x + row * p->length, p->length * sizeof *to);
        memset(to + p->before + p->length, 0, (p->whole - p->before - p->length) * sizeof *to);
    }
}

/* The taps along the width are one run of memory, unless padding cuts it. With few channels,
 * longer runs are worth a copy of the input that has the padding in it. */
static graft_status join_taps(graft_ctx *cx, job *j) {
    const int64_t few_channels = 16;
    const graft_window *w = &j->conv.shape.window;
    graft_window_axis *a = &j->phases->axis[GRAFT_WIDTH];
    if (w->transposed || j->conv.shape.groups > 1 || a->dilation > 1 || a->kernel == 1)
        return GRAFT_OK;
    int64_t margin = a->before + a->after;
    if (margin && (w->channels >= few_channels || margin > a->in)) return GRAFT_OK;
    if (margin) {
        size_t rows = (size_t)(w->batch * w->inputs / a->in), channels = (size_t)w->channels;
        padding p = {j->conv.x, NULL, (size_t)a->before * channels, (size_t)a->in * channels,
                     (size_t)(a->in + margin) * channels};
        p.padded = graft_scratch(cx, rows, p.whole * sizeof(float));
        if (!p.padded) return graft_ctx_status(cx);
        graft_parallel_for(cx, rows, graft_grain(p.whole * sizeof(float)), pad_rows, &p);
        j->conv.x = p.padded;
    }
    *a = (graft_window_axis){
        .in = a->in + margin, .out = a->out, .kernel = 1, .stride = a->stride, .dilation = 1};
    return GRAFT_OK;
}

/* Chunks are tall enough to pay for reading the weights, and as even as can be. If they are too
 * few to share out, the filters are cut up too. */
static void divide_work(graft_ctx *cx, job *j, size_t pixels) {
    const graft_conv_shape *shape = &j->conv.shape;
    graft_gemm_tiling tiles = graft_gemm_tiles(cx);
    size_t workers = (size_t)graft_workers(cx), filters = (size_t)(shape->filters / shape->groups);
    bool weights_stay = packed_size(cx, shape) * sizeof(float) <= cx->cpu.l2 / 2;
    size_t chunks = graft_ceil_div(pixels, weights_stay ? 96 : 256);
    if (weights_stay || chunks > workers) chunks = graft_round_up(chunks, workers);
    j->chunk_rows = graft_round_up(graft_ceil_div(pixels, chunks), 2 * tiles.rows);
    j->chunks = graft_ceil_div(pixels, j->chunk_rows);
    size_t items = j->chunks * j->phase_count * (size_t)shape->groups;
    size_t strips = items % workers == 0 || items >= 8 * workers ? 1 : workers;
    j->strip_width = graft_round_up(graft_ceil_div(filters, strips), tiles.panel);
    j->strips = graft_ceil_div(filters, j->strip_width);
}

static graft_status run_batch(graft_ctx *cx, const graft_conv *conv, const graft_tile_sink *sink) {
    const graft_window *w = &conv->shape.window;
    job j = {cx, *conv, sink, graft_phases(cx, w), .phase_count = graft_phase_count(w)};
    if (!j.phases) return graft_ctx_status(cx);
    GRAFT_TRY(join_taps(cx, &j));
    size_t pixels = 0, taps = 0, workers = (size_t)graft_workers(cx);
    for (size_t i = 0; i < j.phase_count; i++) {
        pixels = GRAFT_MAX(pixels, (size_t)(w->batch * j.phases[i].outputs));
        taps = GRAFT_MAX(taps, (size_t)j.phases[i].taps);
    }
    divide_work(cx, &j, pixels);
    j.streams = !w->transposed && conv->shape.groups == 1 && j.strips == 1 &&
                graft_prefetch_pays(cx, pixels * (size_t)(w->channels + conv->shape.filters));
    size_t channels = (size_t)(w->channels / conv->shape.groups);
    size_t longest_run = channels * (size_t)w->axis[GRAFT_WIDTH].kernel;
    float *zeros = graft_scratch(cx, longest_run, sizeof *zeros);
    j.offsets_size = graft_round_up(j.chunk_rows * taps, GRAFT_ALIGN);
    j.offsets = graft_scratch(cx, j.offsets_size, workers * sizeof *j.offsets);
    if (graft_live_share(&conv->shape) < 1) j.live = graft_live_workspaces(cx, j.chunk_rows);
    if (sink) j.tiles = graft_scratch(cx, j.chunk_rows * j.strip_width, workers * sizeof *j.tiles);
    GRAFT_TRY(graft_ctx_status(cx));
    j.zeros = memset(zeros, 0, longest_run * sizeof *zeros);
    size_t items = j.chunks * j.phase_count * (size_t)conv->shape.groups * j.strips;
    return graft_parallel_items(cx, items, j.chunk_rows * j.strip_width * taps * channels / 8,
                                run_items, &j);
}

/* Takes as many images at a time as 32-bit offsets reach, with space for padding. */
graft_status graft_direct_run(graft_ctx *cx, const graft_conv *conv, const graft_tile_sink *sink) {
    const graft_conv_shape *whole = sink ? sink->shape : &conv->shape;
    const graft_window *w = &conv->shape.window;
    int64_t image = w->inputs * w->channels, result = whole->window.outputs * whole->filters;
    int64_t reach = w->channels < 16 ? INT32_MAX / 2 : INT32_MAX,
            most = reach / GRAFT_MAX(image, 1);
    if (most == 0) return graft_fail(cx, GRAFT_UNSUPPORTED, "the image is too large to convolve");
    for (int64_t first = 0; first < w->batch; first += most) {
        graft_conv part = *conv;
        part.shape.window.batch = GRAFT_MIN(most, w->batch - first);
        part.x += first * image;
        part.y += first * result;
        if (part.residual) part.residual += first * result;
        GRAFT_TRY(run_batch(cx, &part, sink));
    }
    return GRAFT_OK;
}

static graft_status run_ordinary(graft_ctx *cx, const graft_conv *conv) {
    return graft_conv_is_pointwise(&conv->shape) ? graft_pointwise_run(cx, conv)
                                                 : graft_direct_run(cx, conv, NULL);
}

static graft_status run_transposed(graft_ctx *cx, const graft_conv *conv) {
    return graft_direct_run(cx, conv, &(graft_tile_sink){scatter_phase, &conv->shape, NULL});
}

const graft_conv_method graft_conv_direct = {
    "conv_direct_f32", serves_ordinary, packed_size, pack, run_ordinary, .takes_residual = true};
const graft_conv_method graft_conv_transposed = {"conv_transposed_f32", serves_transposed,
                                                 packed_size, pack, .run = run_transposed};
