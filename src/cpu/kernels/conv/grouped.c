/* Convolution in narrow groups, each with as many filters as channels. The weights are a block for
 * each vector of channels, of which the last overlaps the one before; see
 * cpu/kernels/conv/grouped.h. */
#include "cpu/kernels/conv/grouped.h"
#include "base/os/pool.h"
#include "cpu/kernels/conv/conv.h"
#include "cpu/kernels/conv/gather.h"
#include <string.h>

enum { CHUNK = 48, WIDEST = 16, MOST_TAPS = 1024 };

static size_t width_of(const graft_conv_shape *shape) {
    return (size_t)(shape->filters / shape->groups);
}

static bool serves(const graft_conv_shape *shape) {
    const graft_window *w = &shape->window;
    size_t width = width_of(shape);
    return w->rank == GRAFT_SPATIAL_AXES && !w->transposed && w->taps <= MOST_TAPS &&
           w->channels == shape->filters && w->channels >= WIDEST && width >= GRAFT_GROUPED_TURNS &&
           WIDEST % width == 0;
}

static size_t packed_size(const graft_ctx *cx, const graft_conv_shape *shape) {
    return graft_round_up((size_t)shape->filters, GRAFT_KERNELS(cx, grouped)->lanes) *
           width_of(shape) * (size_t)shape->window.taps;
}

static graft_status require_fit(graft_ctx *cx, const graft_conv_shape *shape) {
    GRAFT_REQUIRE(cx, width_of(shape) <= GRAFT_KERNELS(cx, grouped)->lanes,
                  "its groups are wider than a vector");
    return GRAFT_OK;
}

static graft_status pack(graft_ctx *cx, const graft_conv_shape *shape, graft_conv_weights weights,
                         float *packed) {
    size_t lanes = GRAFT_KERNELS(cx, grouped)->lanes, channels = (size_t)shape->filters,
           width = width_of(shape), taps = (size_t)shape->window.taps;
    GRAFT_TRY(require_fit(cx, shape));
    for (size_t next = 0; next < channels; next += lanes)
        for (size_t first = 0; first < width; first += GRAFT_GROUPED_TURNS)
            for (size_t i = 0; i < taps * GRAFT_GROUPED_TURNS; i++)
                for (size_t lane = 0; lane < lanes; lane++) {
                    size_t tap = i / GRAFT_GROUPED_TURNS, turn = first + i % GRAFT_GROUPED_TURNS;
                    size_t filter = GRAFT_MIN(next, channels - lanes) + (lane ^ turn);
                    *packed++ = graft_conv_weight(
                        weights, (filter * width + (lane & (width - 1))) * taps + tap, filter);
                }
    return GRAFT_OK;
}

/* An item of work is a chunk of one image's pixels. */
typedef struct job {
    const graft_ctx *cx;
    const graft_conv *conv;
    size_t chunks, chunk_size;
    const float *zeros;
    int32_t *offsets;     /* [worker][CHUNK][tap] */
    const float **inputs; /* [worker][tap][CHUNK] */
} job;

static const float **aim_at_inputs(const job *j, size_t image, size_t first, size_t count,
                                   int worker) {
    const graft_window *w = &j->conv->shape.window;
    size_t taps = (size_t)w->taps, workspace = (size_t)worker * CHUNK * taps;
    const float *x = j->conv->x + image * (size_t)(w->inputs * w->channels);
    const float **inputs = j->inputs + workspace;
    int32_t *offsets = j->offsets + workspace;
    graft_gather_offsets(w->axis, w->channels, (int64_t)first, (int64_t)count, offsets);
    for (size_t tap = 0; tap < taps; tap++)
        for (size_t i = 0; i < j->chunk_size; i++) {
            int32_t offset = i < count ? offsets[i * taps + tap] : -1;
            inputs[tap * CHUNK + i] = offset < 0 ? j->zeros : x + offset;
        }
    return inputs;
}

static void run_chunks(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    const graft_conv *conv = j->conv;
    const graft_grouped_kernels *kernels = GRAFT_KERNELS(j->cx, grouped);
    size_t channels = (size_t)conv->shape.filters, pixels = (size_t)conv->shape.window.outputs;
    graft_grouped_strip s = {.inputs_step = CHUNK,
                             .taps = (size_t)conv->shape.window.taps,
                             .width = width_of(&conv->shape),
                             .bias = conv->bias,
                             .y_step = channels};
    bool bounds_suffice = graft_activation_bounds(&conv->activation, &s.low, &s.high);
    for (size_t item = begin; item < end; item++) {
        size_t image = item / j->chunks, first = item % j->chunks * j->chunk_size;
        s.pixels = GRAFT_MIN(j->chunk_size, pixels - first);
        s.inputs = aim_at_inputs(j, image, first, s.pixels, worker);
        s.y = conv->y + (image * pixels + first) * channels;
        for (size_t next = 0; next < channels; next += kernels->lanes) {
            s.channel = GRAFT_MIN(next, channels - kernels->lanes);
            s.weights = conv->weights + next * s.width * s.taps;
            kernels->convolve(&s);
        }
        if (!bounds_suffice)
            GRAFT_KERNELS(j->cx, activation)
                ->apply(&conv->activation, s.y, 0, s.y, 0, 1, s.pixels * channels);
    }
}

static graft_status run(graft_ctx *cx, const graft_conv *conv) {
    const graft_window *w = &conv->shape.window;
    size_t workers = (size_t)graft_workers(cx), pixels = (size_t)w->outputs,
           channels = (size_t)w->channels, taps = (size_t)w->taps;
    GRAFT_TRY(require_fit(cx, &conv->shape));
    if (w->inputs * w->channels > INT32_MAX)
        return graft_fail(cx, GRAFT_UNSUPPORTED, "the image is too large to convolve");
    size_t chunks = graft_round_up(graft_ceil_div(pixels, CHUNK), workers);
    size_t size = graft_round_up(graft_ceil_div(pixels, chunks), GRAFT_KERNELS(cx, grouped)->tile);
    float *zeros = graft_scratch(cx, channels, sizeof *zeros);
    job j = {cx,
             conv,
             graft_ceil_div(pixels, size),
             size,
             zeros,
             graft_scratch(cx, workers * CHUNK * taps, sizeof *j.offsets),
             graft_scratch(cx, workers * CHUNK * taps, sizeof *j.inputs)};
    GRAFT_TRY(graft_ctx_status(cx));
    memset(zeros, 0, channels * sizeof *zeros);
    return graft_parallel_items(cx, (size_t)w->batch * j.chunks,
                                size * channels * taps * width_of(&conv->shape) / 8, run_chunks,
                                &j);
}

const graft_conv_method graft_conv_grouped = {"conv_grouped_f32", serves, packed_size, pack,
                                              .run = run};
