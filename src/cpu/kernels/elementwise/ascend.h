/* One float32 row of DynamicQuant. Nothing here fuses a multiply with an add. */
#ifndef GRAFT_CPU_KERNELS_ELEMENTWISE_ASCEND_H
#define GRAFT_CPU_KERNELS_ELEMENTWISE_ASCEND_H

#include "cpu/vec/dispatch.h"

/* The level of x * smooth / scale, for the scale that it returns. It leaves `y` alone if that is 0,
 * infinite or NaN. */
typedef float graft_quantize_row_fn(int8_t *y, const float *x, const float *smooth, size_t count);

typedef struct graft_ascend_kernels {
    graft_quantize_row_fn *quantize_row;
} graft_ascend_kernels;
GRAFT_DECLARE_KERNELS(ascend);

#endif
