#include "cpu/kernels/conv/live_taps.h"
#include "base/os/pool.h"
#include "cpu/kernels/gemm/gemm_tile.h"
#include <string.h>

static double share_along(const graft_window_axis *a) {
    const int64_t longest_kernel = 64;
    if (a->in <= 0 || a->out <= 0 || a->kernel > longest_kernel) return 1;
    double live = 0;
    for (int64_t k = 0; k < a->kernel; k++) { /* a tap meets the outputs as a window does inputs */
        graft_window_axis tap = {
            .kernel = a->out, .dilation = a->stride, .before = a->before - k * a->dilation};
        live += (double)graft_axis_taps(&tap, 0, 0, a->in).count;
    }
    return live / (double)a->kernel / (double)a->out;
}

double graft_live_share(const graft_conv_shape *shape) {
    const graft_window *w = &shape->window;
    const int64_t few_channels = 64; /* then adding up each tap's products costs too much */
    if (w->transposed || w->channels / shape->groups < few_channels) return 1;
    double share = 1;
    for (int i = 0; i < w->rank; i++) share *= share_along(&w->axis[i]);
    return share < 0.85 ? share : 1;
}

graft_live_workspace *graft_live_workspaces(graft_ctx *cx, size_t rows) {
    graft_live_workspace *workspaces =
        graft_scratch(cx, (size_t)graft_workers(cx), sizeof *workspaces);
    for (int w = 0; workspaces && w < graft_workers(cx); w++)
        workspaces[w] = (graft_live_workspace){
            graft_scratch(cx, rows, graft_gemm_tiles(cx).panel * sizeof(float)),
            graft_scratch(cx, rows, sizeof(int32_t)), graft_scratch(cx, rows, sizeof(int32_t))};
    return workspaces;
}

static size_t list_live_rows(const graft_gemm *g, size_t tap, graft_live_workspace workspace) {
    size_t count = 0;
    for (size_t row = 0; row < g->m; row++) {
        workspace.offsets[count] = g->offsets[row * g->taps + tap];
        workspace.rows[count] = (int32_t)row;
        count += workspace.offsets[count] >= 0;
    }
    return count;
}

static void multiply_panel(const graft_ctx *cx, const graft_gemm *g, size_t n,
                           graft_live_workspace workspace) {
    const graft_gemm_kernels *kernels = GRAFT_KERNELS(cx, gemm);
    size_t columns = GRAFT_MIN(kernels->tiling.panel, g->n - n), depth = g->k / g->taps;
    size_t width = graft_round_up(columns, kernels->tiling.lanes);
    float *c = g->c + n;
    for (size_t row = 0; row < g->m; row++) memset(c + row * g->ldc, 0, columns * sizeof *c);
    for (size_t tap = 0; tap < g->taps; tap++) {
        const float *b = g->b + n * g->k + tap * depth * width;
        size_t live = list_live_rows(g, tap, workspace);
        if (!live) continue;
        graft_gemm_serial(cx, &(graft_gemm){.m = live,
                                            .n = columns,
                                            .k = depth,
                                            .a = g->a,
                                            .b = b,
                                            .c = workspace.products,
                                            .ldc = width,
                                            .taps = 1,
                                            .offsets = workspace.offsets,
                                            .next_b = b + depth * width});
        for (size_t i = 0; i < live; i++)
            kernels->add(c + (size_t)workspace.rows[i] * g->ldc, 0, workspace.products + i * width,
                         0, 1, columns);
    }
}

void graft_multiply_live_taps(const graft_ctx *cx, const graft_gemm *g,
                              graft_live_workspace workspace) {
    const graft_gemm_kernels *kernels = GRAFT_KERNELS(cx, gemm);
    for (size_t n = 0; n < g->n; n += kernels->tiling.panel) multiply_panel(cx, g, n, workspace);
    if (g->bias) kernels->add(g->c, g->ldc, g->bias, 0, g->m, g->n);
    if (g->residual && !g->residual_last)
        kernels->add(g->c, g->ldc, g->residual, g->ldr, g->m, g->n);
    GRAFT_KERNELS(cx, activation)->apply(&g->activation, g->c, g->ldc, g->c, g->ldc, g->m, g->n);
    if (g->residual && g->residual_last)
        kernels->add(g->c, g->ldc, g->residual, g->ldr, g->m, g->n);
}
