/* One float32 row of RotaryMul and of DynamicQuant. Nothing here fuses a multiply with an add. */
#ifndef GRAFT_KERNELS_ASCEND_H
#define GRAFT_KERNELS_ASCEND_H

#include "cpu/vec/dispatch.h"

/* The level of x * smooth / scale, for the scale that it returns. It leaves `y` alone if that is 0,
 * infinite or NaN. */
typedef float graft_quantize_row_fn(int8_t *y, const float *x, const float *smooth, size_t count);

typedef struct graft_ascend_kernels {
    /* All four have 2 * half elements. `y` may be `x`. */
    void (*rotary_mul)(float *y, const float *x, const float *r1, const float *r2, size_t half);
    graft_quantize_row_fn *quantize_row;
} graft_ascend_kernels;
GRAFT_DECLARE_KERNELS(ascend);

#endif
