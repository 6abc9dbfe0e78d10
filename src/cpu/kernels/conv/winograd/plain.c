/* The way out of a Winograd convolution: the filters as they were given, and the direct sum over
 * them for an output pixel that the transforms have lost.
 *
 * They open the packed weights of every Winograd method, as
 *     [group][vector of filters][channel][tap][lane] */
#include "cpu/kernels/conv/winograd/winograd.h"
#include "cpu/kernels/gemm/gemm_tile.h"
#include "cpu/kernels/reduce/reduce.h"
#include <string.h>

static size_t filter_size(const graft_conv_shape *shape) {
    return (size_t)(shape->window.channels / shape->groups * shape->window.taps);
}

static size_t group_size(const graft_ctx *cx, const graft_conv_shape *shape) {
    return graft_gemm_packed_size(cx, filter_size(shape), (size_t)(shape->filters / shape->groups));
}

size_t graft_winograd_plain_size(const graft_ctx *cx, const graft_conv_shape *shape) {
    return group_size(cx, shape) * (size_t)shape->groups;
}

void graft_winograd_place_plain(const graft_ctx *cx, const graft_conv_shape *shape,
                                const graft_filter_panel *panel, float *packed) {
    size_t depth = filter_size(shape);
    GRAFT_KERNELS(cx, winograd)
        ->split_panel(packed + panel->bundle * group_size(cx, shape) + panel->first * depth,
                      panel->data, depth, panel->width);
}

static void convolve_group(const graft_ctx *cx, const graft_conv *conv, size_t offset,
                           size_t filters) {
    const graft_conv_shape *shape = &conv->shape;
    const graft_window *w = &shape->window;
    size_t lanes = graft_gemm_tiles(cx).lanes, filter = offset % (size_t)shape->filters;
    size_t width = (size_t)(shape->filters / shape->groups), group = filter / width;
    size_t channels = (size_t)(w->channels / shape->groups), depth = filter_size(shape);
    int64_t pixel = (int64_t)offset / shape->filters;
    const float *x = conv->x + pixel / w->outputs * w->inputs * w->channels + group * channels;
    const float *weights = conv->weights + group * group_size(cx, shape) + filter % width * depth;

    float sums[GRAFT_WINOGRAD_SLAB] = {0};
    if (conv->bias) memcpy(sums, conv->bias + filter, filters * sizeof *sums);
    for (int64_t tap = 0; tap < w->taps; tap++) {
        int64_t source = graft_window_source(w, pixel % w->outputs, tap);
        for (size_t f = 0; source >= 0 && f < filters; f += lanes)
            GRAFT_KERNELS(cx, winograd)
                ->add_tap(sums + f, x + source * w->channels,
                          weights + f * depth + (size_t)tap * lanes, (size_t)w->taps * lanes,
                          channels);
    }
    const graft_gemm_kernels *gemm = GRAFT_KERNELS(cx, gemm);
    const float *residual = conv->residual ? conv->residual + offset : NULL;
    if (residual && !conv->residual_last) gemm->add(sums, 0, residual, 0, 1, filters);
    GRAFT_KERNELS(cx, activation)->apply(&conv->activation, sums, 0, sums, 0, 1, filters);
    if (residual && conv->residual_last) gemm->add(sums, 0, residual, 0, 1, filters);
    memcpy(conv->y + offset, sums, filters * sizeof *sums);
}

void graft_winograd_convolve_pixel(const graft_ctx *cx, const graft_conv *conv, size_t offset,
                                   size_t filters) {
    size_t width = GRAFT_MIN((size_t)(conv->shape.filters / conv->shape.groups), filters);
    for (size_t f = 0; f < filters; f += width) convolve_group(cx, conv, offset + f, width);
}

/* The square of a filter's 1-norm over that of its 2-norm counts the weights that matter in it. */
bool graft_winograd_suits(graft_ctx *cx, const graft_conv_shape *shape, const void *weights) {
    const float fewest = 4;
    const graft_reduce_kernels *reduce = GRAFT_KERNELS(cx, reduce);
    size_t depth = filter_size(shape);
    graft_mark mark = graft_arena_mark(&cx->scratch);
    float *filter = graft_scratch(cx, depth, sizeof *filter), magnitudes, squares;
    bool suits = filter;
    for (size_t f = 0; suits && f < (size_t)shape->filters; f++) {
        memcpy(filter, (const char *)weights + f * depth * sizeof *filter, depth * sizeof *filter);
        reduce->rows(GRAFT_FOLD_MAGNITUDES, &magnitudes, filter, 1, depth);
        reduce->rows(GRAFT_FOLD_SQUARES, &squares, filter, 1, depth);
        suits = isfinite(squares) && magnitudes * magnitudes >= fewest * squares;
    }
    graft_arena_rewind(&cx->scratch, mark);
    return suits;
}
