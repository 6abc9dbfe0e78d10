#include "cpu/kernels/conv/panels.h"
#include "base/os/pool.h"
#include "cpu/kernels/gemm/gemm.h"
#include <string.h>

typedef struct job {
    const graft_ctx *cx;
    const graft_conv_shape *shape;
    graft_conv_weights weights;
    size_t channels, filters, panels; /* of one group */
    size_t joined;
    float *workspace;
    size_t workspace_size;
    graft_panel_fn *place;
    const void *arg;
} job;

static void fill(const job *j, const graft_filter_panel *panel, size_t columns, float *workspace) {
    const char *data = j->weights.data;
    size_t taps = (size_t)j->shape->window.taps, depth = j->channels * taps;
    size_t filter = panel->bundle * j->filters + panel->first;
    const float *scale = j->weights.scale ? j->weights.scale + filter : NULL;
    if (!j->shape->window.transposed) {
        graft_matrix all = {data + filter * depth * sizeof(float), depth, columns, 1, depth, scale};
        graft_gemm_pack(j->cx, &all, workspace);
        return;
    }
    for (size_t c = 0; c < j->channels; c++) {
        size_t at = ((panel->bundle * j->channels + c) * j->filters + panel->first) * taps;
        graft_matrix one = {data + at * sizeof(float), taps, columns, 1, taps, scale};
        graft_gemm_pack(j->cx, &one, workspace + c * taps * panel->width);
    }
}

static void fill_bundle(const job *j, const graft_filter_panel *panel, float *workspace) {
    size_t depth = j->channels * (size_t)j->shape->window.taps,
           first = panel->bundle * j->joined * j->filters;
    memset(workspace, 0, j->joined * depth * panel->width * sizeof *workspace);
    for (size_t f = 0; f < j->joined * j->filters && first + f < (size_t)j->shape->filters; f++)
        for (size_t k = 0; k < depth; k++)
            workspace[(f / j->filters * depth + k) * panel->width + f] =
                graft_conv_weight(j->weights, (first + f) * depth + k, first + f);
}

static void pack_panels(void *arg, size_t begin, size_t end, int worker) {
    const job *j = arg;
    graft_gemm_tiling tiles = graft_gemm_tiles(j->cx);
    float *workspace = j->workspace + (size_t)worker * j->workspace_size;
    for (size_t i = begin; i < end; i++) {
        size_t first = i % j->panels * tiles.panel,
               columns = GRAFT_MIN(tiles.panel, j->filters - first);
        graft_filter_panel panel = {workspace, i / j->panels, first,
                                    graft_round_up(columns, tiles.lanes)};
        if (j->joined > 1)
            fill_bundle(j, &panel, workspace);
        else
            fill(j, &panel, columns, workspace);
        j->place(j->arg, &panel);
    }
}

graft_status graft_each_filter_panel(graft_ctx *cx, const graft_conv_shape *shape, size_t joined,
                                     graft_conv_weights weights, graft_panel_fn *place,
                                     const void *arg) {
    size_t panel = graft_gemm_tiles(cx).panel;
    job j = {cx,
             shape,
             weights,
             (size_t)(shape->window.channels / shape->groups),
             (size_t)(shape->filters / shape->groups),
             .joined = joined,
             .place = place,
             .arg = arg};
    j.panels = graft_ceil_div(j.filters, panel);
    j.workspace_size = joined * j.channels * (size_t)shape->window.taps * panel;
    graft_mark mark = graft_arena_mark(&cx->scratch);
    j.workspace = graft_scratch(cx, j.workspace_size, (size_t)graft_workers(cx) * sizeof(float));
    if (!j.workspace) return graft_ctx_status(cx);
    graft_parallel_for(cx, graft_ceil_div((size_t)shape->groups, joined) * j.panels,
                       graft_grain(j.workspace_size), pack_panels, &j);
    graft_arena_rewind(&cx->scratch, mark);
    return GRAFT_OK;
}
