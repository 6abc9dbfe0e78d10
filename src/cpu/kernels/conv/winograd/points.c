#include "cpu/kernels/conv/winograd/points.h"
#include "cpu/kernels/gemm/gemm_tile.h"
#include "cpu/kernels/prefetch.h"

void graft_multiply_points(const graft_ctx *cx, const graft_gemm *g, size_t count,
                           graft_point_steps steps) {
    const graft_gemm_kernels *kernels = GRAFT_KERNELS(cx, gemm);
    size_t panel = kernels->tiling.panel, lanes = kernels->tiling.lanes;
    size_t bytes = GRAFT_MIN(panel, graft_round_up(g->n, lanes)) * sizeof(float);
    size_t tiles =
        graft_ceil_div(g->m, g->n + lanes > panel ? kernels->tiling.rows : GRAFT_TILE_ROWS);
    graft_gemm_tile t = {.taps = 1,
                         .depth = g->k,
                         .lda = g->offsets ? 1 : g->lda,
                         .a_step = 1,
                         .ldc = g->ldc,
                         .prefetch_step = graft_round_up(graft_ceil_div(bytes, tiles), 2)};
    for (size_t p = 0; p < count; p++)
        for (size_t n = 0; n < g->n; n += panel) {
            t.columns = GRAFT_MIN(panel, g->n - n);
            t.ldb = (t.columns + lanes - 1) & ~(lanes - 1);
            t.b = g->b + p * steps.b + n * g->k;
            t.prefetch = (uintptr_t)t.b +
                         (n + panel < g->n ? panel * g->k : steps.b - n * g->k) * sizeof(float);
            graft_gemm_tile_fn *const *tile = kernels->tile[(t.ldb >> __builtin_ctzll(lanes)) - 1];
            size_t most = t.ldb == panel ? kernels->tiling.rows : GRAFT_TILE_ROWS;
            for (size_t m = 0, rows; m < g->m; m += rows, t.prefetch += t.prefetch_step * g->k) {
                rows = graft_tile_height(g->m - m, most);
                t.a = g->a + p * steps.a + m * g->lda;
                t.offsets = g->offsets ? g->offsets + m : NULL;
                t.c = g->c + p * steps.c + m * g->ldc + n;
                graft_prefetcher_advance(g->prefetcher, rows * t.columns * g->k);
                tile[rows - 1](&t);
            }
        }
}
