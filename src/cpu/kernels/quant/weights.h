/* Quantises float32 weights symmetrically: a weight is a signed integer times the scale of its
 * block of rows in its column. Every instruction set gives the same bits. */
#ifndef GRAFT_CPU_KERNELS_QUANT_WEIGHTS_H
#define GRAFT_CPU_KERNELS_QUANT_WEIGHTS_H

#include "cpu/kernels/gemm/gemm.h"

typedef struct graft_weight_quants {
    size_t bits;             /* 4 or 8 */
    size_t block;            /* rows that share a scale */
    int8_t *quants;          /* one a byte, with the strides of the weights */
    float *scales;           /* [block][column] */
    const float *row_scales; /* NULL, or a further factor for each row, given beforehand */
} graft_weight_quants;

/* The greatest size among dense weights at any alignment; NaN unless all are finite. */
float graft_largest_weight(graft_ctx *cx, const void *weights, size_t count);

/* Whether the scales of weights with that greatest size are normal numbers. */
static inline bool graft_can_quantize(float largest) { return largest > 1e-12F && largest < 1e12F; }

/* Finds such factors. A network tends to have small weights where its inputs are large, so that is
 * where errors do most harm. A row that is smaller than the median one gets finer steps. */
graft_status graft_find_row_scales(graft_ctx *cx, const graft_matrix *w, float *scales);

/* Of 8 bits, the largest weight of a block becomes 127 or -127. Of 4, the scale is the one that
 * leaves the least squared error among several, with large weights counting most. It takes scratch
 * memory. */
graft_status graft_quantize_weights(graft_ctx *cx, const graft_matrix *w,
                                    const graft_weight_quants *to);

#define GRAFT_WEIGHTS_TILE ((size_t)64) /* columns that are quantised together */

typedef struct graft_weights_kernels {
    float (*largest)(const void *weights, size_t count);
    /* Overwrites one block of a tile with its integers. */
    void (*quantize)(float *tile, size_t rows, size_t bits, float *scales);
} graft_weights_kernels;
GRAFT_DECLARE_KERNELS(weights);

#endif
