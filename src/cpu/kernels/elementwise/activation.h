/* The activations that a kernel can apply to its own results. All keep NaN. For single vectors,
 * see cpu/kernels/elementwise/vec_activation.h. */
#ifndef GRAFT_CPU_KERNELS_ELEMENTWISE_ACTIVATION_H
#define GRAFT_CPU_KERNELS_ELEMENTWISE_ACTIVATION_H

#include "cpu/vec/dispatch.h"
#include <math.h>

typedef enum graft_activation_kind {
    GRAFT_ACT_NONE,
    GRAFT_ACT_RELU,
    GRAFT_ACT_CLIP,       /* min(max(x, alpha), beta) */
    GRAFT_ACT_LEAKY_RELU, /* alpha * x below 0 */
    GRAFT_ACT_SIGMOID,
    GRAFT_ACT_TANH,
    GRAFT_ACT_SWISH,        /* x * sigmoid(alpha * x) */
    GRAFT_ACT_HARD_SIGMOID, /* alpha * x + beta, held to [0, 1] */
    GRAFT_ACT_HARD_SWISH,   /* x times that */
    GRAFT_ACT_GELU,
    GRAFT_ACT_GELU_TANH,
    GRAFT_ACT_MISH,
    GRAFT_ACT_ELU, /* beta * x above 0, else beta * alpha * (exp(x) - 1) */
    GRAFT_ACT_SOFTPLUS,
    GRAFT_ACT_COUNT
} graft_activation_kind;

/* Zero is no activation. */
typedef struct graft_activation {
    graft_activation_kind kind;
    float alpha, beta;
} graft_activation;

/* Whether it only holds values between two bounds, which it then gives. A microkernel can do that
 * much in registers, and leave the other kinds to `apply` while its tile is still in cache. */
static inline bool graft_activation_bounds(const graft_activation *a, float *low, float *high) {
    *low = a->kind == GRAFT_ACT_CLIP ? a->alpha : a->kind == GRAFT_ACT_RELU ? 0 : -INFINITY;
    *high = a->kind == GRAFT_ACT_CLIP ? a->beta : INFINITY;
    return a->kind <= GRAFT_ACT_CLIP;
}

/* For reference kernels. */
double graft_activate(const graft_activation *a, double x);

typedef struct graft_activation_kernels {
    /* Strides are in floats. `y` may be `x`. */
    void (*apply)(const graft_activation *a, float *y, size_t y_stride, const float *x,
                  size_t x_stride, size_t rows, size_t columns);
} graft_activation_kernels;
GRAFT_DECLARE_KERNELS(activation);

#endif
