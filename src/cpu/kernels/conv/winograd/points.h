/* The multiplies of a Winograd convolution: one at each point, all of one shape, and too small to
 * pay for blocking. */
#ifndef GRAFT_CPU_KERNELS_CONV_WINOGRAD_POINTS_H
#define GRAFT_CPU_KERNELS_CONV_WINOGRAD_POINTS_H

#include "cpu/kernels/gemm/gemm.h"

/* From one point's matrices to the next's, in floats. */
typedef struct graft_point_steps {
    size_t a, b, c;
} graft_point_steps;

/* C = A B, for `count` points from the matrices of `g` on. It looks only at the sizes, the three
 * matrices, the prefetcher and, for one tap, the offsets. While it works on one B it prefetches the
 * next. */
void graft_multiply_points(const graft_ctx *cx, const graft_gemm *g, size_t count,
                           graft_point_steps steps);

#endif
