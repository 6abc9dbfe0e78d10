#include "cpu/kernels/conv/pointwise.h"
#include "base/os/pool.h"
#include "cpu/kernels/window/channels.h"

graft_gemm graft_pointwise_gemm(const graft_conv *conv, const float *x, float *y, size_t first,
                                size_t count) {
    size_t channels = (size_t)conv->shape.window.channels, filters = (size_t)conv->shape.filters;
    return (graft_gemm){.m = count,
                        .n = filters,
                        .k = channels,
                        .a = x,
                        .lda = channels,
                        .b = conv->weights,
                        .c = y,
                        .ldc = filters,
                        .bias = conv->bias,
                        .residual = conv->residual ? conv->residual + first * filters : NULL,
                        .ldr = filters,
                        .residual_last = conv->residual_last,
                        .activation = conv->activation};
}

/* With a gate, each chunk of an image's pixels is scaled into a buffer that stays in cache. */
typedef struct job {
    const graft_ctx *cx;
    const graft_conv *conv;
    size_t chunks, chunk_rows;
    float *gated;
} job;

static void run_gated(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    const graft_conv *conv = j->conv;
    size_t channels = (size_t)conv->shape.window.channels,
           pixels = (size_t)conv->shape.window.inputs;
    float *gated = j->gated + (size_t)worker * j->chunk_rows * channels;
    for (size_t item = begin; item < end; item++) {
        size_t image = item / j->chunks, row = item % j->chunks * j->chunk_rows;
        size_t first = image * pixels + row, count = GRAFT_MIN(j->chunk_rows, pixels - row);
        GRAFT_KERNELS(j->cx, channels)
            ->scale(gated, conv->x + first * channels, count, channels,
                    conv->gate + image * channels);
        graft_gemm g = graft_pointwise_gemm(
            conv, gated, conv->y + first * (size_t)conv->shape.filters, first, count);
        graft_gemm_serial(j->cx, &g);
    }
}

/* Where an image has far more pixels than filters, it is less work to scale the weights. */
static graft_status gate_weights(graft_ctx *cx, const graft_conv *conv) {
    size_t pixels = (size_t)conv->shape.window.inputs,
           channels = (size_t)conv->shape.window.channels, filters = (size_t)conv->shape.filters;
    size_t panel = graft_gemm_tiles(cx).panel, padded = graft_gemm_packed_size(cx, 1, filters);
    float *gated = graft_scratch(cx, channels * padded, sizeof *gated);
    if (!gated) return graft_ctx_status(cx);
    for (size_t image = 0; image < (size_t)conv->shape.window.batch; image++) {
        for (size_t f = 0; f < padded; f += panel)
            GRAFT_KERNELS(cx, channels)
                ->scale_pixels(gated + f * channels, conv->weights + f * channels, channels,
                               GRAFT_MIN(panel, padded - f), conv->gate + image * channels);
        size_t first = image * pixels;
        graft_gemm g = graft_pointwise_gemm(conv, conv->x + first * channels,
                                            conv->y + first * filters, first, pixels);
        g.b = gated;
        graft_gemm_parallel(cx, &g);
    }
    return GRAFT_OK;
}

graft_status graft_pointwise_run(graft_ctx *cx, const graft_conv *conv) {
    const graft_window *w = &conv->shape.window;
    size_t pixels = (size_t)w->inputs, channels = (size_t)w->channels,
           workers = (size_t)graft_workers(cx);
    if (!conv->gate) {
        graft_gemm g = graft_pointwise_gemm(conv, conv->x, conv->y, 0, (size_t)w->batch * pixels);
        g.pairs = conv->pairs;
        graft_gemm_parallel(cx, &g);
        return graft_ctx_status(cx);
    }
    if (pixels > 4 * (size_t)conv->shape.filters) return gate_weights(cx, conv);
    size_t chunks = graft_round_up(graft_ceil_div(pixels, 96), workers);
    job j = {cx, conv,
             .chunk_rows =
                 graft_round_up(graft_ceil_div(pixels, chunks), graft_gemm_tiles(cx).rows)};
    j.chunks = graft_ceil_div(pixels, j.chunk_rows);
    j.gated = graft_scratch(cx, j.chunk_rows * channels, workers * sizeof(float));
    if (!j.gated) return graft_ctx_status(cx);
    return graft_parallel_items(cx, (size_t)w->batch * j.chunks,
                                j.chunk_rows * channels * (size_t)conv->shape.filters / 8,
                                run_gated, &j);
}
