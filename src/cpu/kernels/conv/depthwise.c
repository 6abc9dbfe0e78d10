/* Convolution with one channel in each group. The weights are [phase][tap][filter]. */
#include "base/os/pool.h"
#include "cpu/kernels/conv/phase.h"
#include "cpu/kernels/window/sweep.h"

static bool serves(const graft_conv_shape *shape) {
    return shape->groups == shape->window.channels && graft_phase_count(&shape->window);
}

static size_t packed_size(const graft_ctx *cx, const graft_conv_shape *shape) {
    (void)cx;
    return (size_t)(shape->window.taps * shape->filters);
}

static graft_status pack(graft_ctx *cx, const graft_conv_shape *shape, graft_conv_weights weights,
                         float *packed) {
    const graft_window *w = &shape->window;
    const graft_phase *phases = graft_phases(cx, w);
    if (!phases) return graft_ctx_status(cx);
    for (const graft_phase *phase = phases; phase < phases + graft_phase_count(w); phase++)
        for (int64_t i = 0; i < phase->taps; i++)
            for (int64_t f = 0, tap = graft_phase_tap(w, phase, i); f < shape->filters; f++)
                *packed++ = graft_conv_weight(weights, (size_t)(f * w->taps + tap), (size_t)f);
    return GRAFT_OK;
}

/* An item of work is a piece of one output row of one phase. */
typedef struct job {
    const graft_ctx *cx;
    const graft_conv *conv;
    const float *x; /* with a channel for each filter */
    const graft_phase *phase;
    int64_t piece, pieces, lines;
    graft_tap_run *runs;
} job;

static size_t runs_per_worker(const graft_window *w) { return graft_round_up((size_t)w->taps, 8); }

static void run_pieces(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    const graft_window *w = &j->conv->shape.window;
    int64_t filters = j->conv->shape.filters, width = j->phase->axis[GRAFT_WIDTH].out;
    for (int64_t item = (int64_t)begin, count; item < (int64_t)end; item += count) {
        int64_t image = item / j->pieces / j->lines, line = item / j->pieces % j->lines,
                piece = item % j->pieces;
        count = GRAFT_MIN((int64_t)end - item, j->pieces - piece);
        int64_t output = image * w->outputs + graft_phase_output(w, j->phase, line * width);
        graft_depthwise_row row = {j->phase->axis,
                                   j->conv->weights + j->phase->earlier_taps * filters,
                                   {j->x + image * w->inputs * filters, INT64_MAX},
                                   line,
                                   piece * j->piece,
                                   GRAFT_MIN(width, (piece + count) * j->piece),
                                   j->conv->y + output * filters,
                                   (size_t)(j->phase->place[GRAFT_WIDTH].out_step * filters)};
        graft_depthwise_sweep(j->cx, j->conv, &row, j->runs + (size_t)worker * runs_per_worker(w));
    }
}

/* Where each channel feeds several filters, a copy of the input repeats it as often. */
static const float *channel_per_filter(graft_ctx *cx, const graft_conv *conv) {
    const graft_window *w = &conv->shape.window;
    size_t repeats = (size_t)(conv->shape.filters / w->channels),
           count = (size_t)(w->batch * w->inputs * w->channels);
    if (repeats == 1) return conv->x;
    float *copy = graft_scratch(cx, count, repeats * sizeof *copy);
    for (size_t i = 0; copy && i < count; i++)
        for (size_t k = 0; k < repeats; k++) copy[i * repeats + k] = conv->x[i];
    return copy;
}

static graft_status run(graft_ctx *cx, const graft_conv *conv) {
    const graft_window *w = &conv->shape.window;
    const graft_phase *phases = graft_phases(cx, w);
    job j = {cx, conv, channel_per_filter(cx, conv),
             .piece = graft_sweep_piece((size_t)conv->shape.filters),
             .runs =
                 graft_scratch(cx, runs_per_worker(w), (size_t)graft_workers(cx) * sizeof *j.runs)};
    GRAFT_TRY(graft_ctx_status(cx));
    for (j.phase = phases; j.phase < phases + graft_phase_count(w); j.phase++) {
        int64_t width = j.phase->axis[GRAFT_WIDTH].out;
        if (j.phase->outputs == 0) continue;
        j.pieces = (width + j.piece - 1) / j.piece;
        j.lines = j.phase->outputs / width;
        size_t cost =
            (size_t)(GRAFT_MIN(width, j.piece) * conv->shape.filters) * (size_t)j.phase->taps;
        GRAFT_TRY(graft_parallel_items(cx, (size_t)(w->batch * j.lines * j.pieces), cost,
                                       run_pieces, &j));
    }
    return GRAFT_OK;
}

const graft_conv_method graft_conv_depthwise = {"conv_depthwise_f32", serves, packed_size, pack,
                                                .run = run};
