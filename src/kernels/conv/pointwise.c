#include "kernels/conv/pointwise.h"
#include "base/pool.h"
#include "kernels/channels.h"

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
    size_t chunks = graft_round_up(graft_ceil_div(pixels, 96), workers);
    job j = {cx, conv,
             .chunk_rows =
                 graft_round_up(graft_ceil_div(pixels, chunks), graft_gemm_tiles(cx).rows)};
    j.chunks = graft_ceil_div(pixels, j.chunk_rows);
    j.gated = graft_scratch(cx, j.chunk_rows * channels, workers * sizeof(float));
    if (!j.gated) return graft_ctx_status(cx);
    graft_parallel_for(cx, (size_t)w->batch * j.chunks,
                       graft_grain(j.chunk_rows * channels * (size_t)conv->shape.filters / 8),
                       run_gated, &j);
    return GRAFT_OK;
}
