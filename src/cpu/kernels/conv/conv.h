/* Float32 convolution with the channels last, over one to three spatial axes. */
#ifndef GRAFT_CPU_KERNELS_CONV_CONV_H
#define GRAFT_CPU_KERNELS_CONV_CONV_H

#include "cpu/kernels/elementwise/activation.h"
#include "cpu/kernels/window/window.h"

typedef struct graft_conv_shape {
    graft_window window;
    int64_t groups, filters; /* the output has `filters` channels in all */
} graft_conv_shape;

/* y = activation(x * gate convolved with the weights + bias + residual). */
typedef struct graft_conv {
    graft_conv_shape shape; /* after graft_window_widen; the output is not empty */
    const float *x, *weights;
    float *y;
    const float *bias;     /* or NULL */
    const float *residual; /* like y, or NULL; only for a method that takes it */
    bool residual_last;    /* it is added after the activation */
    graft_activation activation;
    const float *gate;  /* [batch][channels], or NULL; only if graft_conv_is_pointwise */
    const float *pairs; /* likewise: see cpu/kernels/gemm/gemm_pairs.h */
    bool planar;        /* x has its channels first; only for a method that takes planes */
} graft_conv;

/* The vector operations of a direct convolution, roughly. */
static inline double graft_conv_cost(const graft_conv_shape *shape) {
    const graft_window *w = &shape->window;
    return (double)(w->batch * w->outputs * shape->filters) * (double)(w->channels * w->taps) /
           (double)(8 * shape->groups);
}

/* Weights in ONNX's layout, at any alignment, and a factor for each filter or NULL. */
typedef struct graft_conv_weights {
    const void *data;
    const float *scale;
} graft_conv_weights;

static inline float graft_conv_weight(graft_conv_weights weights, size_t index, size_t filter) {
    float weight;
    __builtin_memcpy(&weight, (const char *)weights.data + index * sizeof weight, sizeof weight);
    return weights.scale ? weight * weights.scale[filter] : weight;
}

/* A way to convolve, with its own packing. All but `run` look only at what the weights and the
 * attributes decide, so the input's sizes may still be open. */
typedef struct graft_conv_method {
    const char *name;
    bool (*serves)(const graft_conv_shape *shape);
    size_t (*packed_size)(const graft_ctx *cx, const graft_conv_shape *shape); /* in floats */
    graft_status (*pack)(graft_ctx *cx, const graft_conv_shape *shape, graft_conv_weights weights,
                         float *packed);
    graft_status (*run)(graft_ctx *cx, const graft_conv *conv);
    bool takes_residual, takes_planes;
} graft_conv_method;

extern const graft_conv_method graft_conv_direct, graft_conv_bf16, graft_conv_transposed,
    graft_conv_depthwise, graft_conv_grouped, graft_conv_subpixel, graft_conv_stem,
    graft_conv_few_filters, graft_conv_winograd_line, graft_conv_winograd2, graft_conv_winograd4,
    graft_conv_winograd4_lean;

/* The fastest method for a widened shape, as far as that is known, or NULL if none serves it.
 * Winograd's are left out unless `transforms` allows them: they pay only for weights that are
 * packed once. */
const graft_conv_method *graft_conv_choose(const graft_ctx *cx, const graft_conv_shape *shape,
                                           bool transforms);
/* False if a few weights outweigh the rest of some filter. Winograd's transforms would spread their
 * rounding errors to outputs in which those weights meet zeros or padding. */
bool graft_winograd_suits(graft_ctx *cx, const graft_conv_shape *shape, const void *weights);
/* NULL unless there is one of that name that serves the shape. */
const graft_conv_method *graft_conv_method_named(const char *name, const graft_conv_shape *shape);

/* Whether graft_conv_bf16 is allowed, and faster than the method that was chosen. */
bool graft_conv_prefers_bf16(const graft_ctx *cx, const graft_conv_method *chosen,
                             const graft_conv_shape *shape);

/* Whether it is a plain matrix multiply of all the pixels. */
bool graft_conv_is_pointwise(const graft_conv_shape *shape);

/* Whether it is an ordinary one that treats the planes along the depth as so many images. */
bool graft_conv_is_flat(const graft_conv_shape *shape);

#endif
