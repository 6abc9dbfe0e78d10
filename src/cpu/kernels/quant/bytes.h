/* Kernels for a graft_mapping from 8-bit quantised values to others. */
#ifndef GRAFT_CPU_KERNELS_QUANT_BYTES_H
#define GRAFT_CPU_KERNELS_QUANT_BYTES_H

#include "cpu/kernels/elementwise/span.h"

/* y = round((a - zeros[0]) * (b - zeros[1]) * factor) + zeros[2], saturated, on bytes that `flip`
 * makes unsigned: it is 128 for int8. The zero points are of those. */
typedef struct graft_quantized_product {
    float factor;
    int zeros[3];
    uint8_t flip;
} graft_quantized_product;

typedef struct graft_bytes_kernels {
    graft_span_fn *look_up;  /* its `arg` is a table of 256 bytes */
    graft_span_fn *multiply; /* and this one's a graft_quantized_product */
} graft_bytes_kernels;
GRAFT_DECLARE_KERNELS(bytes);

#endif
