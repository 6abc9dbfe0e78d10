#include "cpu/ops/recurrent_int8.h"
#include <string.h>

/* Where the scales start, in floats. */
static size_t scales_at(const graft_ctx *cx, size_t k, size_t n) {
    graft_conv_shape shape = graft_int8_matrix_shape(1, (int64_t)k, (int64_t)n);
    return graft_ceil_div(graft_int8_packed_size(cx, &shape, true), sizeof(float));
}

size_t graft_recurrent_int8_width(const graft_ctx *cx, size_t k, size_t n) {
    return graft_round_up(graft_ceil_div(scales_at(cx, k, n) + n, k), GRAFT_ALIGN / sizeof(float));
}

void graft_recurrent_int8_pack(graft_ctx *cx, size_t k, size_t n, const graft_int8_weights *w,
                               const float *scales, float *packed) {
    graft_conv_shape shape = graft_int8_matrix_shape(1, (int64_t)k, (int64_t)n);
    graft_int8_pack(cx, &shape, w, (uint8_t *)packed);
    memcpy(packed + scales_at(cx, k, n), scales, n * sizeof *scales);
}

void graft_recurrent_int8_multiply(graft_ctx *cx, const graft_gemm *g, bool asymmetric) {
    graft_mark mark = graft_arena_mark(&cx->scratch);
    graft_int8_product p = {graft_int8_matrix_shape((int64_t)g->m, (int64_t)g->k, (int64_t)g->n),
                            asymmetric,
                            (const uint8_t *)g->b,
                            .scale = g->b + scales_at(cx, g->k, g->n),
                            .shift = g->bias,
                            .epilogue.y = {GRAFT_F32, .factor = 1},
                            .y = g->c};
    graft_int8_multiply_floats(cx, p, g->a);
    graft_arena_rewind(&cx->scratch, mark);
}
