/* Kernels for a graft_mapping from 8-bit quantised values to others. */
#ifndef GRAFT_CPU_KERNELS_QUANT_BYTES_H
#define GRAFT_CPU_KERNELS_QUANT_BYTES_H

#include "cpu/kernels/elementwise/span.h"

/* The quantised product of two dequantised tensors, rounded as those steps would. The scales and
 * zero points are of a, b and y, as bytes that `flip` has made unsigned: it is 128 for int8. */
typedef struct graft_quantized_product {
    float scales[3];
    int zeros[3];
    uint8_t flip;
} graft_quantized_product;

/* With such scales no step gives NaN. */
static inline bool graft_is_moderate_scale(float scale) { return scale > 0 && scale < 1e30f; }

typedef struct graft_bytes_kernels {
    graft_span_fn *look_up;  /* its `arg` is a table of 256 bytes */
    graft_span_fn *multiply; /* and this one's a graft_quantized_product */
} graft_bytes_kernels;
GRAFT_DECLARE_KERNELS(bytes);

#endif
