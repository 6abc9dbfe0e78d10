/* Which method suits a convolution. */
#include "cpu/kernels/conv/direct.h"
#include "cpu/kernels/conv/live_taps.h"
#include "cpu/kernels/conv/winograd/winograd.h"
#include <string.h>

bool graft_conv_is_pointwise(const graft_conv_shape *shape) {
    const graft_window *w = &shape->window;
    for (int i = 0; i < w->rank; i++)
        if (!graft_axis_passes_through(&w->axis[i])) return false;
    return shape->groups == 1 && !w->transposed;
}

bool graft_conv_is_flat(const graft_conv_shape *shape) {
    const graft_window *w = &shape->window;
    return w->rank == GRAFT_SPATIAL_AXES && !w->transposed &&
           graft_axis_passes_through(&w->axis[GRAFT_DEPTH]);
}

/* Tiles of m x m outputs in the batch. An open size counts as a usual one for a layer so wide. */
static double tile_count(const graft_conv_shape *shape, size_t m) {
    double tiles = (double)GRAFT_MAX(shape->window.batch, 1) *
                   (double)GRAFT_MAX(shape->window.axis[GRAFT_DEPTH].out, 1);
    for (int i = GRAFT_HEIGHT; i <= GRAFT_WIDTH; i++) {
        graft_window_axis a = shape->window.axis[i];
        if (a.out < 0) a.out = GRAFT_MAX(4096 / shape->filters, 8) * a.dilation;
        tiles *= (double)graft_tiles_along(&a, m);
    }
    return tiles;
}

/* Costs are in the time of one multiply-add, as measured on Zen 4. */
static const double weight_from_memory = 14, transformed_value = 13, narrow_tile = 1.5,
                    lean_overhead = 1.6;

static double multiply_cost(const graft_ctx *cx, double rows, size_t depth, size_t filters) {
    size_t lanes = graft_gemm_tiles(cx).lanes;
    return (double)depth * (double)graft_round_up(filters, lanes) *
           GRAFT_MAX(rows * (filters > lanes ? 1 : narrow_tile), weight_from_memory);
}

static double winograd_cost(const graft_ctx *cx, const graft_conv_shape *shape, size_t m,
                            bool lean) {
    graft_winograd_plan plan = graft_winograd_plan_for(cx, shape, m, lean);
    double tiles = tile_count(shape, m), blocks = (double)shape->filters / (double)plan.filters;
    double multiplies = blocks * multiply_cost(cx, tiles, plan.channels, plan.filters);
    if (lean)
        multiplies = (double)plan.channels *
                     (double)graft_round_up((size_t)shape->filters, plan.lanes) * ceil(tiles / 4) *
                     4 * lean_overhead;
    return (double)plan.points *
           (multiplies +
            tiles * (double)(shape->window.channels * (int64_t)plan.pieces + shape->filters) *
                transformed_value);
}

static const graft_conv_method *choose_tiled(const graft_ctx *cx, const graft_conv_shape *shape) {
    bool lean =
        graft_conv_winograd4_lean.serves(shape) && GRAFT_KERNELS(cx, winograd)->lean_tiles >= 4;
    const struct {
        const graft_conv_method *method;
        double cost;
    } options[] = {
        {&graft_conv_direct, (double)(shape->window.taps * shape->groups) *
                                 graft_live_share(shape) *
                                 multiply_cost(cx, tile_count(shape, 1),
                                               (size_t)(shape->window.channels / shape->groups),
                                               (size_t)(shape->filters / shape->groups))},
        {&graft_conv_winograd2, winograd_cost(cx, shape, 2, false)},
        {&graft_conv_winograd4, winograd_cost(cx, shape, 4, false)},
        {&graft_conv_winograd4_lean, lean ? winograd_cost(cx, shape, 4, true) : INFINITY}};
    size_t best = 0;
    for (size_t i = 1; i < GRAFT_LEN(options); i++)
        if (options[i].cost < options[best].cost) best = i;
    return options[best].method;
}

static bool line_pays(const graft_ctx *cx, const graft_conv_shape *shape) {
    const graft_window *w = &shape->window;
    const graft_window_axis *a = &w->axis[graft_conv_line_axis(shape)];
    const int64_t usual_length = 256;
    int64_t length = a->out > 0 ? a->out : usual_length,
            others = a->out > 0 && w->outputs > 0 ? w->outputs / a->out : 1;
    int64_t per_line = (length + 4 * a->dilation - 1) / (4 * a->dilation),
            pieces = (a->kernel + 3) / 4, multiplies = 6 * pieces + a->kernel / 4;
    double lines = (double)GRAFT_MAX(w->batch, 1) * (double)others,
           tiles = lines * (double)(a->dilation * per_line);
    size_t channels = (size_t)w->channels, filters = (size_t)shape->filters;
    return (double)multiplies * multiply_cost(cx, tiles, channels, filters) +
               7 * tiles * (double)(channels + filters) * transformed_value <
           (double)a->kernel * graft_live_share(shape) *
               multiply_cost(cx, lines * (double)length, channels, filters);
}

static bool subpixel_pays(const graft_ctx *cx, const graft_conv_shape *shape) {
    const double many_rows = 1000;
    graft_conv_shape plain = graft_subpixel_shape(shape);
    return multiply_cost(cx, many_rows, (size_t)plain.window.taps, (size_t)plain.filters) <=
           multiply_cost(cx, many_rows, (size_t)shape->window.taps, (size_t)shape->filters);
}

const graft_conv_method *graft_conv_choose(const graft_ctx *cx, const graft_conv_shape *shape,
                                           bool transforms) {
    if (shape->window.channels <= 0 || shape->filters <= 0 || shape->window.taps <= 0) return NULL;
    int64_t row = shape->window.axis[GRAFT_WIDTH].out;
    if (graft_conv_few_filters.serves(shape) && !graft_conv_is_pointwise(shape) &&
        (row <= 0 || row > GRAFT_MIN(shape->window.channels, 12)))
        return &graft_conv_few_filters;
    if (shape->groups > 1 && shape->filters / shape->groups < 16 &&
        graft_conv_depthwise.serves(shape))
        return &graft_conv_depthwise;
    if (graft_conv_stem.serves(shape) && !graft_conv_is_pointwise(shape)) return &graft_conv_stem;
    bool winograd = transforms && cx->options->winograd;
    bool tiled = winograd && graft_conv_winograd4.serves(shape);
    size_t width = (size_t)(shape->filters / shape->groups), lanes = graft_gemm_tiles(cx).lanes;
    if (shape->groups > 1 && graft_conv_grouped.serves(shape) && width <= lanes &&
        (width < GRAFT_WIDEST_VECTOR || !tiled))
        return &graft_conv_grouped;
    if (tiled) return choose_tiled(cx, shape);
    if (winograd && graft_conv_winograd_line.serves(shape) && line_pays(cx, shape))
        return &graft_conv_winograd_line;
    if (graft_conv_subpixel.serves(shape) && subpixel_pays(cx, shape)) return &graft_conv_subpixel;
    if (graft_conv_direct.serves(shape)) return &graft_conv_direct;
    return graft_conv_transposed.serves(shape) ? &graft_conv_transposed : NULL;
}

const graft_conv_method *graft_conv_method_named(const char *name, const graft_conv_shape *shape) {
    static const graft_conv_method *const methods[] = {
        &graft_conv_direct,    &graft_conv_bf16,           &graft_conv_transposed,
        &graft_conv_depthwise, &graft_conv_stem,           &graft_conv_winograd2,
        &graft_conv_winograd4, &graft_conv_winograd4_lean, &graft_conv_winograd_line,
        &graft_conv_subpixel,  &graft_conv_grouped,        &graft_conv_few_filters};
    for (size_t i = 0; name && i < GRAFT_LEN(methods); i++)
        if (strcmp(name, methods[i]->name) == 0 && methods[i]->serves(shape)) return methods[i];
    return NULL;
}
