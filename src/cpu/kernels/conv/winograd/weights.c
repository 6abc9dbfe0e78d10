/* The three methods of 3 x 3 Winograd convolution, and the packing of their weights. */
#include "cpu/kernels/conv/winograd/winograd.h"
#include "cpu/kernels/gemm/gemm.h"
#include <string.h>

static size_t pieces_of(const graft_window *w) {
    return (size_t)w->axis[GRAFT_DEPTH].kernel * graft_pieces_along(&w->axis[GRAFT_HEIGHT]) *
           graft_pieces_along(&w->axis[GRAFT_WIDTH]);
}

static bool serves(const graft_conv_shape *shape) {
    const graft_window *w = &shape->window;
    const int64_t largest_dilation = 1024, largest_kernel = 15;
    if (w->rank != GRAFT_SPATIAL_AXES || w->transposed || w->channels < GRAFT_WIDEST_VECTOR ||
        w->axis[GRAFT_DEPTH].kernel > largest_kernel)
        return false;
    for (const graft_window_axis *a = &w->axis[GRAFT_HEIGHT]; a <= &w->axis[GRAFT_WIDTH]; a++)
        if (a->kernel < 3 || a->kernel > largest_kernel || a->dilation > largest_dilation ||
            a->stride > (a->dilation == 1 ? 2 : 1))
            return false;
    return shape->groups == 1 ||
           (pieces_of(w) == 1 && shape->filters / shape->groups <= GRAFT_WINOGRAD_SLAB);
}

static bool serves_lean(const graft_conv_shape *shape) {
    return serves(shape) && shape->groups == 1 && pieces_of(&shape->window) == 1 &&
           shape->window.channels % GRAFT_WIDEST_VECTOR == 0;
}

graft_winograd_plan graft_winograd_plan_for(const graft_ctx *cx, const graft_conv_shape *shape,
                                            size_t m, bool lean) {
    const graft_winograd_kernels *kernels = GRAFT_KERNELS(cx, winograd);
    size_t groups = (size_t)shape->groups, filters = (size_t)shape->filters / groups,
           lanes = graft_gemm_tiles(cx).lanes;
    size_t joined = GRAFT_MIN(GRAFT_MAX(lanes / filters, 1), groups);
    graft_winograd_plan plan = {m,
                                (m + 2) * (m + 2),
                                lean,
                                m == 2 ? &kernels->two : &kernels->four,
                                joined,
                                (size_t)shape->window.channels / groups * joined *
                                    pieces_of(&shape->window),
                                GRAFT_MIN(filters * joined, GRAFT_WINOGRAD_SLAB),
                                .lanes = lanes,
                                .plain_size = graft_winograd_plain_size(cx, shape),
                                .pieces = pieces_of(&shape->window)};
    plan.blocks = graft_ceil_div((size_t)shape->filters, plan.filters);
    return plan;
}

size_t graft_winograd_block_offset(const graft_winograd_plan *plan, size_t block) {
    return block * plan->points * plan->channels * graft_round_up(plan->filters, plan->lanes);
}

size_t graft_winograd_matrix_size(const graft_winograd_plan *plan, const graft_conv_shape *shape,
                                  size_t block) {
    size_t filters = GRAFT_MIN(plan->filters, (size_t)shape->filters - block * plan->filters);
    return plan->channels * graft_round_up(filters, plan->lanes);
}

static size_t packed_size(graft_winograd_plan plan, const graft_conv_shape *shape) {
    size_t last = plan.blocks - 1;
    if (plan.lean) return plan.plain_size;
    return plan.plain_size + graft_winograd_block_offset(&plan, last) +
           plan.points * graft_winograd_matrix_size(&plan, shape, last);
}

typedef struct packing {
    const graft_ctx *cx;
    graft_winograd_plan plan;
    const graft_conv_shape *shape;
    float *packed;
} packing;

/* The nine of a piece, as the whole window counts them; -1 for those beyond it. */
static void list_taps(const graft_window *window, size_t piece, int64_t *taps) {
    const graft_window_axis *h = &window->axis[GRAFT_HEIGHT], *w = &window->axis[GRAFT_WIDTH];
    int64_t first[GRAFT_SPATIAL_AXES];
    graft_piece_taps(window, piece, first);
    for (int64_t i = 0; i < 9; i++) {
        int64_t row = first[GRAFT_HEIGHT] + i / 3 * h->stride,
                column = first[GRAFT_WIDTH] + i % 3 * w->stride;
        taps[i] = row < h->kernel && column < w->kernel
                      ? (first[GRAFT_DEPTH] * h->kernel + row) * w->kernel + column
                      : -1;
    }
}

static void place_transformed(const void *arg, const graft_filter_panel *panel) {
    const packing *p = arg;
    size_t block = panel->bundle + panel->first / GRAFT_WINOGRAD_SLAB, width = panel->width;
    float *to = p->packed + p->plan.plain_size + graft_winograd_block_offset(&p->plan, block) +
                panel->first % GRAFT_WINOGRAD_SLAB * p->plan.channels;
    size_t stride = graft_winograd_matrix_size(&p->plan, p->shape, block);
    const graft_window *w = &p->shape->window;
    for (size_t piece = 0; piece < p->plan.pieces; piece++) {
        int64_t taps[9];
        list_taps(w, piece, taps);
        for (size_t c = 0; c < p->plan.channels / p->plan.pieces; c++, to += width) {
            const float *from = panel->data + c * (size_t)w->taps * width;
            float gathered[9 * GRAFT_WINOGRAD_SLAB];
            for (size_t i = 0; p->plan.pieces > 1 && i < 9; i++)
                if (taps[i] < 0)
                    memset(gathered + i * width, 0, width * sizeof *from);
                else
                    memcpy(gathered + i * width, from + (size_t)taps[i] * width,
                           width * sizeof *from);
            p->plan.transforms->filter(to, stride, p->plan.pieces > 1 ? gathered : from, width);
        }
    }
}

static void place_plain(const void *arg, const graft_filter_panel *panel) {
    const packing *p = arg;
    graft_winograd_place_plain(p->cx, p->shape, panel, p->packed);
}

static void place_both(const void *arg, const graft_filter_panel *panel) {
    place_plain(arg, panel);
    place_transformed(arg, panel);
}

/* The plain filters keep their groups apart, so that no NaN meets the zeros between them. */
static graft_status pack(graft_ctx *cx, const packing *p, graft_conv_weights weights) {
    if (p->plan.joined == 1)
        return graft_each_filter_panel(cx, p->shape, 1, weights,
                                       p->plan.lean ? place_plain : place_both, p);
    GRAFT_TRY(graft_each_filter_panel(cx, p->shape, 1, weights, place_plain, p));
    return graft_each_filter_panel(cx, p->shape, p->plan.joined, weights, place_transformed, p);
}

#define METHOD(name, m, lean, serves)                                                  \
    static size_t size_##name(const graft_ctx *cx, const graft_conv_shape *shape) {    \
        return packed_size(graft_winograd_plan_for(cx, shape, m, lean), shape);        \
    }                                                                                  \
    static graft_status pack_##name(graft_ctx *cx, const graft_conv_shape *shape,      \
                                    graft_conv_weights weights, float *packed) {       \
        packing p = {cx, graft_winograd_plan_for(cx, shape, m, lean), shape, packed};  \
        return pack(cx, &p, weights);                                                  \
    }                                                                                  \
    static graft_status run_##name(graft_ctx *cx, const graft_conv *conv) {            \
        graft_winograd_plan plan = graft_winograd_plan_for(cx, &conv->shape, m, lean); \
        return graft_winograd_run(cx, conv, &plan);                                    \
    }                                                                                  \
    const graft_conv_method graft_conv_##name = {"conv_" #name "_f32", serves,         \
                                                 size_##name,          pack_##name,    \
                                                 run_##name,           .takes_residual = true}
METHOD(winograd2, 2, false, serves);
METHOD(winograd4, 4, false, serves);
METHOD(winograd4_lean, 4, true, serves_lean);
