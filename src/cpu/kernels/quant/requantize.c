#include "cpu/kernels/quant/requantize.h"
#include "base/os/pool.h"
#include <math.h>

/* With fewer rows the rounding is not repaid, and deeper sums might not fit 32 bits. */
enum { LEAST_ROWS = 48, GREATEST_DEPTH = INT32_MAX / (UINT8_MAX * INT8_MAX) };

bool graft_requantizing_pays(const graft_ctx *cx, const graft_gemm *g,
                             const graft_narrow_matrix *w) {
    return graft_asks_integers(cx->options) && GRAFT_DOT_KERNELS(cx, requantize)->panel &&
           w->rounds_a && w->format == GRAFT_WEIGHTS_Q4 && !w->zero_size && w->k % w->group == 0 &&
           w->k <= GREATEST_DEPTH && g->m >= LEAST_ROWS &&
           !(g->residual_last && g->activation.kind != GRAFT_ACT_NONE);
}

typedef struct job {
    const graft_ctx *cx;
    const graft_narrow_matrix *w;
    graft_int8_layout layout;
    uint8_t *packed;
    float *scales;
} job;

static void pack_panels(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    for (size_t i = begin; i < end; i++)
        GRAFT_DOT_KERNELS(j->cx, requantize)
            ->panel(j->w, &j->layout, i * j->layout.panel, j->packed, j->scales);
}

graft_status graft_gemm_requantized(graft_ctx *cx, const graft_gemm *g) {
    graft_conv_shape shape = graft_int8_matrix_shape((int64_t)g->m, (int64_t)g->k, (int64_t)g->n);
    job j = {cx, g->narrow, graft_int8_layout_of(cx, &shape),
             graft_scratch(cx, graft_int8_packed_size(cx, &shape, false), 1),
             graft_scratch(cx, g->n + GRAFT_INT8_PANEL, sizeof(float))};
    GRAFT_TRY(graft_ctx_status(cx));
    memset(j.packed, 0, j.layout.panels_at);
    graft_parallel_for(cx, graft_ceil_div(g->n, j.layout.panel), graft_grain(g->k * j.layout.panel),
                       pack_panels, &j);
    graft_epilogue e = {.middle = g->residual != NULL,
                        .low = -INFINITY,
                        .high = INFINITY,
                        .scale = 1,
                        .residual_scale = 1,
                        .residual = g->residual ? GRAFT_F32 : GRAFT_UNDEFINED,
                        .activation = g->activation,
                        .y = {GRAFT_F32, .factor = 1}};
    graft_int8_product p = {
        shape,         .weights = j.packed,     .scale = j.scales, .shift = g->bias,
        .epilogue = e, .residual = g->residual, .y = g->c};
    return graft_int8_multiply_floats(cx, p, g->a);
}
