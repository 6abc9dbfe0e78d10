/* Many rows times 4-bit weights, as an int8 product. A scale for each block costs the microkernel a
 * third of its time, so for each product the weights are first rounded to int8 with a scale for
 * each column. A has a scale and a zero point for each row. */
#ifndef GRAFT_CPU_KERNELS_QUANT_REQUANTIZE_H
#define GRAFT_CPU_KERNELS_QUANT_REQUANTIZE_H

#include "cpu/kernels/gemm/gemm_narrow.h"
#include "cpu/kernels/quant/int8_tile.h"

/* Whether the precision allows it, and it is the faster way. */
bool graft_requantizing_pays(const graft_ctx *cx, const graft_gemm *g,
                             const graft_narrow_matrix *w);

/* As graft_gemm_narrow. The rows of A, C and the residual must be dense. */
graft_status graft_gemm_requantized(graft_ctx *cx, const graft_gemm *g);

typedef struct graft_requantize_kernels {
    /* Packs the panel that starts at column n, with its sums and scales, in whole vectors. NULL
     * without a dot product of bytes. */
    void (*panel)(const graft_narrow_matrix *w, const graft_int8_layout *l, size_t n,
                  uint8_t *packed, float *scales);
} graft_requantize_kernels;
GRAFT_DECLARE_DOT_KERNELS(requantize);

#endif
