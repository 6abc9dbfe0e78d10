/* Turns pairs of float32 features by angles. */
#ifndef GRAFT_CPU_KERNELS_ATTENTION_ROTARY_H
#define GRAFT_CPU_KERNELS_ATTENTION_ROTARY_H

#include "cpu/vec/dispatch.h"

/* `y` may be `x`. */
typedef void graft_turn_fn(float *y, const float *x, const float *cos, const float *sin,
                           size_t pairs);

typedef struct graft_rotary_kernels {
    graft_turn_fn *turn[2]; /* for pairs that lie in two halves, and side by side */
    /* Two halves, each with `pairs` cosines and sines of its own: with each product rounded, and
     * with fused multiply-adds. */
    graft_turn_fn *turn_apart[2];
} graft_rotary_kernels;
GRAFT_DECLARE_KERNELS(rotary);

#endif
