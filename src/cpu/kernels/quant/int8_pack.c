/* Lays int8 weights out as cpu/kernels/quant/int8_tile.h describes. */
#include "base/os/pool.h"
#include "cpu/kernels/quant/int8_phases.h"
#include "cpu/kernels/quant/int8_tile.h"
#include "cpu/kernels/quant/int8_winograd.h"
#include <string.h>

/* The input is copied with its padding, which great strides or dilations would make vast. */
#define MOST_SPREAD 4096

graft_conv_shape graft_int8_matrix_shape(int64_t m, int64_t k, int64_t n) {
    graft_window_axis one = {1, 1, 1, 1, 1, 0, 0}, rows = {m, m, 1, 1, 1, 0, 0};
    return (graft_conv_shape){.window = {.rank = GRAFT_SPATIAL_AXES,
                                         .channels_last = true,
                                         .batch = 1,
                                         .channels = k,
                                         .inputs = m,
                                         .outputs = m,
                                         .taps = 1,
                                         .axis = {one, one, rows}},
                              .groups = 1,
                              .filters = n};
}

bool graft_int8_serves(const graft_conv_shape *shape) {
    const graft_window *w = &shape->window;
    double spread = 1;
    for (int i = 0; i < w->rank; i++)
        spread *= (double)GRAFT_MAX(w->axis[i].stride, w->axis[i].dilation);
    return w->rank == GRAFT_SPATIAL_AXES && w->channels_last && w->channels > 0 && w->taps > 0 &&
           shape->filters > 0 && spread <= MOST_SPREAD;
}

static bool is_depthwise(const graft_conv_shape *shape) {
    return shape->groups > 1 && shape->groups == shape->filters &&
           shape->groups == shape->window.channels;
}

const char *graft_int8_kernel_name(const graft_conv_shape *shape) {
    return is_depthwise(shape) ? "depthwise_i8" : shape->window.taps == 1 ? "gemm_i8" : "conv_i8";
}

graft_int8_layout graft_int8_layout_of(const graft_ctx *cx, const graft_conv_shape *shape) {
    const graft_int8_kernels *kernels = GRAFT_DOT_KERNELS(cx, int8);
    const graft_window *w = &shape->window;
    size_t groups = (size_t)shape->groups, filters = (size_t)shape->filters;
    graft_int8_layout l = {is_depthwise(shape), .merged = 1, .taps = (size_t)w->taps,
                           .lanes = kernels->lanes, .panel = kernels->panel};
    for (size_t count = 2; count * (filters / groups) <= l.lanes; count++)
        if (groups % count == 0) l.merged = count;
    if (l.depthwise) l.merged = groups;
    l.groups = groups / l.merged;
    l.channels = (size_t)w->channels / l.groups;
    l.filters = filters / l.groups;
    l.run = l.depthwise ? 1 : l.channels;
    const graft_window_axis *across = &w->axis[GRAFT_WIDTH];
    if (!l.depthwise && l.groups == 1 && across->dilation == 1) /* a row of taps is one run */
        l.run *= (size_t)across->kernel, l.taps /= (size_t)across->kernel;
    l.step = l.depthwise ? sizeof(int32_t) : kernels->step;
    l.signed_inputs = kernels->signed_inputs && !l.depthwise;
    l.depth = graft_round_up(l.run, l.step);
    l.zeros_at = graft_round_up((filters + l.lanes) * sizeof(int32_t), GRAFT_ALIGN);
    l.panels_at = l.flags_at = 2 * l.zeros_at;
    l.group_bytes = l.taps * l.depth * graft_round_up(l.filters, l.lanes);
    if (kernels->flags && !l.depthwise)
        l.flag_bytes = l.taps * graft_ceil_div(l.depth / l.step, 64) * sizeof(uint64_t);
    l.panels_at += graft_round_up(
        (l.groups * graft_ceil_div(l.filters, l.lanes) + 1) * l.flag_bytes, GRAFT_ALIGN);
    return l;
}

size_t graft_int8_packed_size(const graft_ctx *cx, const graft_conv_shape *shape, bool asymmetric) {
    if (graft_int8_has_phases(shape)) return graft_int8_phases_size(cx, shape, asymmetric);
    if (graft_int8_is_tiled(cx, shape)) return graft_int8_tiled_size(cx, shape);
    graft_int8_layout l = graft_int8_layout_of(cx, shape);
    return l.panels_at + l.groups * l.group_bytes + (asymmetric ? l.taps * l.depth * l.lanes : 0);
}

static int centred_zero(const graft_int8_weights *w, size_t filter) {
    return w->zeros[filter] - (w->is_signed ? 0 : 128);
}

bool graft_int8_is_asymmetric(const graft_int8_weights *w, size_t filters) {
    while (filters && centred_zero(w, filters - 1) == 0) filters--;
    return filters != 0;
}

typedef struct job {
    const graft_conv_shape *shape;
    const graft_int8_weights *w;
    graft_int8_layout l;
    uint8_t *packed;
} job;

/* Where element `k` of a run lies in a column of a panel that is `width` filters wide. */
static size_t place(const graft_int8_layout *l, size_t k, size_t width) {
    size_t within = k & (l->step - 1);
    return (k - within) * width + within;
}

static void pack_filter(const job *j, size_t filter, uint8_t *column, size_t width) {
    const graft_int8_layout l = j->l;
    size_t groups = (size_t)j->shape->groups, taps = (size_t)j->shape->window.taps;
    size_t channels = (size_t)j->shape->window.channels / groups;
    size_t filters = (size_t)j->shape->filters / groups, group = filter / filters;
    size_t step = j->w->channels_first ? filters * taps : taps, joined = taps / l.taps;
    const uint8_t *from = j->w->data + group * filters * channels * taps +
                          filter % filters * (j->w->channels_first ? taps : channels * taps);
    int zero = centred_zero(j->w, filter), flip = j->w->is_signed ? 128 : 0;
    uint32_t sum = 0;
    for (size_t tap = 0; tap < taps; tap++) {
        const uint8_t *source = from + (j->shape->window.transposed ? taps - 1 - tap : tap);
        size_t k = tap / joined * l.depth + tap % joined * l.channels;
        if (l.depthwise) {
            int32_t weight = (*source ^ flip) - 128 - zero;
            memcpy(column + place(&l, k, width), &weight, sizeof weight);
            sum += (uint32_t)weight;
            continue;
        }
        for (size_t c = 0; l.merged > 1 && c < l.channels; c++)
            column[place(&l, k + c, width)] = (uint8_t)zero;
        k += group % l.merged * channels;
        for (size_t c = 0; c < channels; c++) {
            int weight = (source[c * step] ^ flip) - 128;
            column[place(&l, k + c, width)] = (uint8_t)weight;
            sum += (uint32_t)(weight - zero);
        }
    }
    ((uint32_t *)j->packed)[filter] = sum;
    ((int32_t *)(j->packed + l.zeros_at))[filter] = zero;
}

/* 255 times 128 fits an int16, and weights of unlike signs pull apart. */
static bool may_saturate(const int8_t *weights, size_t count) {
    unsigned excess = 0;
    for (size_t i = 0; i < count; i += 2)
        excess |= (unsigned)(weights[i] + weights[i + 1] + 128) > 256;
    return excess;
}

static void set_flags(const graft_int8_layout *l, uint64_t *flags, const int8_t *weights,
                      size_t width) {
    const size_t steps = l->depth / l->step, size = l->step * width;
    for (size_t tap = 0; tap < l->taps; tap++, flags += graft_ceil_div(steps, 64))
        for (size_t i = 0; i < steps; i++, weights += size)
            flags[i / 64] |= (uint64_t)may_saturate(weights, size) << i % 64;
}

static void pack_panels(void *arg, size_t begin, size_t end, int worker) {
    (void)worker;
    const job *j = arg;
    const graft_int8_layout *l = &j->l;
    size_t panels = graft_ceil_div(l->filters, l->panel), depth = l->taps * l->depth;
    for (size_t i = begin; i < end; i++) {
        size_t group = i / panels, first = i % panels * l->panel;
        size_t count = GRAFT_MIN(l->panel, l->filters - first);
        size_t width = graft_round_up(count, l->lanes);
        size_t at = group * l->group_bytes + first * depth;
        uint8_t *panel = j->packed + l->panels_at + at;
        memset(panel, 0, width * depth);
        for (size_t f = 0; f < count; f++)
            pack_filter(j, group * l->filters + first + f, panel + l->step * f, width);
        if (l->flag_bytes)
            set_flags(l, (uint64_t *)(j->packed + graft_int8_flags_at(l, at)),
                      (const int8_t *)panel, width);
    }
}

void graft_int8_pack(graft_ctx *cx, const graft_conv_shape *shape, const graft_int8_weights *w,
                     uint8_t *packed) {
    if (graft_int8_has_phases(shape)) {
        graft_int8_pack_phases(cx, shape, w, packed);
        return;
    }
    if (graft_int8_is_tiled(cx, shape)) {
        graft_int8_pack_tiled(cx, shape, w, packed);
        return;
    }
    job j = {shape, w, graft_int8_layout_of(cx, shape), packed};
    const graft_int8_layout *l = &j.l;
    size_t depth = l->taps * l->depth;
    memset(packed, 0, l->panels_at);
    graft_parallel_for(cx, l->groups * graft_ceil_div(l->filters, l->panel),
                       graft_grain(4 * depth * l->panel), pack_panels, &j);
    if (!graft_int8_is_asymmetric(w, (size_t)shape->filters)) return;
    uint8_t *ones = packed + l->panels_at + l->groups * l->group_bytes;
    memset(ones, 0, depth * l->lanes);
    for (size_t k = 0; k < depth; k++) ones[place(l, k, l->lanes)] = k % l->depth < l->run;
}
